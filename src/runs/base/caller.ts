import type { InnerAbort } from "../../core/abort.ts";
import { callId, callKeys } from "../../core/call-key.ts";
import type { ResultEntry } from "../../core/entries.ts";
import type { EventListener } from "../../core/events.ts";
import { fingerprintOf, textOf } from "../../core/json.ts";
import type { FilePart } from "../../core/messages.ts";
import type { LanguageModelObject } from "../../core/model.ts";
import type { HostContextRef, Lineage, ModelRef, Outcome, RunSpec, SpanReference, StopReason } from "../../core/run.ts";
import { defaultSession, everyDefaultScope } from "../../core/session.ts";
import type { OperationOf } from "../../core/store.ts";
import type { Run } from "../../loop/run.ts";
import type { CallLink } from "../../store/callers.ts";
import { type Control, type Lease, underLease } from "../../store/leases.ts";
import type { SlotHolder } from "./slot-holder.ts";
import type { Waiter } from "./until.ts";

/** A model as a call chose it. It is an object if it has a `source`. */
export interface ChosenModel extends ModelRef {
  object?: LanguageModelObject;
}

/** The application's values for the tools of a tree. */
export interface ContextValues {
  values: Record<string, unknown>;
  /** The live values among them that came from `setToolContext`. */
  fromHost?: HostContextRef;
}

/** An `evident` secret can be nothing else. Taking a `possible` one out of a result could make the result wrong. */
export type ContextSecrets = Record<"evident" | "possible", string[]>;

/** Who is asking: one tool call of a model, or one call of a host method. Each starts or awaits at most one run. */
export interface Caller extends Waiter {
  /** What a run that it starts inherits. Outside any turn, `turnId` is empty. */
  lineage: Lineage;
  /** Whose checklist and background workers it means. */
  scope: string;
  context: ContextValues;
  /** What `resolveContext` gave. It is kept apart from `context`, so that no run inherits or stores it. */
  resolved?: Record<string, unknown>;
  /** The secrets in those two when its tool began, which may have left them by the time that it ends. */
  givenSecrets?: ContextSecrets;
  models?: readonly ChosenModel[];
  /** Its call key. */
  key: string;
  /** The id that its model gave it. */
  toolCallId?: string;
  run?: LiveRun;
  /** Behind the signal that its tool is given, which also fires when the tool's time is up. */
  toolAbort?: InnerAbort;
  listeners: readonly EventListener[];
  /** The parent of the spans of whatever it starts. */
  span?: SpanReference;
  /** Whether a model is asking, which is then held to its session. */
  isModel: boolean;
  /** Whether host code has taken a model's path, as through `executeTool`. It is given every field of a result. */
  isHostCode?: true;
  /** Whether it may reach every host in the store. */
  isOperator?: true;
  vouched: boolean;
  /** Set by a wait, for the journal. */
  waited?: ResultEntry["waited"];
  /** Set by a call that hands over the work of a worker which may have changed things. */
  changed?: boolean;
  /** Set by a call whose result has files, or is made of its run's mail. */
  files?: readonly FilePart[];
  mail?: number;
  /** How often each call has been made inside this one. */
  inner?: Map<string, number>;
}

/** `starting` lasts until its first slot here. While it is `concluding`, mail waits for the check that settling makes. */
export type ActivationPhase = "starting" | "looping" | "concluding" | "gone";

/** A run that executes in this process, as the parts that serve it see it. */
export interface LiveRun extends Run {
  readonly id: string;
  /** Another host's, when an operator ends a run that its own host has left. */
  readonly host: string;
  readonly lease: Lease;
  readonly spec: RunSpec;
  readonly workerId: string | null;
  readonly listeners: readonly EventListener[];
  readonly phase: ActivationPhase;
  readonly slot: SlotHolder;
  /** The background workers whose outcomes it has yet to read. */
  readonly spawned: ReadonlySet<string> | undefined;
  /** The extracted value itself, which may be more than JSON. */
  readonly data: unknown;
  /** Settles when it has let go of its lease and its slot. Never rejects. */
  readonly finished: Promise<void>;
  /** How many of its entries have been sent to the store. */
  readonly journalLength: number;
  /** Ends or pauses it with what it has. */
  halt(reason: StopReason): void;
  /** Its outcome, once the write that is now storing it has succeeded. */
  settled(): Promise<Outcome | undefined>;
  /** Makes one call in its name. It needs its slot for as long as the call does more than wait. */
  call<Result>(key: string, work: (caller: Caller) => Promise<Result>): Promise<Result>;
  heed(control: Control): void;
  /** Words outcomes that the runtime is about to hand to its model. */
  wordOutcomes(outcomes: readonly object[]): Promise<string>;
  /** Notes that it is about to start or continue a run. */
  expectChild(): void;
  addWorker(runId: string): void;
  removeWorker(runId: string): void;
}

/** The scope that a caller reads. In the default session, host code reads those of all conversations. */
export function reachOf({ scope, run }: Caller): string {
  return scope === defaultSession && !run ? everyDefaultScope : scope;
}

/** Whether a model will read the result, and so be billed for each token of it. */
export function readsAsModel({ isModel, isHostCode }: Caller): boolean {
  return isModel && !isHostCode;
}

export function linkOf(caller: Caller): CallLink {
  return { callerId: caller.run?.id ?? "", callKey: caller.key };
}

/** Unique in the store, and the same for every attempt at the call. */
export function callIdOf({ run, key }: Caller): string {
  return callId(run?.id, key);
}

/** A write on a caller's behalf, which fails if its run has moved to another node. */
export function writeFor<Args extends unknown[], Result>(
  { node, run }: Pick<Caller, "node" | "run">,
  operation: OperationOf<Args, Result>,
  ...args: Args
): Promise<Result> {
  return run ? node.store.write(underLease<Args, Result>, run, operation, args) : node.store.write(operation, ...args);
}

/** The key of a call that is made inside `outer`. It is the same when `outer` is run again and asks the same. */
export function innerKey(outer: Caller, subject: unknown): string {
  const digest = fingerprintOf(textOf(subject)).slice(0, 10);
  outer.inner ??= new Map();
  const count = (outer.inner.get(digest) ?? 0) + 1;
  outer.inner.set(digest, count);
  return callKeys.inside(outer.key, digest, count);
}

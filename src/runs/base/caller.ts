import { AsyncLocalStorage } from "node:async_hooks";
import { is } from "../../core/checks.ts";
import type { ResultEntry } from "../../core/entries.ts";
import type { EventListener } from "../../core/events.ts";
import { newId } from "../../core/ids.ts";
import { fingerprintOf, textOf } from "../../core/json.ts";
import { defaultSession, type Lineage, type SpanReference } from "../../core/run.ts";
import type { OperationOf } from "../../core/store.ts";
import type { Route } from "../../loop/route.ts";
import type { CallLink } from "../../store/callers.ts";
import { underLease } from "../../store/leases.ts";
import type { Activation } from "../execute/activation.ts";
import type { Runtime } from "../runtime.ts";
import type { Activity } from "./slot-holder.ts";

/** Who is asking: one tool call of a model, or one call of a host method. Each starts or awaits at most one run. */
export interface Caller {
  runtime: Runtime;
  /** What a run that it starts inherits. Outside any turn, `turnId` is empty. */
  lineage: Lineage;
  /** Whose checklist and background workers it means. */
  scope: string;
  context: Record<string, unknown>;
  /** Ends in `/`. Within a run it is the same after a crash, and begins the key of every call made inside it. */
  key: string;
  run?: Activation;
  route?: Route;
  /** The enclosing tool call, which may be another host's: waiting there frees a slot too. */
  activity?: Activity;
  /** The enclosing run's. */
  signal?: AbortSignal;
  /** Cancels only this call. */
  ownSignal?: AbortSignal;
  listeners: readonly EventListener[];
  /** The parent of the spans of whatever it starts. */
  span?: SpanReference;
  /** Whether a model is asking, which is then held to its session. */
  isModel: boolean;
  /** Whether it may reach every host in the store. */
  isOperator?: true;
  /** Whether nothing but handing in a result follows a wait. */
  passive: boolean;
  vouched: boolean;
  /** Set by a wait, for the journal. */
  waited?: ResultEntry["waited"];
  /** How often each call has been made inside this one. */
  inner?: Map<string, number>;
}

interface Frame {
  caller?: Caller;
  extraDepth: number;
}

const frames = new AsyncLocalStorage<Frame | undefined>();

/** Host methods that `work` calls belong to `caller`'s tree. */
export function within<Result>(caller: Caller, work: () => Result): Result {
  return frames.run({ caller, extraDepth: 0 }, work);
}

/** For callbacks such as listeners, which are no part of the tool call that happened to set them off. */
export function outsideAnyCall<Result>(work: () => Result): Result {
  return frames.getStore() ? frames.run(undefined, work) : work();
}

/** Runs `work` one level of delegation deeper, with the counters of the enclosing turn. */
export function runWithNestedDelegationDepth<Result>(work: () => Result): Result {
  const frame = frames.getStore();
  return frames.run({ caller: frame?.caller, extraDepth: (frame?.extraDepth ?? 0) + 1 }, work);
}

export interface CallOptions {
  sessionId?: string;
  context?: Record<string, unknown>;
  abortSignal?: AbortSignal;
  /** Tells this call from others in the same tool call, so that a tool which is run again finds its runs again. */
  subject?: unknown;
}

/** The caller behind a host method: the enclosing tool call if there is one, and otherwise the application. */
export function hostCaller(runtime: Runtime, options: CallOptions = {}): Caller {
  const frame = frames.getStore();
  const enclosing = frame?.caller?.activity?.ended ? undefined : frame?.caller;
  const outer = enclosing?.runtime === runtime ? enclosing : undefined;
  const given = splitContext(options.context);
  const ambient = outer ? undefined : splitContext(runtime.toolContext);

  const sessionId =
    options.sessionId ?? given.sessionId ?? outer?.lineage.sessionId ?? ambient?.sessionId ?? defaultSession;
  is.key(sessionId, "sessionId");
  const depth = given.agentDepth ?? (outer?.lineage.depth ?? ambient?.agentDepth ?? 0) + (frame?.extraDepth ?? 0);
  const sameSession = outer?.lineage.sessionId === sessionId;
  const inherited = outer?.context ?? ambient?.values ?? {};
  const asked = options.abortSignal ?? given.abortSignal ?? outer?.ownSignal;
  // The store links no run to another host's, so only a signal can carry that one's abort here.
  const foreign = outer ? undefined : (enclosing?.signal ?? enclosing?.ownSignal);
  const ownSignal = asked && foreign ? AbortSignal.any([asked, foreign]) : (asked ?? foreign);
  return {
    runtime,
    lineage: {
      ...(outer?.lineage ?? { ...rootLineage, tools: runtime.catalog.names }),
      sessionId,
      rootSession: sameSession ? outer.lineage.rootSession : sessionId,
      depth,
    },
    scope: sameSession ? outer.scope : sessionId,
    context: options.context ? { ...inherited, ...given.values } : inherited,
    key: outer?.run ? innerKey(outer, options.subject) : `${newId()}/`,
    run: outer?.run,
    route: outer?.route,
    activity: enclosing?.activity,
    signal: outer?.signal,
    ownSignal: outer?.run && ownSignal === outer.signal ? undefined : ownSignal,
    listeners: outer?.listeners ?? [],
    span: runtime.tracing?.active() ?? enclosing?.span,
    isModel: false,
    passive: false,
    vouched: !enclosing?.run && depth > 0,
  };
}

const rootLineage = { turnId: "", ancestors: [], excluded: [], budgets: [], runQuotas: [], costBound: false };

function innerKey(outer: Caller, subject: unknown): string {
  const digest = fingerprintOf(textOf(subject)).slice(0, 10);
  outer.inner ??= new Map();
  const count = (outer.inner.get(digest) ?? 0) + 1;
  outer.inner.set(digest, count);
  return `${outer.key}${digest}.${count}/`;
}

interface SplitContext {
  sessionId?: string;
  agentDepth?: number;
  abortSignal?: AbortSignal;
  values: Record<string, unknown>;
}

/** Takes out the keys that the runtime owns, so that a tool may pass its whole context on. */
export function splitContext(context: Record<string, unknown> = {}): SplitContext {
  is.object(context, "The tool context");
  const { sessionId, agentDepth, abortSignal, runId: _runId, idempotencyKey: _key, ...values } = context;
  if (sessionId !== undefined) is.key(sessionId, "sessionId");
  if (agentDepth !== undefined) is.countOrZero(agentDepth, "agentDepth");
  if (abortSignal !== undefined) is.signal(abortSignal, "abortSignal");
  return { sessionId, agentDepth, abortSignal, values } as SplitContext;
}

export function linkOf(caller: Caller): CallLink {
  return { callerId: caller.run?.id ?? "", callKey: caller.key };
}

/** Unique in the store, and the same for every attempt at the call. */
export function callIdOf(caller: Caller): string {
  return `${caller.run?.id ?? "call"}.${caller.key.slice(0, -1)}`;
}

/** A write on a caller's behalf, which fails if its run has moved to another node. */
export function writeFor<Args extends unknown[], Result>(
  { runtime, run }: Pick<Caller, "runtime" | "run">,
  operation: OperationOf<Args, Result>,
  ...args: Args
): Promise<Result> {
  return run
    ? runtime.store.write(underLease<Args, Result>, run, operation, args)
    : runtime.store.write(operation, ...args);
}

import { Halt } from "../../core/abort.ts";
import type { Clock } from "../../core/clock.ts";
import type { Ticket } from "../../core/dispatcher.ts";
import type { JournalEntry, NoteKind, ResultEntry } from "../../core/entries.ts";
import type { EventBody, EventListener, LegateEvent } from "../../core/events.ts";
import type { ToolDescription } from "../../core/model.ts";
import { type Lineage, type RunSpec, type StopReason, scopeOf } from "../../core/run.ts";
import type { CompiledSchema } from "../../core/schema.ts";
import type { Operation, OperationOf } from "../../core/store.ts";
import type { RunTrace } from "../../core/tracing.ts";
import type { Meter, Traffic } from "../../loop/prompt.ts";
import type { Route } from "../../loop/route.ts";
import type { Run } from "../../loop/run.ts";
import { RunState } from "../../loop/state.ts";
import { putArtifact } from "../../store/artifacts.ts";
import { readMail } from "../../store/control.ts";
import { type Control, type Lease, LeaseLost } from "../../store/leases.ts";
import { type Caller, writeFor } from "../base/caller.ts";
import { Activity, Seat } from "../base/slot-holder.ts";
import { disposedError, until, type Wait } from "../base/waits.ts";
import type { Toolbox } from "../bindings/catalog.ts";
import { BudgetMeter } from "../budgets/meter.ts";
import { StoredTraffic } from "../budgets/traffic.ts";
import { deliverOutcomes } from "../control/collect.ts";
import type { Runtime } from "../runtime.ts";
import { callToolOfStep } from "../tools/step-call.ts";
import { Journal } from "./journal-writer.ts";

/** The live objects behind a run's spec. */
export interface Bindings {
  route: Route;
  context: Record<string, unknown>;
  extractionSchema?: CompiledSchema;
  toolbox: Toolbox;
}

export interface ActivationOptions {
  lease: Lease;
  /** Another host's, when an operator ends a run that its own host has left. */
  host: string;
  /** Its journal so far. */
  entries: readonly JournalEntry[];
  /** Absent for a run that is taken up again, until it turns out to need them. */
  bindings?: Bindings;
  listeners: readonly EventListener[];
  workerId: string | null;
  vouched?: boolean;
  ticket?: Ticket;
}

export function eventOf(runId: string, { ancestors, agentId, depth }: RunSpec, body: EventBody): LegateEvent {
  return { runId, parentRunId: ancestors.at(-1), agentId, depth, ...body };
}

export function queuedEvent({ kind, label }: RunSpec, workerId: string | null): EventBody {
  return { type: "run-queued", kind, label, workerId: workerId ?? undefined };
}

/** What the calls that a run makes inherit from it. */
function lineageBelow(runId: string, spec: RunSpec): Lineage {
  const { sessionId, rootSession, turnId, depth, tools, excluded, budgets, runQuotas, costBound, streamed } = spec;
  const ancestors = [...spec.ancestors, runId];
  return { sessionId, rootSession, turnId, depth, tools, excluded, budgets, runQuotas, costBound, streamed, ancestors };
}

/** A run for as long as this process executes it: from admission or takeover until it pauses, ends or is given up. */
export class Activation implements Run {
  readonly id: string;
  readonly host: string;
  readonly runtime: Runtime;
  readonly clock: Clock;
  readonly lease: Lease;
  readonly state: RunState;
  readonly spec: RunSpec;
  readonly journal: Journal;
  readonly seat: Seat;
  readonly meter: Meter | undefined;
  readonly trace: RunTrace | undefined;
  readonly listeners: readonly EventListener[];
  readonly workerId: string | null;
  /** The step that was open when the run was taken up, whose calls may already have had their effect. */
  readonly inheritedStep: RunState["step"];
  /** What others have asked of it, as far as it has heard. */
  readonly control: Control = { cancel: null, mail: 0 };
  bindings: Bindings | undefined;
  /** Settles when it has let go of its lease and its slot. Never rejects. */
  finished: Promise<void> = Promise.resolve();
  grantedAt = 0;
  /** The announcement of a pause that came before the step in flight was in. */
  earlyPause: Promise<void> | undefined;
  /** Set once the loop is over. From then on, mail waits for the check that settling makes. */
  concluding = false;
  mayHaveChildren: boolean;
  /** The background workers that it has spawned and that may be queued. */
  spawned: Set<string> | undefined;
  /** The extracted value itself, which may be more than JSON. */
  data: unknown;
  #controller = new AbortController();
  #lineage: Lineage | undefined;

  constructor(runtime: Runtime, options: ActivationOptions) {
    const state = RunState.fold(options.entries);
    const { spec } = state;
    const isNew = options.lease.epoch === 0;
    this.id = options.lease.runId;
    this.host = options.host;
    this.runtime = runtime;
    this.clock = runtime.clock;
    this.lease = options.lease;
    this.state = state;
    this.spec = spec;
    this.bindings = options.bindings;
    this.listeners = options.listeners;
    this.workerId = options.workerId;
    this.inheritedStep = state.step;
    this.mayHaveChildren = state.replies > 0;
    this.journal = new Journal(runtime.store, this, options.entries);
    this.trace = runtime.tracing?.run(this.id, spec);
    this.meter = spec.budgets.length > 0 ? new BudgetMeter(this) : undefined;
    this.seat = new Seat({
      dispatcher: spec.needsSlot || options.vouched ? runtime.dispatcher : undefined,
      runId: this.id,
      // A pool may serve many hosts, whose sessions of one name are strangers.
      session: runtime.fleet ? spec.rootSession : `${this.host}\0${spec.rootSession}`,
      vouched: !!options.vouched,
      ticket: options.ticket,
      timeout: isNew ? spec.queueTimeout : undefined,
      onTimeout: () => this.halt("queue-timeout"),
      seatOf: runtime.seatOf,
    });
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get route(): Route {
    return (this.bindings as Bindings).route;
  }

  get tools(): readonly ToolDescription[] {
    return (this.bindings as Bindings).toolbox.descriptions;
  }

  get heard(): boolean {
    return this.listeners.length > 0 || this.runtime.listeners.size > 0 || this.spec.audience !== undefined;
  }

  get hasMail(): boolean {
    return !this.concluding && this.control.mail > this.state.mailRead;
  }

  get overtime(): boolean {
    return this.earlyPause !== undefined;
  }

  get fallbacks(): readonly Route[] {
    return [];
  }

  get traffic(): Traffic {
    return new StoredTraffic(this);
  }

  get slots(): number {
    return this.runtime.dispatcher.stats().capacity;
  }

  write<Args extends unknown[], Result>(operation: OperationOf<Args, Result>, ...args: Args): Promise<Result> {
    return writeFor({ runtime: this.runtime, run: this }, operation, ...args);
  }

  attach(rider: () => Operation<void>): void {
    this.journal.attach(rider);
  }

  until<Value>(wait: Wait<Value>): Promise<Value> {
    return until({ runtime: this.runtime, signal: this.signal }, wait);
  }

  deliverOutcomes(occasion: "answer" | "last-call"): Promise<boolean> {
    return deliverOutcomes(this, occasion);
  }

  emit(body: EventBody): void {
    if (!this.heard) return;
    const event = eventOf(this.id, this.spec, body);
    this.runtime.listeners.emit(event, this.listeners);
    if (this.spec.audience) this.runtime.relay.send(this.spec, event);
  }

  record(entry: JournalEntry): void {
    this.journal.record(entry);
  }

  note(kind: NoteKind, text: string): void {
    this.record({ type: "note", at: this.clock.now(), kind, text });
  }

  commit(): Promise<unknown> {
    return this.journal.commit();
  }

  async ready(): Promise<void> {
    do {
      if (this.hasMail) await this.#takeMail();
      await this.commit();
      if (!this.seat.seated) await this.seat.ready();
      this.signal.throwIfAborted();
      if (this.runtime.closing) throw disposedError();
    } while (this.hasMail);
  }

  callTool(index: number): Promise<ResultEntry> {
    return callToolOfStep(this, index);
  }

  async deliverRest(): Promise<boolean> {
    if (!this.hasMail) return this.spec.awaitDelegates === true && deliverOutcomes(this, "answer");
    await this.#takeMail();
    return true;
  }

  async bank(name: string, text: string): Promise<string> {
    const id = `${this.id}.${name}`;
    const { runtime, host, spec } = this;
    await writeFor({ runtime, run: this }, putArtifact, { id, host, session: spec.rootSession, text });
    return id;
  }

  /** Makes one call in this run's name. The run needs its slot for as long as the call does more than wait. */
  async call<Result>(key: string, work: (caller: Caller) => Promise<Result>): Promise<Result> {
    const { spec, id } = this;
    this.#lineage ??= lineageBelow(id, spec);
    const activity = new Activity(this.seat);
    try {
      return await work({
        runtime: this.runtime,
        lineage: this.#lineage,
        scope: scopeOf(id, spec),
        context: (this.bindings as Bindings).context,
        key,
        run: this,
        route: this.route,
        activity,
        signal: this.signal,
        span: this.trace?.span,
        listeners: this.listeners,
        isModel: true,
        passive: true,
        vouched: false,
      });
    } finally {
      activity.end();
    }
  }

  heed({ cancel, mail }: Control): void {
    this.control.mail = Math.max(this.control.mail, mail);
    if (!cancel || cancel === this.control.cancel || this.control.cancel === "aborted") return;
    this.control.cancel = cancel;
    this.halt(cancel);
  }

  /** Ends the run with what it has. */
  halt(reason: StopReason): void {
    if (!this.signal.aborted) this.interrupt(Halt.for(reason));
  }

  /** Anything but a `Halt` leaves the run unfinished, for a later process to take up. */
  interrupt(reason: unknown): void {
    this.seat.close();
    this.#controller.abort(reason);
  }

  /** Stops a run that may no longer execute here. */
  evict(): void {
    this.interrupt(new LeaseLost(this.id));
  }

  /** Lets a run that was halted make the model calls that its ending needs. */
  renew(): void {
    if (this.signal.reason instanceof Halt) this.#controller = new AbortController();
    this.seat.open();
  }

  async #takeMail(): Promise<void> {
    for (const text of await this.runtime.store.read(readMail, this.id, this.state.mailRead))
      this.note("steering", text);
  }
}

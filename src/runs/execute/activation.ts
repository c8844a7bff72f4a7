import { Halt } from "../../core/abort.ts";
import { callKeys, type DeliveryOccasion } from "../../core/call-key.ts";
import type { Clock } from "../../core/clock.ts";
import type { Ticket } from "../../core/dispatcher.ts";
import type { JournalEntry, NoteKind, Places, ResultEntry } from "../../core/entries.ts";
import { disposedError } from "../../core/errors.ts";
import type { EventBody, EventListener } from "../../core/events.ts";
import type { ToolDescription } from "../../core/model.ts";
import type { Lineage, Outcome, RunSpec, StopReason } from "../../core/run.ts";
import { scopeOf } from "../../core/session.ts";
import type { Operation, OperationOf } from "../../core/store.ts";
import type { RunTrace } from "../../core/tracing.ts";
import { notes } from "../../core/wording.ts";
import type { Meter, Traffic } from "../../loop/prompt.ts";
import type { Route } from "../../loop/route.ts";
import type { Sequence } from "../../loop/run.ts";
import type { RunState } from "../../loop/state.ts";
import { putArtifact } from "../../store/artifacts.ts";
import { readMail } from "../../store/control.ts";
import type { Control, Lease } from "../../store/leases.ts";
import { findPlaces } from "../../store/quotes.ts";
import { type ActivationPhase, type Caller, type LiveRun, writeFor } from "../base/caller.ts";
import { eventOf } from "../base/listeners.ts";
import { Activity, SlotHolder } from "../base/slot-holder.ts";
import { until } from "../base/until.ts";
import type { Wait } from "../base/waits.ts";
import type { Bindings } from "../bindings/binder.ts";
import { BudgetMeter } from "../budgets/meter.ts";
import { StoredTraffic } from "../budgets/traffic.ts";
import { deliverOutcomes } from "../control/collect.ts";
import { openWorkOf } from "../control/open-work.ts";
import { readFile } from "../tools/files.ts";
import { Lifecycles } from "../tools/lifecycles.ts";
import { throughAfterHook } from "../tools/present.ts";
import { callToolOfStep } from "../tools/step-call.ts";
import type { Folded } from "./folds.ts";
import { JournalWriter } from "./journal-writer.ts";
import type { ExecutionPorts } from "./ports.ts";

export interface ActivationOptions extends Pick<LiveRun, "lease" | "host" | "listeners" | "workerId"> {
  /** Its journal so far. */
  folded: Folded;
  /** Absent for a run that is taken up again, until it turns out to need them. */
  bindings?: Bindings;
  vouched?: boolean;
  ticket?: Ticket;
}

/** A run for as long as this process executes it: from admission or takeover until it pauses, ends or is given up. */
export class Activation implements LiveRun {
  readonly id: string;
  readonly host: string;
  readonly clock: Clock;
  readonly lease: Lease;
  readonly state: RunState;
  readonly spec: RunSpec;
  readonly journal: JournalWriter;
  readonly slot: SlotHolder;
  readonly meter: Meter | undefined;
  readonly trace: RunTrace | undefined;
  readonly listeners: readonly EventListener[];
  readonly workerId: string | null;
  readonly #ports: ExecutionPorts;
  /** The step that was open when the run was taken up, whose calls may already have had their effect. */
  readonly #inheritedStep: RunState["step"];
  /** What others have asked of it, as far as it has heard. */
  readonly #control: Control = { cancel: null, mail: 0 };
  #phase: ActivationPhase = "starting";
  #controller = new AbortController();
  #bindings: Bindings | undefined;
  #system: string | undefined;
  #lineageBelow: Lineage | undefined;
  #finished: Promise<void> = Promise.resolve();
  #grantedAt = 0;
  #earlyPause: Promise<void> | undefined;
  #mayHaveChildren: boolean;
  #spawned: Set<string> | undefined;
  #data: unknown;

  constructor(ports: ExecutionPorts, options: ActivationOptions) {
    const { node, live } = ports;
    const { state } = options.folded;
    const { spec } = state;
    this.#ports = ports;
    this.id = options.lease.runId;
    this.host = options.host;
    this.clock = node.clock;
    this.lease = options.lease;
    this.state = state;
    this.spec = spec;
    this.listeners = options.listeners;
    this.workerId = options.workerId;
    this.#bindings = options.bindings;
    this.#system = spec.system;
    this.#inheritedStep = state.step;
    this.#mayHaveChildren = state.replies > 0 || !!spec.sent?.wakes;
    this.journal = new JournalWriter(node.store, this, options.folded);
    this.trace = node.tracing?.run(this.id, spec);
    this.meter = spec.budgets.length > 0 || spec.account !== undefined ? new BudgetMeter(this) : undefined;
    this.slot = new SlotHolder({
      dispatcher: spec.needsSlot || options.vouched ? node.dispatcher : undefined,
      runId: this.id,
      // A pool may serve many hosts, whose sessions of one name are strangers.
      session: node.fleet ? spec.rootSession : `${this.host}\0${spec.rootSession}`,
      account: spec.account && (node.fleet ? spec.account : `${this.host}\0${spec.account}`),
      vouched: !!options.vouched,
      ticket: options.ticket,
      timeout: options.lease.epoch === 0 ? spec.queueTimeout : undefined,
      onTimeout: () => this.halt("queue-timeout"),
      holderOf: (runId) => live.get(runId)?.slot,
    });
  }

  // Its life

  get phase(): ActivationPhase {
    return this.#phase;
  }

  get concluding(): boolean {
    return this.#phase === "concluding";
  }

  get finished(): Promise<void> {
    return this.#finished;
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Why it has been told to end, if it has. */
  get cancelled(): StopReason | null {
    return this.#control.cancel;
  }

  get grantedAt(): number {
    return this.#grantedAt;
  }

  get overtime(): boolean {
    return this.#earlyPause !== undefined;
  }

  /** The announcement of a pause that came before the step in flight was in. */
  get earlyPause(): Promise<void> | undefined {
    return this.#earlyPause;
  }

  get data(): unknown {
    return this.#data;
  }

  /** `life` must not reject. */
  start(life: () => Promise<void>): void {
    this.#finished = life();
  }

  enter(phase: Exclude<ActivationPhase, "starting">): void {
    this.#phase = phase;
  }

  /** Journals that it has its slot, for a new leg or for the rest of one that was cut off. */
  beginLeg(): void {
    const { state, clock } = this;
    const resumed = state.leg.index > 0 && !state.outcome;
    const at = clock.now();
    this.record({ type: "leg", at, ...(resumed && { resumed }) });
    this.#grantedAt = at - state.leg.spentMs;
  }

  pauseEarly(announcement: Promise<unknown>): void {
    this.#earlyPause = announcement.then(
      () => {},
      (error) => this.interrupt(error),
    );
  }

  keepData(value: unknown): void {
    this.#data = value;
  }

  async settled(): Promise<Outcome | undefined> {
    if (!(await this.journal.isSettled())) return undefined;
    // Its slot is free by the time that its caller hears of it.
    await this.#finished;
    return { ...(this.state.outcome as Outcome) };
  }

  heed({ cancel, mail, fed }: Control): void {
    if (fed) this.journal.openFeed();
    const control = this.#control;
    control.mail = Math.max(control.mail, mail);
    if (!cancel || cancel === control.cancel || control.cancel === "aborted") return;
    control.cancel = cancel;
    this.halt(cancel);
  }

  /** Ends the run with what it has. */
  halt(reason: StopReason): void {
    if (!this.signal.aborted) this.interrupt(Halt.for(reason));
  }

  /** Anything but a `Halt` leaves the run unfinished, for a later process to take up. */
  interrupt(reason: unknown): void {
    this.slot.close();
    this.#controller.abort(reason);
  }

  /** Lets a run that was halted make the model calls that its ending needs. */
  renew(): void {
    if (this.signal.reason instanceof Halt) this.#controller = new AbortController();
    this.slot.open();
  }

  // Its live objects

  /** Undefined until `bind`. */
  get bindings(): Bindings | undefined {
    return this.#bindings;
  }

  get route(): Route {
    return (this.#bindings as Bindings).route;
  }

  get fallbacks(): readonly Route[] {
    return (this.#bindings as Bindings).fallbacks;
  }

  get tools(): readonly ToolDescription[] {
    return (this.#bindings as Bindings).toolbox.descriptions;
  }

  get system(): string | undefined {
    return this.#system;
  }

  /** Those of its own tools, or all of the host's once its children may have left it something. Undefined if none. */
  get lifecycles(): Lifecycles | undefined {
    const own = this.#bindings?.toolbox.lifecycles;
    const all = own && this.#mayHaveChildren ? this.#ports.binder.catalog.lifecycles : own;
    return all?.length ? new Lifecycles(this.#ports, this, all) : undefined;
  }

  async bind(): Promise<Bindings> {
    this.#bindings ??= await this.#ports.binder.rebind(this.id, this.spec);
    return this.#bindings;
  }

  /** Adds what its tools have to say to its system prompt. */
  async instruct(): Promise<void> {
    const more = await new Lifecycles(this.#ports, this, this.#bindings?.toolbox.shownLifecycles ?? []).instructions();
    this.#system = [this.spec.system, ...more].filter(Boolean).join("\n\n") || undefined;
  }

  // Its journal

  get journalLength(): number {
    return this.journal.folded.length;
  }

  get heard(): boolean {
    return (
      this.listeners.length > 0 ||
      this.#ports.node.listeners.size > 0 ||
      this.spec.audience !== undefined ||
      this.journal.isFed
    );
  }

  get hasMail(): boolean {
    return this.#phase === "looping" && this.#control.mail > this.state.mailRead;
  }

  emit(body: EventBody): void {
    if (!this.heard) return;
    const { listeners, relay } = this.#ports.node;
    const event = eventOf(this.id, this.spec, body);
    listeners.emit(event, this.listeners);
    if (this.spec.audience) relay.send(this.spec, event);
    // What an extraction pass writes is no part of the conversation.
    if (this.#phase !== "concluding") this.journal.tell(body);
  }

  record(entry: JournalEntry): void {
    this.journal.record(entry);
  }

  /** A model takes it that its answer has been read, so a note that sets one aside has to say otherwise. */
  note(kind: NoteKind, text: string): void {
    const at = this.clock.now();
    if (this.state.answer) this.record({ type: "note", at, kind: "not-shown", text: notes.notShown });
    this.record({ type: "note", at, kind, text });
  }

  commit(): Promise<unknown> {
    return this.journal.commit();
  }

  attach(rider: () => Operation<void>): void {
    this.journal.attach(rider);
  }

  write<Args extends unknown[], Result>(operation: OperationOf<Args, Result>, ...args: Args): Promise<Result> {
    return writeFor({ node: this.#ports.node, run: this }, operation, ...args);
  }

  async bank(name: string, text: string | string[], places?: Places): Promise<string> {
    const id = `${this.id}.${name}`;
    await this.write(putArtifact, { id, host: this.host, session: this.spec.rootSession, text }, places);
    return id;
  }

  findPlaces(texts: readonly string[]): Promise<Places> {
    return this.#ports.node.store.read(findPlaces, this.id, texts);
  }

  openWork(): Promise<string> {
    return openWorkOf(this.#ports.node, this);
  }

  readFile(id: string): Promise<string> {
    return readFile(this.#ports.node, id);
  }

  // Its calls

  get slots(): number {
    return this.#ports.node.dispatcher.stats().capacity;
  }

  get traffic(): Traffic {
    return new StoredTraffic(this);
  }

  get mayHaveChildren(): boolean {
    return this.#mayHaveChildren;
  }

  get spawned(): ReadonlySet<string> | undefined {
    return this.#spawned;
  }

  expectChild(): void {
    this.#mayHaveChildren = true;
  }

  addWorker(runId: string): void {
    this.#spawned = (this.#spawned ?? new Set<string>()).add(runId);
  }

  removeWorker(runId: string): void {
    this.#spawned?.delete(runId);
  }

  async ready(): Promise<void> {
    do {
      if (this.hasMail) await this.#takeMail();
      await this.commit();
      if (!this.slot.granted) await this.slot.ready();
      this.signal.throwIfAborted();
      if (this.#ports.node.closing) throw disposedError();
    } while (this.hasMail);
  }

  until<Value>(wait: Wait<Value>): Promise<Value> {
    return until({ node: this.#ports.node, signal: this.signal }, wait);
  }

  sequenceOf(toolName: string): Sequence | undefined {
    return this.#bindings?.toolbox.tools.get(toolName)?.sequence;
  }

  callTool(index: number): Promise<ResultEntry> {
    const { toolbox } = this.#bindings as Bindings;
    return callToolOfStep(this.#ports, this, toolbox, index, this.state.step === this.#inheritedStep);
  }

  async deliverRest(): Promise<boolean> {
    if (!this.hasMail) return this.spec.awaitDelegates === true && this.deliverOutcomes("answer");
    await this.#takeMail();
    return true;
  }

  async wordOutcomes(outcomes: readonly object[]): Promise<string> {
    return notes.outcomes(
      await this.call(callKeys.fresh(), (caller) => throughAfterHook(this.#ports, caller, outcomes)),
    );
  }

  deliverOutcomes(occasion: DeliveryOccasion): Promise<boolean> {
    return deliverOutcomes(this.#ports, this, occasion);
  }

  async call<Result>(key: string, work: (caller: Caller) => Promise<Result>): Promise<Result> {
    const { lineage, context, resolved, models } = this.#bindings as Bindings;
    this.#lineageBelow ??= { ...lineage, ancestors: [...lineage.ancestors, this.id] };
    const activity = new Activity(this.slot);
    try {
      return await work({
        node: this.#ports.node,
        lineage: this.#lineageBelow,
        scope: scopeOf(this.id, this.spec),
        context,
        resolved,
        models,
        key,
        run: this,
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

  async #takeMail(): Promise<void> {
    for (const text of await this.#ports.node.store.read(readMail, this.id, this.state.mailRead))
      this.note("steering", text);
  }
}

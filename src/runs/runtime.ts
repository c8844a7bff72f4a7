import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { Clock } from "../core/clock.ts";
import type { Dispatcher, Fleet } from "../core/dispatcher.ts";
import { LegateError, messageOf } from "../core/errors.ts";
import type { EventListener, LegateEvent } from "../core/events.ts";
import { newId } from "../core/ids.ts";
import { identityOf } from "../core/json.ts";
import type { StopReason } from "../core/run.ts";
import type { Notice, Store, StoreProvider } from "../core/store.ts";
import type { Tracing, TracingSource } from "../core/tracing.ts";
import { RunState } from "../loop/state.ts";
import { recordPool } from "../store/activity.ts";
import { cancelRun } from "../store/control.ts";
import { type Control, checkLease, giveUp, type Lease, LeaseLost, takeOver } from "../store/leases.ts";
import { namelessMark } from "../store/retention.ts";
import { topics } from "../store/sql.ts";
import { Activation, type ActivationOptions, type Bindings, eventOf } from "./activation.ts";
import type { Approver } from "./approvals.ts";
import { type Caller, outsideAnyCall } from "./caller.ts";
import { cancelWhole, seeThrough } from "./cancel.ts";
import { Catalog } from "./catalog.ts";
import { execute } from "./execute.ts";
import { executorOf, place, withdrawOffers } from "./placement.ts";
import { expireHandles, type Recovered, recoverRuns, startHousekeeping } from "./recovery.ts";
import { Relay } from "./relay.ts";
import type { Routes } from "./routes.ts";
import type { Seat } from "./seat.ts";
import { disposedError, Waits } from "./waits.ts";

export interface RuntimeOptions {
  name: string | undefined;
  store: StoreProvider;
  pool: Dispatcher;
  routes: Routes;
  clock: Clock;
  approvals: Approver | "queue" | undefined;
  retentionMs: number;
  telemetry: TracingSource;
}

/** What one host has in this process: its runs, its waits, and its end of the store. It owns every task it starts. */
export class Runtime {
  readonly node: string = newId();
  /** The name that its state is stored under. */
  readonly host: string;
  readonly named: boolean;
  readonly clock: Clock;
  readonly store: Store;
  readonly fleet: Fleet | undefined;
  readonly dispatcher: Dispatcher;
  readonly routes: Routes;
  readonly approvals: RuntimeOptions["approvals"];
  readonly retentionMs: number;
  readonly catalog: Catalog = new Catalog();
  readonly listeners = new Set<EventListener>();
  readonly relay: Relay = new Relay(this);
  readonly live = new Map<string, Activation>();
  /** Runs that paused here, with the live objects that their next leg needs and the timer of their handle. */
  readonly resting = new Map<string, { bindings?: Bindings; cancelTimer(): void }>();
  /** Runs that a failing store stopped, until they are recovered. */
  readonly stranded = new Map<string, { error: unknown }>();
  readonly waits: Waits = new Waits(
    (topic) =>
      topic.startsWith(topics.budget("")) ||
      (!this.fleet && topic.startsWith(topics.run("")) && !this.live.has(topic.slice(4))),
  );
  /** Aborts when the host is disposed. */
  readonly lifetime: AbortController = new AbortController();
  toolContext: Record<string, unknown> = {};
  closing = false;
  /** The launches that are under way. */
  admitting = 0;
  readonly #telemetry: TracingSource;
  readonly #warned = new Set<string>();
  readonly #tasks = new Set<Promise<unknown>>();
  /** Cancellations that overtook the activation of their run. */
  readonly #early = new Map<string, Control>();
  /** Turns whose runs are being stopped for a failing store. */
  readonly #failedTurns = new Set<string>();
  /** Leases that the store was not there to take back. */
  readonly #unreturned = new Set<Lease>();
  #stopHousekeeping: (() => void) | undefined;
  #recordedCapacity = 0;

  constructor(options: RuntimeOptions) {
    this.host = options.name ?? `${namelessMark}${this.node}`;
    this.named = options.name !== undefined;
    this.clock = options.clock;
    this.routes = options.routes;
    this.approvals = options.approvals;
    this.#telemetry = options.telemetry;
    this.retentionMs = options.retentionMs;
    const listener = { notice: (notice: Notice) => this.#hear(notice), gap: () => this.#readAgain() };
    this.store = options.store.connect({ node: this.node, host: this.host, listener, executor: executorOf(this) });
    this.fleet = this.store.fleet;
    this.dispatcher = this.fleet ?? options.pool;
    setMaxListeners(0, this.lifetime.signal);
  }

  readonly seatOf = (runId: string): Seat | undefined => this.live.get(runId)?.seat;

  get tracing(): Tracing | undefined {
    return this.#telemetry.current(this.dispatcher);
  }

  /** Whether `caller` may see what that host stored for that session. */
  shows(caller: Caller, host: string, session: string): boolean {
    return caller.isOperator || (host === this.host && (!caller.isModel || session === caller.lineage.rootSession));
  }

  assertOpen(): void {
    if (this.closing) throw disposedError();
  }

  /** Makes `dispose` wait for a task whose failure its starter handles. */
  track<Result>(task: Promise<Result>): Promise<Result> {
    this.#tasks.add(task);
    return task.finally(() => this.#tasks.delete(task));
  }

  /** Takes charge of a task that nobody awaits. */
  own(task: Promise<unknown>): void {
    this.track(task).catch((error) => LegateError.is(error, "disposed") || this.warn(messageOf(error)));
  }

  emit(event: LegateEvent, treeListeners: readonly EventListener[] = []): void {
    outsideAnyCall(() => {
      for (const listener of treeListeners) tell(listener, event);
      for (const listener of this.listeners) tell(listener, event);
    });
  }

  /** Those who listen to a run that has these ancestors. */
  listenersBelow(ancestors: readonly string[]): readonly EventListener[] {
    return this.live.get(ancestors.findLast((runId) => this.live.has(runId)) ?? "")?.listeners ?? [];
  }

  /** Tells the host's listeners, or the process when it has none. */
  warn(message: string, runId = ""): void {
    if (this.listeners.size === 0) process.emitWarning(message, "LegateWarning");
    else this.emit({ type: "warning", message, runId, parentRunId: undefined, agentId: "host", depth: 0 });
  }

  warnOnce(message: string): void {
    if (!this.#warned.has(message)) this.warn(message);
    this.#warned.add(message);
  }

  activate(options: ActivationOptions, control?: Control): Activation {
    const run = new Activation(this, options);
    this.live.set(run.id, run);
    this.#stopHousekeeping ??= this.closing ? undefined : startHousekeeping(this);
    this.#recordCapacity();
    const early = this.#early.get(run.id);
    this.#early.delete(run.id);
    if (control) run.heed(control);
    if (early) run.heed(early);
    if (this.lifetime.signal.aborted) run.interrupt(disposedError());
    const { kind, label, audience } = run.spec;
    const queued = { type: "run-queued", kind, label, workerId: run.workerId ?? undefined } as const;
    // Its audience heard this when it was offered.
    if (!options.ticket || run.lease.epoch > 1) run.emit(queued);
    else if (!audience?.includes(this.node)) this.emit(eventOf(run.id, run.spec, queued));
    run.finished = outsideAnyCall(() => this.#see(run));
    return run;
  }

  /** Takes over a run from its journal, unless a living process has it. */
  async revive(
    runId: string,
    extras: Partial<Pick<ActivationOptions, "listeners" | "ticket">> = {},
  ): Promise<Activation | undefined> {
    const taken = await this.store.write(takeOver, runId, this.node, this.stranded.has(runId) ? this.node : undefined);
    if (!taken) return undefined;
    this.stranded.delete(runId);
    const state = RunState.fold(taken.entries);
    const listeners = extras.listeners ?? this.listenersBelow(state.spec.ancestors);
    const { lease, host, workerId, entries } = taken;
    if (!extras.ticket && state.spec.kind === "worker") this.fleet?.withdraw(runId, lease.epoch - 1);
    return this.activate(
      { lease, host, state, workerId, journalLength: entries.length, listeners, ticket: extras.ticket },
      taken,
    );
  }

  recoverRuns(under?: string): Promise<Recovered> {
    return recoverRuns(this, under);
  }

  expireHandles(): Promise<void> {
    return expireHandles(this);
  }

  /** Halts a run of ours at once, and its descendants as soon as the store has said which. */
  cancelSoon(run: Activation, reason: StopReason): void {
    run.heed({ cancel: reason, mail: 0 });
    this.own(cancelWhole(this, run.id, reason));
  }

  async expire(runId: string): Promise<void> {
    await seeThrough(
      this,
      await this.store.write(cancelRun, { runId, reason: "handle-expired", ifExpiredAt: this.clock.now() }),
    );
  }

  /** Keeps what a paused run will need until `expiresAt`, or forgets a run that has ended. */
  noteRest(run: Activation, expiresAt: number | undefined): void {
    this.resting.get(run.id)?.cancelTimer();
    this.resting.delete(run.id);
    // Even a plain object is the application's own, which tools may write to: the journal's copy would not do.
    const holdsObjects = !this.fleet && Object.values(run.spec.context).some((value) => typeof value === "object");
    const bindings = run.spec.home === this.node || holdsObjects ? run.bindings : undefined;
    if (expiresAt === undefined || (expiresAt === Infinity && !bindings)) return;
    this.restUntil(run.id, expiresAt, bindings);
  }

  restUntil(id: string, expiresAt: number, bindings?: Bindings): void {
    const onExpiry = (): void => {
      if (!this.live.has(id) || this.live.get(id)?.overtime)
        this.own(this.expire(id).finally(() => this.live.has(id) || this.resting.delete(id)));
    };
    // A timer may fire a millisecond early by the wall clock.
    this.resting.set(id, { bindings, cancelTimer: this.clock.after(expiresAt - this.clock.now() + 2, onExpiry) });
  }

  /** Waits until the runs that a failing store is stopping have let go, since only then can they be taken up again. */
  async untilStranded(): Promise<void> {
    const stopping = [...this.live.values()].filter((run) => LegateError.is(run.signal.reason, "store-error"));
    await Promise.all(stopping.map((run) => run.finished));
  }

  async dispose(graceMs: number): Promise<void> {
    this.closing = true;
    this.#stopHousekeeping?.();
    const offersToItself = !this.named && this.fleet?.working;
    this.fleet?.retire();
    const deadline = this.clock.now() + graceMs;
    while (this.clock.now() < deadline && [...this.live.values()].some((run) => run.seat.executing)) await delay(5);

    this.lifetime.abort(disposedError());
    for (const run of this.live.values()) run.interrupt(disposedError());
    if (offersToItself) await withdrawOffers(this).catch((error) => this.warn(messageOf(error)));
    await this.#untilIdle(() => [...this.live.values()].map((run) => run.finished));
    this.waits.over = true;
    this.waits.wakeAll();
    await this.#untilIdle(() => [...this.#tasks, ...[...this.live.values()].map((run) => run.finished)]);
    for (const { cancelTimer } of this.resting.values()) cancelTimer();
    this.resting.clear();
    this.#telemetry.close();
    await this.relay.flush();
    await Promise.all([this.store.close(), this.routes.close()]);
  }

  /** For operators in other processes. If the store fails, the run's own writes say so. */
  #recordCapacity(): void {
    const { capacity } = this.dispatcher.stats();
    if (capacity === this.#recordedCapacity) return;
    this.#recordedCapacity = capacity;
    const pool = this.fleet ? this.host : identityOf(this.dispatcher);
    this.own(this.store.write(recordPool, this.node, pool, capacity).catch(() => {}));
  }

  async #untilIdle(unfinished: () => Promise<unknown>[]): Promise<void> {
    this.waits.hold();
    for (let tasks = unfinished(); tasks.length > 0; tasks = unfinished()) await Promise.allSettled(tasks);
    this.waits.unhold();
  }

  async #see(run: Activation): Promise<void> {
    this.waits.hold();
    try {
      await execute(run);
    } catch (error) {
      await this.#abandon(run, error);
    } finally {
      run.seat.close();
      run.seat.vacate();
      run.trace?.end(run.state.outcome);
      if (this.live.get(run.id) === run) this.live.delete(run.id);
      this.waits.unhold();
    }
  }

  /** Leaves a run unfinished and recoverable. A failing store stops its whole tree, and all who wait hear why. */
  async #abandon(run: Activation, error: unknown): Promise<void> {
    if (this.fleet && run.spec.needsSlot) return this.#handBack(run, error);
    if (error instanceof LeaseLost) return;
    if (!LegateError.is(error, "disposed")) {
      const { turnId } = run.spec;
      if (!this.#failedTurns.has(turnId)) {
        this.#failedTurns.add(turnId);
        for (const other of this.live.values()) if (other.spec.turnId === turnId) other.interrupt(error);
        setImmediate(() => {
          this.#failedTurns.delete(turnId);
          this.waits.wakeAll();
        });
      }
      this.stranded.set(run.id, { error });
    }
    // If these fail too, the run is taken over when this process is gone, or by its own `recover`.
    await run.commit().catch(() => {});
    await this.store.write(giveUp, run.lease).catch(() => {});
  }

  /** Leaves a worker to the fleet: at once if this node is to blame, and otherwise to the next sweep. */
  async #handBack(run: Activation, error: unknown): Promise<void> {
    const blameless = LegateError.is(error, "disposed");
    if (!blameless) this.warn(`Run ${run.id} will be tried again: ${messageOf(error)}`, run.id);
    if (run.spec.home === this.node) this.noteRest(run, Infinity);
    await run.commit().catch(() => {});
    await this.#giveUp(run.lease);
    if (blameless) this.own(run.finished.then(() => place(this, run.id, { listeners: run.listeners, resumed: true })));
  }

  async #giveUp(lease: Lease): Promise<void> {
    this.#unreturned.delete(lease);
    await this.store.write(giveUp, lease).catch(() => this.#unreturned.add(lease));
  }

  #hear(notice: Notice): void {
    const [topic, runId, cancel, mail] = notice;
    if (topic === topics.control(this.node)) {
      const control = { cancel, mail } as Control;
      const run = this.live.get(runId as string);
      if (run) run.heed(control);
      else if (cancel) this.#early.set(runId as string, control);
    } else if (topic === topics.work(this.node) || topic === topics.work(this.host)) {
      if (!this.closing) this.own(place(this, runId as string));
    } else if (topic === topics.events(this.node)) this.relay.receive(notice);
    else this.waits.wake(topic);
  }

  #readAgain(): void {
    this.waits.wakeAll();
    for (const lease of [...this.#unreturned]) this.own(this.#giveUp(lease));
    for (const run of this.live.values()) {
      const heeding = this.store.read(checkLease, run.lease).then((control) => run.heed(control));
      this.own(heeding.catch((error) => error instanceof LeaseLost && !run.concluding && run.interrupt(error)));
    }
  }
}

/** A listener's failure is its own. */
function tell(listener: EventListener, event: LegateEvent): void {
  try {
    const returned = listener(event);
    if (returned instanceof Promise) returned.catch(() => {});
  } catch {}
}

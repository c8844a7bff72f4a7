import { setMaxListeners } from "node:events";
import type { Clock } from "../core/clock.ts";
import type { Dispatcher, Fleet } from "../core/dispatcher.ts";
import type { EventListener } from "../core/events.ts";
import { newId } from "../core/ids.ts";
import type { Notice, Store, StoreProvider } from "../core/store.ts";
import { TaskGroup } from "../core/task-group.ts";
import type { Tracing, TracingSource } from "../core/tracing.ts";
import { specIn } from "../loop/state.ts";
import { type Control, takeOver } from "../store/leases.ts";
import { namelessMark } from "../store/retention.ts";
import { type Caller, outsideAnyCall } from "./base/caller.ts";
import { Listeners } from "./base/listeners.ts";
import type { Seat } from "./base/slot-holder.ts";
import { disposedError, Waits } from "./base/waits.ts";
import { Catalog } from "./bindings/catalog.ts";
import type { Routes } from "./bindings/model-routes.ts";
import { RestingRuns } from "./control/paused-runs.ts";
import { Activation, type ActivationOptions, eventOf, queuedEvent } from "./execute/activation.ts";
import { execute } from "./execute/execute.ts";
import { Relay } from "./fleet/event-relay.ts";
import { executorOf } from "./fleet/executor.ts";
import { Notices } from "./notice-router.ts";
import { Housekeeping } from "./pruner.ts";
import { StrandedRuns } from "./recovery/interrupted-runs.ts";
import type { Approver } from "./tools/approvals.ts";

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

/** What one host has in this process: its end of the store, the runs that execute here, and the parts that serve them. */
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
  readonly telemetry: TracingSource;

  /** The runs that execute here. */
  readonly live = new Map<string, Activation>();
  readonly resting: RestingRuns = new RestingRuns(this);
  readonly stranded: StrandedRuns = new StrandedRuns(this);
  readonly catalog: Catalog = new Catalog();
  readonly listeners: Listeners = new Listeners();
  readonly relay: Relay = new Relay(this);
  readonly tasks: TaskGroup = new TaskGroup((message) => this.listeners.warn(message));
  readonly housekeeping: Housekeeping = new Housekeeping(this);
  readonly #notices = new Notices(this);
  readonly waits: Waits = new Waits((topic) => this.#notices.mayNeverCome(topic));

  /** Aborts when the host is disposed. */
  readonly lifetime: AbortController = new AbortController();
  toolContext: Record<string, unknown> = {};
  closing = false;
  /** The launches that are under way. */
  admitting = 0;

  constructor(options: RuntimeOptions) {
    this.host = options.name ?? `${namelessMark}${this.node}`;
    this.named = options.name !== undefined;
    this.clock = options.clock;
    this.routes = options.routes;
    this.approvals = options.approvals;
    this.telemetry = options.telemetry;
    this.retentionMs = options.retentionMs;
    const listener = { notice: (notice: Notice) => this.#notices.hear(notice), gap: () => this.#notices.catchUp() };
    this.store = options.store.connect({ node: this.node, host: this.host, listener, executor: executorOf(this) });
    this.fleet = this.store.fleet;
    this.dispatcher = this.fleet ?? options.pool;
    setMaxListeners(0, this.lifetime.signal);
  }

  readonly seatOf = (runId: string): Seat | undefined => this.live.get(runId)?.seat;

  get tracing(): Tracing | undefined {
    return this.telemetry.current(this.dispatcher);
  }

  /** Whether `caller` may see what that host stored for that session. */
  shows(caller: Caller, host: string, session: string): boolean {
    return caller.isOperator || (host === this.host && (!caller.isModel || session === caller.lineage.rootSession));
  }

  assertOpen(): void {
    if (this.closing) throw disposedError();
  }

  /** Those who listen to a run that has these ancestors. */
  listenersBelow(ancestors: readonly string[]): readonly EventListener[] {
    const nearest = ancestors.findLast((runId) => this.live.has(runId));
    return this.live.get(nearest ?? "")?.listeners ?? [];
  }

  /** Sets a run going here. `control` is what has been asked of it already. */
  activate(options: ActivationOptions, control?: Control): Activation {
    const run = new Activation(this, options);
    this.live.set(run.id, run);
    this.housekeeping.onActivation();
    if (control) run.heed(control);
    this.#notices.deliverEarly(run);
    if (this.lifetime.signal.aborted) run.interrupt(disposedError());
    const queued = queuedEvent(run.spec, run.workerId);
    // Its audience heard this when it was offered.
    if (!options.ticket || run.lease.epoch > 1) run.emit(queued);
    else if (!run.spec.audience?.includes(this.node)) this.listeners.emit(eventOf(run.id, run.spec, queued));
    run.finished = outsideAnyCall(() => this.#carryOut(run));
    return run;
  }

  /** Takes over a run from its journal, unless a living process has it. */
  async revive(
    runId: string,
    extras: Partial<Pick<ActivationOptions, "listeners" | "ticket">> = {},
  ): Promise<Activation | undefined> {
    const evicted = this.stranded.has(runId) ? this.node : undefined;
    const taken = await this.store.write(takeOver, runId, this.node, evicted);
    if (!taken) return undefined;
    this.stranded.forget(runId);
    const { lease, host, workerId, entries } = taken;
    const { ancestors, kind } = specIn(entries);
    const listeners = extras.listeners ?? this.listenersBelow(ancestors);
    if (!extras.ticket && kind === "worker") this.fleet?.withdraw(runId, lease.epoch - 1);
    return this.activate({ lease, host, entries, workerId, listeners, ticket: extras.ticket }, taken);
  }

  /** Executes a run, and frees what it held however that ends. */
  async #carryOut(run: Activation): Promise<void> {
    this.waits.hold();
    try {
      await execute(run);
    } catch (error) {
      await this.stranded.abandon(run, error);
    } finally {
      run.seat.close();
      run.seat.vacate();
      run.trace?.end(run.state.outcome);
      if (this.live.get(run.id) === run) this.live.delete(run.id);
      this.waits.unhold();
    }
  }
}

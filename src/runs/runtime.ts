import { disposedError } from "../core/errors.ts";
import type { Hooks } from "../core/hooks.ts";
import { identityOf } from "../core/json.ts";
import { Roster } from "../core/roster.ts";
import type { TracingSource } from "../core/tracing.ts";
import { recordPool } from "../store/activity.ts";
import { type Control, takeOver } from "../store/leases.ts";
import { outsideAnyCall } from "./base/call-frames.ts";
import { eventOf, Listeners, queuedEvent } from "./base/listeners.ts";
import { HostNode, type NodeOptions } from "./base/node.ts";
import { Waits } from "./base/waits.ts";
import { Binder } from "./bindings/binder.ts";
import { Catalog } from "./bindings/catalog.ts";
import type { ModelRoutes } from "./bindings/model-routes.ts";
import type { Resolvers } from "./bindings/resolvers.ts";
import { HandleExpiry } from "./control/handle-expiry.ts";
import { Activation, type ActivationOptions } from "./execute/activation.ts";
import { execute } from "./execute/execute.ts";
import { foldChain, foldOn, RecentFolds } from "./execute/folds.ts";
import type { ExecutionPorts } from "./execute/ports.ts";
import { FleetExecutor } from "./fleet/executor.ts";
import { listenersBelow, NoticeRouter } from "./notice-router.ts";
import { Pruner } from "./pruner.ts";
import { abandon, untilAbandoned } from "./recovery/abandon.ts";
import type { TakeOverOptions } from "./recovery/ports.ts";
import { type Recovered, recoverRuns } from "./recovery/recover.ts";
import { RunFailures } from "./recovery/run-failures.ts";
import { WriteRetries } from "./recovery/write-retries.ts";
import type { StartPorts } from "./start/launch.ts";
import { wake, wakeAll } from "./turns/wake.ts";

export interface RuntimeOptions extends Omit<NodeOptions, "listeners" | "waits" | "listener" | "executor"> {
  routes: ModelRoutes;
  resolvers: Resolvers;
  hooks: Hooks;
  approvals: ExecutionPorts["approvals"];
  retentionMs: number;
  processWarnings: boolean;
}

/** How long a run that could not finish here keeps what its call gave it, for when it is tried again. */
const keptAfterFailureMs = 3_600_000;

/** Wires one host's parts together, and holds the runs that execute in this process. The parts see it only as ports. */
export class Runtime implements ExecutionPorts, StartPorts {
  readonly node: HostNode;
  readonly binder: Binder;
  readonly live = new Roster<string, Activation>();
  readonly failures: RunFailures;
  readonly retries: WriteRetries;
  readonly handles: HandleExpiry = new HandleExpiry(this);
  readonly folds: RecentFolds;
  readonly pruner: Pruner;
  readonly hooks: Hooks;
  readonly approvals: ExecutionPorts["approvals"];
  readonly telemetry: TracingSource;
  readonly questions: ExecutionPorts["questions"] = {};
  readonly admissions = { pending: 0 };
  readonly #notices = new NoticeRouter(this);
  #recordedCapacity = 0;

  constructor(options: RuntimeOptions) {
    const isLive = (runId: string): boolean => this.live.has(runId);
    this.node = new HostNode({
      ...options,
      listeners: new Listeners(options.processWarnings),
      waits: new Waits((topic) => this.#notices.mayNeverCome(topic)),
      listener: this.#notices,
      executor: new FleetExecutor(this),
    });
    this.binder = new Binder(this.node, new Catalog(), options.routes, options.resolvers);
    this.failures = new RunFailures(this.node, isLive);
    this.retries = new WriteRetries(this.node, isLive);
    this.folds = new RecentFolds(this.node.store);
    this.pruner = new Pruner(this.node, options.retentionMs, () => Promise.all([this.handles.sweep(), wakeAll(this)]));
    this.hooks = options.hooks;
    this.approvals = options.approvals;
    this.telemetry = options.telemetry;
  }

  activate(options: ActivationOptions, control?: Control): void {
    const { node } = this;
    const run = new Activation(this, options);
    this.live.set(run.id, run);
    this.pruner.start();
    this.#recordCapacity();
    if (control) run.heed(control);
    this.#notices.deliverEarly(run);
    if (node.lifetime.signal.aborted) run.interrupt(disposedError());
    const queued = queuedEvent(run.spec, run.workerId);
    // Its audience heard this when it was offered.
    if (!options.ticket || run.lease.epoch > 1) run.emit(queued);
    else if (!run.spec.audience?.includes(node.id)) node.listeners.emit(eventOf(run.id, run.spec, queued));
    outsideAnyCall(() => run.start(() => this.#carryOut(run)));
  }

  async takeOver(runId: string, { listeners, ticket }: TakeOverOptions = {}): Promise<boolean> {
    const { node, failures } = this;
    const earlier = this.folds.take(runId);
    const taken = await node.store.write(
      takeOver,
      runId,
      node.id,
      failures.get(runId)?.dropped && node.id,
      earlier?.length,
    );
    if (!taken) return false;
    failures.forget(runId);
    const { lease, host, workerId, entries, bases } = taken;
    const folded = earlier ? foldOn(earlier, entries) : foldChain(bases, entries);
    const { ancestors, kind } = folded.state.spec;
    if (!ticket && kind === "worker") node.fleet?.withdraw(runId, lease.epoch - 1);
    this.activate(
      { lease, host, folded, workerId, listeners: listeners ?? listenersBelow(this, ancestors), ticket },
      taken,
    );
    return true;
  }

  /** Takes over all of this host's unfinished runs whose process is gone. */
  async recover(): Promise<Recovered> {
    const { node } = this;
    node.assertOpen();
    await untilAbandoned(this);
    if (!node.named && this.failures.size === 0)
      node.listeners.warnOnce(
        "recover() cannot find an earlier process's runs, because this host has no `name`. Give it one.",
      );
    const [recovered] = await Promise.all([recoverRuns(this), this.handles.sweep()]);
    await wakeAll(this);
    return recovered;
  }

  /** Executes a run, and frees what it held however that ends. */
  async #carryOut(run: Activation): Promise<void> {
    const { waits } = this.node;
    waits.hold();
    try {
      await execute(this, run);
      if (run.spec.leg || run.spec.kind === "turn") this.folds.keep(run.id, run.journal.folded);
    } catch (error) {
      if (run.spec.home === this.node.id && run.bindings) this.binder.keep(run.id, run.bindings, keptAfterFailureMs);
      await abandon(this, run, error);
    } finally {
      run.slot.close();
      if (run.lifecycles) await run.lifecycles.release();
      run.slot.vacate();
      run.enter("gone");
      run.trace?.end(run.state.outcome);
      if (this.live.get(run.id) === run) this.live.delete(run.id);
      if (run.journal.isFed && run.host === this.node.host && (run.spec.sent || run.workerId) && run.state.outcome)
        this.node.tasks.own(wake(this, run.spec.rootSession));
      waits.unhold();
    }
  }

  /** For operators in other processes. If the store fails, the run's own writes say so. */
  #recordCapacity(): void {
    const { dispatcher, fleet, host, id, store, tasks } = this.node;
    const { capacity } = dispatcher.stats();
    if (capacity === this.#recordedCapacity) return;
    this.#recordedCapacity = capacity;
    tasks.own(store.write(recordPool, id, fleet ? host : identityOf(dispatcher), capacity).catch(() => {}));
  }
}

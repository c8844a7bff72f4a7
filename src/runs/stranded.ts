import { LegateError } from "../core/errors.ts";
import { giveUp, type Lease, LeaseLost } from "../store/leases.ts";
import type { Activation } from "./activation.ts";
import { place } from "./placement.ts";
import type { Runtime } from "./runtime.ts";
import { Setbacks } from "./setbacks.ts";

/** Runs that this process had to leave unfinished. It knows those that a failing store stopped, until they are recovered. */
export class StrandedRuns {
  readonly setbacks: Setbacks;
  readonly #runtime: Runtime;
  readonly #runs = new Map<string, { error: unknown }>();
  /** Turns whose runs are being stopped. */
  readonly #failingTurns = new Set<string>();
  /** Leases that the store was not there to take back. */
  readonly #unreturned = new Set<Lease>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.setbacks = new Setbacks(runtime);
  }

  get size(): number {
    return this.#runs.size + this.setbacks.size;
  }

  /** Whether this process has let go of a run that the store may still say is its own. */
  has(runId: string): boolean {
    return this.#runs.has(runId);
  }

  /** What those who wait for the run must hear. */
  get(runId: string): { error: unknown } | undefined {
    return this.#runs.get(runId) ?? this.setbacks.get(runId);
  }

  forget(runId: string): void {
    this.#runs.delete(runId);
    this.setbacks.forget(runId);
  }

  /** Leaves a run unfinished and recoverable. A failing store stops its whole tree, and all who wait hear why. */
  async abandon(run: Activation, error: unknown): Promise<void> {
    const { fleet, store } = this.#runtime;
    if (fleet && run.spec.needsSlot) return this.#handBack(run, error);
    if (error instanceof LeaseLost) return;
    if (!LegateError.is(error, "disposed")) {
      this.#stopTurn(run.spec.turnId, error);
      this.#runs.set(run.id, { error });
    }
    // If these fail too, the run is taken over when this process is gone, or by its own `recover`.
    await run.commit().catch(() => {});
    await store.write(giveUp, run.lease).catch(() => {});
  }

  /** Waits until the runs that a failing store is stopping have let go, since only then can they be taken up again. */
  async untilStopped(): Promise<void> {
    const stopping = [...this.#runtime.live.values()].filter((run) => LegateError.is(run.signal.reason, "store-error"));
    await Promise.all(stopping.map((run) => run.finished));
  }

  /** For when the store is back. */
  returnLeases(): void {
    for (const lease of [...this.#unreturned]) this.#runtime.tasks.own(this.#returnLease(lease));
  }

  #stopTurn(turnId: string, error: unknown): void {
    if (this.#failingTurns.has(turnId)) return;
    const { live, waits } = this.#runtime;
    this.#failingTurns.add(turnId);
    for (const run of live.values()) if (run.spec.turnId === turnId) run.interrupt(error);
    setImmediate(() => {
      this.#failingTurns.delete(turnId);
      waits.wakeAll();
    });
  }

  /** Leaves a run to the fleet: at once if it did nothing wrong, and otherwise to the next sweep. */
  async #handBack(run: Activation, error: unknown): Promise<void> {
    const { node, resting, tasks } = this.#runtime;
    const blameless = LegateError.is(error, "disposed");
    const lasts = !blameless && this.setbacks.count(run.id, error);
    if (run.spec.home === node) resting.note(run, Infinity);
    await run.commit().catch(() => {});
    await this.#returnLease(run.lease);
    if (blameless)
      tasks.own(run.finished.then(() => place(this.#runtime, run.id, { listeners: run.listeners, resumed: true })));
    // No node can try a run that the store will not take back, so no further failure would come.
    else if (this.#unreturned.has(run.lease)) this.setbacks.tell(run.lease, error);
    else if (lasts) this.setbacks.tell({ runId: run.id, epoch: run.lease.epoch + 1 }, error);
  }

  async #returnLease(lease: Lease): Promise<void> {
    this.#unreturned.delete(lease);
    await this.#runtime.store.write(giveUp, lease).catch(() => this.#unreturned.add(lease));
  }
}

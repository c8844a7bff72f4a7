import { LegateError } from "../../core/errors.ts";
import { countJoins, pendingWorkers, workersAwaiting } from "../../store/inboxes.ts";
import { giveUp, type Lease, LeaseLost } from "../../store/leases.ts";
import { topics } from "../../store/sql.ts";
import type { Activation } from "../execute/activation.ts";
import type { Runtime } from "../runtime.ts";
import { place } from "./placement.ts";
import { Setbacks } from "./write-retries.ts";

/** Runs that this process had to leave unfinished. It knows those that a failing store stopped, until they are recovered. */
export class StrandedRuns {
  readonly setbacks: Setbacks;
  readonly #runtime: Runtime;
  readonly #runs = new Map<string, { error: unknown }>();
  /** Turns whose runs are being stopped. */
  readonly #failingTurns = new Set<string>();
  /** Leases that the store was not there to take back. */
  readonly #unreturned = new Set<Lease>();
  /** Each inbox's count of joins when it last held none of these runs, or -1 if it may have got one since. */
  readonly #soundAt = new Map<string, number>();
  /** The same for every other inbox. */
  #othersSoundAt = 0;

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

  /** The same for an inbox. Its workers are read only after one of them was stranded, or joined an open run. */
  async getIn(inbox: string): Promise<{ error: unknown } | undefined> {
    const { store, host } = this.#runtime;
    if (this.size === 0) {
      this.#resetInboxes(0);
      return undefined;
    }
    const joins = await store.read(countJoins, host, inbox);
    if (joins === (this.#soundAt.get(inbox) ?? this.#othersSoundAt)) return undefined;
    const pending = await store.read(pendingWorkers, host, inbox);
    const stranded = pending.map(({ runId }) => this.get(runId)).find(Boolean);
    if (!stranded) this.#soundAt.set(inbox, joins);
    return stranded;
  }

  /** Wakes those who wait for a run that has just been stranded, and nobody else. */
  announce(runId: string): void {
    const { tasks, waits } = this.#runtime;
    waits.wake(topics.run(runId));
    tasks.own(this.#wakeCollectors(runId));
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
      this.announce(run.id);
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

  async #wakeCollectors(runId: string): Promise<void> {
    const { store, waits } = this.#runtime;
    try {
      for (const { host, inbox } of await store.read(workersAwaiting, runId)) {
        this.#soundAt.set(inbox, -1);
        waits.wake(topics.inbox(host, inbox));
      }
    } catch {
      // The store cannot say whose worker it is, so every collector must look.
      this.#resetInboxes(-1);
      waits.wakeAll();
    }
  }

  #resetInboxes(soundAt: number): void {
    this.#soundAt.clear();
    this.#othersSoundAt = soundAt;
  }

  #stopTurn(turnId: string, error: unknown): void {
    if (this.#failingTurns.has(turnId)) return;
    this.#failingTurns.add(turnId);
    for (const run of this.#runtime.live.values()) if (run.spec.turnId === turnId) run.interrupt(error);
    setImmediate(() => this.#failingTurns.delete(turnId));
  }

  /** Leaves a run to the fleet: at once if it did nothing wrong, and otherwise to the next sweep. */
  async #handBack(run: Activation, error: unknown): Promise<void> {
    const { node, resting, tasks } = this.#runtime;
    const blameless = LegateError.is(error, "disposed");
    if (run.spec.home === node) resting.note(run, Infinity);
    await run.commit().catch(() => {});
    const lasts = !blameless && (await this.setbacks.count(run.id, error));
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

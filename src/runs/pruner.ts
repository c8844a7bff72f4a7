import { identityOf } from "../core/json.ts";
import { recordPool } from "../store/activity.ts";
import { pruneTrees } from "../store/retention.ts";
import type { Runtime } from "./runtime.ts";

const longestIntervalMs = 600_000;
const shortestIntervalMs = 1000;

/** Keeps the store tidy, and its record of the pool true, from a host's first run on. */
export class Housekeeping {
  readonly #runtime: Runtime;
  #cancelTimer: (() => void) | undefined;
  #recordedCapacity = 0;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  onActivation(): void {
    if (!this.#cancelTimer && !this.#runtime.closing) this.#tidy();
    this.#recordCapacity();
  }

  stop(): void {
    this.#cancelTimer?.();
  }

  #tidy(): void {
    const { clock, host, resting, retentionMs, tasks } = this.#runtime;
    tasks.own(Promise.all([prune(this.#runtime, host, retentionMs), resting.expireHandles()]));
    const intervalMs = Math.min(longestIntervalMs, Math.max(retentionMs, shortestIntervalMs));
    this.#cancelTimer = clock.after(intervalMs, () => this.#tidy());
  }

  /** For operators in other processes. If the store fails, the run's own writes say so. */
  #recordCapacity(): void {
    const { dispatcher, fleet, host, node, store, tasks } = this.#runtime;
    const { capacity } = dispatcher.stats();
    if (capacity === this.#recordedCapacity) return;
    this.#recordedCapacity = capacity;
    const pool = fleet ? host : identityOf(dispatcher);
    tasks.own(store.write(recordPool, node, pool, capacity).catch(() => {}));
  }
}

/** Deletes the finished trees that are older than `ageMs`, and gives how many. With no `host`, every host's. */
export async function prune(runtime: Runtime, host: string | undefined, ageMs: number): Promise<number> {
  if (ageMs === Infinity) return 0;
  const before = runtime.clock.now() - ageMs;
  let pruned = 0;
  for (let after: string | undefined = ""; after !== undefined; ) {
    const batch: { trees: number; next?: string } = await runtime.store.write(pruneTrees, { host, before, after });
    pruned += batch.trees;
    after = runtime.closing ? undefined : batch.next;
  }
  return pruned;
}

import { type Pruned, type PruneRequest, pruneTrees } from "../store/retention.ts";
import { sweepTraffic } from "../store/traffic.ts";
import type { HostNode } from "./base/node.ts";

const longestIntervalMs = 600_000;
const shortestIntervalMs = 1000;
const scrubIntervalMs = 86_400_000;

/** Deletes old trees, from a host's first run on. */
export class Pruner {
  readonly retentionMs: number;
  readonly #node: HostNode;
  readonly #catchUp: () => Promise<unknown>;
  #scrubbedAt = -Infinity;
  #needsScrub = false;
  #cancelTimer: (() => void) | undefined;

  /** `catchUp` is whatever else should be looked at now and then. */
  constructor(node: HostNode, retentionMs: number, catchUp: () => Promise<unknown>) {
    this.#node = node;
    this.#catchUp = catchUp;
    this.retentionMs = retentionMs;
  }

  /** Harmless if it has started already. */
  start(): void {
    if (!this.#cancelTimer && !this.#node.closing) this.#tidy();
  }

  stop(): void {
    this.#cancelTimer?.();
  }

  /** Deletes the finished trees that are older than `ageMs`, and gives how many. With no `host`, every host's. */
  async prune(host: string | undefined, ageMs: number): Promise<number> {
    const node = this.#node;
    if (ageMs === Infinity) return 0;
    let pruned = 0;
    for (let request: PruneRequest | undefined = { host, before: node.clock.now() - ageMs, after: "" }; request; ) {
      const { trees, next }: Pruned = await node.store.write(pruneTrees, request);
      pruned += trees;
      request = next && !node.closing ? { host, before: request.before, ...next } : undefined;
    }
    return pruned;
  }

  /** Scrubbing rewrites a whole SQLite file, so what falls to retention is scrubbed out once a day. */
  async #pruneOwn(): Promise<void> {
    const { clock, host, store } = this.#node;
    if ((await this.prune(host, this.retentionMs)) > 0) this.#needsScrub = true;
    if (!this.#needsScrub || this.#node.closing || clock.now() - this.#scrubbedAt < scrubIntervalMs) return;
    [this.#needsScrub, this.#scrubbedAt] = [false, clock.now()];
    await store.scrub?.();
  }

  #tidy(): void {
    const { clock, store, tasks } = this.#node;
    tasks.own(Promise.all([this.#pruneOwn(), this.#catchUp(), store.write(sweepTraffic, clock.now())]));
    const intervalMs = Math.min(longestIntervalMs, Math.max(this.retentionMs, shortestIntervalMs));
    this.#cancelTimer = clock.after(intervalMs, () => this.#tidy());
  }
}

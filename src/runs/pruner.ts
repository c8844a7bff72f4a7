import { type Pruned, type PruneRequest, pruneTrees } from "../store/retention.ts";
import { sweepTraffic } from "../store/traffic.ts";
import type { HostNode } from "./base/node.ts";
import type { HandleExpiry } from "./control/handle-expiry.ts";

const longestIntervalMs = 600_000;
const shortestIntervalMs = 1000;

/** Deletes old trees and ends expired handles, from a host's first run on. */
export class Pruner {
  readonly retentionMs: number;
  readonly #node: HostNode;
  readonly #handles: HandleExpiry;
  #cancelTimer: (() => void) | undefined;

  constructor(node: HostNode, handles: HandleExpiry, retentionMs: number) {
    this.#node = node;
    this.#handles = handles;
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

  #tidy(): void {
    const { clock, host, store, tasks } = this.#node;
    tasks.own(
      Promise.all([this.prune(host, this.retentionMs), this.#handles.sweep(), store.write(sweepTraffic, clock.now())]),
    );
    const intervalMs = Math.min(longestIntervalMs, Math.max(this.retentionMs, shortestIntervalMs));
    this.#cancelTimer = clock.after(intervalMs, () => this.#tidy());
  }
}

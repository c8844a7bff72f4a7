import { readProgress } from "../../store/write-failures.ts";
import type { HostNode } from "../base/node.ts";

const putOffMs = { first: 1000, longest: 600_000 };

/** When this node may next try a fleet's worker whose writes fail. Each try may cost a model call, so they grow rarer. */
export class WriteRetries {
  readonly #node: HostNode;
  readonly #isLive: (runId: string) => boolean;
  readonly #putOff = new Map<string, { tries: number; until: number; progress: number }>();

  constructor(node: HostNode, isLive: (runId: string) => boolean) {
    this.#node = node;
    this.#isLive = isLive;
  }

  isPutOff(runId: string): boolean {
    return (this.#putOff.get(runId)?.until ?? 0) > this.#node.clock.now();
  }

  /** Puts off the next try, and gives how many in a row have failed with no progress. */
  async count(runId: string): Promise<number> {
    const { clock, store } = this.#node;
    const stored = await store.read(readProgress, runId).catch(() => 0);
    const now = clock.now();
    // A run that is being tried is kept, or one whose every try is slow would never be reported.
    for (const [id, { until }] of this.#putOff)
      if (until + putOffMs.longest < now && !this.#isLive(id)) this.#putOff.delete(id);
    const last = this.#putOff.get(runId);
    const { tries, progress } = last && stored <= last.progress ? last : { tries: 0, progress: stored };
    const until = now + Math.min(putOffMs.first * 2 ** tries, putOffMs.longest);
    this.#putOff.set(runId, { tries: tries + 1, progress, until });
    return tries + 1;
  }

  forget(runId: string): void {
    this.#putOff.delete(runId);
  }
}

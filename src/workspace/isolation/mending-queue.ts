import { workspaceLimits } from "../limits.ts";

interface Hold {
  folder: string;
  paths: Set<string>;
  over: Promise<void>;
  end(): void;
}

/**
 * Lets workers mend their conflicts in turn. If others could merge meanwhile, each mend would be out of date when it
 * was done, and the last of eight workers would mend seven times. Only speed depends on this, so it lives in memory.
 */
export class MendingQueue {
  readonly #holds = new Map<string, Hold>();

  /** Keeps other merges of these paths into `folder` waiting until the run is released, or has had its time. */
  hold(runId: string, folder: string, paths: string[]): void {
    this.release(runId);
    const timer = setTimeout(() => this.release(runId), workspaceLimits.mendingMs).unref();
    let end = (): void => {};
    const over = new Promise<void>((resolve) => {
      end = resolve;
    }).finally(() => clearTimeout(timer));
    this.#holds.set(runId, { folder, paths: new Set(paths), over, end });
  }

  release(runId: string): void {
    this.#holds.get(runId)?.end();
    this.#holds.delete(runId);
  }

  /** What the run must wait for before it merges, if anything. A run that holds others up never waits itself. */
  turnOf(runId: string, folder: string, paths: string[]): Promise<void> | undefined {
    if (this.#holds.has(runId)) return undefined;
    return [...this.#holds.values()].find(
      (hold) => hold.folder === folder && paths.some((path) => hold.paths.has(path)),
    )?.over;
  }
}

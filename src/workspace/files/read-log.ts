import { createHash } from "node:crypto";
import { workspaceLimits } from "../limits.ts";

/** From one character offset up to another. The end of the file is `Infinity`. */
export type Span = readonly [from: number, to: number];

interface Reading {
  version: string;
  unread: Span[];
}

/**
 * What each run has seen of each file. Tools are not told when a run ends, so the oldest readings make room for new
 * ones; a run whose reading was dropped is only asked to read again.
 */
export class ReadLog {
  #recent = new Map<string, Reading>();
  #older = new Map<string, Reading>();

  record(runId: string, path: string, version: string, [from, to]: Span): void {
    const unread = (this.unread(runId, path, version) ?? [[0, Infinity]])
      .flatMap(([start, end]): Span[] => [
        [start, Math.min(end, from)],
        [Math.max(start, to), end],
      ])
      .filter(([start, end]) => start < end);
    if (this.#recent.size >= workspaceLimits.rememberedReads) [this.#older, this.#recent] = [this.#recent, new Map()];
    // A copy is sized to fit, where `filter` leaves room to grow.
    this.#recent.set(keyOf(runId, path), { version, unread: unread.slice() });
  }

  /** The parts of this version that the run has yet to see, or `undefined` if it has seen none of it. */
  unread(runId: string, path: string, version: string): Span[] | undefined {
    const key = keyOf(runId, path);
    const reading = this.#recent.get(key) ?? this.#older.get(key);
    return reading?.version === version ? reading.unread : undefined;
  }
}

/** Of one size, however long the path. */
function keyOf(runId: string, path: string): string {
  return createHash("sha256").update(`${runId}\0${path}`).digest("binary");
}

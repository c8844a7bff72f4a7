import { createHash } from "node:crypto";
import { workspaceLimits } from "../limits.ts";

/** From one character offset up to another. The end of the file is `Infinity`. */
export type Span = readonly [from: number, to: number];

interface Reading {
  /** `undefined` once the run knows that the file is gone. */
  version: string | undefined;
  unread: Span[];
}

/**
 * What each run has seen of each file. A paused run may go on at any time, so the oldest readings make room for new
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
    // A copy is sized to fit, where `filter` leaves room to grow.
    this.#set(keyOf(runId, path), { version, unread: unread.slice() });
  }

  recordAbsence(runId: string, path: string): void {
    if (this.expects(runId, path)) this.#set(keyOf(runId, path), { version: undefined, unread: [] });
  }

  recordMove(runId: string, from: string, to: string): void {
    const reading = this.#get(keyOf(runId, from));
    if (reading) this.#set(keyOf(runId, to), reading);
    this.recordAbsence(runId, from);
  }

  /** Whether the file was there when the run last looked. */
  expects(runId: string, path: string): boolean {
    return this.#get(keyOf(runId, path))?.version !== undefined;
  }

  /** The parts of this version that the run has yet to see, or `undefined` if it has seen none of it. */
  unread(runId: string, path: string, version: string): Span[] | undefined {
    const reading = this.#get(keyOf(runId, path));
    return reading?.version === version ? reading.unread : undefined;
  }

  #get(key: string): Reading | undefined {
    return this.#recent.get(key) ?? this.#older.get(key);
  }

  #set(key: string, reading: Reading): void {
    if (this.#recent.size >= workspaceLimits.rememberedReads) [this.#older, this.#recent] = [this.#recent, new Map()];
    this.#recent.set(key, reading);
  }
}

/** Of one size, however long the path. */
function keyOf(runId: string, path: string): string {
  return createHash("sha256").update(`${runId}\0${path}`).digest("binary");
}

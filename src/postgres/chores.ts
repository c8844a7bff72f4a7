import { LegateError, messageOf } from "../core/errors.ts";

/** The work that a node does for its fleet in the background. A failure becomes a warning. */
export class Chores {
  readonly #warn: (message: string) => void;
  readonly #unfinished = new Set<Promise<unknown>>();
  readonly #kinds = new Set<string>();
  #closed = false;

  constructor(warn: (message: string) => void) {
    this.#warn = warn;
  }

  readonly own = (task: Promise<unknown>): void => {
    const owned = task
      .catch((error) => {
        if (!LegateError.is(error, "disposed")) this.#warn(`The fleet: ${messageOf(error)}`);
      })
      .finally(() => this.#unfinished.delete(owned));
    this.#unfinished.add(owned);
  };

  /** Does nothing while another of its kind is under way, or after `close`. */
  oneAtATime(kind: string, work: () => Promise<void>): void {
    if (this.#closed || this.#kinds.has(kind)) return;
    this.#kinds.add(kind);
    this.own(work().finally(() => this.#kinds.delete(kind)));
  }

  async close(): Promise<void> {
    this.#closed = true;
    while (this.#unfinished.size > 0) await Promise.allSettled(this.#unfinished);
  }
}

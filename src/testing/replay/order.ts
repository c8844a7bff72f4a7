import { setTimeout as sleep } from "node:timers/promises";
import type { ExportedCall, ExportedTree } from "../../core/recording.ts";

/** If nothing happens for this long, the request that is awaited cannot come yet, as under a smaller pool. */
const patienceMs = 2000;
/** The time that a reply is given to take effect before the next one follows. */
const settlingMs = 20;

/**
 * Gives replies in their recorded order. What a caller collects from background workers depends on which have ended by
 * then, so only a tree that has such workers needs it.
 */
export class Order {
  /** The requests and replies that are still to come, in order. */
  #due: { call: ExportedCall; isReply: boolean; at: number }[];
  /** The calls that have been asked, each with the way to let its reply go. */
  readonly #asked = new Map<ExportedCall, () => void>();
  #isPlaying = false;
  #onAsked = (): void => {};

  constructor({ runs }: ExportedTree) {
    const calls = runs.some(({ workerId }) => workerId) ? runs.flatMap((run) => run.calls) : [];
    const eventsOf = (call: ExportedCall) => [
      { call, isReply: false, at: call.from },
      { call, isReply: true, at: call.to },
    ];
    this.#due = calls.flatMap(eventsOf).sort((a, b) => a.at - b.at);
  }

  /** Resolves once all that came before the reply to `call` has come again. */
  async turnOf(call: ExportedCall): Promise<void> {
    if (this.#due.length === 0) return;
    const released = new Promise<void>((resolve) => this.#asked.set(call, resolve));
    this.#onAsked();
    if (!this.#isPlaying) void this.#play();
    return released;
  }

  /** Lets every reply go, as when the replay has failed. */
  abandon(): void {
    this.#due = [];
    for (const release of this.#asked.values()) release();
    this.#asked.clear();
    this.#onAsked();
  }

  async #play(): Promise<void> {
    this.#isPlaying = true;
    for (let next = this.#due[0]; next && this.#asked.size > 0; next = this.#due[0]) {
      const { call, isReply } = next;
      if (!this.#asked.has(call)) {
        if (!(await this.#anotherIsAsked())) this.abandon();
        continue;
      }
      this.#due.shift();
      if (!isReply) continue;
      await sleep(settlingMs);
      this.#asked.get(call)?.();
      this.#asked.delete(call);
    }
    this.#isPlaying = false;
  }

  #anotherIsAsked(): Promise<boolean> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, patienceMs, false);
      this.#onAsked = () => {
        clearTimeout(timer);
        resolve(true);
      };
    });
  }
}

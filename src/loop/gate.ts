import { onAbort } from "../core/abort.ts";
import type { Clock } from "../core/clock.ts";

/** One model's shared back-off. A 429 holds every call and narrows how many go at once; successes widen it again. */
export class Gate {
  successes = 0;
  readonly #clock: Clock;
  readonly #waiting = new Set<() => void>();
  #active = 0;
  #width = Infinity;
  /** The rounds of calls that have got through since the last 429. */
  #calmRounds = 0;
  #heldUntil = 0;
  #cancelTimer: (() => void) | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Whether calls are in flight, which may yet get through. */
  get busy(): boolean {
    return this.#active > 0;
  }

  /** Takes a place if one is free and nobody is ahead. */
  tryEnter(): boolean {
    if (this.#waiting.size > 0 || !this.#isOpen()) return false;
    this.#active++;
    return true;
  }

  enter(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const admit = (): void => {
        unwatch();
        resolve();
      };
      const unwatch = onAbort(signal, () => {
        this.#waiting.delete(admit);
        if (this.#waiting.size === 0) this.#cancelTimer?.();
        reject(signal.reason);
      });
      this.#waiting.add(admit);
      this.#admit();
    });
  }

  leave(): void {
    this.#active--;
    if (this.#waiting.size > 0) this.#admit();
  }

  succeeded(): void {
    this.successes++;
    const alone = this.#active === 1 && this.#waiting.size === 0;
    // Careful near the width that was refused, and then faster, up to doubling with each round.
    this.#calmRounds += 1 / this.#width;
    this.#width = alone ? Infinity : this.#width + Math.min(1, 2 ** (this.#calmRounds - 2) / this.#width);
  }

  /** The calls still in flight are the best guess at what the provider will bear. */
  throttled(holdMs: number): void {
    this.#width = Math.max(1, Math.min(this.#width, this.#active - 1));
    this.#calmRounds = 0;
    this.#heldUntil = Math.max(this.#heldUntil, this.#clock.now() + holdMs);
  }

  #isOpen(): boolean {
    return this.#active + 1 <= this.#width && this.#clock.now() >= this.#heldUntil;
  }

  #admit(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    for (const admit of this.#waiting) {
      if (!this.#isOpen()) break;
      this.#waiting.delete(admit);
      this.#active++;
      admit();
    }
    if (this.#waiting.size > 0 && this.#active + 1 <= this.#width) {
      this.#cancelTimer = this.#clock.after(Math.max(1, this.#heldUntil - this.#clock.now()), () => this.#admit());
    }
  }
}

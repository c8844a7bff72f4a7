import { onAbort } from "../core/abort.ts";
import type { Clock } from "../core/clock.ts";
import { Roster } from "../core/roster.ts";

/** How long what a shared window held is remembered, since a server may be given a larger one. */
const roomKeptMs = 600_000;

/** A call's permission to be in flight. */
export interface Pass {
  /** Its rank among all the calls that have entered. */
  readonly number: number;
  /** Whether no call was in flight when it entered. */
  readonly first: boolean;
  readonly tokens: () => number;
}

type Admit = (pass: Pass) => void;

const noTokens = (): number => 0;

/**
 * One model's shared back-off. A 429 holds every call and narrows how many go at once; successes widen it again.
 * Where calls share one context window, it also limits the tokens in flight.
 */
export class Gate {
  successes = 0;
  readonly #clock: Clock;
  readonly #waiting = new Map<Admit, Pass["tokens"]>();
  readonly #active = new Roster<number, Pass>();
  #entered = 0;
  #width: number;
  /** The rounds of calls that have got through since the last 429. */
  #calmRounds = 0;
  #heldUntil = 0;
  /** The tokens that may be in flight, until when, and the last call that entered before that was set. */
  #room = { tokens: Infinity, until: 0, after: 0 };
  #cancelTimer: (() => void) | undefined;

  constructor(clock: Clock, width = Infinity) {
    this.#clock = clock;
    this.#width = width;
  }

  /** Whether calls are in flight, which may yet get through. */
  get busy(): boolean {
    return this.#active.size > 0;
  }

  /** How long every call is still held after a 429. */
  get heldMs(): number {
    return Math.max(0, this.#heldUntil - this.#clock.now());
  }

  /** Takes a pass if one is free and nobody is ahead. `tokens` is asked only once a window has been crowded. */
  tryEnter(tokens = noTokens): Pass | undefined {
    return this.#waiting.size === 0 && this.#hasRoomFor(tokens) && !this.heldMs ? this.#issue(tokens) : undefined;
  }

  enter(signal: AbortSignal, tokens = noTokens): Promise<Pass> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const admit: Admit = (pass) => {
        unwatch();
        resolve(pass);
      };
      const unwatch = onAbort(signal, () => {
        this.#waiting.delete(admit);
        if (this.#waiting.size === 0) this.#cancelTimer?.();
        reject(signal.reason);
      });
      this.#waiting.set(admit, tokens);
      this.#admit();
    });
  }

  leave(pass: Pass): void {
    this.#active.delete(pass.number);
    if (this.#waiting.size > 0) this.#admit();
  }

  succeeded(): void {
    this.successes++;
    const alone = this.#active.size === 1 && this.#waiting.size === 0;
    // Careful near the width that was refused, and then faster, up to doubling with each round.
    this.#calmRounds += 1 / this.#width;
    this.#width = alone ? Infinity : this.#width + Math.min(1, 2 ** (this.#calmRounds - 2) / this.#width);
  }

  /** The calls still in flight are the best guess at what the provider will bear. */
  throttled(holdMs: number): void {
    this.#width = Math.max(1, Math.min(this.#width, this.#active.size - 1));
    this.#calmRounds = 0;
    this.#heldUntil = Math.max(this.#heldUntil, this.#clock.now() + holdMs);
  }

  /** Lets in a little over half of what did not fit. False if the call had the window to itself. */
  crowded({ number, first }: Pass): boolean {
    if (first && number === this.#entered) return false;
    // A server fails all its calls together, and only the first of them to be heard of sees how much was in flight.
    if (number > this.#room.after) {
      this.#room = { tokens: this.#load() * 0.55, until: this.#clock.now() + roomKeptMs, after: this.#entered };
    }
    return true;
  }

  #load(): number {
    let tokens = 0;
    for (const pass of this.#active.values()) tokens += pass.tokens();
    return tokens;
  }

  #hasRoomFor(tokens: Pass["tokens"]): boolean {
    if (this.#active.size + 1 > this.#width) return false;
    return !this.busy || this.#clock.now() >= this.#room.until || this.#load() + tokens() <= this.#room.tokens;
  }

  #issue(tokens: Pass["tokens"]): Pass {
    const pass = { number: ++this.#entered, first: !this.busy, tokens };
    this.#active.set(pass.number, pass);
    return pass;
  }

  #admit(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    for (const [admit, tokens] of this.#waiting) {
      if (!this.#hasRoomFor(tokens)) return;
      const { heldMs } = this;
      if (heldMs > 0) {
        this.#cancelTimer = this.#clock.after(heldMs, () => this.#admit());
        return;
      }
      this.#waiting.delete(admit);
      admit(this.#issue(tokens));
    }
  }
}

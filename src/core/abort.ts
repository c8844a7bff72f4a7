import type { Clock } from "./clock.ts";
import { Roster } from "./roster.ts";
import type { StopReason } from "./run.ts";

/** The reason that a run's signal aborts with, and what its loop throws to end early. */
export class Halt extends Error {
  override readonly name: string = "AbortError";
  readonly reason: StopReason;

  static readonly #made = new Map<StopReason, Halt>();

  /** One for each reason: a stack trace for each of a thousand runs would slow a cancel, and say nothing. */
  static for(reason: StopReason): Halt {
    const halt = Halt.#made.get(reason) ?? new Halt(reason);
    Halt.#made.set(reason, halt);
    return halt;
  }

  private constructor(reason: StopReason) {
    super(`The run was cut short (${reason}).`);
    this.reason = reason;
  }
}

const watchers = new WeakMap<AbortSignal, Roster<number, () => void>>();
let watchersMade = 0;

/**
 * Calls back when `signal` aborts, or now if it has. Thousands may watch one signal, so they share one listener:
 * an EventTarget adds and removes listeners in linear time, and warns after ten.
 */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  if (signal.aborted) {
    callback();
    return () => {};
  }
  const callbacks = watchers.get(signal) ?? watch(signal);
  const key = watchersMade++;
  callbacks.set(key, callback);
  return () => callbacks.delete(key);
}

function watch(signal: AbortSignal): Roster<number, () => void> {
  const callbacks = new Roster<number, () => void>();
  watchers.set(signal, callbacks);
  signal.addEventListener("abort", () => {
    for (const callback of callbacks.values()) callback();
  });
  return callbacks;
}

/** Aborts with `outer`, or by itself. A signal is costly and most tools never read theirs, so it is made on first use. */
export class InnerAbort {
  readonly #outer: AbortSignal;
  readonly #controller = new AbortController();
  #untie: (() => void) | undefined;

  constructor(outer: AbortSignal) {
    this.#outer = outer;
  }

  get signal(): AbortSignal {
    this.#untie ??= onAbort(this.#outer, () => this.abort(this.#outer.reason));
    return this.#controller.signal;
  }

  abort(reason: unknown): void {
    this.#controller.abort(reason);
  }

  /** From now on `outer` neither reaches it nor holds it. */
  untie(): void {
    this.#untie?.();
    this.#untie = () => {};
  }
}

export function sleep(clock: Clock, ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(ms, () => {
      unwatch();
      resolve();
    });
    const unwatch = onAbort(signal, () => {
      cancel();
      reject(signal.reason);
    });
  });
}

/** Waits for `work` to settle either way, but no longer than `ms`. */
export function atMost(clock: Clock, ms: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const cancel = clock.after(ms, resolve);
    const done = (): void => {
      cancel();
      resolve();
    };
    work.then(done, done);
  });
}

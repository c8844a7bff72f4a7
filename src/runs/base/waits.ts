import { onAbort } from "../../core/abort.ts";
import { LegateError } from "../../core/errors.ts";
import { Line } from "../../core/line.ts";
import type { Caller } from "./caller.ts";

const patrolMs = 1000;

/** Who waits for what. It also keeps the process alive while anything is held, since no timer of ours does. */
export class Waits {
  /** Set once nothing more can happen, so that whoever still waits gives up. */
  over = false;
  readonly #watchers = new Map<string, Set<() => void>>();
  readonly #lines = new Map<string, { line: Line<() => void>; unwatch(): void }>();
  readonly #patrol: (topic: string) => boolean;
  #holds = 0;
  #ticker: NodeJS.Timeout | undefined;

  /** `patrol` picks the topics to wake every second: the death of a process sends no notice. */
  constructor(patrol: (topic: string) => boolean) {
    this.#patrol = patrol;
  }

  watch(topic: string, callback: () => void): () => void {
    const callbacks = this.#watchers.get(topic) ?? new Set();
    this.#watchers.set(topic, callbacks.add(callback));
    return () => {
      if (callbacks.delete(callback) && callbacks.size === 0) this.#watchers.delete(topic);
    };
  }

  isWatched(topic: string): boolean {
    return this.#watchers.has(topic);
  }

  /** Only the first in a line hears the topic, and the next is called when it leaves. */
  watchInLine(topic: string, name: string, callback: () => void): () => void {
    const key = `${topic}\n${name}`;
    const known = this.#lines.get(key);
    const line = known?.line ?? new Line();
    const unwatch = known?.unwatch ?? this.watch(topic, () => line.first?.());
    if (!known) this.#lines.set(key, { line, unwatch });
    line.add(callback);
    return () => {
      const wasFirst = line.first === callback;
      line.delete(callback);
      if (wasFirst) line.first?.();
      if (line.size === 0 && this.#lines.delete(key)) unwatch();
    };
  }

  wake(topic: string): void {
    const callbacks = this.#watchers.get(topic);
    if (callbacks) for (const callback of callbacks) callback();
  }

  wakeAll(picks: (topic: string) => boolean = () => true): void {
    for (const topic of this.#watchers.keys()) if (picks(topic)) this.wake(topic);
  }

  hold(): void {
    if (this.#holds++ === 0) this.#ticker = setInterval(() => this.wakeAll(this.#patrol), patrolMs);
  }

  unhold(): void {
    if (--this.#holds === 0) clearInterval(this.#ticker);
  }
}

export function disposedError(): LegateError {
  return new LegateError("disposed", "This host has been disposed, and takes no more work. Make a new one.");
}

export type Waiter = Pick<Caller, "runtime"> & Partial<Pick<Caller, "activity" | "signal" | "ownSignal" | "passive">>;

export interface Wait<Value> {
  topic: string;
  /** Looks at the store, and gives undefined to wait on. `late` says that the time is up. */
  check(late: boolean): Promise<Value | undefined>;
  /** Rivals for one thing name the same line and look in turn, or each announcement would cost a check for each. */
  line?: string;
  timeoutMs?: number;
  /** The runs that should have the waiter's slot first. */
  awaited?: Iterable<string>;
}

/** The one way to wait: check, sleep until the topic is announced, check again. A sleeping call needs no slot. */
export async function until<Value>(waiter: Waiter, wait: Wait<Value>): Promise<Value> {
  const { runtime, activity, signal, ownSignal } = waiter;
  let late = wait.timeoutMs === 0;
  let changed = false;
  let endSleep: (() => void) | undefined;
  // Synchronous, so that a parent asks for its slot before the child that woke it lets that slot go.
  const rouse = (): void => {
    changed = true;
    if (endSleep) activity?.wake();
    endSleep?.();
    endSleep = undefined;
  };
  const timeUp = (): void => {
    late = true;
    rouse();
  };
  const undo = [
    wait.line ? runtime.waits.watchInLine(wait.topic, wait.line, rouse) : runtime.waits.watch(wait.topic, rouse),
    signal && onAbort(signal, rouse),
    ownSignal && onAbort(ownSignal, rouse),
    wait.timeoutMs ? runtime.clock.after(wait.timeoutMs, timeUp) : undefined,
  ];
  runtime.waits.hold();
  try {
    for (;;) {
      signal?.throwIfAborted();
      ownSignal?.throwIfAborted();
      const lastChance = runtime.waits.over;
      changed = false;
      const value = await wait.check(late);
      if (value !== undefined) return value;
      if (lastChance) throw disposedError();
      if (changed) continue;
      await new Promise<void>((resolve) => {
        endSleep = resolve;
        activity?.sleep(wait.awaited);
      });
    }
  } finally {
    for (const stop of undo) stop?.();
    runtime.waits.unhold();
    if (activity && !waiter.passive) await activity.resume();
  }
}

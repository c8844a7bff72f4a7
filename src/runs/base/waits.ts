import { Line } from "../../core/line.ts";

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

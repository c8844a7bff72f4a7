import type { Listeners } from "../runs/base/listeners.ts";
import { LegateError, messageOf } from "./errors.ts";

/** All that a host has under way besides its runs, so that `dispose` can wait for it. */
export class Tasks {
  readonly #unfinished = new Set<Promise<unknown>>();
  readonly #listeners: Listeners;

  constructor(listeners: Listeners) {
    this.#listeners = listeners;
  }

  get unfinished(): Promise<unknown>[] {
    return [...this.#unfinished];
  }

  /** For a task whose failure its starter handles. */
  track<Result>(task: Promise<Result>): Promise<Result> {
    this.#unfinished.add(task);
    return task.finally(() => this.#unfinished.delete(task));
  }

  /** For a task that nobody awaits. Its failure becomes a warning. */
  own(task: Promise<unknown>): void {
    this.track(task).catch((error) => {
      if (!LegateError.is(error, "disposed")) this.#listeners.warn(messageOf(error));
    });
  }
}

import { LegateError, messageOf } from "./errors.ts";

/** Work that goes on in the background, kept together so that its owner can wait for all of it before closing. */
export class TaskGroup {
  readonly #unfinished = new Set<Promise<unknown>>();
  readonly #warn: (message: string) => void;

  constructor(warn: (message: string) => void) {
    this.#warn = warn;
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
      if (!LegateError.is(error, "disposed")) this.#warn(messageOf(error));
    });
  }
}

import type { TaskGroup } from "../../core/task-group.ts";
import type { JobQueue } from "./bullmq.ts";
import type { ActiveJob, Fetched, JobLock } from "./jobs.ts";

export interface JobFetcherServices {
  /** Whether this node should be fetching jobs at all. */
  wanted(): boolean;
  take(job: ActiveJob): Promise<void>;
}

/** Turns free slots into jobs in hand, and finished jobs into free slots. */
export class JobFetcher {
  readonly #queue: JobQueue;
  readonly #tasks: TaskGroup;
  readonly #services: JobFetcherServices;
  #fetching = false;
  #again = false;
  #due: { at: number; timer: NodeJS.Timeout } | undefined;

  constructor(queue: JobQueue, tasks: TaskGroup, services: JobFetcherServices) {
    this.#queue = queue;
    this.#tasks = tasks;
    this.#services = services;
  }

  /** Fetches until the queue is empty or the bound is reached. */
  fetch(): void {
    this.#again = true;
    if (!this.#fetching && this.#services.wanted()) this.#tasks.own(this.#fetchAll());
  }

  async finish(lock: JobLock): Promise<void> {
    const fetchNext = this.#services.wanted();
    this.#handle(await this.#queue.finish(lock, fetchNext));
    if (!fetchNext) await this.#queue.wakeWorkers();
  }

  async #fetchAll(): Promise<void> {
    this.#fetching = true;
    try {
      while (this.#again && this.#services.wanted()) {
        this.#again = false;
        if (this.#handle(await this.#queue.fetch())) this.#again = true;
      }
    } finally {
      this.#fetching = false;
    }
  }

  #handle(fetched: Fetched): boolean {
    if (typeof fetched === "object") this.#tasks.own(this.#services.take(fetched));
    else if (fetched > 0 && fetched < (this.#due?.at ?? Infinity)) this.#fetchAt(fetched);
    return typeof fetched === "object";
  }

  #fetchAt(at: number): void {
    clearTimeout(this.#due?.timer);
    const onDue = (): void => {
      this.#due = undefined;
      this.fetch();
    };
    this.#due = { at, timer: setTimeout(onDue, Math.max(1, at - Date.now())).unref() };
  }
}

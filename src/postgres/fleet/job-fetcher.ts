import type { TaskGroup } from "../../core/task-group.ts";
import type { JobQueue } from "./bullmq.ts";
import type { ActiveJob, JobLock } from "./jobs.ts";

export interface JobFetcherServices {
  /** Whether this node should be fetching jobs at all. */
  wanted(): boolean;
  take(job: ActiveJob): Promise<void>;
}

/** Turns free slots into jobs in hand, and finished jobs into free slots. All that finish during one exchange share the next. */
export class JobFetcher {
  readonly #queue: JobQueue;
  readonly #tasks: TaskGroup;
  readonly #services: JobFetcherServices;
  readonly #finished: JobLock[] = [];
  #mayHaveMore = false;
  #exchanging = false;
  #due: { at: number; timer: NodeJS.Timeout } | undefined;

  constructor(queue: JobQueue, tasks: TaskGroup, services: JobFetcherServices) {
    this.#queue = queue;
    this.#tasks = tasks;
    this.#services = services;
  }

  /** Fetches until the queue is empty or the bound is reached. */
  fetch(): void {
    this.#mayHaveMore = true;
    this.#start();
  }

  finish(lock: JobLock): void {
    this.#finished.push(lock);
    this.#start();
  }

  #start(): void {
    if (this.#exchanging) return;
    if (this.#finished.length === 0 && !(this.#mayHaveMore && this.#services.wanted())) return;
    this.#exchanging = true;
    const exchanged = this.#exchange().finally(() => {
      this.#exchanging = false;
      this.#start();
    });
    this.#tasks.own(exchanged);
  }

  async #exchange(): Promise<void> {
    // Runs that settled in one commit finish in one turn of the event loop.
    if (this.#finished.length > 0) await new Promise(setImmediate);
    const finished = this.#finished.splice(0);
    // A node gains one slot at a time, so that those which start together each get a share.
    const count = this.#services.wanted() ? finished.length + Number(this.#mayHaveMore) : 0;
    const asksForMore = count > finished.length;
    this.#mayHaveMore = false;
    const { jobs, dueAt } = await this.#queue.exchange(finished, count);
    for (const job of jobs) this.#tasks.own(this.#services.take(job));
    if (asksForMore && jobs.length === count) this.#mayHaveMore = true;
    if (dueAt < (this.#due?.at ?? Infinity)) this.#fetchAt(dueAt);
    if (count < finished.length) await this.#queue.wakeWorkers();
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

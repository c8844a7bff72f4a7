import { systemClock } from "../../core/clock.ts";
import type { SlotRequest, Tenant } from "../../core/dispatcher.ts";
import type { TaskGroup } from "../../core/task-group.ts";
import type { NewJob } from "./jobs.ts";

/** A job that this node has queued, for as long as it may still be waiting. */
export interface WaitingJob extends Pick<SlotRequest, "runId" | "timeout" | "onTimeout"> {
  job: NewJob;
  /** Settles once the job is in the queue, with whether it has to wait there. */
  queued: Promise<boolean>;
  cancelTimer?: () => void;
}

export interface WaitingJobsServices {
  /** Queues the jobs, and gives how many of them find a free slot. */
  add(jobs: NewJob[]): Promise<number>;
  idleMs(tenant: Tenant): Promise<number>;
}

const mostInABatch = 1000;

/** Queues this node's jobs in order and in batches, and times their waits. */
export class WaitingJobs {
  readonly #tasks: TaskGroup;
  readonly #services: WaitingJobsServices;
  readonly #byRun = new Map<string, WaitingJob>();
  readonly #asking = new Map<string, Promise<number>>();
  #gathering: { jobs: NewJob[]; added: Promise<number> } | undefined;
  #latest: Promise<unknown> = Promise.resolve();

  constructor(tasks: TaskGroup, services: WaitingJobsServices) {
    this.#tasks = tasks;
    this.#services = services;
  }

  of(runId: string): WaitingJob | undefined {
    return this.#byRun.get(runId);
  }

  add(job: NewJob, { runId, timeout, onTimeout }: Pick<WaitingJob, "runId" | "timeout" | "onTimeout">): WaitingJob {
    const waiting = { job, runId, timeout, onTimeout, queued: this.enqueue(job) };
    this.forget(this.of(runId));
    this.#byRun.set(runId, waiting);
    // The clock of a job that finds a free slot would only race the round trip that brings it.
    if (timeout)
      void waiting.queued.then((waits) => this.#time(waiting, waits ? timeout.ms : Math.max(timeout.ms, 1000)));
    return waiting;
  }

  /** Never rejects. A job that could not be queued is found missing by a later sweep. */
  enqueue(job: NewJob): Promise<boolean> {
    if (!this.#gathering || this.#gathering.jobs.length === mostInABatch) {
      const jobs: NewJob[] = [];
      const added = this.#latest.then(() => {
        if (this.#gathering?.jobs === jobs) this.#gathering = undefined;
        return this.#services.add(jobs);
      });
      this.#tasks.own(added);
      this.#gathering = { jobs, added: added.catch(() => 0) };
      this.#latest = this.#gathering.added;
    }
    const count = this.#gathering.jobs.push(job);
    return this.#gathering.added.then((free) => count > free);
  }

  spare(waiting: WaitingJob | undefined): void {
    if (!waiting) return;
    waiting.timeout = undefined;
    waiting.cancelTimer?.();
  }

  forget(waiting: WaitingJob | undefined): void {
    this.spare(waiting);
    if (waiting && this.of(waiting.runId) === waiting) this.#byRun.delete(waiting.runId);
  }

  clear(): void {
    for (const waiting of this.#byRun.values()) this.forget(waiting);
  }

  #time(waiting: WaitingJob, ms: number): void {
    if (waiting.timeout) waiting.cancelTimer = systemClock.after(ms, () => this.#tasks.own(this.#timeUp(waiting)));
  }

  async #timeUp(waiting: WaitingJob): Promise<void> {
    const idleMs = waiting.timeout?.strict ? Infinity : await this.#idleMs(waiting.job.tenant);
    if (!waiting.timeout) return;
    const leftMs = waiting.timeout.ms - idleMs;
    if (leftMs > 0) this.#time(waiting, leftMs);
    else {
      this.forget(waiting);
      waiting.onTimeout();
    }
  }

  /** A fan-out's timers fire together, and share one answer. */
  #idleMs(tenant: Tenant): Promise<number> {
    const { session } = tenant;
    const answer =
      this.#asking.get(session) ?? this.#services.idleMs(tenant).finally(() => this.#asking.delete(session));
    this.#asking.set(session, answer);
    return answer;
  }
}

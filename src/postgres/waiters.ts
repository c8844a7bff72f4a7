import { systemClock } from "../core/clock.ts";
import type { SlotRequest } from "../core/dispatcher.ts";
import type { NewJob } from "./queue.ts";

/** A job that this node has queued, for as long as it may still be waiting. */
export interface Waiter extends Pick<SlotRequest, "runId" | "timeout" | "onTimeout"> {
  job: NewJob;
  /** Settles once the job is in the queue, with whether it has to wait there. */
  queued: Promise<boolean>;
  cancelTimer?: () => void;
}

export interface WaiterServices {
  /** Queues the jobs, and gives how many of them find a free slot. */
  add(jobs: NewJob[]): Promise<number>;
  idleMs(session: string): Promise<number>;
  own(task: Promise<unknown>): void;
}

const mostInABatch = 1000;

/** Queues this node's jobs in order and in batches, and times their waits. */
export class Waiters {
  readonly #services: WaiterServices;
  readonly #byRun = new Map<string, Waiter>();
  readonly #asking = new Map<string, Promise<number>>();
  #gathering: { jobs: NewJob[]; added: Promise<number> } | undefined;
  #latest: Promise<unknown> = Promise.resolve();

  constructor(services: WaiterServices) {
    this.#services = services;
  }

  of(runId: string): Waiter | undefined {
    return this.#byRun.get(runId);
  }

  add(job: NewJob, { runId, timeout, onTimeout }: Pick<Waiter, "runId" | "timeout" | "onTimeout">): Waiter {
    const waiter = { job, runId, timeout, onTimeout, queued: this.enqueue(job) };
    this.forget(this.of(runId));
    this.#byRun.set(runId, waiter);
    // The clock of a job that finds a free slot would only race the round trip that brings it.
    if (timeout)
      void waiter.queued.then((waits) => this.#time(waiter, waits ? timeout.ms : Math.max(timeout.ms, 1000)));
    return waiter;
  }

  /** Never rejects. A job that could not be queued is found missing by a later sweep. */
  enqueue(job: NewJob): Promise<boolean> {
    if (!this.#gathering || this.#gathering.jobs.length === mostInABatch) {
      const jobs: NewJob[] = [];
      const added = this.#latest.then(() => {
        if (this.#gathering?.jobs === jobs) this.#gathering = undefined;
        return this.#services.add(jobs);
      });
      this.#services.own(added);
      this.#gathering = { jobs, added: added.catch(() => 0) };
      this.#latest = this.#gathering.added;
    }
    const count = this.#gathering.jobs.push(job);
    return this.#gathering.added.then((free) => count > free);
  }

  spare(waiter: Waiter | undefined): void {
    if (!waiter) return;
    waiter.timeout = undefined;
    waiter.cancelTimer?.();
  }

  forget(waiter: Waiter | undefined): void {
    this.spare(waiter);
    if (waiter && this.of(waiter.runId) === waiter) this.#byRun.delete(waiter.runId);
  }

  clear(): void {
    for (const waiter of this.#byRun.values()) this.forget(waiter);
  }

  #time(waiter: Waiter, ms: number): void {
    if (waiter.timeout) waiter.cancelTimer = systemClock.after(ms, () => this.#services.own(this.#timeUp(waiter)));
  }

  async #timeUp(waiter: Waiter): Promise<void> {
    const idleMs = waiter.timeout?.strict ? Infinity : await this.#idleMs(waiter.job.session);
    if (!waiter.timeout) return;
    const leftMs = waiter.timeout.ms - idleMs;
    if (leftMs > 0) this.#time(waiter, leftMs);
    else {
      this.forget(waiter);
      waiter.onTimeout();
    }
  }

  /** A fan-out's timers fire together, and share one answer. */
  #idleMs(session: string): Promise<number> {
    const answer =
      this.#asking.get(session) ?? this.#services.idleMs(session).finally(() => this.#asking.delete(session));
    this.#asking.set(session, answer);
    return answer;
  }
}

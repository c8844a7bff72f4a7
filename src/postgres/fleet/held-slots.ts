import type { JobQueue } from "./bullmq.ts";
import type { ActiveJob, JobLock } from "./jobs.ts";

interface Held {
  lock: JobLock;
  onLost(): void;
  deadline?: NodeJS.Timeout;
}

/** The slots that this node holds. One that it could not renew in time may be another's by now, and counts as lost. */
export class HeldSlots {
  readonly #leaseMs: number;
  readonly #held = new Map<JobLock, Held>();

  constructor(leaseMs: number) {
    this.#leaseMs = leaseMs;
  }

  keep(job: ActiveJob, onLost: () => void): void {
    const held = { lock: job, onLost };
    this.#held.set(job, held);
    this.#extend(held, job.lockedAt);
  }

  drop(lock: JobLock): void {
    clearTimeout(this.#held.get(lock)?.deadline);
    this.#held.delete(lock);
  }

  async renew(queue: JobQueue): Promise<void> {
    if (this.#held.size === 0) return;
    const slots = [...this.#held.values()];
    const askedAt = Date.now();
    const lost = new Set(await queue.renew(slots.map((held) => held.lock)));
    for (const held of slots) {
      if (!this.#held.has(held.lock)) continue;
      if (lost.has(held.lock.id)) this.#lose(held);
      else this.#extend(held, askedAt);
    }
  }

  #extend(held: Held, from: number): void {
    clearTimeout(held.deadline);
    held.deadline = setTimeout(() => this.#lose(held), from + this.#leaseMs - Date.now()).unref();
  }

  #lose(held: Held): void {
    this.drop(held.lock);
    held.onLost();
  }
}

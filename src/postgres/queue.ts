import { randomUUID } from "node:crypto";
import type { JobJson, MinimalJob, PostgresConnectionOptions, PostgresQueueBackend, WorkerOptions } from "bullmq";
import { fingerprintOf } from "../core/json.ts";
import type { Database } from "./database.ts";
import type { Peers } from "./peers.ts";
import type { Settings } from "./settings.ts";

/** Every slot is an active job. A job asks for one for a run that any node may take, or on behalf of one node. */
export type Errand = { runId: string } | { holder: string };

export interface NewJob {
  id: string;
  errand: Errand;
  session: string;
  /** Goes ahead of all new work. */
  urgent: boolean;
}

/** Whoever has an active job's token may renew and finish it. */
export interface JobLock {
  id: string;
  token: string;
}

export interface ActiveJob extends JobLock {
  errand: Errand;
  /** How often it has been fetched. */
  attempts: number;
  /** No later than its lock began. */
  lockedAt: number;
}

/** With no job, the time when one that was put off is due, or 0. */
export type Fetched = ActiveJob | number;

/** BullMQ serves the lowest first. New work has a round, above these. */
const priorities = { urgent: 0, heir: 1 };

/**
 * One host name's queue, on BullMQ's backend, which keeps the order, the global bound and the locks. Its `Worker`
 * class would not do, since a slot here outlives any one handler and can move between nodes. What the backend has no
 * call for is read from its table, which is why its version is pinned.
 */
export class JobQueue {
  readonly name: string;
  readonly #backend: PostgresQueueBackend;
  readonly #database: Database;
  readonly #leaseMs: number;

  constructor(bullmq: Peers["bullmq"], database: Database, { schema, leaseMs, beatMs }: Settings, host: string) {
    this.name = fingerprintOf(schema, host);
    this.#database = database;
    this.#leaseMs = leaseMs;
    // Through our connections, its statements are prepared and ride out an outage. The schema has been checked.
    const connection = { waitUntilReady: async () => {}, pool: database, schema };
    const options: Partial<WorkerOptions<PostgresConnectionOptions>> = {
      lockDuration: leaseMs,
      stalledInterval: Math.floor(beatMs / 2),
      maxStalledCount: 2 ** 31 - 1,
    };
    this.#backend = new bullmq.PostgresQueueBackend(connection as never, this.name, options as never, false);
  }

  /**
   * Fair queuing: a job joins the round after its session's last, and at the earliest the round after the one being
   * served. Gives how many jobs were there before, counting no further than `countTo`.
   */
  async add(jobs: NewJob[], countTo: number): Promise<number> {
    const sessions = [...new Set(jobs.map((job) => job.session))];
    const [{ rounds, before }] = (await this.#select(
      `SELECT ARRAY(SELECT GREATEST(
           (SELECT MAX(priority) FROM job WHERE queue = $1 AND state = 'waiting' AND name = session),
           (SELECT MIN(priority) FROM job WHERE queue = $1 AND state = 'waiting' AND priority > $3), $3)
         FROM unnest($2::text[]) AS session) AS rounds,
       (SELECT COUNT(*) FROM job WHERE queue = $1 AND state = 'active') +
       (SELECT COUNT(*) FROM (SELECT FROM job WHERE queue = $1 AND state = 'waiting' LIMIT $4) AS waiting) AS before`,
      [sessions, priorities.heir, countTo],
    )) as [{ rounds: number[]; before: number }];
    const latest = new Map(sessions.map((session, index) => [session, rounds[index] as number]));
    const entries = jobs.map(({ id, errand, session, urgent }) => {
      const priority = urgent ? priorities.urgent : (latest.get(session) as number) + 1;
      if (!urgent) latest.set(session, priority);
      return { jobId: id, job: { name: session, data: JSON.stringify(errand), opts: { priority } } as JobJson };
    });
    await this.#backend.addJobs(entries);
    return before;
  }

  fetch(): Promise<Fetched> {
    const token = randomUUID();
    return fetched(token, () => this.#backend.moveToActive(token));
  }

  /** Frees the slot, and with `fetchNext` takes it again for the next job in the same act. */
  finish({ id, token }: JobLock, fetchNext: boolean): Promise<Fetched> {
    return fetched(token, async () => {
      const finishing = this.#backend.moveToCompleted({ id } as MinimalJob, null, true, token, fetchNext);
      // It is refused if the lock had lapsed, and then the slot is free already.
      return (await finishing.catch(() => undefined))?.result ?? [];
    });
  }

  /** Frees the slot, and gives the job back its place after `ms`. */
  async putOff({ id, token }: JobLock, ms: number): Promise<void> {
    await this.#backend.moveToDelayed(id, Date.now(), ms, token, { skipAttempt: true });
  }

  /** Gives the ids of those whose locks were lost. */
  renew(locks: JobLock[]): Promise<string[]> {
    const [ids, tokens] = [locks.map((lock) => lock.id), locks.map((lock) => lock.token)];
    return this.#backend.extendLocks(ids, tokens, this.#leaseMs);
  }

  /** Leaves an active job as it is. */
  async remove(id: string): Promise<void> {
    await this.#backend.remove(id, false);
  }

  /** Removes every job, active or not. */
  async clear(): Promise<void> {
    await this.#select("DELETE FROM job WHERE queue = $1", []);
  }

  /** Moves the first of these jobs that still waits ahead of all new work. */
  async promoteOneOf(ids: string[]): Promise<void> {
    const [first] = await this.#select<{ id: string }>(
      "SELECT id FROM job WHERE queue = $1 AND id = ANY($2) AND state = 'waiting' ORDER BY priority, seq LIMIT 1",
      [ids],
    );
    if (first) await this.#backend.changePriority(first.id, priorities.heir);
  }

  async missingOf(ids: string[]): Promise<string[]> {
    const rows = await this.#select<{ id: string }>(
      "SELECT id FROM unnest($2::text[]) AS sought (id) WHERE NOT EXISTS (SELECT FROM job WHERE queue = $1 AND id = sought.id)",
      [ids],
    );
    return rows.map((row) => row.id);
  }

  /** Frees the slots whose locks have run out. */
  async reclaim(): Promise<void> {
    await this.#backend.moveStalledJobsToWait();
  }

  async setBound(concurrency: number): Promise<void> {
    await this.#backend.setQueueMeta({ concurrency });
  }

  /** BullMQ tells nobody of a freed slot or a raised bound. */
  async wakeWorkers(): Promise<void> {
    await this.#select("SELECT pg_notify('bullmq_jobs', $1)", []);
  }

  async #select<Row extends object>(sql: string, values: unknown[]): Promise<Row[]> {
    return (await this.#database.query<Row>(sql, [this.name, ...values])).rows;
  }
}

async function fetched(token: string, ask: () => Promise<unknown[]>): Promise<Fetched> {
  const lockedAt = Date.now();
  const [job, id, , dueAt] = (await ask()) as [JobJson?, string?, number?, number?];
  if (!job || !id) return dueAt ?? 0;
  return { id, token, lockedAt, errand: JSON.parse(job.data), attempts: job.attemptsStarted };
}

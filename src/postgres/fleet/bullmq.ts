// All that touches BullMQ's internals or its tables. Its version is pinned, and test/fleet/bullmq.test.ts holds each
// assumption that is made here.
import { randomUUID } from "node:crypto";
import type { JobJson, PostgresConnectionOptions, PostgresQueueBackend, WorkerOptions } from "bullmq";
import type { PoolClient, QueryResult } from "pg";
import type { Tenant } from "../../core/dispatcher.ts";
import { fingerprintOf } from "../../core/json.ts";
import type { Database, Statement } from "../driver/database.ts";
import type { Peers } from "../peers.ts";
import type { Settings } from "../settings.ts";
import type { ActiveJob, Fetched, JobLock, NewJob } from "./jobs.ts";
import { accountDigits, accountOf, jobNameOf, Rounds } from "./rounds.ts";

/** Where BullMQ announces jobs. The payload is the queue's name. */
export const jobsChannel = "bullmq_jobs";

/** A job's name stands for its session, and fair queuing looks for each session's last job. */
export const sessionIndex =
  "CREATE INDEX waiting_jobs_by_session ON job (queue, name, priority) WHERE state = 'waiting'";

/** An SQL test of whether the queue `$1` has a job with this id. */
export const hasJob = (id: string): string => `EXISTS (SELECT FROM job WHERE queue = $1 AND id = ${id})`;

/** BullMQ's migrator needs the right to create schemas even when it has nothing to do, so it runs only if it must. */
export async function migrateQueue(
  { bullmq }: Peers,
  client: PoolClient,
  schema: string,
  isNew: boolean,
): Promise<void> {
  if (isNew || (await bullmq.assertSchemaCompatibility(client, schema)) < bullmq.LATEST_SCHEMA_VERSION)
    await bullmq.runMigrations(client, schema);
}

type JobCounts = { inUse: number; queued: number; bound: number | null };

/** BullMQ serves the lowest first. New work has a round, above these. */
const priorities = { urgent: 0, heir: 1 };

/**
 * One host name's queue, on BullMQ's backend, which keeps the order, the global bound and the locks. Its `Worker`
 * class would not do, since a slot here outlives any one handler and can move between nodes.
 */
export class JobQueue {
  readonly name: string;
  readonly #backend: PostgresQueueBackend;
  /** The same, for statements that change several active jobs. */
  readonly #lockingBackend: PostgresQueueBackend;
  readonly #database: Database;
  readonly #leaseMs: number;

  constructor(bullmq: Peers["bullmq"], database: Database, { schema, leaseMs, beatMs }: Settings, host: string) {
    this.name = fingerprintOf(schema, host);
    this.#database = database;
    this.#leaseMs = leaseMs;
    const options: Partial<WorkerOptions<PostgresConnectionOptions>> = {
      lockDuration: leaseMs,
      stalledInterval: Math.floor(beatMs / 2),
      maxStalledCount: 2 ** 31 - 1,
    };
    // Through our connections, its statements are prepared and ride out an outage. The schema has been checked.
    const backendOn = (query: (...statement: Statement) => Promise<unknown>): PostgresQueueBackend => {
      const connection = { waitUntilReady: async () => {}, pool: { query }, schema };
      return new bullmq.PostgresQueueBackend(connection as never, this.name, options as never, false);
    };
    this.#backend = backendOn((...statement) => database.query(...statement));
    this.#lockingBackend = backendOn(async (...statement) => (await this.#underQueueLock(statement))[0]);
  }

  /** Gives how many of the `bound` slots were free for these jobs. */
  async add(jobs: NewJob[], bound: number): Promise<number> {
    const names = jobs.map(({ tenant }) => jobNameOf(tenant));
    // Each session of these accounts costs one look at the index, which finds its last job. "g" follows every hex digit.
    const [{ current, waiting, before }] = (await this.#select(
      `WITH RECURSIVE last_jobs AS (
         SELECT account, account || 'g' AS name, 0 AS priority FROM unnest($2::text[]) AS account
         UNION ALL
         SELECT account, previous.* FROM last_jobs, LATERAL (
           SELECT name, priority FROM job WHERE queue = $1 AND state = 'waiting' AND name < last_jobs.name
           ORDER BY name DESC, priority DESC LIMIT 1) AS previous
         WHERE left(previous.name, ${accountDigits}) = account)
       SELECT (SELECT json_object_agg(name, priority) FROM last_jobs WHERE priority > $3) AS waiting,
         (SELECT MIN(priority) FROM job WHERE queue = $1 AND state = 'waiting' AND priority > $3) AS current,
         (SELECT COUNT(*) FROM job WHERE queue = $1 AND state = 'active') +
         (SELECT COUNT(*) FROM (SELECT FROM job WHERE queue = $1 AND state = 'waiting' LIMIT $4) AS waiting) AS before`,
      [[...new Set(names.map(accountOf))], priorities.heir, bound],
    )) as [{ current: number | null; waiting: Record<string, number> | null; before: number }];
    const rounds = new Rounds(current ?? priorities.heir, waiting ?? {});
    const entries = jobs.map(({ id, data, urgent }, index) => {
      const name = names[index] as string;
      const priority = urgent ? priorities.urgent : rounds.next(name);
      return { jobId: id, job: { name, data: JSON.stringify(data), opts: { priority } } as JobJson };
    });
    await this.#backend.addJobs(entries);
    return bound - before;
  }

  /** Frees the slots of these jobs and fetches up to `count` others, in one act. A lapsed lock has no slot to free. */
  async exchange(finished: JobLock[], count: number): Promise<Fetched> {
    const [token, lockedAt] = [randomUUID(), Date.now()];
    const [, fetched, putOff] = await this.#underQueueLock(
      [
        `DELETE FROM job WHERE queue = $1 AND id = ANY($2) AND lock_token = ($3::text[])[array_position($2, id)]`,
        [this.name, finished.map((lock) => lock.id), finished.map((lock) => lock.token)],
      ],
      [
        `SELECT (job).id, (job).data, (job).attempts_started AS attempts
         FROM (SELECT move_to_active($1, $2, $3, $4, NULL, NULL, NULL) AS job FROM generate_series(1, $5)) AS fetched`,
        [this.name, token, this.#leaseMs, lockedAt, count],
      ],
      [`SELECT MIN(process_at_ms) AS "dueAt" FROM job WHERE queue = $1 AND state = 'delayed'`, [this.name]],
    );
    const jobs = fetched?.rows.map((row): ActiveJob => ({ ...row, token, lockedAt })) ?? [];
    return { jobs, dueAt: putOff?.rows[0].dueAt ?? Infinity };
  }

  /** Frees the slot, and gives the job back its place after `ms`. */
  async putOff({ id, token }: JobLock, ms: number): Promise<void> {
    await this.#backend.moveToDelayed(id, Date.now(), ms, token, { skipAttempt: true });
  }

  /** Gives the ids of those whose locks were lost. */
  renew(locks: JobLock[]): Promise<string[]> {
    const [ids, tokens] = [locks.map((lock) => lock.id), locks.map((lock) => lock.token)];
    return this.#lockingBackend.extendLocks(ids, tokens, this.#leaseMs);
  }

  /** Leaves an active job as it is. */
  async remove(id: string): Promise<void> {
    await this.#backend.remove(id, false);
  }

  /** Removes every job, active or not. */
  async clear(): Promise<void> {
    await this.#select("DELETE FROM job WHERE queue = $1");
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
      `SELECT id FROM unnest($2::text[]) AS sought (id) WHERE NOT ${hasJob("sought.id")}`,
      [ids],
    );
    return rows.map((row) => row.id);
  }

  async hasActiveJob(tenant: Tenant): Promise<boolean> {
    const sql = "SELECT FROM job WHERE queue = $1 AND state = 'active' AND name = $2 LIMIT 1";
    return (await this.#select(sql, [jobNameOf(tenant)])).length > 0;
  }

  async count(): Promise<JobCounts> {
    const [counts] = await this.#select<JobCounts>(
      `SELECT COUNT(*) FILTER (WHERE state = 'active') AS "inUse", COUNT(*) FILTER (WHERE state <> 'active') AS queued,
         (SELECT value::integer FROM meta WHERE queue = $1 AND field = 'concurrency') AS bound
       FROM job WHERE queue = $1`,
    );
    return counts as JobCounts;
  }

  /** Deletes every queue that no node has checked for a day. The runs are the truth, so a node can fill it again. */
  async deleteUnservedQueues(): Promise<void> {
    await this.#database.query(
      `WITH idle AS (SELECT queue FROM meta WHERE CASE field WHEN 'stalled-check'
           THEN to_timestamp(value::bigint / 1000) < now() - interval '1 day' END),
         jobs AS (DELETE FROM job WHERE queue IN (SELECT queue FROM idle)),
         events AS (DELETE FROM event WHERE queue IN (SELECT queue FROM idle))
       DELETE FROM meta WHERE queue IN (SELECT queue FROM idle)`,
    );
  }

  /** Frees the slots whose locks have run out. */
  async reclaim(): Promise<void> {
    await this.#lockingBackend.moveStalledJobsToWait();
  }

  async setBound(concurrency: number): Promise<void> {
    await this.#backend.setQueueMeta({ concurrency });
    await this.wakeWorkers();
  }

  /** BullMQ tells nobody of a freed slot or a raised bound. */
  async wakeWorkers(): Promise<void> {
    await this.#select(`SELECT pg_notify('${jobsChannel}', $1)`);
  }

  /** Runs under the lock by which BullMQ keeps the bound. Without it, changes to several active jobs could deadlock. */
  async #underQueueLock(...statements: Statement[]): Promise<QueryResult[]> {
    const lock = "SELECT pg_advisory_xact_lock(hashtext('bullmq:concurrency:' || $1))";
    return (await this.#database.transact([[lock, [this.name]], ...statements])).slice(1);
  }

  async #select<Row extends object>(sql: string, values: unknown[] = []): Promise<Row[]> {
    return (await this.#database.query<Row>(sql, [this.name, ...values])).rows;
  }
}

import { type Orphan, poolSizes, type Tenant } from "../../core/dispatcher.ts";
import type { StoreClient } from "../../core/store.ts";
import type { Database } from "../driver/database.ts";
import { isLiving } from "../driver/heartbeat.ts";
import { hasJob, type JobQueue } from "./bullmq.ts";

const freshForMs = 100;
const cleanEveryMs = 3_600_000;

/** Watches the fleet as a whole, and mends what crashes leave. Any number of nodes may do so at once. */
export class Monitor {
  /** The capacity is the highest that a living node asks for, if any does. */
  nodes = { capacity: null as number | null, working: 0 };
  jobs = { inUse: 0, queued: 0 };
  readonly #database: Database;
  readonly #queue: JobQueue;
  readonly #client: StoreClient;
  #countedAt = 0;
  #cleanedAt = 0;

  constructor(database: Database, queue: JobQueue, client: StoreClient) {
    this.#database = database;
    this.#queue = queue;
    this.#client = client;
  }

  get isStale(): boolean {
    return Date.now() - this.#countedAt > freshForMs;
  }

  /** Counts nodes and jobs, and holds the queue to the bound that the living nodes ask for. */
  async count(): Promise<void> {
    // The bound is read first, so that what corrects it is never the older of the two.
    const { bound, ...jobs } = await this.#queue.count();
    // This node counts even if its heartbeat is late, or it would raise its own bound to the default.
    const { rows } = await this.#database.query<Monitor["nodes"]>(
      `SELECT MAX(capacity) AS capacity, COUNT(*) FILTER (WHERE working) AS working
       FROM nodes WHERE host = $1 AND (id = $2 OR ${isLiving})`,
      [this.#client.host, this.#client.node],
    );
    this.nodes = rows[0] as Monitor["nodes"];
    this.jobs = jobs;
    this.#countedAt = Date.now();
    const wanted = this.nodes.capacity ?? poolSizes.initial;
    if (wanted !== bound) await this.#queue.setBound(wanted);
  }

  /** Hands this node the runs that have work to do and no living owner, and that no job will bring to one. */
  async findOrphans(): Promise<void> {
    const { rows } = await this.#database.query<Orphan>(
      `SELECT id AS "runId", kind, cancel IS NOT NULL AS cancelled FROM runs
       WHERE host = $2 AND ended_at IS NULL AND (phase <> 'paused' OR cancel IS NOT NULL)
         AND NOT EXISTS (SELECT FROM nodes WHERE id = owner AND ${isLiving})
         AND (cancel IS NOT NULL OR NOT ${hasJob("runs.id || '-' || epoch")})
       ORDER BY id`,
      [this.#queue.name, this.#client.host],
    );
    this.#client.executor.attend(rows);
  }

  /** Deletes the nodes and queues that have been silent for a day. Until then, a frozen node may ask for its receipts. */
  async clean(): Promise<void> {
    if (Date.now() - this.#cleanedAt < cleanEveryMs) return;
    this.#cleanedAt = Date.now();
    await this.#database.query(
      `WITH dead AS (DELETE FROM nodes WHERE seen_at < now() - interval '1 day' RETURNING id)
       DELETE FROM receipts WHERE node IN (SELECT id FROM dead)`,
    );
    await this.#queue.deleteUnservedQueues();
  }

  /** How long the session has held no slot. */
  async idleMs(tenant: Tenant): Promise<number> {
    if (await this.#queue.hasActiveJob(tenant)) return 0;
    const { rows } = await this.#database.query<{ endedAt: number | null }>(
      `SELECT MAX(ended_at) AS "endedAt" FROM runs
       WHERE host = $1 AND session = $2 AND started_at IS NOT NULL AND kind = 'worker'`,
      [this.#client.host, tenant.session],
    );
    return Date.now() - (rows[0]?.endedAt ?? 0);
  }
}

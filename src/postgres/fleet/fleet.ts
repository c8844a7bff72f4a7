import { is } from "../../core/checks.ts";
import {
  type Fleet,
  type Offer,
  type PoolStats,
  poolSizes,
  type SlotRequest,
  type Ticket,
} from "../../core/dispatcher.ts";
import type { Store, StoreClient } from "../../core/store.ts";
import { TaskGroup } from "../../core/task-group.ts";
import { namelessMark } from "../../store/retention.ts";
import type { Database } from "../driver/database.ts";
import type { Heartbeat } from "../driver/heartbeat.ts";
import type { Settings } from "../settings.ts";
import type { JobQueue } from "./bullmq.ts";
import { HeldSlots } from "./held-slots.ts";
import { jobIdOf } from "./jobs.ts";
import { Monitor } from "./monitor.ts";
import { Tickets } from "./tickets.ts";

export interface FleetParts {
  database: Database;
  queue: JobQueue;
  heartbeat: Heartbeat;
}

type Started = FleetParts & { monitor: Monitor; slots: HeldSlots; tickets: Tickets; ticker: NodeJS.Timeout };

const finite = (capacity: number): number => (capacity === Infinity ? poolSizes.unbounded : capacity);

/** One node's part in a fleet, from its start to its close. */
export class PostgresFleet implements Fleet {
  working = false;
  retired = false;
  /** Absent until the store is open. */
  started: Started | undefined;
  readonly #settings: Settings;
  readonly #client: StoreClient;
  readonly #store: Store;
  readonly #open: () => Promise<void>;
  readonly #tasks = new TaskGroup((message) => this.#client.executor.warn(`The fleet: ${message}`));
  readonly #underWay = new Set<string>();
  #capacity: number | undefined;
  #closed = false;

  constructor(settings: Settings, client: StoreClient, store: Store, open: () => Promise<void>) {
    this.#settings = settings;
    this.#client = client;
    this.#store = store;
    this.#open = open;
    this.#capacity = settings.maxConcurrent && finite(settings.maxConcurrent);
  }

  get report(): { capacity: number | undefined; working: boolean } {
    return { capacity: this.#capacity && Math.min(this.#capacity, 2 ** 30), working: this.working };
  }

  get bound(): number {
    return Math.max(this.started?.monitor.nodes.capacity ?? 0, this.#capacity ?? 0) || poolSizes.initial;
  }

  /** For what concerns a run. It was written to the store first, so the store is open. */
  get #parts(): Started {
    return this.started as Started;
  }

  stats(): PoolStats {
    if (this.started?.monitor.isStale) this.#oneAtATime("count", ({ monitor }) => monitor.count());
    return { capacity: this.bound, inUse: 0, queued: 0, ...this.started?.monitor.jobs };
  }

  raise(capacity: number): void {
    is.count(capacity, "maxConcurrent");
    if (finite(capacity) <= (this.#capacity ?? poolSizes.initial)) return;
    this.#capacity = finite(capacity);
    if (this.started) this.#tasks.own(this.#announce());
  }

  request(request: SlotRequest): Ticket {
    return this.#parts.tickets.request(request);
  }

  offer(offer: Offer): Promise<void> {
    return this.#parts.tickets.offer(offer);
  }

  withdraw(runId: string, epoch: number): void {
    this.#tasks.own(this.#parts.queue.remove(jobIdOf(runId, epoch)));
  }

  async isQueued(runId: string): Promise<boolean> {
    return this.#parts.tickets.waiting.of(runId)?.queued ?? false;
  }

  spare(runId: string): void {
    const { waiting } = this.#parts.tickets;
    waiting.spare(waiting.of(runId));
  }

  async serve(): Promise<void> {
    await this.#open();
    if (this.retired) return;
    this.working = true;
    this.#parts.ticker.ref();
    await this.#announce();
    this.catchUp();
  }

  retire(): void {
    const wasWorking = this.working;
    this.working = false;
    this.retired = true;
    this.started?.database.stopWaitingForOutages();
    if (wasWorking) this.#tasks.own(this.#parts.heartbeat.beat().catch(() => {}));
  }

  async start(parts: FleetParts): Promise<void> {
    const { database, queue } = parts;
    const monitor = new Monitor(database, queue, this.#client);
    const slots = new HeldSlots(this.#settings.leaseMs);
    // Marks the queue as in use, and gives it its bound, before any job is fetched.
    await queue.reclaim();
    await monitor.count();
    const services = { ...this.#client, store: this.#store, tasks: this.#tasks, fleet: this, queue, monitor, slots };
    const ticker = setInterval(() => this.catchUp(), this.#settings.beatMs).unref();
    this.started = { ...parts, monitor, slots, tickets: new Tickets(services), ticker };
  }

  /** Renews what this node holds, and picks up whatever a crash or a lost notice has left lying. */
  catchUp(): void {
    this.#oneAtATime("renew", ({ slots, queue }) => slots.renew(queue));
    this.#oneAtATime("sweep", async ({ monitor, queue, tickets }) => {
      await Promise.all([monitor.count(), queue.reclaim(), tickets.requeueMissing()]);
      tickets.fetcher.fetch();
      if (!this.retired) await Promise.all([monitor.findOrphans(), monitor.clean()]);
    });
  }

  async close(): Promise<void> {
    this.retire();
    this.#closed = true;
    clearInterval(this.started?.ticker);
    this.started?.tickets.waiting.clear();
    await this.#finishTasks();
    // A job that outlives its run is dropped when it is fetched, but no other node fetches from a nameless host's queue.
    if (this.started && this.#client.host.startsWith(namelessMark)) this.#tasks.own(this.started.queue.clear());
    await this.#finishTasks();
  }

  async #finishTasks(): Promise<void> {
    while (this.#tasks.unfinished.length > 0) await Promise.allSettled(this.#tasks.unfinished);
  }

  async #announce(): Promise<void> {
    await this.#parts.heartbeat.beat();
    await this.#parts.monitor.count();
  }

  /** Does nothing while another task of this kind is under way, before `start`, or after `close`. */
  #oneAtATime(kind: string, work: (started: Started) => Promise<void>): void {
    if (!this.started || this.#closed || this.#underWay.has(kind)) return;
    this.#underWay.add(kind);
    this.#tasks.own(work(this.started).finally(() => this.#underWay.delete(kind)));
  }
}

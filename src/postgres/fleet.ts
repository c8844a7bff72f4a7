import { is } from "../core/checks.ts";
import type { Executor, Fleet, Lender, Offer, PoolStats, SlotRequest, Ticket } from "../core/dispatcher.ts";
import { poolSizes } from "../core/dispatcher.ts";
import { newId } from "../core/ids.ts";
import type { Notice, Store, StoreClient } from "../core/store.ts";
import { namelessMark } from "../store/retention.ts";
import { isAlive, notify, topics } from "../store/sql.ts";
import { idleMs, jobIdOf } from "./census.ts";
import { Chores } from "./chores.ts";
import type { Database } from "./database.ts";
import { Intake } from "./intake.ts";
import type { Presence } from "./presence.ts";
import type { ActiveJob, JobQueue, NewJob } from "./queue.ts";
import type { Settings } from "./settings.ts";
import { Slots } from "./slots.ts";
import type { Upkeep } from "./upkeep.ts";
import { type Waiter, Waiters } from "./waiters.ts";

export interface Link {
  database: Database;
  queue: JobQueue;
  presence: Presence;
  upkeep: Upkeep;
}

interface Place extends Ticket {
  granted: boolean;
  waiter?: Waiter;
  slot?: ActiveJob;
  lost?: true;
}

/** Details: the id and token of a job that was fetched on that node's behalf. */
const grantTopic = (node: string): string => `grant:${node}`;
const runTopic = topics.run("");
const longestPutOffMs = 2000;

/** Backs off with jitter, so that the nodes which cannot execute a run do not keep fetching it. */
function putOffMs({ attempts }: ActiveJob): number {
  const ms = Math.min(longestPutOffMs, 10 * 2 ** attempts);
  return Math.ceil(ms * (0.5 + Math.random() / 2));
}

/** One node's part in a fleet. */
export class PostgresFleet implements Fleet {
  working = false;
  readonly #settings: Settings;
  readonly #client: StoreClient;
  readonly #executor: Executor;
  readonly #store: Store;
  readonly #open: () => Promise<Link>;
  readonly #slots: Slots;
  readonly #waiters: Waiters;
  /** This node's requests that have no slot yet, by job id. */
  readonly #requests = new Map<string, { place: Place; request: SlotRequest; job: NewJob }>();
  readonly #chores = new Chores((message) => this.#executor.warn(message));
  /** Set by `start`, before which there is no job to handle. */
  #link!: Link;
  #intake: Intake | undefined;
  #capacity: number | undefined;
  /** Settles when the latest request of a run that returns from a wait is in the queue. */
  #returned: Promise<unknown> | undefined;
  #ticker: NodeJS.Timeout | undefined;
  #retired = false;

  constructor(settings: Settings, client: StoreClient, store: Store, open: () => Promise<Link>) {
    this.#settings = settings;
    this.#client = client;
    this.#executor = client.executor;
    this.#store = store;
    this.#open = open;
    this.#capacity = settings.maxConcurrent === Infinity ? poolSizes.unbounded : settings.maxConcurrent;
    this.#slots = new Slots(settings.leaseMs);
    this.#waiters = new Waiters({
      add: (jobs) => this.#add(jobs),
      idleMs: (session) => store.read(idleMs, client.host, this.#link.queue.name, session, Date.now()),
      own: this.#chores.own,
    });
  }

  get standing(): { capacity: number | undefined; working: boolean } {
    return { capacity: this.#capacity && Math.min(this.#capacity, 2 ** 30), working: this.working };
  }

  get #bound(): number {
    return Math.max(this.#link?.upkeep.census.capacity ?? 0, this.#capacity ?? 0) || poolSizes.initial;
  }

  stats(): PoolStats {
    const upkeep = this.#link?.upkeep;
    if (upkeep?.isStale) this.#chore("count", () => upkeep.count());
    return { capacity: this.#bound, inUse: upkeep?.census.inUse ?? 0, queued: upkeep?.census.queued ?? 0 };
  }

  raise(capacity: number): void {
    is.count(capacity, "maxConcurrent");
    const wanted = capacity === Infinity ? poolSizes.unbounded : capacity;
    if (wanted <= (this.#capacity ?? poolSizes.initial)) return;
    this.#capacity = wanted;
    if (this.#intake) this.#chores.own(this.#announce());
  }

  request(request: SlotRequest): Ticket {
    const place = this.#newPlace();
    place.granted = request.rank === "vouched";
    if (place.granted) return place;
    const urgent = request.rank === "returning";
    const job = { id: newId(), errand: { holder: this.#client.node }, session: request.session, urgent };
    const onTimeout = (): void => {
      place.release();
      request.onTimeout();
    };
    this.#requests.set(job.id, { place, request, job });
    place.waiter = this.#waiters.add(job, { ...request, onTimeout });
    if (urgent) this.#returned = place.waiter.queued;
    return place;
  }

  async offer({ runId, epoch, session, resumed, timeout }: Offer): Promise<void> {
    const job = { id: jobIdOf(runId, epoch), errand: { runId }, session, urgent: resumed };
    // A sweep that offers it again must not stop its clock.
    if (!timeout && this.#waiters.of(runId)?.job.id === job.id) await this.#waiters.enqueue(job);
    else await this.#waiters.add(job, { runId, timeout, onTimeout: () => this.#executor.timeOut(runId) }).queued;
  }

  withdraw(runId: string, epoch: number): void {
    this.#chores.own(this.#link.queue.remove(jobIdOf(runId, epoch)));
  }

  async isQueued(runId: string): Promise<boolean> {
    return this.#waiters.of(runId)?.queued ?? false;
  }

  spare(runId: string): void {
    this.#waiters.spare(this.#waiters.of(runId));
  }

  async serve(): Promise<void> {
    await this.#open();
    if (this.#retired) return;
    this.working = true;
    this.#ticker?.ref();
    await this.#announce();
    this.catchUp();
  }

  retire(): void {
    const wasWorking = this.working;
    this.working = false;
    this.#retired = true;
    if (!this.#intake) return;
    this.#link.database.hurry();
    if (wasWorking) this.#chores.own(this.#link.presence.beat().catch(() => {}));
  }

  // For the store

  async start(link: Link): Promise<void> {
    this.#link = link;
    // Marks the queue as in use, and gives it its bound, before any job is fetched.
    await link.queue.reclaim();
    await link.upkeep.count();
    this.#intake = new Intake(link.queue, {
      // With no node at work, one that needs a slot for a run of its own has to fetch that itself.
      wanted: () => this.working || (this.#requests.size > 0 && link.upkeep.census.workingNodes === 0),
      take: (job) => this.#take(job),
      own: this.#chores.own,
    });
    this.#ticker = setInterval(() => this.catchUp(), this.#settings.beatMs).unref();
  }

  fetch(): void {
    this.#intake?.fetch();
  }

  hear([topic, id, token]: Notice): void {
    if (topic === grantTopic(this.#client.node)) this.#chores.own(this.#accept(id as string, token as string));
    else if (topic.startsWith(runTopic)) this.#forgetOffer(topic.slice(runTopic.length));
  }

  /** Renews what this node holds, and picks up whatever a crash or a lost notice has left lying. */
  catchUp(): void {
    this.#chore("renew", () => this.#slots.renew(this.#link.queue));
    this.#chore("sweep", () => this.#sweep());
  }

  async close(): Promise<void> {
    this.retire();
    clearInterval(this.#ticker);
    this.#waiters.clear();
    await this.#chores.close();
    if (!this.#intake || !this.#client.host.startsWith(namelessMark)) return;
    // A job that outlives its run is dropped when it is fetched, but no other node fetches from this queue.
    this.#chores.own(this.#link.queue.clear());
    await this.#chores.close();
  }

  // Slots

  #newPlace(): Place {
    const place: Place = {
      granted: false,
      keepWaiting: () => this.#waiters.spare(place.waiter),
      release: (lender) => this.#release(place, lender),
    };
    return place;
  }

  #seat(place: Place, job: ActiveJob, runId: string): void {
    place.granted = true;
    place.slot = job;
    this.#slots.keep(job, () => {
      place.lost = true;
      this.#executor.evict(runId);
    });
  }

  #release(place: Place, lender?: Lender): void {
    const { waiter, slot } = place;
    place.granted = false;
    place.slot = undefined;
    this.#waiters.forget(waiter);
    if (waiter && this.#requests.delete(waiter.job.id))
      this.#chores.own(waiter.queued.then(() => this.#link.queue.remove(waiter.job.id)));
    if (!slot) return;
    this.#slots.drop(slot);
    this.#chores.own(this.#passOn(slot, [...(lender?.awaited ?? [])]));
  }

  /** A returning run is first in line for the slot, and then one that its last holder waits for. */
  async #passOn(slot: ActiveJob, awaited: string[]): Promise<void> {
    const heirs = awaited.flatMap((runId) => this.#waiters.of(runId) ?? []);
    await Promise.all([this.#returned, ...heirs.map((heir) => heir.queued)]);
    // It fails if the heir has left the queue meanwhile.
    if (heirs.length > 0) await this.#link.queue.promoteOneOf(heirs.map((heir) => heir.job.id)).catch(() => {});
    await this.#intake?.finish(slot);
  }

  async #take(job: ActiveJob): Promise<void> {
    const { errand } = job;
    if ("runId" in errand) await this.#adopt(job, errand.runId);
    else if (errand.holder === this.#client.node) await this.#grant(job);
    else if (await this.#store.read(isAlive, errand.holder))
      await this.#store.write(notify, grantTopic(errand.holder), job.id, job.token);
    else await this.#intake?.finish(job);
  }

  async #adopt(job: ActiveJob, runId: string): Promise<void> {
    const place = this.#newPlace();
    if (!this.working || !(await this.#executor.canExecute(runId))) {
      return this.#link.queue.putOff(job, this.#retired ? 0 : putOffMs(job));
    }
    this.#forgetOffer(runId);
    this.#seat(place, job, runId);
    let adopted = false;
    try {
      adopted = await this.#executor.adopt(runId, place);
    } finally {
      if (!adopted) place.release();
      else if (place.lost) this.#executor.evict(runId);
    }
  }

  /** The notice may be old, so the lock is tried before the slot is used. */
  async #accept(id: string, token: string): Promise<void> {
    const job = { id, token, errand: { holder: this.#client.node }, attempts: 1, lockedAt: Date.now() };
    if ((await this.#link.queue.renew([job])).length === 0) await this.#grant(job);
  }

  async #grant(job: ActiveJob): Promise<void> {
    const asked = this.#requests.get(job.id);
    if (!asked) return this.#intake?.finish(job);
    this.#requests.delete(job.id);
    this.#waiters.forget(asked.place.waiter);
    this.#seat(asked.place, job, asked.request.runId);
    asked.request.onGrant();
  }

  #forgetOffer(runId: string): void {
    const waiter = this.#waiters.of(runId);
    if (waiter && "runId" in waiter.job.errand) this.#waiters.forget(waiter);
  }

  async #add(jobs: NewJob[]): Promise<number> {
    const bound = this.#bound;
    return bound - (await this.#link.queue.add(jobs, bound));
  }

  // Upkeep

  async #announce(): Promise<void> {
    await this.#link.presence.beat();
    await this.#link.upkeep.count();
  }

  async #sweep(): Promise<void> {
    const { queue, upkeep } = this.#link;
    await Promise.all([upkeep.count(), queue.reclaim(), this.#requeueMissing()]);
    this.fetch();
    if (!this.#retired) await upkeep.sweep();
  }

  /** The requests of a node that was taken for dead have been dropped. */
  async #requeueMissing(): Promise<void> {
    if (this.#requests.size === 0) return;
    for (const id of await this.#link.queue.missingOf([...this.#requests.keys()])) {
      const asked = this.#requests.get(id);
      if (asked) void this.#waiters.enqueue(asked.job);
    }
  }

  /** Nothing can be done before `start`. */
  #chore(kind: string, work: () => Promise<void>): void {
    if (this.#intake) this.#chores.oneAtATime(kind, work);
  }
}

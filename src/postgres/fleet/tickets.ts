import type { Lender, Offer, SlotRequest, Ticket } from "../../core/dispatcher.ts";
import { newId } from "../../core/ids.ts";
import type { Notice, Store, StoreClient } from "../../core/store.ts";
import type { TaskGroup } from "../../core/task-group.ts";
import { isAlive, notify, topics } from "../../store/sql.ts";
import type { JobQueue } from "./bullmq.ts";
import type { HeldSlots } from "./held-slots.ts";
import { JobFetcher } from "./job-fetcher.ts";
import { type ActiveJob, jobIdOf, type NewJob } from "./jobs.ts";
import type { Monitor } from "./monitor.ts";
import { type WaitingJob, WaitingJobs } from "./waiting-jobs.ts";

export interface TicketServices extends Pick<StoreClient, "node" | "executor"> {
  store: Store;
  queue: JobQueue;
  monitor: Monitor;
  slots: HeldSlots;
  tasks: TaskGroup;
  fleet: { readonly working: boolean; readonly retired: boolean; readonly bound: number };
}

interface JobTicket extends Ticket {
  granted: boolean;
  waiting?: WaitingJob;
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

/** Turns this node's requests for slots into jobs, and the jobs that it fetches into slots for runs. */
export class Tickets {
  readonly waiting: WaitingJobs;
  readonly fetcher: JobFetcher;
  readonly #services: TicketServices;
  /** This node's requests that have no slot yet, by job id. */
  readonly #requests = new Map<string, { ticket: JobTicket; request: SlotRequest; job: NewJob }>();
  /** Settles when the latest request of a run that returns from a wait is in the queue. */
  #returned: Promise<unknown> | undefined;

  constructor(services: TicketServices) {
    const { queue, monitor, tasks, fleet } = services;
    this.#services = services;
    this.waiting = new WaitingJobs(tasks, {
      add: (jobs) => queue.add(jobs, fleet.bound),
      idleMs: (tenant) => monitor.idleMs(tenant),
    });
    this.fetcher = new JobFetcher(queue, tasks, {
      // With no node at work, one that needs a slot for a run of its own has to fetch that itself.
      wanted: () => fleet.working || (this.#requests.size > 0 && monitor.nodes.working === 0),
      take: (job) => this.#take(job),
    });
  }

  request(request: SlotRequest): Ticket {
    const ticket = this.#newTicket();
    ticket.granted = request.rank === "vouched";
    if (ticket.granted) return ticket;
    const urgent = request.rank === "returning";
    const job = { id: newId(), data: { holder: this.#services.node }, tenant: request, urgent };
    const onTimeout = (): void => {
      ticket.release();
      request.onTimeout();
    };
    this.#requests.set(job.id, { ticket, request, job });
    ticket.waiting = this.waiting.add(job, { ...request, onTimeout });
    if (urgent) this.#returned = ticket.waiting.queued;
    return ticket;
  }

  async offer({ runId, epoch, resumed, timeout, ...tenant }: Offer): Promise<void> {
    const job = { id: jobIdOf(runId, epoch), data: { runId }, tenant, urgent: resumed };
    const onTimeout = (): void => this.#services.executor.timeOut(runId);
    // A sweep that offers it again must not stop its clock.
    if (!timeout && this.waiting.of(runId)?.job.id === job.id) await this.waiting.enqueue(job);
    else await this.waiting.add(job, { runId, timeout, onTimeout }).queued;
  }

  hear([topic, id, token]: Notice): void {
    const { node, tasks } = this.#services;
    if (topic === grantTopic(node)) tasks.own(this.#accept(id as string, token as string));
    else if (topic.startsWith(runTopic)) this.#forgetOffer(topic.slice(runTopic.length));
  }

  /** The requests of a node that was taken for dead have been dropped. */
  async requeueMissing(): Promise<void> {
    if (this.#requests.size === 0) return;
    for (const id of await this.#services.queue.missingOf([...this.#requests.keys()])) {
      const asked = this.#requests.get(id);
      if (asked) void this.waiting.enqueue(asked.job);
    }
  }

  #newTicket(): JobTicket {
    const ticket: JobTicket = {
      granted: false,
      keepWaiting: () => this.waiting.spare(ticket.waiting),
      release: (lender) => this.#release(ticket, lender),
    };
    return ticket;
  }

  #giveSlot(ticket: JobTicket, job: ActiveJob, runId: string): void {
    ticket.granted = true;
    ticket.slot = job;
    this.#services.slots.keep(job, () => {
      ticket.lost = true;
      this.#services.executor.evict(runId);
    });
  }

  #release(ticket: JobTicket, lender?: Lender): void {
    const { queue, slots, tasks } = this.#services;
    const { waiting, slot } = ticket;
    ticket.granted = false;
    ticket.slot = undefined;
    this.waiting.forget(waiting);
    if (waiting && this.#requests.delete(waiting.job.id))
      tasks.own(waiting.queued.then(() => queue.remove(waiting.job.id)));
    if (!slot) return;
    slots.drop(slot);
    tasks.own(this.#passOn(slot, [...(lender?.awaited ?? [])]));
  }

  /** A returning run is first in line for the slot, and then one that its last holder waits for. */
  async #passOn(slot: ActiveJob, awaited: string[]): Promise<void> {
    const heirs = awaited.flatMap((runId) => this.waiting.of(runId) ?? []);
    await Promise.all([this.#returned, ...heirs.map((heir) => heir.queued)]);
    // It fails if the heir has left the queue meanwhile.
    if (heirs.length > 0) await this.#services.queue.promoteOneOf(heirs.map((heir) => heir.job.id)).catch(() => {});
    this.fetcher.finish(slot);
  }

  async #take(job: ActiveJob): Promise<void> {
    const { node, store } = this.#services;
    const { data } = job;
    if ("runId" in data) await this.#adopt(job, data.runId);
    else if (data.holder === node) await this.#grant(job);
    else if (await store.read(isAlive, data.holder))
      await store.write(notify, grantTopic(data.holder), job.id, job.token);
    else this.fetcher.finish(job);
  }

  async #adopt(job: ActiveJob, runId: string): Promise<void> {
    const { fleet, executor, queue } = this.#services;
    if (!fleet.working || !(await executor.canExecute(runId)))
      return queue.putOff(job, fleet.retired ? 0 : putOffMs(job));
    const ticket = this.#newTicket();
    this.#forgetOffer(runId);
    this.#giveSlot(ticket, job, runId);
    let adopted = false;
    try {
      adopted = await executor.adopt(runId, ticket);
    } finally {
      if (!adopted) ticket.release();
      else if (ticket.lost) executor.evict(runId);
    }
  }

  /** The notice may be old, so the lock is tried before the slot is used. */
  async #accept(id: string, token: string): Promise<void> {
    const job = { id, token, data: { holder: this.#services.node }, attempts: 1, lockedAt: Date.now() };
    if ((await this.#services.queue.renew([job])).length === 0) await this.#grant(job);
  }

  async #grant(job: ActiveJob): Promise<void> {
    const asked = this.#requests.get(job.id);
    if (!asked) return this.fetcher.finish(job);
    this.#requests.delete(job.id);
    this.waiting.forget(asked.ticket.waiting);
    this.#giveSlot(asked.ticket, job, asked.request.runId);
    asked.request.onGrant();
  }

  #forgetOffer(runId: string): void {
    const waiting = this.waiting.of(runId);
    if (waiting && "runId" in waiting.job.data) this.waiting.forget(waiting);
  }
}

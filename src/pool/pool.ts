import { is, shape } from "../core/checks.ts";
import { type Clock, systemClock } from "../core/clock.ts";
import {
  type Dispatcher,
  type Lender,
  type PoolStats,
  poolSizes,
  type SlotRequest,
  type Tenant,
  type Ticket,
} from "../core/dispatcher.ts";
import { LegateError } from "../core/errors.ts";
import { Line } from "../core/line.ts";
import { defaultSession } from "../core/session.ts";
import { refusals } from "../core/wording.ts";
import { RoundRobin } from "./round-robin.ts";

/** What a `DelegationPool` is made with. */
export interface DelegationPoolOptions {
  /** Default 4. `Infinity` means 1024. */
  capacity?: number;
  clock?: Clock;
}

const checkOptions = shape({ capacity: is.count, clock: is.clock });

interface Slot {
  /** The run that host code vouched for. Such a slot is outside the count. */
  vouchedFor?: string;
  /** Who lent it, latest last. */
  lenders: Lender[];
}

interface SessionQueue extends Tenant {
  waiting: Line<PoolTicket>;
  held: number;
  /** When it last held a slot. */
  idleSince: number;
  /** No waiter's soft timeout is shorter. */
  shortestTimeoutMs: number;
  cancelTimer?: () => void;
}

interface PoolTicket extends Ticket {
  granted: boolean;
  request: SlotRequest;
  session: SessionQueue;
  queuedAt: number;
  /** The line that it waits in. */
  line?: Line<PoolTicket>;
  slot?: Slot;
  softTimeoutMs?: number;
  cancelTimer?: () => void;
}

/** Bounds the workers that execute at once: in order within a session, and taking turns between accounts and sessions. */
export class DelegationPool implements Dispatcher {
  readonly #clock: Clock;
  readonly #sessions = new Map<string, SessionQueue>();
  /** The sessions that have waiters. */
  readonly #roundRobin = new RoundRobin<SessionQueue>();
  readonly #returning = new Line<PoolTicket>();
  readonly #queued = new Set<Ticket>();
  /** The runs whose vouched slot is in use. One that has lent it has to wait for it like any other. */
  readonly #vouched = new Set<string>();
  #capacity = 0;
  #inUse = 0;

  constructor(options: DelegationPoolOptions = {}) {
    checkOptions(options, "DelegationPool options");
    this.#clock = options.clock ?? systemClock;
    this.raise(options.capacity ?? poolSizes.initial);
  }

  stats(): PoolStats {
    return { capacity: this.#capacity, inUse: this.#inUse, queued: this.#queued.size };
  }

  /** Never lowers the capacity. */
  raise(capacity: number): void {
    is.count(capacity, "maxConcurrent");
    this.#capacity = Math.max(this.#capacity, capacity === Infinity ? poolSizes.unbounded : capacity);
    this.#fill();
  }

  /** Takes a slot for host code's own work, and gives the function that frees it. */
  acquire(timeoutMs = 30_000): Promise<() => void> {
    return new Promise((resolve, reject) => {
      is.amount(timeoutMs, "timeoutMs");
      // The pool's timers keep no process alive, and here no run does either.
      const keepAlive = setInterval(() => {}, 60_000);
      const onGrant = (): void => {
        clearInterval(keepAlive);
        resolve(() => ticket.release());
      };
      const onTimeout = (): void => {
        clearInterval(keepAlive);
        reject(new LegateError("pool-timeout", refusals.poolTimeout));
      };
      const timeout = { ms: timeoutMs, strict: true };
      const ticket = this.request({ runId: "", session: defaultSession, rank: "new", timeout, onGrant, onTimeout });
      if (ticket.granted) onGrant();
    });
  }

  /** For the runtime. Host code uses `acquire`. */
  request(request: SlotRequest): Ticket {
    const ticket: PoolTicket = {
      granted: false,
      request,
      session: this.#session(request),
      queuedAt: this.#clock.now(),
      keepWaiting: () => dropTimeout(ticket),
      release: (lender) => this.#release(ticket, lender),
    };
    if (request.rank === "vouched" && !this.#vouched.has(request.runId)) {
      this.#vouched.add(request.runId);
      this.#giveSlot(ticket, { vouchedFor: request.runId, lenders: [] });
    } else if (this.#inUse < this.#capacity) this.#giveSlot(ticket, this.#newSlot());
    else this.#enqueue(ticket);
    return ticket;
  }

  #session({ session: id, account }: Tenant): SessionQueue {
    let session = this.#sessions.get(id);
    if (!session) {
      session = { session: id, account, waiting: new Line(), held: 0, idleSince: 0, shortestTimeoutMs: Infinity };
      this.#sessions.set(id, session);
    }
    return session;
  }

  #newSlot(): Slot {
    this.#inUse++;
    return { lenders: [] };
  }

  #giveSlot(ticket: PoolTicket, slot: Slot): void {
    ticket.slot = slot;
    ticket.granted = true;
    ticket.session.held++;
    this.#updateSession(ticket.session);
  }

  #enqueue(ticket: PoolTicket): void {
    const { request, session } = ticket;
    this.#queued.add(ticket);
    ticket.line = request.rank === "new" ? session.waiting : this.#returning;
    ticket.line.add(ticket);
    if (ticket.line === session.waiting) this.#roundRobin.add(session);
    if (request.timeout?.strict)
      ticket.cancelTimer = this.#clock.after(request.timeout.ms, () => this.#timeOut(ticket));
    else if (request.timeout) {
      ticket.softTimeoutMs = request.timeout.ms;
      const shortens = request.timeout.ms < session.shortestTimeoutMs;
      if (shortens) session.shortestTimeoutMs = request.timeout.ms;
      if (shortens && session.cancelTimer) this.#expire(session);
    }
    this.#updateSession(session);
  }

  #dequeue(ticket: PoolTicket): void {
    this.#queued.delete(ticket);
    ticket.line?.delete(ticket);
    dropTimeout(ticket);
    if (ticket.session.waiting.size === 0) this.#roundRobin.delete(ticket.session);
  }

  #grant(ticket: PoolTicket, slot: Slot): void {
    this.#dequeue(ticket);
    // A session whose only ticket is in the returning line has been forgotten.
    ticket.session = this.#session(ticket.session);
    this.#giveSlot(ticket, slot);
    ticket.request.onGrant();
  }

  #release(ticket: PoolTicket, lender?: Lender): void {
    const { slot, session } = ticket;
    if (this.#queued.has(ticket)) this.#dequeue(ticket);
    else if (!slot) return;
    if (slot) {
      ticket.slot = undefined;
      ticket.granted = false;
      session.held--;
      session.idleSince = this.#clock.now();
      if (lender) slot.lenders.push(lender);
      this.#passOn(slot);
    }
    this.#updateSession(session);
  }

  /** A lent slot serves its lenders' heirs before anyone else. */
  #passOn(slot: Slot): void {
    for (let lender = slot.lenders.at(-1); lender; lender = slot.lenders.at(-1)) {
      const heir = lender.heir();
      if (heir && this.#queued.has(heir)) {
        this.#grant(heir as PoolTicket, slot);
        return;
      }
      slot.lenders.pop();
    }
    if (slot.vouchedFor === undefined) this.#inUse--;
    else this.#vouched.delete(slot.vouchedFor);
    this.#fill();
  }

  #fill(): void {
    while (this.#inUse < this.#capacity) {
      const next = this.#returning.first ?? this.#roundRobin.next()?.waiting.first;
      if (!next) return;
      this.#grant(next, this.#newSlot());
    }
  }

  /** Runs the session's clock only while it holds no slot, and forgets a session that has nothing left. */
  #updateSession(session: SessionQueue): void {
    const starving = session.held === 0 && session.waiting.size > 0;
    if (starving) session.cancelTimer ??= this.#clock.after(session.shortestTimeoutMs, () => this.#expire(session));
    else stopTimer(session);
    if (session.held === 0 && !starving && this.#sessions.get(session.session) === session)
      this.#sessions.delete(session.session);
  }

  #expire(session: SessionQueue): void {
    const now = this.#clock.now();
    let soonestMs = Infinity;
    for (const ticket of session.waiting.toArray()) {
      const leftMs = Math.max(ticket.queuedAt, session.idleSince) + (ticket.softTimeoutMs ?? Infinity) - now;
      if (leftMs <= 0) this.#timeOut(ticket);
      else soonestMs = Math.min(soonestMs, leftMs);
    }
    stopTimer(session);
    if (soonestMs === Infinity) session.shortestTimeoutMs = Infinity;
    else
      session.cancelTimer = this.#clock.after(Math.min(soonestMs, session.shortestTimeoutMs), () =>
        this.#expire(session),
      );
  }

  #timeOut(ticket: PoolTicket): void {
    this.#release(ticket);
    ticket.request.onTimeout();
  }
}

function stopTimer(timed: { cancelTimer?: () => void }): void {
  timed.cancelTimer?.();
  timed.cancelTimer = undefined;
}

function dropTimeout(ticket: PoolTicket): void {
  ticket.softTimeoutMs = undefined;
  stopTimer(ticket);
}

const processPool: unique symbol = Symbol.for("legate.pool");

/** One for the process, also when two copies of the package are installed. */
export function processWidePool(): DelegationPool {
  const shared = globalThis as { [processPool]?: DelegationPool };
  shared[processPool] ??= new DelegationPool();
  return shared[processPool];
}

/** Takes a slot of the process-wide pool, and gives the function that frees it. */
export function acquireDelegationSlot(timeoutMs?: number): Promise<() => void> {
  return processWidePool().acquire(timeoutMs);
}

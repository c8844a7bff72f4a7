import { is, shape } from "../core/checks.ts";
import { type Clock, systemClock } from "../core/clock.ts";
import {
  type Dispatcher,
  type Lender,
  type PoolStats,
  poolSizes,
  type SlotRequest,
  type Ticket,
} from "../core/dispatcher.ts";
import { LegateError } from "../core/errors.ts";
import { Line } from "../core/line.ts";
import { defaultSession } from "../core/session.ts";
import { refusals } from "../core/wording.ts";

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

interface Session {
  id: string;
  waiting: Line<Place>;
  held: number;
  /** When it last held a slot. */
  idleSince: number;
  /** No waiter's soft timeout is shorter. */
  shortestTimeoutMs: number;
  cancelTimer?: () => void;
}

interface Place extends Ticket {
  granted: boolean;
  request: SlotRequest;
  session: Session;
  queuedAt: number;
  /** The line that it waits in. */
  line?: Line<Place>;
  slot?: Slot;
  softTimeoutMs?: number;
  cancelTimer?: () => void;
}

/** Bounds the workers that execute at once: in order within a session, and taking turns between sessions. */
export class DelegationPool implements Dispatcher {
  readonly #clock: Clock;
  readonly #sessions = new Map<string, Session>();
  /** The sessions that have waiters, next to be served first. */
  readonly #rotation = new Line<Session>();
  readonly #returning = new Line<Place>();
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
    const place: Place = {
      granted: false,
      request,
      session: this.#session(request.session),
      queuedAt: this.#clock.now(),
      keepWaiting: () => dropTimeout(place),
      release: (lender) => this.#release(place, lender),
    };
    if (request.rank === "vouched" && !this.#vouched.has(request.runId)) {
      this.#vouched.add(request.runId);
      this.#seat(place, { vouchedFor: request.runId, lenders: [] });
    } else if (this.#inUse < this.#capacity) this.#seat(place, this.#newSlot());
    else this.#enqueue(place);
    return place;
  }

  #session(id: string): Session {
    let session = this.#sessions.get(id);
    if (!session) {
      session = { id, waiting: new Line(), held: 0, idleSince: 0, shortestTimeoutMs: Infinity };
      this.#sessions.set(id, session);
    }
    return session;
  }

  #newSlot(): Slot {
    this.#inUse++;
    return { lenders: [] };
  }

  #seat(place: Place, slot: Slot): void {
    place.slot = slot;
    place.granted = true;
    place.session.held++;
    this.#tend(place.session);
  }

  #enqueue(place: Place): void {
    const { request, session } = place;
    this.#queued.add(place);
    place.line = request.rank === "new" ? session.waiting : this.#returning;
    place.line.add(place);
    if (place.line === session.waiting) this.#rotation.add(session);
    if (request.timeout?.strict) place.cancelTimer = this.#clock.after(request.timeout.ms, () => this.#timeOut(place));
    else if (request.timeout) {
      place.softTimeoutMs = request.timeout.ms;
      const shortens = request.timeout.ms < session.shortestTimeoutMs;
      if (shortens) session.shortestTimeoutMs = request.timeout.ms;
      if (shortens && session.cancelTimer) this.#expire(session);
    }
    this.#tend(session);
  }

  #dequeue(place: Place): void {
    this.#queued.delete(place);
    place.line?.delete(place);
    dropTimeout(place);
    if (place.session.waiting.size === 0) this.#rotation.delete(place.session);
  }

  #grant(place: Place, slot: Slot): void {
    this.#dequeue(place);
    // A session whose only place is in the returning line has been forgotten.
    place.session = this.#session(place.session.id);
    this.#seat(place, slot);
    place.request.onGrant();
  }

  #release(place: Place, lender?: Lender): void {
    const { slot, session } = place;
    if (this.#queued.has(place)) this.#dequeue(place);
    else if (!slot) return;
    if (slot) {
      place.slot = undefined;
      place.granted = false;
      session.held--;
      session.idleSince = this.#clock.now();
      if (lender) slot.lenders.push(lender);
      this.#pass(slot);
    }
    this.#tend(session);
  }

  /** A lent slot serves its lenders' heirs before anyone else. */
  #pass(slot: Slot): void {
    for (let lender = slot.lenders.at(-1); lender; lender = slot.lenders.at(-1)) {
      const heir = lender.heir();
      if (heir && this.#queued.has(heir)) {
        this.#grant(heir as Place, slot);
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
      const next = this.#returning.first ?? this.#rotation.rotate()?.waiting.first;
      if (!next) return;
      this.#grant(next, this.#newSlot());
    }
  }

  /** Runs the session's clock only while it holds no slot, and forgets a session that has nothing left. */
  #tend(session: Session): void {
    const starving = session.held === 0 && session.waiting.size > 0;
    if (starving) session.cancelTimer ??= this.#clock.after(session.shortestTimeoutMs, () => this.#expire(session));
    else stopTimer(session);
    if (session.held === 0 && !starving && this.#sessions.get(session.id) === session)
      this.#sessions.delete(session.id);
  }

  #expire(session: Session): void {
    const now = this.#clock.now();
    let soonestMs = Infinity;
    for (const place of session.waiting.toArray()) {
      const leftMs = Math.max(place.queuedAt, session.idleSince) + (place.softTimeoutMs ?? Infinity) - now;
      if (leftMs <= 0) this.#timeOut(place);
      else soonestMs = Math.min(soonestMs, leftMs);
    }
    stopTimer(session);
    if (soonestMs === Infinity) session.shortestTimeoutMs = Infinity;
    else
      session.cancelTimer = this.#clock.after(Math.min(soonestMs, session.shortestTimeoutMs), () =>
        this.#expire(session),
      );
  }

  #timeOut(place: Place): void {
    this.#release(place);
    place.request.onTimeout();
  }
}

function stopTimer(timed: { cancelTimer?: () => void }): void {
  timed.cancelTimer?.();
  timed.cancelTimer = undefined;
}

function dropTimeout(place: Place): void {
  place.softTimeoutMs = undefined;
  stopTimer(place);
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

export const poolSizes = { initial: 4, unbounded: 1024 };

/** Whose work it is. Accounts take turns, and so do the sessions of each. */
export interface Tenant {
  account?: string | undefined;
  session: string;
}

export interface SlotRequest extends Tenant {
  runId: string;
  /** `returning` goes ahead of new work. `vouched` is granted at once, outside the count. */
  rank: "new" | "returning" | "vouched";
  /** A timeout that is not strict runs only while the session holds no slot. */
  timeout?: { ms: number; strict: boolean };
  /** Not called for a ticket that is granted at once. */
  onGrant(): void;
  onTimeout(): void;
}

/** A place in the queue, and then a slot. */
export interface Ticket {
  readonly granted: boolean;
  /** Drops the timeout. */
  keepWaiting(): void;
  /** Leaves the queue, or frees the slot, which then serves `lender`'s heirs first. Harmless if called twice. */
  release(lender?: Lender): void;
}

export interface Lender {
  /** The queued ticket that should have the lent slot next, if any. */
  heir(): Ticket | undefined;
  /** The runs that it waits for, wherever they are. */
  readonly awaited: Iterable<string>;
}

/** How many workers may work at once, how many do, and how many wait. */
export interface PoolStats {
  capacity: number;
  inUse: number;
  queued: number;
}

/** Bounds the workers that execute at once. */
export interface Dispatcher {
  request(request: SlotRequest): Ticket;
  /** Drops the timeout of a queued run that has no ticket in this process. */
  spare?(runId: string): void;
  /** Never lowers the bound. */
  raise(capacity: number): void;
  stats(): PoolStats;
}

/** A run that has work to do and no living owner. */
export interface Orphan {
  runId: string;
  kind: "turn" | "worker";
  cancelled: boolean;
}

/** A node's runtime, as its fleet sees it. */
export interface Executor {
  /** Whether this node has all that the run needs. */
  canExecute(runId: string): Promise<boolean>;
  /** Takes over a run that has no living owner, on a slot already granted. False if there was nothing to take. */
  adopt(runId: string, ticket: Ticket): Promise<boolean>;
  /** The run's slot may be another's by now. */
  evict(runId: string): void;
  /** Ends an offered run that has waited too long, unless a node has taken it. */
  timeOut(runId: string): void;
  /** Called at every sweep, with the orphans that are not on offer. */
  attend(orphans: Orphan[]): void;
  warn(message: string): void;
}

export interface Offer extends Tenant, Pick<SlotRequest, "runId" | "timeout"> {
  /** The run's, as it lies. Offering it twice at one epoch is harmless. */
  epoch: number;
  /** Whether it was cut off in mid-work, and so goes ahead of new runs. */
  resumed: boolean;
}

/** A dispatcher whose bound holds across machines, and which can hand runs to any of them. */
export interface Fleet extends Dispatcher {
  /** Whether this node takes offered runs. */
  readonly working: boolean;
  /** Puts a queued run that has no owner up for any working node. */
  offer(offer: Offer): Promise<void>;
  withdraw(runId: string, epoch: number): void;
  /** Whether a run that this node has just offered, or asked a slot for, has to wait. */
  isQueued(runId: string): Promise<boolean>;
  /** Starts taking offered runs. */
  serve(): Promise<void>;
  /** Stops taking them, for good. */
  retire(): void;
}

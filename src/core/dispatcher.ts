import type { RunSpec } from "./run.ts";

export interface SlotRequest {
  runId?: string;
  session: string;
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
}

export interface PoolStats {
  capacity: number;
  inUse: number;
  queued: number;
}

/** Bounds the workers that execute at once. */
export interface Dispatcher {
  request(request: SlotRequest): Ticket;
  /** Never lowers the bound. */
  raise(capacity: number): void;
  stats(): PoolStats;
}

/** A node's runtime, as its fleet sees it. */
export interface Executor {
  /** What this node lacks to execute the run, in words, if anything. */
  lacks(runId: string): Promise<string | undefined>;
  /** Takes over a run that has no living owner, on a slot already granted. False if there was nothing to take. */
  adopt(runId: string, ticket: Ticket): Promise<boolean>;
}

/** A dispatcher whose bound holds across machines, and which can hand runs to any of them. */
export interface Fleet extends Dispatcher {
  /** Puts a queued run that has no owner up for any working node. */
  offer(runId: string, spec: RunSpec): Promise<void>;
  /** Starts taking offered runs. */
  serve(executor: Executor): Promise<void>;
  /** Stops taking them. */
  retire(): Promise<void>;
}

import { LegateError, messageOf } from "../../core/errors.ts";
import { clip } from "../../core/text.ts";
import { countJoins, pendingWorkers, talliesOf, workersAwaiting } from "../../store/inboxes.ts";
import { giveUp, type Lease } from "../../store/leases.ts";
import { topics } from "../../store/sql.ts";
import { dropWriteFailures, findWriteFailures, recordWriteFailure } from "../../store/write-failures.ts";
import type { HostNode } from "../base/node.ts";

const longestMessage = 2000;

/** Why a fleet's worker gets no further, after it has had its tries. */
export class LastingFailure extends LegateError {
  constructor(runId: string, message: string, cause?: unknown) {
    super("store-error", message, { runId, cause });
  }
}

export function willBeRetried(runId: string, error: unknown): string {
  return `Run ${runId} will be tried again: ${clip(messageOf(error), longestMessage)}`;
}

interface Failure {
  error: unknown;
  /** This process has let go of the run, though the store may still say that it is its own. */
  dropped?: true;
  /** Where a fleet's worker lies, until the store has its failure for the other nodes. */
  unshared?: Lease;
}

/** The runs that cannot go on for now, and why. Whoever waits for one of them is told, in place of waiting for ever. */
export class RunFailures {
  readonly #node: HostNode;
  readonly #isLive: (runId: string) => boolean;
  readonly #failures = new Map<string, Failure>();
  /** Leases that the store was not there to take back. */
  readonly #unreturned = new Set<Lease>();
  /** Each inbox's count of joins when it last held none of these runs, or -1 if it may have got one since. */
  readonly #soundAt = new Map<string, number>();
  /** The same for every other inbox. */
  #othersSoundAt = 0;
  #exchange: Promise<unknown> = Promise.resolve();

  constructor(node: HostNode, isLive: (runId: string) => boolean) {
    this.#node = node;
    this.#isLive = isLive;
  }

  get size(): number {
    return this.#failures.size;
  }

  get(runId: string): Failure | undefined {
    return this.#failures.get(runId);
  }

  /** The same for an inbox. Its workers are read only after one of them has failed, or has joined an open run. */
  async getIn(inbox: string): Promise<Failure | undefined> {
    const { store, host } = this.#node;
    if (this.size === 0) {
      this.#resetInboxes(0);
      return undefined;
    }
    const joins = await store.read(countJoins, host, inbox);
    if (joins === (this.#soundAt.get(inbox) ?? this.#othersSoundAt)) return undefined;
    const pending = await store.read(pendingWorkers, host, inbox);
    const failure = pending.map(({ runId }) => this.get(runId)).find(Boolean);
    if (!failure) this.#soundAt.set(inbox, joins);
    return failure;
  }

  /** Records a failure, and wakes those who wait for that run and nobody else. */
  add(runId: string, failure: Failure): void {
    const { tasks, waits } = this.#node;
    this.#failures.set(runId, failure);
    waits.wake(topics.run(runId));
    tasks.own(this.#wakeCollectors(runId));
  }

  /** Fails the waits for a fleet's worker for as long as it lies at this epoch: here at once, and elsewhere after a sweep. */
  addLasting(unshared: Lease, cause: unknown): void {
    const { runId } = unshared;
    const error =
      cause instanceof LastingFailure ? cause : new LastingFailure(runId, willBeRetried(runId, cause), cause);
    this.add(runId, { error, unshared });
  }

  forget(runId: string): void {
    this.#failures.delete(runId);
  }

  /** False if the store would not take it. It is then returned with `returnLeases`. */
  async returnLease(lease: Lease): Promise<boolean> {
    this.#unreturned.delete(lease);
    await this.#node.store.write(giveUp, lease).catch(() => this.#unreturned.add(lease));
    return !this.#unreturned.has(lease);
  }

  /** For when the store is back. */
  returnLeases(): void {
    for (const lease of [...this.#unreturned]) this.#node.tasks.own(this.returnLease(lease));
  }

  /** Tells the fleet's other nodes what is new here, and learns what holds now. */
  share(): Promise<void> {
    const { store, host } = this.#node;
    return this.#oneAtATime(async () => {
      await Promise.allSettled(
        [...this.#failures.values()].map(async (failure) => {
          if (failure.unshared) await store.write(recordWriteFailure, host, failure.unshared, messageOf(failure.error));
          failure.unshared = undefined;
        }),
      );
      const found = new Map((await store.read(findWriteFailures, host)).map(({ runId, message }) => [runId, message]));
      for (const [runId, { unshared, dropped }] of this.#failures)
        if (!unshared && !dropped && !found.has(runId)) this.forget(runId);
      for (const [runId, message] of found)
        if (!this.#failures.has(runId) && !this.#isLive(runId))
          this.add(runId, { error: new LastingFailure(runId, message) });
    });
  }

  /** For when the cause is said to be mended: the fleet waits for these runs again. */
  lift(runIds: readonly string[]): Promise<void> {
    return this.#oneAtATime(async () => {
      await this.#node.store.write(dropWriteFailures, runIds);
      for (const runId of runIds) if (!this.get(runId)?.dropped) this.forget(runId);
    });
  }

  /** Or a share that was under way would bring back what has been lifted. */
  #oneAtATime(work: () => Promise<void>): Promise<void> {
    const done = this.#exchange.then(work);
    this.#exchange = done.catch(() => {});
    return done;
  }

  async #wakeCollectors(runId: string): Promise<void> {
    const { store, waits } = this.#node;
    try {
      for (const { host, inbox } of await store.read(workersAwaiting, runId)) {
        for (const tally of talliesOf(inbox)) {
          this.#soundAt.set(tally, -1);
          waits.wake(topics.inbox(host, tally));
        }
      }
    } catch {
      // The store cannot say whose worker it is, so every collector must look.
      this.#resetInboxes(-1);
      waits.wakeAll();
    }
  }

  #resetInboxes(soundAt: number): void {
    this.#soundAt.clear();
    this.#othersSoundAt = soundAt;
  }
}

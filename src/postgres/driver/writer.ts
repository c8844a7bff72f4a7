import { messageOf } from "../../core/errors.ts";
import type { Notice, Operation, OperationOf, StoreClient } from "../../core/store.ts";
import { append, type Batch } from "../../store/journal.ts";
import { takeOver } from "../../store/leases.ts";
import { type Database, isConflict, isOutage } from "./database.ts";
import { toPayloads } from "./notices.ts";
import { Pipeline } from "./pipeline.ts";

interface Write {
  /** Given if it may be interleaved. */
  runId: string | undefined;
  start(): Operation<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

interface Attempt {
  results: unknown[];
  notices: Notice[];
  /** Set once the commit has been sent. */
  receipt?: number;
}

const mostInABatch = 32;

/** The writes of several runs lock their rows in no order, so they give up long before a deadlock would be found. */
const impatiently = "SET LOCAL lock_timeout = 50";

/** The run of a write that may be interleaved with other runs' in one transaction, since it relies on no row of theirs. */
function ownRunOf(operation: unknown, [first]: unknown[]): string | undefined {
  if (operation === takeOver) return first as string;
  return operation === append && !(first as Batch).rider ? (first as Batch).lease.runId : undefined;
}

const areInterleaved = (writes: Write[]): boolean => writes.length > 1 && writes[0]?.runId !== undefined;

/** A commit may or may not have been applied, so none of its writes may be tried again. */
class UnknownOutcome extends Error {}

/** Commits operations, each exactly once. */
export class Writer {
  readonly #database: Database;
  readonly #client: StoreClient;
  readonly #channel: string;
  /** The writes that wait behind a transaction of this node's, by the lock that they all begin with. */
  readonly #lanes = new Map<string, Write[]>();
  /** The writes of this turn of the event loop that may be interleaved, by their runs. */
  #gathered: Map<string, Write> | undefined;
  /** The receipts that may still be asked for, oldest first. */
  readonly #open = new Set<number>();
  #issued = 0;

  constructor(database: Database, client: StoreClient, channel: string) {
    this.#database = database;
    this.#client = client;
    this.#channel = channel;
  }

  /** No receipt below this one is needed any more. */
  get oldestReceipt(): number {
    return this.#open.values().next().value ?? this.#issued;
  }

  write<Args extends unknown[], Result>(operation: OperationOf<Args, Result>, args: Args): Promise<Result> {
    return new Promise((resolve, reject) => {
      const write = { runId: ownRunOf(operation, args), start: () => operation(...args), resolve, reject };
      if (write.runId) return this.#gather(write.runId, write);
      const first = write.start().next();
      if (first.done || first.value.kind !== "lock") void this.#commit([write]);
      else if (!this.#lanes.get(first.value.key)?.push(write)) void this.#drain(first.value.key, [write]);
    });
  }

  /** The writes of different runs share their round trips and a commit. Two of one run must keep each other out. */
  #gather(runId: string, write: Write): void {
    if (!this.#gathered || this.#gathered.has(runId) || this.#gathered.size === mostInABatch) {
      const gathered = new Map<string, Write>();
      this.#gathered = gathered;
      setImmediate(() => {
        if (this.#gathered === gathered) this.#gathered = undefined;
        void this.#commit([...gathered.values()]);
      });
    }
    this.#gathered.set(runId, write);
  }

  /** Writes under one lock would take turns anyway. Together they share a commit, keep their order and block no pool. */
  async #drain(key: string, lane: Write[]): Promise<void> {
    this.#lanes.set(key, lane);
    await new Promise(setImmediate);
    while (lane.length > 0) await this.#commit(lane.splice(0, mostInABatch));
    this.#lanes.delete(key);
  }

  async #commit(writes: Write[]): Promise<void> {
    let attempt: Attempt;
    try {
      attempt = await this.#database.retrying(() => this.#attempt(writes));
    } catch (error) {
      // One write's failure is no reason for the others to fail.
      if (writes.length === 1 || isOutage(error) || error instanceof UnknownOutcome)
        for (const write of writes) write.reject(error);
      else if (areInterleaved(writes)) for (const write of writes) void this.#commit([write]);
      else for (const write of writes) await this.#commit([write]);
      return;
    }
    for (const notice of attempt.notices) this.#client.listener.notice(notice);
    for (const [index, write] of writes.entries()) write.resolve(attempt.results[index]);
  }

  async #attempt(writes: Write[]): Promise<Attempt> {
    const attempt: Attempt = { results: [], notices: [] };
    try {
      await this.#database.withClient((client) =>
        this.#transact(new Pipeline(this.#database, client, this.#client.node), writes, attempt),
      );
    } catch (error) {
      // Batches that deadlock would do so again.
      if (isConflict(error) && writes.length > 1) throw new Error("A batch met a conflict.");
      if (!isOutage(error) || attempt.receipt === undefined || !(await this.#wasApplied(attempt.receipt))) throw error;
    } finally {
      this.#open.delete(attempt.receipt ?? -1);
    }
    return attempt;
  }

  async #transact(pipeline: Pipeline, writes: Write[], attempt: Attempt): Promise<void> {
    const { node } = this.#client;
    pipeline.send("BEGIN");
    try {
      if (areInterleaved(writes)) {
        pipeline.send(impatiently);
        attempt.results = await pipeline.interleave(writes.map((write) => write.start()));
      } else for (const write of writes) attempt.results.push(await pipeline.run(write.start()));
    } catch (error) {
      if (!isOutage(error)) await pipeline.query("ROLLBACK");
      throw error;
    }
    attempt.notices = pipeline.notices;
    attempt.receipt = this.#issued++;
    this.#open.add(attempt.receipt);
    pipeline.send(
      `WITH receipt AS (INSERT INTO receipts (node, serial, applied) VALUES ($1, $2, true))
       SELECT pg_notify($3, payload) FROM unnest($4::text[]) AS payload`,
      [node, attempt.receipt, this.#channel, toPayloads(node, attempt.notices)],
    );
    await pipeline.query("COMMIT");
  }

  /**
   * Settles a commit whose answer was lost. If its receipt is not there, this takes its place, so that the commit
   * cannot succeed later. `pg_xact_status` would not do: after a crash, the id may belong to another transaction.
   */
  async #wasApplied(receipt: number): Promise<boolean> {
    const { rows } = await this.#database
      .query<{ applied: boolean }>(
        `INSERT INTO receipts (node, serial, applied) VALUES ($1, $2, false)
       ON CONFLICT (node, serial) DO UPDATE SET applied = receipts.applied RETURNING applied`,
        [this.#client.node, receipt],
      )
      .catch((cause) => {
        throw new UnknownOutcome(`a commit's answer was lost, and asking again failed: ${messageOf(cause)}`);
      });
    return rows[0]?.applied === true;
  }
}

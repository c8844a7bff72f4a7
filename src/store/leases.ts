import type { JournalEntry } from "../core/entries.ts";
import { LegateError } from "../core/errors.ts";
import type { RunPhase, RunSpec, StopReason } from "../core/run.ts";
import type { Operation, OperationOf, SqlValue } from "../core/store.ts";
import { dropReservations } from "./budgets.ts";
import { readBases, readJournal } from "./entries.ts";
import { all, change, execute, isAlive, livingOwners, lock, notify, one, topics } from "./sql.ts";

/** The right to write for a run. The epoch rises whenever the run changes hands, which voids earlier leases. */
export interface Lease {
  runId: string;
  epoch: number;
}

/** What others have asked of a run. */
export interface Control {
  cancel: StopReason | null;
  /** How many messages it has been sent. */
  mail: number;
  /** Whether its session has a feed, which its events must then go to. */
  fed?: 0 | 1;
}

export class LeaseLost extends LegateError {
  constructor(runId: string) {
    super("disposed", `Run ${runId} has moved to another process.`, { runId });
  }
}

export function* checkLease({ runId, epoch }: Lease): Operation<Control> {
  const control = yield* one<Control>(
    "SELECT cancel, mail, fed FROM runs WHERE id = ? AND epoch = ? FOR UPDATE",
    runId,
    epoch,
  );
  if (!control) throw new LeaseLost(runId);
  return control;
}

/** Tests a row of `runs`, with `unaskedValues`: the lease holds, and `control` is all that has been asked of the run. */
export const isUnasked = "id = ? AND epoch = ? AND cancel IS NOT DISTINCT FROM ? AND mail = ? AND fed = ?";

export function unaskedValues({ runId, epoch }: Lease, { cancel, mail, fed = 0 }: Control): SqlValue[] {
  return [runId, epoch, cancel, mail, fed];
}

/** Locks the session before the run, as admitting, cancelling and settling do, so that none deadlocks with another. */
export function* underLease<Args extends unknown[], Result>(
  { lease, host, spec }: { lease: Lease; host: string; spec: RunSpec },
  operation: OperationOf<Args, Result>,
  args: Args,
): Operation<Result> {
  yield* lock(host, spec.rootSession);
  yield* checkLease(lease);
  return yield* operation(...args);
}

export interface Takeover extends Control {
  lease: Lease;
  host: string;
  workerId: string | null;
  entries: JournalEntry[];
  /** The journals that those go on from. */
  bases: JournalEntry[][];
}

/**
 * Takes a run that has work to do and no living owner. `evicted` is an owner known to have let go of it, and
 * `from` is how much of its journal the taker has already.
 */
export function* takeOver(runId: string, node: string, evicted?: string, from = 0): Operation<Takeover | undefined> {
  const row = yield* one<
    Omit<Takeover, "lease" | "entries" | "bases"> & { owner: string | null; epoch: number; phase: RunPhase }
  >(
    `SELECT host, owner, epoch, phase, cancel, mail, fed, worker_id AS "workerId" FROM runs WHERE id = ? FOR UPDATE`,
    runId,
  );
  if (!row || row.phase === "done" || (row.phase === "paused" && !row.cancel)) return undefined;
  if (row.owner !== evicted && (yield* isAlive(row.owner))) return undefined;
  const lease = { runId, epoch: row.epoch + 1 };
  yield* execute("UPDATE runs SET owner = ?, epoch = ? WHERE id = ?", node, lease.epoch, runId);
  if (row.epoch > 0 || row.owner !== null) yield* dropReservations(runId);
  const entries = yield* readJournal(runId, from);
  return { ...row, lease, entries, bases: from === 0 ? yield* readBases(entries) : [] };
}

/** Leaves an unfinished run for another node, or a later process, to take. */
export function* giveUp({ runId, epoch }: Lease): Operation<void> {
  const changed = yield* change(
    `UPDATE runs SET owner = NULL, epoch = epoch + 1, phase = CASE phase WHEN 'running' THEN 'queued' ELSE phase END
     WHERE id = ? AND epoch = ?`,
    runId,
    epoch,
  );
  if (changed === 0) return;
  yield* dropReservations(runId);
  yield* notify(topics.run(runId));
}

/**
 * Selects from one run and all that it started. The tree carries whole rows, since PostgreSQL would join its ids to a
 * scan of every run. `CROSS JOIN` keeps SQLite from starting with such a scan.
 */
export function fromSubtree(columns: string): string {
  return `WITH RECURSIVE tree AS (
    SELECT * FROM runs WHERE id = ? UNION ALL SELECT runs.* FROM tree CROSS JOIN runs WHERE runs.parent_id = tree.id)
    SELECT ${columns} FROM tree`;
}

/** Tests a row of `runs`. It waits in a fleet's queue for its first owner, and so has lost none. */
const onOffer = "(owner IS NULL AND epoch = 0 AND cancel IS NULL)";

/** Tests a row of `runs`. It waits for more budget or for an answer, which may never come, and so must hold up nothing. */
export function isParked(table: string): string {
  return `(${table}.phase = 'paused' AND ${table}.stop_reason IN ('budget', 'question'))`;
}

export function* findOffered(host: string): Operation<string[]> {
  const rows = yield* all<{ id: string }>(
    `SELECT id FROM runs WHERE host = ? AND ended_at IS NULL AND ${onOffer}`,
    host,
  );
  return rows.map((row) => row.id);
}

/** The runs that have lost their owner and that `takeOver` would give, oldest first: all of a host's, or those at or below `under`. */
export function* findOrphans(
  host: string,
  evicted: string | undefined,
  under?: string,
): Operation<{ runId: string; cancelled: boolean }[]> {
  const wanted = `host = ? AND ended_at IS NULL AND (phase <> 'paused' OR cancel IS NOT NULL) AND NOT ${onOffer}`;
  type Row = { id: string; owner: string | null; cancel: string | null };
  const rows = under
    ? yield* all<Row>(`${fromSubtree("id, owner, cancel")} WHERE ${wanted}`, under, host)
    : yield* all<Row>(`SELECT id, owner, cancel FROM runs WHERE ${wanted}`, host);
  const living = yield* livingOwners(rows.filter((row) => row.owner !== evicted));
  const orphans = rows.filter((row) => !living.has(row.owner)).sort((a, b) => (a.id < b.id ? -1 : 1));
  return orphans.map(({ id, cancel }) => ({ runId: id, cancelled: cancel !== null }));
}

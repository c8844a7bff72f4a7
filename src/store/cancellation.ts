import type { StopReason } from "../core/run.ts";
import type { Operation } from "../core/store.ts";
import { inRange, rangeOf } from "./callers.ts";
import { lockRun } from "./control.ts";
import { type Control, checkLease, type Lease } from "./leases.ts";
import { all, execute, livingOwners, lockSessions, notify, one, topics } from "./sql.ts";

/** The unfinished runs that were told to end, parents first. `orphan` marks those that no living node will end. */
export type Cancelled = { runId: string; orphan: boolean }[];

export interface CancelRequest {
  runId: string;
  reason: StopReason;
  /** Leaves the run alone unless its handle has expired by this time. */
  ifExpiredAt?: number;
  /** Leaves an offered run alone if a node has taken it. */
  ifNeverTaken?: boolean;
}

interface Target extends Control {
  id: string;
  owner: string | null;
}

const unwanted = "NOT EXISTS (SELECT 1 FROM callers WHERE run_id = runs.id AND waiting = 1)";
const atWork = "(phase IN ('queued', 'running') OR cancel IS NOT NULL) AND phase <> 'done'";
const called = `id IN (SELECT run_id FROM callers WHERE ${inRange}) AND ${atWork}`;
const calledAndCaller = `${below(`SELECT run_id FROM callers WHERE ${inRange}`)} UNION ALL SELECT id FROM runs WHERE id = ?`;

/** A query for the runs that `first` selects, and all that those have called. */
function below(first: string): string {
  return `WITH RECURSIVE below (member) AS (${first} UNION SELECT run_id FROM below JOIN callers ON caller_id = member)
    SELECT member FROM below`;
}

/** Tells a run to end, and with it every descendant that no other caller wants. */
export function* cancelRun({ runId, reason, ifExpiredAt, ifNeverTaken }: CancelRequest): Operation<Cancelled> {
  yield* lockBelow(runId);
  const row = yield* lockRun(runId);
  if (!row) return [];
  if (row.phase === "done") return reason === "aborted" ? yield* cancelLeftBehind(runId) : [];
  if (ifNeverTaken && row.epoch > 0) return [];
  if (ifExpiredAt !== undefined && (row.expiresAt ?? Infinity) > ifExpiredAt) return [];
  const cancelled = yield* tell([{ ...row, id: runId }], reason);
  return row.cancel ? cancelled : merged([cancelled, yield* cancelBelow(runId)]);
}

/** Aborts runs of one session together, so that no queued turn begins because the one before it has ended. */
export function* abortRuns(host: string, session: string, runIds: readonly string[]): Operation<Cancelled> {
  yield* lockSessions(below("SELECT id FROM runs WHERE host = ? AND session = ? AND ended_at IS NULL"), host, session);
  const levels: Cancelled[] = [];
  for (const runId of runIds) levels.push(yield* cancelRun({ runId, reason: "aborted" }));
  return merged(levels);
}

/** A run that has ended may have left workers that are still at work, or paused. */
function* cancelLeftBehind(runId: string): Operation<Cancelled> {
  yield* execute("UPDATE runs SET cancel = 'aborted' WHERE id = ?", runId);
  return yield* cancelBelow(runId);
}

/**
 * Gives up the calls of `callerId` whose keys start with `keyPrefix`, and cancels the runs that nobody else wants. It
 * reads them all at once, since there may be thousands, and none stops before this commits.
 */
export function* abandonCalls(callerId: string, keyPrefix = ""): Operation<Cancelled> {
  const range = rangeOf(callerId, keyPrefix);
  yield* lockBelow(callerId, keyPrefix);
  yield* execute(
    `UPDATE callers SET waiting = 0 WHERE ${inRange} AND EXISTS (SELECT 1 FROM runs WHERE id = run_id AND ${atWork})`,
    ...range,
  );
  const targets = yield* all<Target>(
    `SELECT id, owner, cancel, mail FROM runs WHERE ${called} AND ${unwanted} ORDER BY id FOR UPDATE`,
    ...range,
  );
  if (targets.length === 0) return [];
  // Only now that their rows are locked can they start no more runs.
  const parents = yield* all<{ id: string }>(
    `SELECT id FROM runs WHERE ${called} AND cancel IS NULL AND ${unwanted}
     AND EXISTS (SELECT 1 FROM callers WHERE caller_id = runs.id) ORDER BY id`,
    ...range,
  );
  const levels = [yield* tell(targets, "aborted")];
  for (const { id } of parents) levels.push(yield* cancelBelow(id));
  return merged(levels);
}

/** `abandonCalls` for a run's own process, which fails if the run has moved to another. */
export function* abandonOwnCalls(lease: Lease, keyPrefix = ""): Operation<Cancelled> {
  yield* lockBelow(lease.runId, keyPrefix);
  yield* checkLease(lease);
  return yield* abandonCalls(lease.runId, keyPrefix);
}

/** Gives up a background worker. Its run goes on only if it was joined by a caller that still wants it. */
export function* abandonWorker(runId: string, workerId: string): Operation<Cancelled> {
  yield* lockBelow(runId);
  yield* execute("UPDATE callers SET waiting = 0 WHERE run_id = ? AND worker_id = ?", runId, workerId);
  if (!(yield* one(`SELECT 1 FROM runs WHERE id = ? AND ${unwanted}`, runId))) return [];
  return yield* cancelRun({ runId, reason: "aborted" });
}

/**
 * A tree may span sessions. All are locked before any row, or two cancellations could each hold what the other needs.
 * Each level locks again, since a run may have started a child in a new session before its row was locked.
 */
function* lockBelow(callerId: string, keyPrefix = ""): Operation<void> {
  yield* lockSessions(calledAndCaller, ...rangeOf(callerId, keyPrefix), callerId);
}

/** Marks runs whose rows are locked, and notifies their owners. */
function* tell(targets: Target[], reason: StopReason): Operation<Cancelled> {
  for (const { id, owner, cancel, mail } of targets) {
    // An abort overrides a gentler reason, whose ending may still be waiting on a model.
    if (cancel === reason || (cancel && reason !== "aborted")) continue;
    yield* execute("UPDATE runs SET cancel = ? WHERE id = ?", reason, id);
    if (owner) yield* notify(topics.control(owner), id, reason, mail);
  }
  const living = yield* livingOwners(targets);
  return targets.map(({ id, owner }) => ({ runId: id, orphan: !living.has(owner) }));
}

function* cancelBelow(runId: string): Operation<Cancelled> {
  const levels = [yield* abandonCalls(runId)];
  // Nobody waits for a paused run. It is wanted until whoever started it, and all who joined it, are cancelled.
  const paused = yield* all<{ id: string }>(
    `SELECT id FROM runs child WHERE id IN (SELECT run_id FROM callers WHERE caller_id = ?) AND phase = 'paused'
     AND NOT EXISTS (SELECT 1 FROM callers LEFT JOIN runs caller ON caller.id = caller_id WHERE run_id = child.id
       AND (joined = 1 OR caller_id = COALESCE(child.parent_id, '')) AND caller.cancel IS NULL)`,
    runId,
  );
  for (const { id } of paused) levels.push(yield* cancelRun({ runId: id, reason: "aborted" }));
  return merged(levels);
}

/** A run that was joined can be reached through several callers. */
function merged(levels: Cancelled[]): Cancelled {
  return [...new Map(levels.flat().map((run) => [run.runId, run])).values()];
}

import { isProviderFailure, type RunPhase, type StopReason } from "../core/run.ts";
import type { Operation } from "../core/store.ts";
import { addLink, type CallLink, findLink, inRange, rangeOf, wouldDeadlock } from "./callers.ts";
import { reopenWorker } from "./inboxes.ts";
import type { Control } from "./leases.ts";
import { all, execute, isAlive, lock, notify, one, topics } from "./sql.ts";

interface Row extends Control {
  host: string;
  session: string;
  phase: RunPhase;
  stopReason: StopReason | null;
  owner: string | null;
  epoch: number;
  expiresAt: number | null;
}

/** Locks the run's session first, as admission does, so that the two never hold each other up. */
export function* lockRun(runId: string, evenIfDone = false): Operation<Row | undefined> {
  const sql = `SELECT host, session, phase, stop_reason AS "stopReason", owner, epoch, cancel, mail, expires_at AS "expiresAt" FROM runs WHERE id = ?`;
  const row = yield* one<Row>(sql, runId);
  if (!row || (row.phase === "done" && !evenIfDone)) return row;
  yield* lock(row.host, row.session);
  return yield* one<Row>(`${sql} FOR UPDATE`, runId);
}

/** Leaves a message that the run reads before its next model call. False if it will make none. */
export function* sendMail(runId: string, text: string): Operation<boolean> {
  const row = yield* lockRun(runId);
  if (!row || row.phase === "done" || row.cancel) return false;
  const seq = row.mail + 1;
  yield* execute("INSERT INTO mail (run_id, seq, body) VALUES (?, ?, ?)", runId, seq, JSON.stringify(text));
  yield* execute("UPDATE runs SET mail = ? WHERE id = ?", seq, runId);
  if (row.owner) yield* notify(topics.control(row.owner), runId, null, seq);
  return true;
}

export function* readMail(runId: string, after: number): Operation<string[]> {
  const rows = yield* all<{ body: string }>(
    "SELECT body FROM mail WHERE run_id = ? AND seq > ? ORDER BY seq",
    runId,
    after,
  );
  return rows.map((row) => JSON.parse(row.body));
}

export interface Continuation {
  runId: string;
  at: number;
  link: CallLink;
  /** The caller and its ancestors. */
  lineage: readonly string[];
  guidance?: string;
  /** Lets a run go on that has ended for any reason. */
  followsUp?: boolean;
  /** The background worker that is to deliver the next outcome. */
  workerId?: string;
}

/**
 * Asks for the next leg of a run that is paused, or that its provider failed.
 * `queued`: it needs an owner. `underway`: there is only an outcome to wait for.
 * Undefined: the last leg's final step is still in flight.
 */
export function* continueRun(
  request: Continuation,
): Operation<"queued" | "underway" | "expired" | "cycle" | undefined> {
  const { runId, at, link, guidance, workerId = null } = request;
  const row = yield* lockRun(runId, true);
  if (!row || (yield* findLink(link))) return "underway";
  const reopens = row.phase === "done" && (request.followsUp || (isProviderFailure(row.stopReason) && !row.cancel));
  if (!reopens && (row.phase === "done" || row.cancel)) return "underway";
  if (yield* wouldDeadlock(runId, request.lineage)) return "cycle";
  const paused = row.phase === "paused";
  if (paused && row.expiresAt !== null && row.expiresAt <= at) return "expired";
  if (paused && (yield* isAlive(row.owner))) return undefined;
  // Those who had its last outcome no longer want it.
  if (reopens) yield* execute("UPDATE callers SET waiting = 0 WHERE run_id = ?", runId);
  yield* addLink(link, { runId, workerId, joined: 0, createdAt: at });
  if (paused || reopens) yield* requeue(runId, row.phase);
  if (workerId) yield* reopenWorker(row.host, workerId);
  if (guidance) yield* sendMail(runId, guidance);
  return paused || reopens ? "queued" : "underway";
}

/** Gives a run more to do, if it is still in that phase. An owner that died in its last step never gave up its lease. */
export function* requeue(runId: string, from: RunPhase): Operation<void> {
  yield* execute(
    `UPDATE runs SET phase = 'queued', owner = NULL, epoch = epoch + 1, expires_at = NULL, ended_at = NULL, cancel = NULL
     WHERE id = ? AND phase = ?`,
    runId,
    from,
  );
}

export function* announceWork(hostOrNode: string, runId: string): Operation<void> {
  yield* notify(topics.work(hostOrNode), runId);
}

export interface StoppedChild {
  id: string;
  stopReason: StopReason;
  endedAt: number | null;
}

/** The children that a spent budget or a failing provider has stopped. */
export function* stoppedChildren(runId: string): Operation<StoppedChild[]> {
  const rows = yield* all<StoppedChild & { phase: RunPhase }>(
    `SELECT id, phase, stop_reason AS "stopReason", ended_at AS "endedAt" FROM runs
     WHERE parent_id = ? AND kind = 'worker' AND cancel IS NULL AND phase IN ('paused', 'done')`,
    runId,
  );
  return rows.filter(({ phase, stopReason }) =>
    phase === "paused" ? stopReason === "budget" : isProviderFailure(stopReason),
  );
}

/** The runs that the calls under `keyPrefix` have started or continued. */
export function* calledUnder(runId: string, keyPrefix: string): Operation<string[]> {
  const rows = yield* all<{ id: string }>(
    `SELECT run_id AS id FROM callers WHERE ${inRange}`,
    ...rangeOf(runId, keyPrefix),
  );
  return rows.map((row) => row.id);
}

export function* conversationOf(runId: string): Operation<string | undefined> {
  return (yield* one<{ id: string }>("SELECT COALESCE(conversation, turn_id) AS id FROM runs WHERE id = ?", runId))?.id;
}

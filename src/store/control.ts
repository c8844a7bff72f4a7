import type { RunPhase } from "../core/run.ts";
import type { Operation } from "../core/store.ts";
import { addLink, type CallLink, findLink, inRange, rangeOf, wouldDeadlock } from "./callers.ts";
import type { Control } from "./leases.ts";
import { all, execute, isAlive, lock, notify, one, topics } from "./sql.ts";

interface Row extends Control {
  host: string;
  session: string;
  phase: RunPhase;
  owner: string | null;
  epoch: number;
  expiresAt: number | null;
}

/** Locks the run's session first, as admission does, so that the two never hold each other up. */
export function* lockRun(runId: string): Operation<Row | undefined> {
  const sql = `SELECT host, session, phase, owner, epoch, cancel, mail, expires_at AS "expiresAt" FROM runs WHERE id = ?`;
  const row = yield* one<Row>(sql, runId);
  if (!row || row.phase === "done") return row;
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
}

/**
 * Asks for a paused run's next leg. `queued`: it needs an owner. `underway`: there is only an outcome to wait for.
 * Undefined: the last leg's final step is still in flight.
 */
export function* continueRun(
  request: Continuation,
): Operation<"queued" | "underway" | "expired" | "cycle" | undefined> {
  const { runId, at, link, guidance } = request;
  const row = yield* lockRun(runId);
  if (!row || row.phase === "done" || row.cancel || (yield* findLink(link))) return "underway";
  if (yield* wouldDeadlock(runId, request.lineage)) return "cycle";
  const paused = row.phase === "paused";
  if (paused && row.expiresAt !== null && row.expiresAt <= at) return "expired";
  if (paused && (yield* isAlive(row.owner))) return undefined;
  yield* addLink(link, { runId, workerId: null, joined: 0, createdAt: at });
  if (guidance) yield* sendMail(runId, guidance);
  if (!paused) return "underway";
  // An owner that died in the leg's last step never gave up its lease.
  yield* execute(
    "UPDATE runs SET phase = 'queued', owner = NULL, epoch = epoch + 1, expires_at = NULL WHERE id = ?",
    runId,
  );
  return "queued";
}

/** Opens a turn again that has ended, for a node to take over. */
export function* reopenTurn(runId: string): Operation<void> {
  yield* execute(
    "UPDATE runs SET phase = 'queued', ended_at = NULL, cancel = NULL WHERE id = ? AND phase = 'done'",
    runId,
  );
}

export function* announceWork(hostOrNode: string, runId: string): Operation<void> {
  yield* notify(topics.work(hostOrNode), runId);
}

/** The children that a run's raised budget can set going again, and those that it already has under `keyPrefix`. */
export function* starvedChildren(runId: string, keyPrefix: string): Operation<string[]> {
  const rows = yield* all<{ id: string }>(
    `SELECT id FROM runs WHERE parent_id = ? AND phase = 'paused' AND stop_reason = 'budget'
     UNION SELECT run_id FROM callers WHERE ${inRange}`,
    runId,
    ...rangeOf(runId, keyPrefix),
  );
  return rows.map((row) => row.id).sort();
}

// A session's one conversation is a chain of turns, each of which names the one before it.
import type { RunPhase, RunSpec, StopReason } from "../core/run.ts";
import type { Operation } from "../core/store.ts";
import { readMail, sendMail } from "./control.ts";
import { countInbox } from "./inboxes.ts";
import { readSpec } from "./queries.ts";
import { findSession } from "./sessions.ts";
import { all, execute, idsOf, one } from "./sql.ts";

/** How a turn joins its session's conversation. */
export interface Sending {
  /** The session's head when the turn was planned. If that has moved on, the turn must be planned again. */
  head: string | null;
  /** Gives its words to the latest turn in its place, if that is at work. */
  steers?: boolean;
  /** It is refused if the conversation's unfinished turns hold this many messages. */
  most?: number;
}

export interface Head {
  head: string | null;
  /** The turn to go on from: the head, or before there is one, the latest turn that the session finished by other means. */
  previous?: { runId: string; spec: RunSpec };
}

export function* readHead(host: string, session: string): Operation<Head> {
  const head = (yield* findSession(host, session))?.head ?? null;
  const latest = `SELECT id FROM runs WHERE session = ? AND host = ? AND kind = 'turn' AND parent_id IS NULL AND phase = 'done'
    ORDER BY id DESC LIMIT 1`;
  const runId = head ?? (yield* one<{ id: string }>(latest, session, host))?.id;
  const spec = runId ? yield* readSpec(runId) : undefined;
  return { head, previous: runId && spec ? { runId, spec } : undefined };
}

/** Makes a new turn the head, or says why not. The session must be locked. */
export function* takeHead(
  host: string,
  runId: string,
  spec: RunSpec,
  { head, steers, most }: Sending,
): Operation<"taken" | "moved" | "steered" | "full"> {
  const session = spec.rootSession;
  if (((yield* findSession(host, session))?.head ?? null) !== head) return "moved";
  if (spec.sent?.wakes && (yield* countInbox(host, session)).ready === 0) return "moved";
  if (head && most !== undefined && (yield* countOpenMessages(host, spec)) >= most) return "full";
  if (steers && head && !(yield* waitsForPerson(head)) && (yield* sendMail(head, spec.task))) return "steered";
  yield* execute("UPDATE sessions SET head = ? WHERE host = ? AND session = ?", runId, host, session);
  return "taken";
}

/** Each unfinished turn has its own, and those that steered it. */
function* countOpenMessages(host: string, { rootSession, agentId, conversation }: RunSpec): Operation<number> {
  const row = yield* one<{ count: number }>(
    `SELECT COALESCE(SUM(1 + mail), 0) AS count FROM runs WHERE host = ? AND session = ? AND agent_id = ?
     AND ended_at IS NULL AND cancel IS NULL AND COALESCE(conversation, id) = ?`,
    host,
    rootSession,
    agentId,
    conversation,
  );
  return row?.count ?? 0;
}

/** Whether nothing in a turn's tree can happen until a person has answered. */
function* waitsForPerson(turnId: string): Operation<boolean> {
  const open = yield* all<{ id: string; parent: string | null }>(
    "SELECT id, parent_id AS parent FROM runs WHERE tree_id = ? AND phase IN ('queued', 'running')",
    turnId,
  );
  const asks = function* (id: string): Operation<boolean> {
    return !!(yield* one("SELECT 1 FROM approvals WHERE id > ? AND id < ? AND decision IS NULL LIMIT 1", ...idsOf(id)));
  };
  // Its background workers do not hold up a turn that itself waits.
  if (yield* asks(turnId)) return true;
  const parents = new Set(open.map(({ parent }) => parent));
  for (const { id } of open) if (!parents.has(id) && !(yield* asks(id))) return false;
  return open.length > 1 && (yield* awaitsWorkers(turnId));
}

/** Whether a turn is in a call, or has answered and waits for its workers, as against being in a model call. */
function* awaitsWorkers(turnId: string): Operation<boolean> {
  const last = yield* all<{ body: string }>(
    "SELECT body FROM entries WHERE run_id = ? ORDER BY seq DESC LIMIT 1",
    turnId,
  );
  const waits = `SELECT 1 FROM callers JOIN runs ON id = run_id
    WHERE caller_id = ? AND waiting = 1 AND callers.worker_id IS NULL AND phase IN ('queued', 'running') LIMIT 1`;
  return last[0]?.body.startsWith('{"type":"reply"') || !!(yield* one(waits, turnId));
}

export interface Earlier {
  /** A turn that is still at work, and that a later one must wait for. */
  blocker?: string;
  /** The latest turn that began. */
  begun?: string;
  /** The turns after that one which ended before they began, oldest first. */
  skipped: (RunSpec & { mail: string[] })[];
}

/** Looks back from the turn `after`. `passing` is a turn not to wait for. */
export function* earlierTurns(after: string | undefined, passing?: string): Operation<Earlier> {
  const skipped: Earlier["skipped"] = [];
  for (let runId = after; runId; ) {
    const sql = `SELECT phase, started_at AS "startedAt" FROM runs WHERE id = ?`;
    const row = yield* one<{ phase: RunPhase; startedAt: number | null }>(sql, runId);
    if (!row) break;
    const begun = row.startedAt !== null;
    if (row.phase !== "done" && runId !== passing && !(yield* waitsForPerson(runId)))
      return { blocker: runId, skipped };
    const spec: RunSpec | undefined = begun ? undefined : yield* readSpec(runId);
    if (!spec?.sent) return { begun: runId, skipped };
    skipped.unshift({ ...spec, mail: yield* readMail(runId, 0) });
    runId = spec.after;
  }
  return { skipped };
}

/** The turn whose workers have landed since the conversation fell silent, if there is one and it wants to hear of them. */
export function* dueWake(host: string, session: string): Operation<{ runId: string; spec: RunSpec } | undefined> {
  if ((yield* countInbox(host, session)).ready === 0) return undefined;
  const head = (yield* findSession(host, session))?.head ?? "";
  const last = yield* one<{ phase: RunPhase; reason: StopReason }>(
    "SELECT phase, stop_reason AS reason FROM runs WHERE id = ?",
    head,
  );
  // Whoever stopped a turn does not want another to follow it.
  if (last?.phase !== "done" || last.reason === "aborted") return undefined;
  const turns = yield* all<{ runId: string }>(
    `SELECT DISTINCT tree_id AS "runId" FROM workers JOIN runs ON id = run_id WHERE workers.host = ? AND inbox = ?
     AND claimed_by IS NULL AND landed > 0 AND parent_id IS NOT NULL AND (cancel IS NULL OR cancel <> 'aborted') ORDER BY 1 DESC`,
    host,
    session,
  );
  for (const { runId } of turns) {
    const spec = yield* readSpec(runId);
    if (spec?.sent?.wake) return { runId, spec };
  }
  return undefined;
}

/** The conversations that have outcomes which nobody has read. */
export function* sessionsWithOutcomes(host: string): Operation<string[]> {
  const rows = yield* all<{ session: string }>(
    `SELECT session FROM inboxes JOIN sessions ON sessions.host = inboxes.host AND session = inbox
     WHERE inboxes.host = ? AND ready > 0 AND head IS NOT NULL`,
    host,
  );
  return rows.map((row) => row.session);
}

/** The unfinished runs of a session that are at the root of their trees, or that outlive the turn which is. */
export function* openInSession(
  host: string,
  session: string,
): Operation<{ runId: string; treeId: string; owner: string | null }[]> {
  return yield* all(
    `SELECT id AS "runId", tree_id AS "treeId", owner FROM runs
     WHERE host = ? AND session = ? AND ended_at IS NULL AND phase <> 'paused' AND (parent_id IS NULL OR worker_id IS NOT NULL)`,
    host,
    session,
  );
}

/** The turn `last` and those before it, for as long as they are unfinished. */
export function* openTurnsUpTo(host: string, session: string, last: string | undefined): Operation<string[]> {
  const open = new Set((yield* openInSession(host, session)).map(({ runId }) => runId));
  const turns: string[] = [];
  for (let runId = last; runId && open.has(runId); runId = (yield* readSpec(runId))?.after) turns.push(runId);
  return turns;
}

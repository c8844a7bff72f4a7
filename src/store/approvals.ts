import type { ApprovalDecision, ApprovalRequest, EventBody, Question } from "../core/events.ts";
import type { Operation } from "../core/store.ts";
import { addToFeed } from "./feed.ts";
import { all, change, execute, idsOf, isAlive, livingOwners, notify, one, topics } from "./sql.ts";

/**
 * Files the request, unless it was filed before a restart. Gives the decision if there is one by now. `lapsesWith` is
 * the node whose death ends the request, for a caller that nobody could recover.
 */
export function* requestApproval(
  host: string,
  request: ApprovalRequest | Question,
  lapsesWith: string | null = null,
): Operation<ApprovalDecision | undefined> {
  const filed = yield* change(
    "INSERT INTO approvals (id, host, session, request, question, lapses_with) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING",
    request.id,
    host,
    request.sessionId,
    JSON.stringify(request),
    Number("question" in request),
    lapsesWith,
  );
  if (filed === 0) return yield* readDecision(request.id);
  // Here, since a run that is taken up again asks again, and its session must hear of the request once.
  const body: EventBody =
    "question" in request ? { type: "question", question: request } : { type: "approval-request", request };
  if (yield* one("SELECT 1 FROM runs WHERE id = ? AND fed = 1", request.runId)) {
    yield* addToFeed({ host, session: request.sessionId, runId: request.runId }, [{ body }]);
    yield* notify(topics.turns(host, request.sessionId));
  }
  return undefined;
}

export function* findRequest(id: string): Operation<ApprovalRequest | undefined> {
  const row = yield* one<{ request: string }>("SELECT request FROM approvals WHERE id = ? AND question = 0", id);
  return row && JSON.parse(row.request);
}

export function* readDecision(id: string): Operation<ApprovalDecision | undefined> {
  const row = yield* one<{ decision: string | null }>("SELECT decision FROM approvals WHERE id = ?", id);
  return row?.decision ? JSON.parse(row.decision) : undefined;
}

/** The first decision stands. With no `host`, any host's request is decided. */
export function* decideApproval(
  host: string | undefined,
  id: string,
  decision: ApprovalDecision,
  isQuestion = false,
): Operation<boolean> {
  const asker = yield* one<{ node: string | null }>("SELECT lapses_with AS node FROM approvals WHERE id = ?", id);
  if (asker?.node && !(yield* isAlive(asker.node))) return false;
  const changed = yield* change(
    "UPDATE approvals SET decision = ? WHERE id = ? AND decision IS NULL AND host = COALESCE(?, host) AND question = ?",
    JSON.stringify(decision),
    id,
    host ?? null,
    Number(isQuestion),
  );
  if (changed > 0) yield* notify(topics.approval(id));
  return changed > 0;
}

/** With no `host`, every host's, and with no `session`, every session's. */
export function* openApprovals(host: string | undefined, session?: string): Operation<ApprovalRequest[]> {
  return yield* openRequests<ApprovalRequest>(0, host, session);
}

export function* openQuestions(host: string | undefined, session?: string): Operation<Question[]> {
  return yield* openRequests<Question>(1, host, session);
}

function* openRequests<Request>(question: 0 | 1, host: string | undefined, session?: string): Operation<Request[]> {
  const given = Object.entries({ host, session }).filter((test): test is [string, string] => test[1] !== undefined);
  // Ordered by an expression, or SQLite would go through every request that was ever decided.
  const rows = yield* all<{ request: string; owner: string | null }>(
    `SELECT request, lapses_with AS owner FROM approvals
     WHERE decision IS NULL AND question = ${question}${given.map(([column]) => ` AND ${column} = ?`).join("")} ORDER BY id || ''`,
    ...given.map(([, value]) => value),
  );
  const living = yield* livingOwners(rows);
  return rows.filter(({ owner }) => !owner || living.has(owner)).map((row) => JSON.parse(row.request));
}

export function* dropLapsedApprovals(): Operation<void> {
  const sql = "SELECT DISTINCT lapses_with AS node FROM approvals WHERE lapses_with IS NOT NULL";
  for (const { node } of yield* all<{ node: string }>(sql))
    if (!(yield* isAlive(node))) yield* execute("DELETE FROM approvals WHERE lapses_with = ?", node);
}

/** Decisions stay, so that an operator who comes too late can be told what was decided. */
export function* withdrawApprovals(holder: string): Operation<void> {
  yield* execute("DELETE FROM approvals WHERE id > ? AND id < ? AND decision IS NULL", ...idsOf(holder));
}

export function* dropApprovals(holder: string): Operation<void> {
  yield* execute("DELETE FROM approvals WHERE id > ? AND id < ?", ...idsOf(holder));
}

import type { ApprovalDecision, ApprovalRequest } from "../core/events.ts";
import type { Operation } from "../core/store.ts";
import { all, change, execute, idsOf, notify, one, topics } from "./sql.ts";

/** Files the request, unless it was filed before a restart. Gives the decision if there is one by now. */
export function* requestApproval(host: string, request: ApprovalRequest): Operation<ApprovalDecision | undefined> {
  yield* execute(
    "INSERT INTO approvals (id, host, request) VALUES (?, ?, ?) ON CONFLICT (id) DO NOTHING",
    request.id,
    host,
    JSON.stringify(request),
  );
  return yield* readDecision(request.id);
}

export function* readDecision(id: string): Operation<ApprovalDecision | undefined> {
  const row = yield* one<{ decision: string | null }>("SELECT decision FROM approvals WHERE id = ?", id);
  return row?.decision ? JSON.parse(row.decision) : undefined;
}

/** The first decision stands. With no `host`, any host's request is decided. */
export function* decideApproval(host: string | undefined, id: string, decision: ApprovalDecision): Operation<boolean> {
  const changed = yield* change(
    "UPDATE approvals SET decision = ? WHERE id = ? AND decision IS NULL AND host = COALESCE(?, host)",
    JSON.stringify(decision),
    id,
    host ?? null,
  );
  if (changed > 0) yield* notify(topics.approval(id));
  return changed > 0;
}

export function* openApprovals(host: string | undefined): Operation<ApprovalRequest[]> {
  const rows = yield* all<{ request: string }>(
    "SELECT request FROM approvals WHERE decision IS NULL AND host = COALESCE(?, host) ORDER BY id",
    host ?? null,
  );
  return rows.map((row) => JSON.parse(row.request));
}

export function* withdrawApprovals(holder: string): Operation<void> {
  yield* execute("DELETE FROM approvals WHERE id > ? AND id < ?", ...idsOf(holder));
}

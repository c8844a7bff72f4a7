import type { ApprovalDecision, ApprovalRequest } from "../core/events.ts";
import type { Operation } from "../core/store.ts";
import { all, change, execute, idsOf, isAlive, notify, one, topics } from "./sql.ts";

/**
 * Files the request, unless it was filed before a restart. Gives the decision if there is one by now. `lapsesWith` is
 * the node whose death ends the request, for a caller that nobody could recover.
 */
export function* requestApproval(
  host: string,
  request: ApprovalRequest,
  lapsesWith: string | null = null,
): Operation<ApprovalDecision | undefined> {
  yield* execute(
    "INSERT INTO approvals (id, host, request, lapses_with) VALUES (?, ?, ?, ?) ON CONFLICT (id) DO NOTHING",
    request.id,
    host,
    JSON.stringify(request),
    lapsesWith,
  );
  return yield* readDecision(request.id);
}

export function* wasRequested(id: string): Operation<boolean> {
  return (yield* one("SELECT 1 FROM approvals WHERE id = ?", id)) !== undefined;
}

export function* readDecision(id: string): Operation<ApprovalDecision | undefined> {
  const row = yield* one<{ decision: string | null }>("SELECT decision FROM approvals WHERE id = ?", id);
  return row?.decision ? JSON.parse(row.decision) : undefined;
}

/** The first decision stands. With no `host`, any host's request is decided. */
export function* decideApproval(host: string | undefined, id: string, decision: ApprovalDecision): Operation<boolean> {
  const asker = yield* one<{ node: string | null }>("SELECT lapses_with AS node FROM approvals WHERE id = ?", id);
  if (asker?.node && !(yield* isAlive(asker.node))) return false;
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
  const dead = yield* deadAskers();
  const rows = yield* all<{ request: string; node: string | null }>(
    "SELECT request, lapses_with AS node FROM approvals WHERE decision IS NULL AND host = COALESCE(?, host) ORDER BY id",
    host ?? null,
  );
  return rows.filter((row) => !dead.has(row.node)).map((row) => JSON.parse(row.request));
}

export function* dropLapsedApprovals(): Operation<void> {
  for (const node of yield* deadAskers()) yield* execute("DELETE FROM approvals WHERE lapses_with = ?", node);
}

function* deadAskers(): Operation<Set<string | null>> {
  const sql = "SELECT DISTINCT lapses_with AS node FROM approvals WHERE lapses_with IS NOT NULL";
  const dead = new Set<string | null>();
  for (const { node } of yield* all<{ node: string }>(sql)) if (!(yield* isAlive(node))) dead.add(node);
  return dead;
}

export function* withdrawApprovals(holder: string): Operation<void> {
  yield* execute("DELETE FROM approvals WHERE id > ? AND id < ?", ...idsOf(holder));
}

import type { Operation } from "../core/store.ts";
import { dropLapsedApprovals } from "./approvals.ts";
import { all, execute, idsOf, isAlive, one } from "./sql.ts";

/** A host with no name is known by its node, behind this mark. */
export const namelessMark = "~";

/** The paused runs that end by themselves unless they are continued in time. */
export function* expiringHandles(host: string): Operation<{ runId: string; expiresAt: number }[]> {
  return yield* all(
    `SELECT id AS "runId", expires_at AS "expiresAt" FROM runs
     WHERE host = ? AND ended_at IS NULL AND expires_at IS NOT NULL`,
    host,
  );
}

export interface PruneRequest {
  /** Besides the trees of dead hosts that had no name. Undefined means every host. */
  host: string | undefined;
  /** Trees with any activity from this time on are kept. */
  before: number;
  /** Where the last batch stopped. */
  after: string;
}

const treesPerBatch = 100;

/** Deletes one batch of old trees, so that other writers never wait long. `next` is absent after the last. */
export function* pruneTrees({ host, before, after }: PruneRequest): Operation<{ trees: number; next?: string }> {
  if (after === "") yield* dropLapsedApprovals();
  const batch = yield* all<{ id: string; host: string; createdAt: number }>(
    `SELECT id, host, created_at AS "createdAt" FROM runs WHERE parent_id IS NULL AND id > ? ORDER BY id LIMIT ?`,
    after,
    treesPerBatch,
  );
  // Ids sort by time, so the first tree that is too young ends the search.
  const roots = batch.filter((root) => root.createdAt <= before);
  let trees = 0;
  for (const root of roots) {
    const abandoned = root.host.startsWith(namelessMark) && !(yield* isAlive(root.host.slice(namelessMark.length)));
    if (!abandoned && host !== undefined && root.host !== host) continue;
    if (yield* mustKeep(root.id, before, abandoned)) continue;
    yield* deleteTree(root.id);
    if (abandoned) yield* forgetHost(root.host);
    trees++;
  }
  return { trees, next: roots.length === treesPerBatch ? roots.at(-1)?.id : undefined };
}

function* mustKeep(treeId: string, before: number, abandoned: boolean): Operation<boolean> {
  const wanted = `OR ended_at IS NULL
    OR EXISTS (SELECT 1 FROM workers WHERE run_id = runs.id AND claimed_by IS NULL
               AND NOT EXISTS (SELECT 1 FROM runs AS collector WHERE collector.id = inbox))
    OR EXISTS (SELECT 1 FROM callers JOIN runs AS caller ON caller.id = caller_id
               WHERE run_id = runs.id AND caller.ended_at IS NULL)`;
  const sql = `SELECT 1 FROM runs WHERE tree_id = ? AND (COALESCE(ended_at, created_at) > ? ${abandoned ? "" : wanted}) LIMIT 1`;
  return (yield* one(sql, treeId, Math.floor(before))) !== undefined;
}

function* deleteTree(treeId: string): Operation<void> {
  const runs = yield* all<{ id: string; host: string; turn: string }>(
    "SELECT id, host, turn_id AS turn FROM runs WHERE tree_id = ?",
    treeId,
  );
  for (const { id, host, turn } of runs) {
    for (const table of ["entries", "callers", "workers", "mail", "reservations", "run_words"]) {
      yield* execute(`DELETE FROM ${table} WHERE run_id = ?`, id);
    }
    for (const table of ["artifacts", "approvals"])
      yield* execute(`DELETE FROM ${table} WHERE id > ? AND id < ?`, ...idsOf(id));
    yield* execute("DELETE FROM callers WHERE caller_id = ?", id);
    yield* execute("DELETE FROM claims WHERE holder = ?", id);
    yield* execute("DELETE FROM budgets WHERE id = ?", id);
    yield* execute("DELETE FROM counters WHERE scope IN (?, ?)", id, turn);
    yield* execute("DELETE FROM inboxes WHERE host = ? AND inbox = ?", host, id);
    yield* execute("DELETE FROM checklists WHERE host = ? AND scope = ?", host, id);
  }
  yield* execute("DELETE FROM runs WHERE tree_id = ?", treeId);
}

/** What a dead host with no name kept outside its trees, which nobody can ask for again. */
function* forgetHost(host: string): Operation<void> {
  for (const table of ["inboxes", "checklists"]) yield* execute(`DELETE FROM ${table} WHERE host = ?`, host);
  yield* execute("DELETE FROM counters WHERE scope = ?", host);
  yield* execute("DELETE FROM artifacts WHERE id > ? AND id < ?", ...idsOf(host));
}

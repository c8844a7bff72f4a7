import type { Operation } from "../core/store.ts";
import { dropFileUses } from "./files.ts";
import { addReady } from "./inboxes.ts";
import { allIn, executeIn } from "./lists.ts";
import { execute, idsOf } from "./sql.ts";

export interface StoredRun {
  id: string;
  turn: string;
}

export const selectRuns = "SELECT id, turn_id AS turn FROM runs";

const columnsOfRuns = [
  ...["entries", "callers", "mail", "reservations", "run_words", "run_keys", "feed"].map((table) => [table, "run_id"]),
  ["callers", "caller_id"],
  ["claims", "holder"],
  ["budgets", "id"],
  ["runs", "id"],
];

/** Deletes runs of one host, with all that the store holds for each. */
export function* deleteRuns(host: string, runs: readonly StoredRun[]): Operation<void> {
  const ids = runs.map((run) => run.id);
  const workers = yield* allIn<{ inbox: string; landed: number | null; claimedBy: string | null }>(
    ids,
    `DELETE FROM workers WHERE run_id IN (...) RETURNING inbox, landed, claimed_by AS "claimedBy"`,
  );
  const uncollected = workers.filter(({ landed, claimedBy }) => landed !== null && claimedBy === null);
  yield* addReady(host, uncollected, -1);
  yield* dropFileUses(ids);
  for (const id of ids)
    for (const table of ["artifacts", "approvals"])
      yield* execute(`DELETE FROM ${table} WHERE id > ? AND id < ?`, ...idsOf(id));
  yield* executeIn([...new Set([...ids, ...runs.map((run) => run.turn)])], "DELETE FROM counters WHERE scope IN (...)");
  yield* executeIn(ids, "DELETE FROM inboxes WHERE host = ? AND inbox IN (...)", host);
  yield* executeIn(ids, "DELETE FROM checklists WHERE host = ? AND scope IN (...)", host);
  for (const [table, column] of columnsOfRuns) yield* executeIn(ids, `DELETE FROM ${table} WHERE ${column} IN (...)`);
}

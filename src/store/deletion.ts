import type { Operation } from "../core/store.ts";
import { dropFileUses } from "./files.ts";
import { addReady } from "./inboxes.ts";
import { all, execute, idsOf } from "./sql.ts";

export interface StoredRun {
  id: string;
  host: string;
  turn: string;
}

export const selectRuns = "SELECT id, host, turn_id AS turn FROM runs";

/** Deletes runs, with all that the store holds for each. */
export function* deleteRuns(runs: readonly StoredRun[]): Operation<void> {
  for (const { id, host, turn } of runs) {
    const workers = yield* all<{ inbox: string; landed: number | null; claimedBy: string | null }>(
      `DELETE FROM workers WHERE run_id = ? RETURNING inbox, landed, claimed_by AS "claimedBy"`,
      id,
    );
    const uncollected = workers.filter(({ landed, claimedBy }) => landed !== null && claimedBy === null);
    yield* addReady(host, uncollected, -1);
    for (const table of ["entries", "callers", "mail", "reservations", "run_words", "run_keys", "feed"])
      yield* execute(`DELETE FROM ${table} WHERE run_id = ?`, id);
    for (const table of ["artifacts", "approvals"])
      yield* execute(`DELETE FROM ${table} WHERE id > ? AND id < ?`, ...idsOf(id));
    yield* dropFileUses(id);
    yield* execute("DELETE FROM callers WHERE caller_id = ?", id);
    yield* execute("DELETE FROM claims WHERE holder = ?", id);
    yield* execute("DELETE FROM budgets WHERE id = ?", id);
    yield* execute("DELETE FROM counters WHERE scope IN (?, ?)", id, turn);
    yield* execute("DELETE FROM inboxes WHERE host = ? AND inbox = ?", host, id);
    yield* execute("DELETE FROM checklists WHERE host = ? AND scope = ?", host, id);
    yield* execute("DELETE FROM runs WHERE id = ?", id);
  }
}

import { accountScope, everyDefaultScope, turnScope } from "../core/session.ts";
import type { Operation } from "../core/store.ts";
import { dropReservations } from "./budgets.ts";
import { deleteRuns, type StoredRun } from "./deletion.ts";
import { retireFeed } from "./feed.ts";
import { allIn, executeIn, longestList } from "./lists.ts";
import { all, execute, idsOf, lock, notify, topics } from "./sql.ts";

/** Whose runs are meant. */
export type Owner = [column: "session" | "account", name: string];

export function* openRunsOf(host: string, [column, name]: Owner): Operation<string[]> {
  // The expression keeps SQLite from going through the account's whole past, before every batch.
  const test = column === "account" ? "account || '' = ?" : "session = ?";
  const rows = yield* all<{ id: string }>(
    `SELECT id FROM runs WHERE ${test} AND host = ? AND ended_at IS NULL`,
    name,
    host,
  );
  return rows.map((row) => row.id).sort();
}

/** Deletes one batch of an owner's runs, with those that its tools started in other sessions. False once none is left. */
export function* eraseRuns(host: string, [column, name]: Owner): Operation<boolean> {
  type Row = StoredRun & { tree: string; conversation: string };
  const select =
    "SELECT id, turn_id AS turn, tree_id AS tree, COALESCE(conversation, turn_id) AS conversation FROM runs";
  const own = yield* all<Row>(
    `${select} WHERE ${column} = ? AND host = ? ORDER BY id DESC LIMIT ?`,
    name,
    host,
    longestList,
  );
  const roots = own.filter(({ id, tree }) => id === tree);
  const inTrees = yield* allIn<Row>(
    roots.map((root) => root.id),
    `${select} WHERE tree_id IN (...)`,
  );
  const runs = new Map([...own, ...inTrees].map((run) => [run.id, run]));
  // Or its account would stay charged for the whole of a call that was never settled.
  const reserving = yield* allIn<{ id: string }>(
    [...runs.keys()],
    "SELECT run_id AS id FROM reservations WHERE run_id IN (...)",
  );
  for (const { id } of reserving) yield* dropReservations(id);
  yield* deleteRuns(host, [...runs.values()]);
  // One that a failed write left unfinished has sent no notice of its end.
  for (const id of runs.keys()) yield* notify(topics.run(id));
  const conversations = [...new Set(roots.map((root) => root.conversation))];
  yield* executeIn(conversations, "DELETE FROM budgets WHERE id IN (...)");
  yield* eraseScopes(
    host,
    conversations.map((conversation) => everyDefaultScope + conversation),
  );
  return own.length > 0;
}

export function* sessionsOf(host: string, account: string): Operation<string[]> {
  const rows = yield* all<{ session: string }>(
    "SELECT session FROM sessions WHERE account = ? AND host = ?",
    account,
    host,
  );
  return rows.map((row) => row.session);
}

/** What a session has outside its runs. False if it has begun another run meanwhile. */
export function* eraseSession(host: string, session: string): Operation<boolean> {
  yield* lock(host, session);
  if ((yield* all("SELECT 1 FROM runs WHERE session = ? AND host = ? LIMIT 1", session, host)).length > 0) return false;
  yield* eraseScopes(host, [session]);
  yield* retireFeed(host, session);
  yield* execute("DELETE FROM artifacts WHERE id > 'a.' AND id < 'a/' AND host = ? AND session = ?", host, session);
  yield* execute(
    "DELETE FROM artifacts WHERE id > ? AND id < ? AND host = ? AND session = ?",
    ...idsOf(host),
    host,
    session,
  );
  for (const table of ["approvals", "claims", "sessions"])
    yield* execute(`DELETE FROM ${table} WHERE host = ? AND session = ?`, host, session);
  return true;
}

export function* eraseAccountScope(host: string, account: string): Operation<void> {
  yield* eraseScopes(host, [accountScope(account)]);
  const ofTurns = [turnScope("", account), turnScope("~", account)];
  yield* execute("DELETE FROM checklists WHERE host = ? AND scope > ? AND scope < ?", host, ...ofTurns);
  yield* execute("DELETE FROM inboxes WHERE host = ? AND inbox > ? AND inbox < ?", host, ...ofTurns);
}

function* eraseScopes(host: string, scopes: readonly string[]): Operation<void> {
  yield* executeIn(scopes, "DELETE FROM checklists WHERE host = ? AND scope IN (...)", host);
  yield* executeIn(scopes, "DELETE FROM inboxes WHERE host = ? AND inbox IN (...)", host);
}

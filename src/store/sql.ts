import { defaultSession, everyDefaultScope } from "../core/session.ts";
import type { Notice, Operation, SqlValue } from "../core/store.ts";

/** The few words in which the two databases' definitions differ. */
export interface Dialect {
  /** Text that compares byte by byte. */
  key: string;
  /** What follows a table whose rows are small enough to live in its primary key. */
  compact: string;
}

export function* all<Row>(sql: string, ...params: SqlValue[]): Operation<Row[]> {
  return (yield { kind: "query", sql, params }) as Row[];
}

export function* one<Row>(sql: string, ...params: SqlValue[]): Operation<Row | undefined> {
  return ((yield { kind: "query", sql, params }) as Row[])[0];
}

export function* execute(sql: string, ...params: SqlValue[]): Operation<void> {
  yield { kind: "execute", sql, params };
}

/** Like `execute`, and gives the number of rows changed. */
export function* change(sql: string, ...params: SqlValue[]): Operation<number> {
  return (yield { kind: "change", sql, params }) as number;
}

export function* notify(...notice: Notice): Operation<void> {
  yield { kind: "notify", notice };
}

export function* notifyAll(notices: readonly Notice[]): Operation<void> {
  for (const notice of notices) yield { kind: "notify", notice };
}

export function* isAlive(node: string | null | undefined): Operation<boolean> {
  return !!node && ((yield { kind: "probe", node }) as boolean);
}

/** Asks about each node once. */
export function* livingOwners(rows: { owner: string | null }[]): Operation<Set<string | null>> {
  const living = new Set<string | null>();
  for (const owner of new Set(rows.map((row) => row.owner))) if (yield* isAlive(owner)) living.add(owner);
  return living;
}

export function* lock(...key: string[]): Operation<void> {
  yield { kind: "lock", key: key.join("\n") };
}

/**
 * Does `lock(host, session)` for each open run whose id `sql` gives as `member`. With a join in place of the subquery,
 * PostgreSQL would scan all open runs.
 */
export function* lockSessions(sql: string, ...params: SqlValue[]): Operation<void> {
  const key = "SELECT CASE WHEN ended_at IS NULL THEN host || '\n' || session END FROM runs WHERE id = member";
  yield { kind: "lock-all", sql: `SELECT DISTINCT (${key}) AS key FROM (${sql}) AS members`, params };
}

/** The bounds of the ids that belong to `owner`, for `id > ? AND id < ?`. Such ids are `<owner>.<suffix>`. */
export function idsOf(owner: string): [string, string] {
  return [`${owner}.`, `${owner}/`];
}

/** Tests of `column`, each one range of an index, that together pick a scope's rows. */
export function scopeTests(column: string, scope: string): [sql: string, ...params: string[]][] {
  if (scope !== everyDefaultScope) return [[`${column} = ?`, scope]];
  return [
    [`${column} = ?`, defaultSession],
    [`${column} > ? AND ${column} < ?`, scope, `${scope}~`],
  ];
}

/** Free text for a column of its own. Neither database keeps NUL, so whatever must survive whole is stored as JSON. */
export function columnText(text: string): string {
  return text.replaceAll("\0", "\uFFFD");
}

export const topics = {
  /** The run paused, ended or lost its owner. */
  run: (runId: string): string => `run:${runId}`,
  /** Details: a run of that node, why it must end, and how much mail it has. */
  control: (node: string): string => `control:${node}`,
  /** Detail: a queued run that has no owner. Addressed to a host's name or to one node. */
  work: (hostOrNode: string): string => `work:${hostOrNode}`,
  /** Details: the ancestors of a run, and an event of it for that node's listeners. */
  events: (node: string): string => `events:${node}`,
  inbox: (host: string, inbox: string): string => `inbox:${host}:${inbox}`,
  /** The session has new events. */
  feed: (host: string, session: string): string => `feed:${host}:${session}`,
  /** A run of the session has ended, or now waits for a person. */
  turns: (host: string, session: string): string => `turns:${host}:${session}`,
  budget: (budgetId: string): string => `budget:${budgetId}`,
  approval: (approvalId: string): string => `approval:${approvalId}`,
};

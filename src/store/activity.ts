import type { ApprovalDecision, ApprovalRequest, Question } from "../core/events.ts";
import type { RunPhase, RunSpec } from "../core/run.ts";
import type { Operation } from "../core/store.ts";
import { type AccountInfo, readAccount } from "./accounts.ts";
import { allIn } from "./lists.ts";
import { orphanTest } from "./queries.ts";
import { all, execute, idsOf, livingOwners } from "./sql.ts";

export function* journalLengths(runIds: readonly string[]): Operation<{ runId: string; length: number }[]> {
  return yield* allIn(
    runIds,
    `SELECT id AS "runId", (SELECT MAX(seq) + 1 FROM entries WHERE run_id = id) AS length FROM runs WHERE id IN (...)`,
  );
}

/** A call that started, joined or continued a run. */
export interface LinkedCall {
  callerId: string;
  callKey: string;
  runId: string;
  joined: 0 | 1;
  at: number;
}

const linkColumns = `caller_id AS "callerId", call_key AS "callKey", run_id AS "runId", joined, callers.created_at AS at`;

export function* linksTo(runIds: readonly string[]): Operation<LinkedCall[]> {
  return yield* allIn(runIds, `SELECT ${linkColumns} FROM callers WHERE run_id IN (...) ORDER BY at`);
}

export function* joinsBy(callerIds: readonly string[]): Operation<LinkedCall[]> {
  return yield* allIn(callerIds, `SELECT ${linkColumns} FROM callers WHERE caller_id IN (...) AND joined = 1`);
}

/** For each worker of a tree, the call that started it. */
export function* startingCalls(treeId: string): Operation<LinkedCall[]> {
  return yield* all(
    `SELECT ${linkColumns} FROM runs JOIN callers ON run_id = id AND caller_id = parent_id
     WHERE tree_id = ? AND joined = 0 AND callers.created_at = runs.created_at`,
    treeId,
  );
}

/** What people were asked by a run, and what they replied. */
export function* settledRequests(
  runId: string,
): Operation<{ request: ApprovalRequest | Question; decision: ApprovalDecision }[]> {
  const sql = "SELECT request, decision FROM approvals WHERE id > ? AND id < ? AND decision IS NOT NULL ORDER BY id";
  const rows = yield* all<{ request: string; decision: string }>(sql, ...idsOf(runId));
  return rows.map(({ request, decision }) => ({ request: JSON.parse(request), decision: JSON.parse(decision) }));
}

/** The decisions on those of these requests that have one. */
export function* decisionsOn(ids: readonly string[]): Operation<Map<string, ApprovalDecision>> {
  const sql = "SELECT id, decision FROM approvals WHERE id IN (...) AND decision IS NOT NULL";
  const rows = yield* allIn<{ id: string; decision: string }>(ids, sql);
  return new Map(rows.map(({ id, decision }) => [id, JSON.parse(decision)]));
}

export type Awaited = LinkedCall & { runCreatedAt: number };

/** The calls of these runs that have waited for another run, or that do so now. */
export function* awaitedBy(callerIds: readonly string[], when: "ever" | "now"): Operation<Awaited[]> {
  const now = when === "now" ? "AND waiting = 1 AND phase IN ('queued', 'running')" : "";
  return yield* allIn(
    callerIds,
    `SELECT ${linkColumns}, runs.created_at AS "runCreatedAt" FROM callers JOIN runs ON id = run_id
     WHERE caller_id IN (...) AND callers.worker_id IS NULL ${now}`,
  );
}

/** The open requests of these runs, and of any whose ids lie among theirs. Each id is a run's, a dot, and a call's key. */
export function* undecidedApprovalIds(runIds: readonly string[]): Operation<string[]> {
  const sorted = runIds.toSorted();
  const [first, last] = [sorted[0], sorted.at(-1)];
  if (!first || !last) return [];
  // The expression keeps the database on its index of open requests, and off all those that were decided.
  const sql = "SELECT id FROM approvals WHERE decision IS NULL AND id || '' BETWEEN ? AND ?";
  return (yield* all<{ id: string }>(sql, idsOf(first)[0], idsOf(last)[1])).map((row) => row.id);
}

export interface OpenRuns {
  phase: RunPhase;
  kind: RunSpec["kind"];
  owner: string | null;
  alive: boolean;
  orphaned: boolean;
  count: number;
  /** The pool that the owner takes its slots from, if it has said. */
  pool: string | null;
  capacity: number | null;
}

export function* countOpenRuns(): Operation<OpenRuns[]> {
  const rows = yield* all<Omit<OpenRuns, "alive" | "orphaned">>(
    `SELECT phase, kind, owner, count, pool, capacity
     FROM (SELECT phase, kind, owner, COUNT(*) AS count FROM runs WHERE ended_at IS NULL GROUP BY phase, kind, owner) AS counts
     LEFT JOIN pools ON node = owner`,
  );
  const living = yield* livingOwners(rows);
  const isOrphaned = yield* orphanTest(rows, living);
  return rows.map((row) => ({ ...row, alive: living.has(row.owner), orphaned: isOrphaned(row) }));
}

/** Tells other processes how large a node's pool is, and forgets the nodes that are gone. */
export function* recordPool(node: string, pool: string, capacity: number): Operation<void> {
  const others = yield* all<{ owner: string }>("SELECT node AS owner FROM pools WHERE node <> ? ORDER BY node", node);
  const living = yield* livingOwners(others);
  for (const { owner } of others) if (!living.has(owner)) yield* execute("DELETE FROM pools WHERE node = ?", owner);
  yield* execute(
    `INSERT INTO pools (node, pool, capacity) VALUES (?, ?, ?)
     ON CONFLICT (node) DO UPDATE SET capacity = excluded.capacity`,
    node,
    pool,
    capacity,
  );
}

/** An account of one host, with its ceiling and what it has used in the current period. */
export interface ListedAccount extends AccountInfo {
  host: string;
  account: string;
}

export function* listAccounts(offset: number, limit: number, now: number): Operation<ListedAccount[]> {
  const sql =
    "SELECT DISTINCT account, host FROM sessions WHERE account IS NOT NULL ORDER BY account, host LIMIT ? OFFSET ?";
  const accounts: ListedAccount[] = [];
  for (const { host, account } of yield* all<Pick<ListedAccount, "host" | "account">>(sql, limit, offset))
    accounts.push({ host, account, ...(yield* readAccount(host, account, now)) });
  return accounts;
}

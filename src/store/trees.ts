import { groupBy } from "../core/group-by.ts";
import type { Operation } from "../core/store.ts";
import type { Usage } from "../core/usage.ts";
import { fromSubtree } from "./leases.ts";
import { allIn } from "./lists.ts";
import {
  findRun,
  matching,
  orphanTest,
  type RunFilter,
  type RunInfo,
  type RunRow,
  runColumns,
  toInfos,
} from "./queries.ts";
import { all, livingOwners } from "./sql.ts";
import { toUsage, type UsageRow, usageSums } from "./usage.ts";

/** Over every run of a tree, up to now. */
export interface TreeTotals {
  runs: number;
  /** Queued, running or paused. */
  open: number;
  /** Of the open ones, those that no living process has. */
  orphaned: number;
  /** Ended with the status `error`. */
  failed: number;
  usage: Usage;
  /** When its last run ended. Absent while any is open. */
  endedAt?: number;
}

/** Picks the trees in which any run passes. `before`, `offset` and `limit` count trees. */
export interface TreeFilter extends RunFilter {
  /** Default `newest`. `spend` puts the highest cost first, and then the most tokens. */
  order?: "newest" | "spend";
  offset?: number;
  /** Gives only the newest item of each batch of `delegateEach`, with the totals of them all as its `batch`. */
  foldBatches?: boolean;
  /** Only the items of that batch. */
  batchId?: string;
}

const isNewestOfBatch = `(kind = 'turn' OR COALESCE(conversation, '') = '' OR NOT EXISTS (SELECT 1 FROM runs AS later
  WHERE later.conversation = runs.conversation AND later.id > runs.id AND later.parent_id IS NULL))`;

/** Tests whether `column` holds the id of a tree in which any run passes the filter. */
function inTreeWith(column: "id" | "tree_id", filter: RunFilter): ReturnType<typeof matching> {
  const [test, ...params] = matching(filter);
  return [test === matching({})[0] ? test : `${column} IN (SELECT tree_id FROM runs WHERE ${test})`, ...params];
}

export function* listRoots(request: TreeFilter): Operation<RunInfo[]> {
  const { order, before, offset = 0, limit = 100, foldBatches, batchId, ...filter } = request;
  const [rootTest, ...rootParams] = matching({ roots: true, before });
  const [test, ...params] = inTreeWith("id", filter);
  const sums = `JOIN (SELECT tree_id AS summed, COALESCE(SUM(cost), 0) AS spent, SUM(input + output) AS tokens
    FROM runs GROUP BY tree_id) AS sums ON summed = id`;
  const rows = yield* all<RunRow>(
    `SELECT ${runColumns} FROM runs ${order === "spend" ? sums : ""} WHERE ${rootTest} AND ${test}
     ${batchId ? "AND conversation = ?" : foldBatches ? `AND ${isNewestOfBatch}` : ""}
     ORDER BY ${order === "spend" ? "spent DESC, tokens DESC, " : ""}id DESC LIMIT ? OFFSET ?`,
    ...rootParams,
    ...params,
    ...(batchId ? [batchId] : []),
    Math.min(limit, 2 ** 31 - 1),
    offset,
  );
  return yield* toInfos(rows);
}

export function* totalsOf(treeIds: readonly string[]): Operation<Map<string, TreeTotals>> {
  const rows = yield* allIn<UsageRow & Omit<Required<TreeTotals>, "usage" | "orphaned"> & { treeId: string }>(
    treeIds,
    `SELECT tree_id AS "treeId", COUNT(*) AS runs, COUNT(*) - COUNT(ended_at) AS open, MAX(ended_at) AS "endedAt",
       COUNT(CASE WHEN status = 'error' AND phase = 'done' THEN 1 END) AS failed, ${usageSums}
     FROM runs WHERE tree_id IN (...) GROUP BY tree_id`,
  );
  const orphans = yield* countOrphans(rows.flatMap(({ treeId, open }) => (open > 0 ? treeId : [])));
  return new Map(
    rows.map((row) => {
      const { treeId, runs, open, failed, endedAt } = row;
      const orphaned = orphans.get(treeId) ?? 0;
      return [treeId, { runs, open, orphaned, failed, usage: toUsage(row), ...(open === 0 && { endedAt }) }];
    }),
  );
}

function* countOrphans(treeIds: readonly string[]): Operation<Map<string, number>> {
  const groups = yield* allIn<Pick<RunRow, "treeId" | "phase" | "kind" | "owner"> & { count: number }>(
    treeIds,
    `SELECT tree_id AS "treeId", phase, kind, owner, COUNT(*) AS count FROM runs
     WHERE tree_id IN (...) AND phase IN ('queued', 'running') GROUP BY tree_id, phase, kind, owner`,
  );
  const counts = new Map<string, number>();
  for (const { treeId, count } of groups.filter(yield* orphanTest(groups, yield* livingOwners(groups))))
    counts.set(treeId, (counts.get(treeId) ?? 0) + count);
  return counts;
}

/** Over the trees of one session that pass a filter. */
export interface SessionTotals {
  sessionId: string;
  trees: number;
  usage: Usage;
}

export function* totalsOfSession(sessionId: string, filter: RunFilter): Operation<SessionTotals> {
  const [test, ...params] = inTreeWith("tree_id", { ...filter, sessionId });
  const [row] = yield* all<UsageRow & { trees: number }>(
    `SELECT COUNT(*) - COUNT(parent_id) AS trees, ${usageSums} FROM runs WHERE ${test}`,
    ...params,
  );
  return { sessionId, trees: row?.trees ?? 0, usage: toUsage(row as UsageRow) };
}

/** A run and those above it, root first. */
export function* chainOf(runId: string | undefined): Operation<RunInfo[]> {
  const run = runId && (yield* findRun(runId));
  return run ? [...(yield* chainOf(run.parentRunId)), run] : [];
}

export function* countOpenBelow(runId: string): Operation<number> {
  const sql = `${fromSubtree("COUNT(*) AS count")} WHERE ended_at IS NULL AND id <> ?`;
  return (yield* all<{ count: number }>(sql, runId, runId))[0]?.count ?? 0;
}

export interface OutlineRow {
  runId: string;
  /** How many ancestors it has. */
  level: number;
}

/** The runs of a tree that pass the filter, each parent followed by its children, oldest first. */
export function* outline(treeId: string, filter: RunFilter): Operation<OutlineRow[]> {
  const [test, ...params] = matching(filter);
  const rows = yield* all<{ id: string; parent: string | null; passes: 0 | 1 }>(
    `SELECT id, parent_id AS parent, CASE WHEN ${test} THEN 1 ELSE 0 END AS passes FROM runs WHERE tree_id = ? ORDER BY id`,
    ...params,
    treeId,
  );
  const children = groupBy(rows, (row) => row.parent);
  const places: OutlineRow[] = [];
  const visit = (parent: string | null, level: number): void => {
    for (const { id, passes } of children.get(parent) ?? []) {
      if (passes) places.push({ runId: id, level });
      visit(id, level + 1);
    }
  };
  visit(null, 0);
  return places;
}

export function* findRuns(runIds: readonly string[]): Operation<RunInfo[]> {
  return yield* toInfos(yield* allIn<RunRow>(runIds, `SELECT ${runColumns} FROM runs WHERE id IN (...)`));
}

import type { Operation } from "../core/store.ts";
import type { Usage } from "../core/usage.ts";
import { matching, type RunFilter, type RunInfo, type RunRow, runColumns, toInfos } from "./queries.ts";
import { all } from "./sql.ts";
import { toUsage, type UsageRow, usageSums } from "./usage.ts";

/** Over every run of a tree, up to now. */
export interface TreeTotals {
  runs: number;
  /** Queued, running or paused. */
  open: number;
  /** Ended with the status `error`. */
  failed: number;
  usage: Usage;
  /** When its last run ended. Absent while any is open. */
  endedAt?: number;
}

const idsPerQuery = 50;
const idList = `(${Array(idsPerQuery).fill("?").join(", ")})`;

/** Runs a query whose only parameter is `IN (?)`. A short batch is padded, so that one prepared statement serves all. */
export function* allFor<Row>(sql: string, ids: readonly string[]): Operation<Row[]> {
  const batches: Row[][] = [];
  for (let start = 0; start < ids.length; start += idsPerQuery) {
    const batch = Array.from({ length: idsPerQuery }, (_, index) => ids[start + index] ?? "");
    batches.push(yield* all<Row>(sql.replace("(?)", idList), ...batch));
  }
  return batches.flat();
}

/** The roots of the trees in which any run passes the filter, newest first. `before` and `limit` count trees. */
export function* listRoots({ before, limit = 100, ...filter }: RunFilter): Operation<RunInfo[]> {
  const [rootTest, ...rootParams] = matching({ roots: true, before });
  const [test, ...params] = matching(filter);
  const isFiltered = test !== matching({})[0];
  const rows = yield* all<RunRow>(
    `SELECT ${runColumns} FROM runs WHERE ${rootTest}
     ${isFiltered ? `AND id IN (SELECT tree_id FROM runs WHERE ${test})` : ""} ORDER BY id DESC LIMIT ?`,
    ...rootParams,
    ...params,
    Math.min(limit, 2 ** 31 - 1),
  );
  return yield* toInfos(rows);
}

export function* totalsOf(treeIds: readonly string[]): Operation<Map<string, TreeTotals>> {
  const rows = yield* allFor<UsageRow & Omit<Required<TreeTotals>, "usage"> & { treeId: string }>(
    `SELECT tree_id AS "treeId", COUNT(*) AS runs, COUNT(*) - COUNT(ended_at) AS open, MAX(ended_at) AS "endedAt",
       COUNT(CASE WHEN status = 'error' AND phase = 'done' THEN 1 END) AS failed, ${usageSums}
     FROM runs WHERE tree_id IN (?) GROUP BY tree_id`,
    treeIds,
  );
  return new Map(
    rows.map((row) => {
      const { treeId, runs, open, failed, endedAt } = row;
      return [treeId, { runs, open, failed, usage: toUsage(row), ...(open === 0 && { endedAt }) }];
    }),
  );
}

export interface Place {
  runId: string;
  /** How many ancestors it has. */
  level: number;
}

/** The runs of a tree that pass the filter, each parent followed by its children, oldest first. */
export function* outline(treeId: string, filter: RunFilter): Operation<Place[]> {
  const [test, ...params] = matching(filter);
  const rows = yield* all<{ id: string; parent: string | null; passes: 0 | 1 }>(
    `SELECT id, parent_id AS parent, CASE WHEN ${test} THEN 1 ELSE 0 END AS passes FROM runs WHERE tree_id = ? ORDER BY id`,
    ...params,
    treeId,
  );
  const children = new Map<string | null, typeof rows>();
  for (const row of rows) children.get(row.parent)?.push(row) ?? children.set(row.parent, [row]);
  const places: Place[] = [];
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
  return yield* toInfos(yield* allFor<RunRow>(`SELECT ${runColumns} FROM runs WHERE id IN (?)`, runIds));
}

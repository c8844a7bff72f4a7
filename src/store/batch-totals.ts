import type { Operation } from "../core/store.ts";
import { addUsage, noUsage, type Usage } from "../core/usage.ts";
import { allIn } from "./lists.ts";
import { all } from "./sql.ts";
import { toUsage, type UsageRow, usageSums } from "./usage.ts";

/** Over the workers that one call started for the items of a list. */
export interface BatchTotals {
  id: string;
  items: number;
  /** Of the items: those that are unfinished, and those that have completed. */
  open: number;
  completed: number;
  /** Of the items and of all the runs below them. */
  usage: Usage;
  createdAt: number;
  /** When the latest item ended, if any has. */
  endedAt?: number;
}

type Counts = Omit<BatchTotals, "id" | "usage">;

const counts = `COUNT(*) AS items, COUNT(*) - COUNT(ended_at) AS open, MIN(created_at) AS "createdAt",
  MAX(ended_at) AS "endedAt", COUNT(CASE WHEN status = 'completed' AND phase = 'done' THEN 1 END) AS completed`;

function sum(id: string, parts: Counts[], spends: UsageRow[]): BatchTotals {
  const total = (key: "items" | "open" | "completed"): number => parts.reduce((all, part) => all + part[key], 0);
  const usage = noUsage();
  for (const spend of spends) addUsage(usage, toUsage(spend));
  return {
    ...{ id, items: total("items"), open: total("open"), completed: total("completed"), usage },
    createdAt: Math.min(...parts.map((part) => part.createdAt)),
    endedAt: Math.max(...parts.map((part) => part.endedAt ?? 0)) || undefined,
  };
}

/** For a batch inside a tree. `runs` are its items and all below them. */
export function* totalsOfBatch({
  id,
  items,
  runs,
}: {
  id: string;
  items: string[];
  runs: string[];
}): Operation<BatchTotals> {
  const parts = yield* allIn<Counts>(items, `SELECT ${counts} FROM runs WHERE id IN (...)`);
  return sum(id, parts, yield* allIn<UsageRow>(runs, `SELECT ${usageSums} FROM runs WHERE id IN (...)`));
}

/** For the batch of host code that this root is an item of, if it is one. Such items are trees that share a conversation. */
export function* totalsOfHostBatch(rootId: string): Operation<BatchTotals | undefined> {
  const sql = "SELECT conversation AS id FROM runs WHERE id = ? AND kind = 'worker' AND conversation <> ''";
  const [batch] = yield* all<{ id: string }>(sql, rootId);
  if (!batch) return undefined;
  const parts = yield* all<Counts>(`SELECT ${counts} FROM runs WHERE conversation = ? AND parent_id IS NULL`, batch.id);
  return sum(batch.id, parts, yield* all<UsageRow>(`SELECT ${usageSums} FROM runs WHERE conversation = ?`, batch.id));
}

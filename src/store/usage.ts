import type { Operation } from "../core/store.ts";
import { knownCost, type Usage } from "../core/usage.ts";
import { type Control, fromSubtree, isUnasked, type Lease, unaskedValues } from "./leases.ts";
import { change, one } from "./sql.ts";

export interface UsageRow {
  input: number;
  output: number;
  cachedInput: number;
  cacheWrite: number;
  cacheSaved: number | null;
  requests: number;
  cost: number | null;
  /** 1 if `cost` leaves out some replies. */
  costPartial: number | null;
}

export function toUsage(row: UsageRow): Usage {
  const { input, output, cachedInput, cacheWrite, cacheSaved, requests, cost, costPartial } = row;
  const usage: Usage = { input, output, total: input + output, cachedInput, requests };
  if (cacheWrite) usage.cacheWrite = cacheWrite;
  if (cacheSaved) usage.cacheSavedUsd = cacheSaved;
  if (cost !== null) usage[costPartial ? "partialCostUsd" : "costUsd"] = cost;
  return usage;
}

export const usageSums = `COALESCE(SUM(input), 0) AS input, COALESCE(SUM(output), 0) AS output,
  COALESCE(SUM(cached_input), 0) AS "cachedInput", COALESCE(SUM(cache_write), 0) AS "cacheWrite",
  SUM(cache_saved) AS "cacheSaved", COALESCE(SUM(requests), 0) AS requests, SUM(cost) AS cost,
  MAX(CASE WHEN cost IS NULL AND input + output > 0 THEN 1 ELSE cost_partial END) AS "costPartial"`;

export function* subtreeUsage(runId: string): Operation<Usage> {
  const sum = yield* one<UsageRow>(fromSubtree(usageSums), runId);
  return toUsage(sum as UsageRow);
}

export const usageColumns = `input, output, cached_input AS "cachedInput", cache_write AS "cacheWrite",
  cache_saved AS "cacheSaved", requests, cost, cost_partial AS "costPartial"`;

const setUsage = `UPDATE runs SET input = ?, output = ?, cached_input = ?, cache_write = ?, cache_saved = ?, requests = ?,
  cost = ?, cost_partial = ? WHERE ${isUnasked}`;

/**
 * Keeps a run's own usage beside it, so that a tree's is one sum. It does nothing, and gives false, unless the lease
 * holds and `control` is all that has been asked of the run.
 */
export function* recordUsage(lease: Lease, control: Control, usage: Usage): Operation<boolean> {
  const changed = yield* change(
    setUsage,
    usage.input,
    usage.output,
    usage.cachedInput,
    usage.cacheWrite ?? 0,
    usage.cacheSavedUsd ?? null,
    usage.requests,
    knownCost(usage) ?? null,
    usage.partialCostUsd === undefined ? 0 : 1,
    ...unaskedValues(lease, control),
  );
  return changed > 0;
}

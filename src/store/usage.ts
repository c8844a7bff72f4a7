import type { Operation } from "../core/store.ts";
import type { Usage } from "../core/usage.ts";
import { fromSubtree } from "./leases.ts";
import { execute, one } from "./sql.ts";

export interface UsageRow {
  input: number;
  output: number;
  cachedInput: number;
  requests: number;
  cost: number | null;
}

export function toUsage({ input, output, cachedInput, requests, cost }: UsageRow): Usage {
  return { input, output, total: input + output, cachedInput, requests, ...(cost !== null && { costUsd: cost }) };
}

export const usageSums = `COALESCE(SUM(input), 0) AS input, COALESCE(SUM(output), 0) AS output,
  COALESCE(SUM(cached_input), 0) AS "cachedInput", COALESCE(SUM(requests), 0) AS requests, SUM(cost) AS cost`;

export function* subtreeUsage(runId: string): Operation<Usage> {
  const sum = yield* one<UsageRow>(fromSubtree(usageSums), runId);
  return toUsage(sum as UsageRow);
}

export const usageColumns = `input, output, cached_input AS "cachedInput", requests, cost`;

/** Keeps a run's own usage beside it, so that a tree's is one sum. */
export function* recordUsage(runId: string, usage: Usage): Operation<void> {
  yield* execute(
    "UPDATE runs SET input = ?, output = ?, cached_input = ?, requests = ?, cost = ? WHERE id = ?",
    usage.input,
    usage.output,
    usage.cachedInput,
    usage.requests,
    usage.costUsd ?? null,
    runId,
  );
}

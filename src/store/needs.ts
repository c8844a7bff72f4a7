// What a stored run needs of a host that its spec does not say.
import type { Operation } from "../core/store.ts";
import { accountId, budgetOf } from "./accounts.ts";
import { all, one } from "./sql.ts";

/** The agents of the unfinished workers that a run's open calls wait for. */
export function* awaitedAgents(runId: string): Operation<string[]> {
  const rows = yield* all<{ agentId: string }>(
    `SELECT DISTINCT agent_id AS "agentId" FROM callers CROSS JOIN runs WHERE caller_id = ? AND id = run_id
       AND waiting = 1 AND callers.worker_id IS NULL AND ended_at IS NULL AND cancel IS NULL`,
    runId,
  );
  return rows.map((row) => row.agentId);
}

/** Whether a run has begun, and cannot go on without a price because its account has a ceiling on cost. */
export function* needsPrice(host: string, account: string, runId: string): Operation<boolean> {
  if ((yield* budgetOf(accountId(host, account)))?.maxCostUsd === undefined) return false;
  return !!(yield* one("SELECT 1 FROM runs WHERE id = ? AND started_at IS NOT NULL", runId));
}

import type { Operation } from "../core/store.ts";
import { all, execute } from "./sql.ts";

export interface Quota {
  scope: string;
  name: string;
  max: number;
}

/** The counter of the workers that models have started. No tool can have this name. */
export const runsCounter = "#runs";

/** Takes `amount` from every quota, or from none: then it gives the one that is spent, and what is left of it. */
export function* reserveQuotas(quotas: Quota[], amount = 1): Operation<(Quota & { left: number }) | undefined> {
  for (const [index, quota] of quotas.entries()) {
    const { value, ceiling } = yield* count(quota.scope, quota.name, amount);
    const max = ceiling ?? quota.max;
    if (value <= max) continue;
    for (const { scope, name } of quotas.slice(0, index + 1)) yield* count(scope, name, -amount);
    return { ...quota, max, left: max - value + amount };
  }
  return undefined;
}

/** The same for a call that may be made again after a crash, and must then take nothing more. */
export function* reserveOnce(
  runId: string,
  callKey: string,
  quotas: Quota[],
  amount: number,
): ReturnType<typeof reserveQuotas> {
  if ((yield* count(runId, callKey)).value > 1) return undefined;
  const spent = yield* reserveQuotas(quotas, amount);
  if (spent) yield* count(runId, callKey, -1);
  return spent;
}

export function* count(scope: string, name: string, amount = 1): Operation<{ value: number; ceiling: number | null }> {
  const rows = yield* all<{ value: number; ceiling: number | null }>(
    `INSERT INTO counters (scope, name, value) VALUES (?, ?, ?)
     ON CONFLICT (scope, name) DO UPDATE SET value = counters.value + excluded.value RETURNING value, ceiling`,
    scope,
    name,
    amount,
  );
  return rows[0] as { value: number; ceiling: number | null };
}

export function* refundCounters(counters: [scope: string, name: string][]): Operation<void> {
  for (const [scope, name] of counters) yield* count(scope, name, -1);
}

export function* dropCounters(scope: string): Operation<void> {
  yield* execute("DELETE FROM counters WHERE scope = ?", scope);
}

/** Replaces the limit that callers bring to a counter. */
export function* setCeiling(scope: string, name: string, ceiling: number): Operation<void> {
  yield* execute(
    `INSERT INTO counters (scope, name, value, ceiling) VALUES (?, ?, 0, ?)
     ON CONFLICT (scope, name) DO UPDATE SET ceiling = excluded.ceiling`,
    scope,
    name,
    ceiling,
  );
}

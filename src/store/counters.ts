import type { Operation } from "../core/store.ts";
import { all, execute } from "./sql.ts";

export interface Quota {
  scope: string;
  name: string;
  max: number;
}

/** The counter of the workers that models have started. No tool can have this name. */
export const runsCounter = "#runs";

/** Takes one from every quota, or from none: then it gives the one that is spent. */
export function* reserveQuotas(quotas: Quota[]): Operation<Quota | undefined> {
  for (const [index, quota] of quotas.entries()) {
    const { value, ceiling } = yield* count(quota.scope, quota.name);
    const max = ceiling ?? quota.max;
    if (value <= max) continue;
    yield* refundCounters(quotas.slice(0, index + 1).map(({ scope, name }) => [scope, name]));
    return { ...quota, max };
  }
  return undefined;
}

export function* count(scope: string, name: string): Operation<{ value: number; ceiling: number | null }> {
  const rows = yield* all<{ value: number; ceiling: number | null }>(
    `INSERT INTO counters (scope, name, value) VALUES (?, ?, 1)
     ON CONFLICT (scope, name) DO UPDATE SET value = counters.value + 1 RETURNING value, ceiling`,
    scope,
    name,
  );
  return rows[0] as { value: number; ceiling: number | null };
}

export function* refundCounters(counters: [scope: string, name: string][]): Operation<void> {
  for (const counter of counters)
    yield* execute("UPDATE counters SET value = value - 1 WHERE scope = ? AND name = ?", ...counter);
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

import type { Budget, WorkerOutcome } from "../core/run.ts";
import type { Operation } from "../core/store.ts";
import { createBudget, raiseBudget, readBudget, releaseHold } from "./budgets.ts";
import { addLink, findLink, inRange, rangeOf } from "./callers.ts";
import { outcomeIn } from "./entries.ts";
import { all, execute, lock } from "./sql.ts";

/** Makes a batch's budget, or gives that of an earlier run of it new limits. Nothing is held back, as no run owns it. */
export function* openBatch(id: string, budget: Budget): Operation<void> {
  const { maxRequests = Infinity, maxTokens = Infinity, maxCostUsd = Infinity } = budget;
  yield* lock("batch", id);
  if (yield* readBudget(id)) yield* raiseBudget(id, { maxRequests, maxTokens, maxCostUsd });
  else yield* createBudget(id, budget);
  yield* releaseHold(id);
}

/** Links an item to the run that an earlier run of its batch started, in place of that one's call. */
export function* noteItem(callerId: string, callKey: string, runId: string, at: number): Operation<void> {
  if (yield* findLink({ callerId, callKey })) return;
  yield* execute("UPDATE callers SET waiting = 0 WHERE run_id = ?", runId);
  yield* addLink({ callerId, callKey }, { runId, workerId: null, joined: 0, createdAt: at });
}

export function* outcomesOfItems(
  callerId: string,
  keyPrefix: string,
): Operation<{ callKey: string; outcome: WorkerOutcome }[]> {
  const rows = yield* all<{ callKey: string; body: string }>(
    `SELECT call_key AS "callKey", body FROM callers JOIN runs ON id = callers.run_id
     JOIN entries ON entries.run_id = id AND seq = outcome_seq WHERE ${inRange}`,
    ...rangeOf(callerId, keyPrefix),
  );
  const items = [];
  for (const { callKey, body } of rows) {
    const outcome = yield* outcomeIn<WorkerOutcome>(body);
    if (outcome) items.push({ callKey, outcome });
  }
  return items;
}

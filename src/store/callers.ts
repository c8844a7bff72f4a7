import { keyRange } from "../core/call-key.ts";
import type { Operation } from "../core/store.ts";
import { execute, one } from "./sql.ts";

/** One call that wants a run. Its key is the same after a crash, which is how a parent finds its children again. */
export interface CallLink {
  /** Empty for host code outside any run. */
  callerId: string;
  callKey: string;
}

export interface Linked {
  runId: string;
  workerId: string | null;
  joined: 0 | 1;
  createdAt: number;
}

/** Tests a row of `callers`, with the values from `rangeOf`: it is a call of that caller, under that key. */
export const inRange = "caller_id = ? AND call_key >= ? AND call_key < ?";

export function rangeOf(callerId: string, keyPrefix: string): string[] {
  return [callerId, ...keyRange(keyPrefix)];
}

export function* findLink({ callerId, callKey }: CallLink): Operation<Linked | undefined> {
  return yield* one<Linked>(
    `SELECT run_id AS "runId", worker_id AS "workerId", joined, created_at AS "createdAt"
     FROM callers WHERE caller_id = ? AND call_key = ?`,
    callerId,
    callKey,
  );
}

export function* addLink({ callerId, callKey }: CallLink, linked: Linked): Operation<Linked> {
  yield* execute(
    `INSERT INTO callers (caller_id, call_key, run_id, worker_id, joined, waiting, created_at) VALUES (?, ?, ?, ?, ?, 1, ?)`,
    callerId,
    callKey,
    linked.runId,
    linked.workerId,
    linked.joined,
    linked.createdAt,
  );
  return linked;
}

/** Whether `runId` is, or waits directly or through others on, the last of `lineage`, or is one of its ancestors. */
export function* wouldDeadlock(runId: string, lineage: readonly string[]): Operation<boolean> {
  const caller = lineage.at(-1);
  if (!caller) return false;
  if (lineage.includes(runId)) return true;
  const found = yield* one(
    `WITH RECURSIVE waiters (id) AS (
       SELECT id FROM runs WHERE id = ?
       UNION SELECT caller_id FROM waiters JOIN callers ON run_id = waiters.id AND waiting = 1)
     SELECT id FROM waiters WHERE id = ?`,
    caller,
    runId,
  );
  return found !== undefined;
}

import { isResumable, type StopReason } from "../core/run.ts";
import type { Operation } from "../core/store.ts";
import type { Linked } from "./callers.ts";
import { change, execute, one } from "./sql.ts";

/** The application's name for a run. A call that repeats it gets that run. */
export interface RunKey {
  /** A digest of the name, and of whose it is. */
  id: string;
  /** A digest of what was asked, which a repeat must agree with. */
  digest: string;
  /** Frees the name of a run that has ended short of success, and cannot be carried on. */
  untilSuccess?: boolean;
}

export function* findKeyed({ id, untilSuccess }: RunKey): Operation<(Linked & { digest: string }) | undefined> {
  const row = yield* one<Linked & { digest: string; stopReason: StopReason; phase: string; status: string }>(
    `SELECT run_id AS "runId", run_keys.worker_id AS "workerId", 0 AS joined, created_at AS "createdAt", digest, phase, status,
       stop_reason AS "stopReason" FROM run_keys JOIN runs ON runs.id = run_id WHERE run_keys.id = ?`,
    id,
  );
  const isLost = row?.phase === "done" && row.status !== "completed" && !isResumable(row.stopReason);
  return untilSuccess && isLost ? undefined : row;
}

export function* putKey({ id, digest }: RunKey, { runId, workerId }: Linked): Operation<void> {
  yield* execute(
    `INSERT INTO run_keys (id, run_id, worker_id, digest) VALUES (?, ?, ?, ?)
     ON CONFLICT (id) DO UPDATE SET run_id = excluded.run_id, worker_id = excluded.worker_id, digest = excluded.digest`,
    id,
    runId,
    workerId,
    digest,
  );
}

/** Lets the next call that repeats this run's key start a new one. False if it had no key. */
export function* releaseKey(runId: string): Operation<boolean> {
  return (yield* change("DELETE FROM run_keys WHERE run_id = ?", runId)) > 0;
}

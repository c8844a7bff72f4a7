import type { WorkerOutcome } from "../core/run.ts";
import type { Operation } from "../core/store.ts";
import { parseEntry, restoreContent } from "./entries.ts";
import { allIn } from "./lists.ts";

/** The latest outcome of each of these runs that has one. Its content is most often the reply just before it. */
export function* latestOutcomes(runIds: readonly string[]): Operation<Map<string, WorkerOutcome>> {
  const rows = yield* allIn<{ id: string; seq: number; body: string | null; previous: string }>(
    runIds,
    `SELECT id, outcome_seq AS seq, (SELECT body FROM entries WHERE run_id = id AND seq = outcome_seq) AS body,
       (SELECT body FROM entries WHERE run_id = id AND seq = outcome_seq - 1 AND outcome_seq > 1) AS previous
     FROM runs WHERE id IN (...)`,
  );
  const outcomes = new Map<string, WorkerOutcome>();
  for (const { id, seq, body, previous } of rows) {
    if (body === null) continue;
    const { outcome } = JSON.parse(body);
    const atHand = outcome.content === seq - 1 ? [parseEntry(previous)] : [];
    if (yield* restoreContent(outcome, atHand, seq - 1)) outcomes.set(id, outcome);
  }
  return outcomes;
}

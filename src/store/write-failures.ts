// Why a fleet's worker cannot go on is kept as an artifact of one epoch, so it lapses when the run changes hands.
import type { Operation } from "../core/store.ts";
import { putArtifact } from "./artifacts.ts";
import { readJournal } from "./entries.ts";
import type { Lease } from "./leases.ts";
import { all, execute } from "./sql.ts";

const name = ".setback-";

/** `message` must fit one part of an artifact. It belongs to no session, so no model can read it. */
export function* recordWriteFailure(host: string, { runId, epoch }: Lease, message: string): Operation<void> {
  yield* putArtifact({ id: `${runId}${name}${epoch}`, host, session: "", text: message });
}

export function* findWriteFailures(host: string): Operation<{ runId: string; message: string }[]> {
  const rows = yield* all<{ runId: string; body: string }>(
    `SELECT runs.id AS "runId", body FROM runs JOIN artifacts ON artifacts.id = runs.id || '${name}' || epoch
     WHERE runs.host = ? AND ended_at IS NULL`,
    host,
  );
  return rows.map(({ runId, body }) => ({ runId, message: JSON.parse(body).join("") }));
}

/** How much of a run's work is stored. Other entries, such as a leg, may be added by a try that gets no further. */
export function* readProgress(runId: string): Operation<number> {
  return (yield* readJournal(runId)).filter(({ type }) => type === "reply" || type === "result" || type === "draft")
    .length;
}

export function* dropWriteFailures(runIds: readonly string[]): Operation<void> {
  for (const runId of runIds)
    yield* execute("DELETE FROM artifacts WHERE id > ? AND id < ?", `${runId}${name}`, `${runId}${name}~`);
}

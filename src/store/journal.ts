import type { Outcome } from "../core/run.ts";
import type { Notice, Operation } from "../core/store.ts";
import type { Usage } from "../core/usage.ts";
import { withdrawApprovals } from "./approvals.ts";
import { type Artifact, putArtifact } from "./artifacts.ts";
import { releaseHold } from "./budgets.ts";
import { releaseClaims } from "./claims.ts";
import { refundCounters } from "./counters.ts";
import { outcomeIn } from "./entries.ts";
import { addToFeed, type FeedItem, type FeedPlace } from "./feed.ts";
import { landWorkers } from "./inboxes.ts";
import { type Control, checkLease, isUnasked, type Lease, unaskedValues } from "./leases.ts";
import { change, execute, lock, notify, notifyAll, one, topics } from "./sql.ts";
import { recordUsage } from "./usage.ts";

export interface Batch {
  lease: Lease;
  /** What the run's last write brought back. */
  heard?: Control;
  /** The place of the first body in the journal. */
  seq: number;
  bodies: string[];
  /** The latest reply up to the end of these entries, which an outcome need not repeat. */
  lastReply?: { seq: number; text: string };
  /** The run's own usage so far, if these entries change it. */
  usage?: Usage;
  /** When the run got its slot, if these entries say so. */
  startedAt?: number;
  /** Whether any of these entries is a refusal. */
  refused?: boolean;
  /** What these entries add to their session's feed, if that has one. */
  feed?: () => [FeedPlace, FeedItem[]];
  /** What must be stored with these entries or not at all, such as the true cost of the reply among them. */
  rider?: () => Operation<void>;
}

export const addEntry = "INSERT INTO entries (run_id, seq, body) VALUES (?, ?, ?)";
const setRunning = `UPDATE runs SET phase = 'running', started_at = COALESCE(started_at, ?) WHERE ${isUnasked}`;
const nothingAsked: Control = { cancel: null, mail: 0 };

export function* append(batch: Batch): Operation<Control> {
  const { lease, heard = nothingAsked, bodies, refused, feed, rider } = batch;
  const { runId } = lease;
  let { seq } = batch;
  let control = heard;
  const changesRow = batch.usage !== undefined || batch.startedAt !== undefined;
  // Most often nothing new has been asked of the run, and then changing its row has checked the lease too.
  if (!(changesRow && (yield* updateRow(batch, heard)))) {
    control = yield* checkLease(lease);
    if (changesRow) yield* updateRow(batch, control);
  }
  if (refused) yield* execute("UPDATE runs SET refused = 1 WHERE id = ?", runId);
  for (const body of bodies) yield* execute(addEntry, runId, seq++, body);
  if (control.fed && feed) yield* addToFeed(...feed());
  if (rider) yield* rider();
  return control;
}

/** False if `control` is not all that has been asked of the run. */
function* updateRow({ lease, usage, startedAt }: Batch, control: Control): Operation<boolean> {
  const began = startedAt !== undefined && (yield* change(setRunning, startedAt, ...unaskedValues(lease, control))) > 0;
  return usage ? yield* recordUsage(lease, control, usage) : began;
}

export interface Settlement {
  host: string;
  session: string;
  at: number;
  outcome: Outcome;
  report?: Artifact;
  /** For a pause. Null never expires. */
  expiresAt?: number | null;
  /** A pause that is announced while a step is still in flight keeps its lease until that step is in. */
  keepLease?: boolean;
  /** The run's view of what was asked of it. If more has been asked since, it must look again before it rests. */
  seen?: Control;
  /** Whether the run was given a budget of its own. */
  ownsBudget: boolean;
  /** Whether it ever had a slot. One that had none gives back its share of its quotas. */
  began?: boolean;
  /** To be heard before the news of the outcome. */
  notices?: Notice[];
}

/** Appends `batch` and then the outcome, and tells all who wait for it. Gives the new control if it refuses. */
export function* settle(batch: Batch, settlement: Settlement): Operation<Control | undefined> {
  const { host, session, at, outcome, report, seen, keepLease } = settlement;
  const { runId } = batch.lease;
  yield* lock(host, session);
  const control = yield* append(batch);
  const paused = outcome.status === "in_progress";
  if (seen && (paused ? control.cancel !== seen.cancel : control.mail > seen.mail)) return control;

  const seq = batch.seq + batch.bodies.length;
  const { lastReply } = batch;
  const content = outcome.content === lastReply?.text ? lastReply.seq : outcome.content;
  const body = JSON.stringify({ type: "outcome", at, outcome: { ...outcome, content } });
  yield* execute(addEntry, runId, seq, body);
  if (control.fed) {
    yield* addToFeed({ host, session, runId }, [{ entry: seq }]);
    yield* notify(topics.turns(host, session));
  }
  if (report) yield* putArtifact(report, (passage) => (passage === lastReply?.text ? lastReply : undefined));
  yield* execute(
    `UPDATE runs SET phase = ?, status = ?, stop_reason = ?, outcome_seq = ?, ended_at = ?, expires_at = ?
     ${keepLease ? "" : ", owner = NULL, epoch = epoch + 1"} WHERE id = ?`,
    paused ? "paused" : "done",
    outcome.status,
    outcome.stopReason,
    seq,
    paused ? null : at,
    settlement.expiresAt ?? null,
    runId,
  );
  yield* landWorkers(runId);
  if (paused) {
    yield* execute("UPDATE callers SET waiting = 0 WHERE run_id = ?", runId);
  } else {
    if (!settlement.began) yield* refundIfUnstarted(runId);
    if (settlement.ownsBudget) yield* releaseHold(runId);
    yield* releaseClaims(runId);
    yield* withdrawApprovals(runId);
  }
  if (settlement.notices) yield* notifyAll(settlement.notices);
  yield* notify(topics.run(runId));
  return undefined;
}

function* refundIfUnstarted(runId: string): Operation<void> {
  const row = yield* one<{ counted: string | null }>(
    "SELECT counted FROM runs WHERE id = ? AND started_at IS NULL",
    runId,
  );
  if (row?.counted) yield* refundCounters(JSON.parse(row.counted));
}

/** The outcome of a run that is paused or done; null for a run that does not exist. */
export function* storedOutcome(runId: string): Operation<Outcome | null | undefined> {
  const row = yield* one<{ body: string | null }>(
    `SELECT body FROM runs LEFT JOIN entries ON run_id = id AND seq = outcome_seq
       AND (phase = 'done' OR (phase = 'paused' AND cancel IS NULL)) WHERE id = ?`,
    runId,
  );
  if (!row) return null;
  return row.body === null ? undefined : ((yield* outcomeIn(row.body)) ?? null);
}

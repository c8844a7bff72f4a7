import type { WorkerOutcome } from "../core/run.ts";
import { everyDefaultScope, isDefaultScope } from "../core/session.ts";
import type { Operation } from "../core/store.ts";
import { count } from "./counters.ts";
import { executeIn, longestList } from "./lists.ts";
import { latestOutcomes } from "./outcomes.ts";
import { all, columnText, execute, notify, one, scopeTests, topics } from "./sql.ts";

/** Kept as counters, so that they cost the same however many workers there are. */
export interface InboxCounts {
  pending: number;
  ready: number;
}

export interface WorkerRow {
  workerId: string;
  runId: string;
  inbox: string;
  label: string;
  landed: number | null;
  claimedBy: string | null;
}

const workerColumns = `worker_id AS "workerId", run_id AS "runId", inbox, label, landed, claimed_by AS "claimedBy"`;

/** The rows that count an inbox's workers. The first numbers them as they land, and is locked first. */
export function talliesOf(inbox: string): string[] {
  return isDefaultScope(inbox) && inbox !== everyDefaultScope ? [everyDefaultScope, inbox] : [inbox];
}

export function* addWorker(worker: {
  host: string;
  node: string;
  inbox: string;
  runId: string;
  label: string;
  fingerprint?: string;
}): Operation<string> {
  const { host, inbox } = worker;
  // Only a run that is being joined is stored before its worker.
  for (const tally of talliesOf(inbox)) {
    yield* execute(
      `INSERT INTO inboxes (host, inbox, pending, ready, landed, joins)
       VALUES (?, ?, 1, 0, 0, (SELECT COUNT(*) FROM runs WHERE id = ?))
       ON CONFLICT (host, inbox) DO UPDATE SET pending = inboxes.pending + 1, joins = inboxes.joins + excluded.joins`,
      host,
      tally,
      worker.runId,
    );
  }
  const workerId = `w${(yield* count(host, "#workers")).value}`;
  yield* execute(
    "INSERT INTO workers (host, worker_id, inbox, run_id, label, node, fingerprint) VALUES (?, ?, ?, ?, ?, ?, ?)",
    host,
    workerId,
    inbox,
    worker.runId,
    columnText(worker.label),
    worker.node,
    worker.fingerprint ?? null,
  );
  return workerId;
}

export function* findWorker(host: string, workerId: string): Operation<WorkerRow | undefined> {
  return yield* one<WorkerRow>(`SELECT ${workerColumns} FROM workers WHERE host = ? AND worker_id = ?`, host, workerId);
}

/** A worker with this fingerprint that is still at work, and whose run's id sorts after `after`. */
export function* findRepeat(
  fingerprint: string,
  after = "",
): Operation<{ workerId: string; runId: string } | undefined> {
  return yield* one(
    `SELECT worker_id AS "workerId", run_id AS "runId" FROM workers
     WHERE fingerprint = ? AND claimed_by IS NULL AND landed IS NULL AND run_id > ?
     AND (SELECT cancel FROM runs WHERE id = run_id) IS NULL`,
    fingerprint,
    after,
  );
}

/** Starts from a host's open runs, or SQLite would go through every worker that the host ever had. */
const fromUnfinished = `FROM (SELECT id, owner FROM runs WHERE host = ? AND ended_at IS NULL) AS unfinished
  CROSS JOIN workers WHERE run_id = id AND landed IS NULL`;

/** The unfinished background workers that a node spawned or now executes. */
export function* workersOfNode(host: string, node: string): Operation<WorkerRow[]> {
  return yield* all<WorkerRow>(
    `SELECT ${workerColumns} ${fromUnfinished} AND (node = ? OR owner = ?)`,
    host,
    node,
    node,
  );
}

export function* pendingWorkers(host: string, inbox: string): Operation<WorkerRow[]> {
  return yield* unclaimedIn(host, inbox, "landed IS NULL");
}

/** Makes an inbox's workers unlike any call, if their runs' ids sort before `mark`. */
export function* dropFingerprints(host: string, inbox: string, mark: string): Operation<void> {
  for (const { runId, workerId } of yield* pendingWorkers(host, inbox)) {
    if (runId > mark) continue;
    yield* execute("UPDATE runs SET fingerprint = id WHERE id = ? AND fingerprint IS NOT NULL", runId);
    yield* execute("UPDATE workers SET fingerprint = NULL WHERE host = ? AND worker_id = ?", host, workerId);
  }
}

export function* unreadWorkers(host: string, inbox: string, limit: number): Operation<WorkerRow[]> {
  return yield* unclaimedIn(host, inbox, "1 = 1 LIMIT ?", limit);
}

function* unclaimedIn(host: string, inbox: string, rest: string, ...params: number[]): Operation<WorkerRow[]> {
  const found: WorkerRow[][] = [];
  for (const [test, ...bounds] of scopeTests("inbox", inbox)) {
    const sql = `SELECT ${workerColumns} FROM workers WHERE host = ? AND ${test} AND claimed_by IS NULL AND ${rest}`;
    found.push(yield* all<WorkerRow>(sql, host, ...bounds, ...params));
  }
  return found.flat();
}

/** The workers that wait for a run's outcome: one for each who spawned it. */
export function* workersAwaiting(runId: string): Operation<{ host: string; workerId: string; inbox: string }[]> {
  return yield* all(
    `SELECT host, worker_id AS "workerId", inbox FROM workers WHERE run_id = ? AND landed IS NULL`,
    runId,
  );
}

/** How many of an inbox's workers have joined a run that was already open. */
export function* countJoins(host: string, inbox: string): Operation<number> {
  const row = yield* one<{ joins: number }>("SELECT joins FROM inboxes WHERE host = ? AND inbox = ?", host, inbox);
  return row?.joins ?? 0;
}

/** Every background worker that a run has asked for. */
export function* spawnedBy(host: string, runId: string): Operation<WorkerRow[]> {
  return yield* all<WorkerRow>(
    `SELECT ${workerColumns} FROM workers
     WHERE host = ? AND worker_id IN (SELECT worker_id FROM callers WHERE caller_id = ?)`,
    host,
    runId,
  );
}

/** Makes a run's outcome ready for each who spawned it, numbered in the order of finishing. */
export function* landWorkers(runId: string): Operation<void> {
  for (const { host, workerId, inbox } of yield* workersAwaiting(runId)) {
    const tallies = talliesOf(inbox);
    for (const tally of tallies) {
      const sql = "UPDATE inboxes SET pending = pending - 1, ready = ready + 1, landed = landed + 1";
      yield* execute(`${sql} WHERE host = ? AND inbox = ?`, host, tally);
      yield* notify(topics.inbox(host, tally));
    }
    yield* execute(
      `UPDATE workers SET landed = COALESCE((SELECT landed FROM inboxes WHERE host = workers.host AND inbox = ?), 0)
       WHERE host = ? AND worker_id = ?`,
      tallies[0] as string,
      host,
      workerId,
    );
  }
}

/** Makes a worker whose run goes on again wait for its next outcome. */
export function* reopenWorker(host: string, workerId: string): Operation<void> {
  const worker = yield* findWorker(host, workerId);
  if (!worker || worker.landed === null) return;
  for (const tally of talliesOf(worker.inbox))
    yield* execute("UPDATE inboxes SET pending = pending + 1 WHERE host = ? AND inbox = ?", host, tally);
  // Only now is the inbox locked against collectors.
  if ((yield* findWorker(host, workerId))?.claimedBy === null) yield* addReady(host, [worker], -1);
  yield* execute(
    "UPDATE workers SET landed = NULL, claimed_by = NULL WHERE host = ? AND worker_id = ?",
    host,
    workerId,
  );
}

export function* countInbox(host: string, inbox: string, forUpdate = false): Operation<InboxCounts> {
  const sql = `SELECT pending, ready FROM inboxes WHERE host = ? AND inbox = ?${forUpdate ? " FOR UPDATE" : ""}`;
  const row = yield* one<InboxCounts>(sql, host, inbox);
  return { pending: row?.pending ?? 0, ready: row?.ready ?? 0 };
}

export interface Claim {
  host: string;
  inbox: string;
  /** The same key gets the same outcomes again, so that a crash between claiming and journalling loses none. */
  key: string;
  workerId?: string;
  /** Claims nothing while any worker is pending. */
  afterAll: boolean;
  maxCount: number;
  /** The first outcome is claimed whatever its size. */
  maxSize: number;
  sizeOf(outcome: WorkerOutcome): number;
}

export interface Claimed extends InboxCounts {
  outcomes: (WorkerRow & { outcome: WorkerOutcome })[];
  /** Whether what was asked for is still at work. */
  outstanding: boolean;
}

export function* claimOutcomes(claim: Claim): Operation<Claimed> {
  const { host, inbox, key, workerId } = claim;
  const [first = inbox] = talliesOf(inbox);
  if (first !== inbox) yield* countInbox(host, first, true);
  const { pending, ready } = yield* countInbox(host, inbox, true);
  const named = workerId ? yield* findWorker(host, workerId) : undefined;
  const outstanding = named ? named.landed === null : pending > 0;

  const earlier = yield* all<WorkerRow>(
    `SELECT ${workerColumns} FROM workers WHERE claimed_by = ? ORDER BY landed`,
    key,
  );
  let candidates = earlier;
  if (earlier.length === 0 && ready > 0 && !(claim.afterAll && outstanding)) {
    if (named) candidates = named.landed !== null && named.claimedBy === null ? [named] : [];
    else candidates = yield* earliestReady(claim);
  }

  const outcomes: Claimed["outcomes"] = [];
  let size = 0;
  let read = new Map<string, WorkerOutcome>();
  for (const [index, worker] of candidates.entries()) {
    if (!read.has(worker.runId))
      read = yield* latestOutcomes(candidates.slice(index, index + longestList).map(({ runId }) => runId));
    const outcome = read.get(worker.runId) as WorkerOutcome;
    size += claim.sizeOf(outcome);
    if (size > claim.maxSize && outcomes.length > 0 && candidates !== earlier) break;
    outcomes.push({ ...worker, outcome });
  }
  if (candidates === earlier || outcomes.length === 0) return { outcomes, pending, ready, outstanding };

  const workerIds = outcomes.map((worker) => worker.workerId);
  yield* executeIn(workerIds, "UPDATE workers SET claimed_by = ? WHERE host = ? AND worker_id IN (...)", key, host);
  yield* addReady(host, outcomes, -1);
  return { outcomes, pending, ready: ready - outcomes.length, outstanding };
}

function* earliestReady({ host, inbox, maxCount }: Claim): Operation<WorkerRow[]> {
  const ready = yield* unclaimedIn(host, inbox, "landed > 0 ORDER BY landed LIMIT ?", maxCount);
  return ready.sort((a, b) => Number(a.landed) - Number(b.landed)).slice(0, maxCount);
}

/** Puts back what was claimed under `key` and never handed over. */
export function* unclaim(host: string, key: string): Operation<void> {
  const restored = yield* all<{ inbox: string }>(
    "UPDATE workers SET claimed_by = NULL WHERE claimed_by = ? RETURNING inbox",
    key,
  );
  for (const tally of yield* addReady(host, restored, 1)) yield* notify(topics.inbox(host, tally));
}

/** Counts each of these workers into or out of those that are ready, and gives the rows that it changed. */
export function* addReady(host: string, workers: readonly { inbox: string }[], each: 1 | -1): Operation<string[]> {
  const changes = new Map<string, number>();
  for (const tally of workers.flatMap(({ inbox }) => talliesOf(inbox)))
    changes.set(tally, (changes.get(tally) ?? 0) + each);
  for (const [tally, change] of changes)
    yield* execute("UPDATE inboxes SET ready = ready + ? WHERE host = ? AND inbox = ?", change, host, tally);
  return [...changes.keys()];
}

import type { AgentRunStatus, Outcome, RunPhase, RunSpec, StopReason } from "../core/run.ts";
import type { Operation, SqlValue } from "../core/store.ts";
import type { Usage } from "../core/usage.ts";
import { readJournal } from "./entries.ts";
import { latestOutcomes } from "./outcomes.ts";
import { namelessMark } from "./retention.ts";
import { hasWords } from "./search.ts";
import { all, isAlive, livingOwners, one } from "./sql.ts";
import { subtreeUsage, toUsage, type UsageRow, usageColumns } from "./usage.ts";

/** What a list says of a run. */
export interface RunInfo {
  runId: string;
  parentRunId?: string;
  /** The id of the run at the root. */
  treeId: string;
  /** The name of the host. One that has none is `~` and an id. */
  host: string;
  account?: string;
  /** The session at the root of the tree. */
  sessionId: string;
  kind: "turn" | "worker";
  agentId: string;
  label: string;
  workerId?: string;
  depth: number;
  phase: RunPhase;
  /** Whether it is queued or running with no living process behind it. A worker that was left to a fleet's queue is not. */
  orphaned: boolean;
  /** Of its latest outcome. */
  status?: AgentRunStatus;
  stopReason?: StopReason;
  createdAt: number;
  startedAt?: number;
  endedAt?: number;
  /** This run's alone. */
  ownUsage: Usage;
}

/** A run with its task and its latest outcome. */
export interface RunDetail extends RunInfo, Partial<Omit<Outcome, "runId" | "usage">> {
  task: string;
  model: string;
  /** For the run and all that it started, up to now. */
  usage: Usage;
}

/** Picks runs. A run must pass every test that is given. */
export interface RunFilter {
  account?: string;
  sessionId?: string;
  treeId?: string;
  parentRunId?: string;
  agentId?: string;
  kind?: "turn" | "worker";
  phase?: RunPhase;
  status?: AgentRunStatus;
  /** Only runs that are not done. */
  open?: boolean;
  /** Only runs at the root of their tree. */
  roots?: boolean;
  /** Words that must all be in a run's task, id, worker id, agent or session. Case and accents do not count. */
  search?: string;
  /** Only runs of which a tool call was refused or denied. */
  refused?: boolean;
  /** Only runs that were created at or after this time. */
  since?: number;
  /** Only runs that were created at or before this time. */
  until?: number;
  /** Only runs older than the one with this id: pass the last id of a page to get the next. */
  before?: string;
  /** Default 100, or the whole tree when `treeId` is given. */
  limit?: number;
}

export type RunRow = Omit<RunInfo, "ownUsage" | "orphaned"> & UsageRow & { owner: string | null };

export const runColumns = `id AS "runId", parent_id AS "parentRunId", tree_id AS "treeId", host, account, session AS "sessionId", kind,
  agent_id AS "agentId", label, worker_id AS "workerId", depth, phase, status, stop_reason AS "stopReason", owner,
  created_at AS "createdAt", started_at AS "startedAt", ended_at AS "endedAt",
  ${usageColumns}`;

/** Holds a fleet's queued workers between nodes. It is alive on a fleet's store, and on no other. */
export const fleetQueue = "fleet-queue";

/** Gives the test of whether any of these runs is orphaned. `living` are those of their owners that live. */
export function* orphanTest<Run extends Pick<RunRow, "phase" | "kind" | "owner">>(
  runs: Run[],
  living: ReadonlySet<string | null>,
): Operation<(run: Run) => boolean> {
  const isUnowned = ({ phase, owner }: Run): boolean =>
    (phase === "queued" || phase === "running") && !living.has(owner);
  const awaitsNode = (run: Run): boolean => run.phase === "queued" && run.kind === "worker" && run.owner === null;
  const inFleet = runs.some(awaitsNode) && (yield* isAlive(fleetQueue));
  return (run) => isUnowned(run) && !(inFleet && awaitsNode(run));
}

export function* toInfos(rows: RunRow[]): Operation<RunInfo[]> {
  const isOrphaned = yield* orphanTest(rows, yield* livingOwners(rows));
  // Spelt out, since a list may have thousands of rows and a literal is many times quicker to make than a copy.
  return rows.map((row) => ({
    runId: row.runId,
    parentRunId: row.parentRunId ?? undefined,
    treeId: row.treeId,
    host: row.host,
    account: row.account ?? undefined,
    sessionId: row.sessionId,
    kind: row.kind,
    agentId: row.agentId,
    label: row.label,
    workerId: row.workerId ?? undefined,
    depth: row.depth,
    phase: row.phase,
    status: row.status ?? undefined,
    stopReason: row.stopReason ?? undefined,
    createdAt: row.createdAt,
    startedAt: row.startedAt ?? undefined,
    endedAt: row.endedAt ?? undefined,
    orphaned: isOrphaned(row),
    ownUsage: toUsage(row),
  }));
}

export function* findRun(runId: string): Operation<RunInfo | undefined> {
  return (yield* toInfos(yield* all<RunRow>(`SELECT ${runColumns} FROM runs WHERE id = ?`, runId)))[0];
}

export function* readSpec(runId: string): Operation<RunSpec | undefined> {
  const [start] = yield* readJournal(runId, 0, 1);
  return start?.type === "start" ? start.spec : undefined;
}

/** The epoch at which a run lies with no living owner. Undefined if it has one, or has ended. */
export function* unownedEpoch(runId: string): Operation<number | undefined> {
  const sql = "SELECT owner, epoch FROM runs WHERE id = ? AND ended_at IS NULL";
  const row = yield* one<{ owner: string | null; epoch: number }>(sql, runId);
  return row && !(yield* isAlive(row.owner)) ? row.epoch : undefined;
}

export function* describeRun(runId: string): Operation<RunDetail | undefined> {
  const info = yield* findRun(runId);
  const spec = yield* readSpec(runId);
  if (!info || !spec) return undefined;
  const outcome = info.status && (yield* latestOutcomes([runId])).get(runId);
  return { ...outcome, ...info, task: spec.task, model: spec.model, usage: yield* subtreeUsage(runId) };
}

/** What follows `WHERE` to pick the runs that pass a filter. */
export function matching(filter: RunFilter, host?: string): [sql: string, ...params: SqlValue[]] {
  const open = filter.open || (filter.phase && filter.phase !== "done");
  // An expression keeps SQLite from going through a session's or an agent's whole past for its few open runs.
  const unindexed = open ? " || ''" : "";
  const tests: [sql: string, value: SqlValue | undefined][] = [
    ["host = ?", host],
    // Ids sort by time, and a host with no name has no run older than its node.
    ["id > ?", host?.startsWith(namelessMark) ? host.slice(namelessMark.length) : undefined],
    [`session${unindexed} = ?`, filter.sessionId],
    ["account = ?", filter.account],
    ["tree_id = ?", filter.treeId],
    ["parent_id = ?", filter.parentRunId],
    [`agent_id${unindexed} = ?`, filter.agentId],
    ["kind = ?", filter.kind],
    ["phase = ?", filter.phase],
    ["status = ?", filter.status],
    ["id < ?", filter.before],
    ["created_at >= ?", filter.since],
    ["created_at <= ?", filter.until],
  ];
  const given = tests.filter((test): test is [string, SqlValue] => test[1] !== undefined);
  const conditions = given.map(([sql]) => sql);
  if (open) conditions.push("ended_at IS NULL");
  // These say nothing new, but let the database see that `troubled_runs` holds the answer.
  if (filter.phase === "paused") conditions.push("status = 'in_progress' AND status <> 'completed'");
  else if (filter.status && filter.status !== "completed") conditions.push("status <> 'completed'");
  if (filter.roots) conditions.push("parent_id IS NULL");
  if (filter.refused) conditions.push("refused = 1");
  const [wordTest, ...patterns] = hasWords(filter.search ?? "") ?? [];
  if (wordTest) conditions.push(wordTest);
  return [conditions.join(" AND ") || "1 = 1", ...given.map(([, value]) => value), ...patterns];
}

export type TurnState = Pick<RunInfo, "runId" | "phase" | "stopReason">;

/** The root turns of the sessions from `first` up to but not including `end`, newest first, that have begun or ended at or after `since`. */
export function* turnsOfSessions(
  host: string,
  account: string,
  [first, end]: [string, string],
  since: number,
  limit: number,
): Operation<TurnState[]> {
  // Only the range of sessions can use an index, so other accounts' runs are never read.
  return yield* all(
    `SELECT id AS "runId", phase, stop_reason AS "stopReason" FROM runs
     WHERE session >= ? AND session < ? AND host = ? AND account = ? AND kind = 'turn' AND id = tree_id
       AND COALESCE(ended_at, created_at) >= ? ORDER BY id DESC LIMIT ?`,
    ...[first, end, host, account, since, limit],
  );
}

/** Newest first. With no `host`, every host's. */
export function* listRuns(host: string | undefined, filter: RunFilter): Operation<RunInfo[]> {
  const [where, ...params] = matching(filter, host);
  const rows = yield* all<RunRow>(
    `SELECT ${runColumns} FROM runs WHERE ${where} ORDER BY id DESC LIMIT ?`,
    ...params,
    Math.min(filter.limit ?? (filter.treeId ? Infinity : 100), 2 ** 31 - 1),
  );
  return yield* toInfos(rows);
}

import type { RunSpec } from "../core/run.ts";
import { conversationIn, everyDefaultScope, turnScope } from "../core/session.ts";
import type { Operation } from "../core/store.ts";
import { dropLapsedApprovals } from "./approvals.ts";
import { deleteRuns, type StoredRun, selectRuns } from "./deletion.ts";
import { countInbox } from "./inboxes.ts";
import { isParked } from "./leases.ts";
import { all, execute, idsOf, isAlive, one } from "./sql.ts";

/** A host with no name is known by its node, behind this mark. */
export const namelessMark = "~";

/** The paused runs that end by themselves unless they are continued in time. */
export function* expiringHandles(host: string): Operation<{ runId: string; expiresAt: number }[]> {
  return yield* all(
    `SELECT id AS "runId", expires_at AS "expiresAt" FROM runs
     WHERE host = ? AND ended_at IS NULL AND expires_at IS NOT NULL`,
    host,
  );
}

export interface PruneRequest {
  /** Besides the trees of dead hosts that had no name. Undefined means every host. */
  host: string | undefined;
  /** Trees with any activity from this time on are kept. */
  before: number;
  /** Where the last batch stopped. */
  after: string;
  /** The tree that it left half deleted. */
  unfinished?: string;
}

export interface Pruned {
  trees: number;
  /** Absent after the last batch. */
  next?: Pick<PruneRequest, "after" | "unfinished">;
}

interface Root {
  id: string;
  kind: RunSpec["kind"];
  host: string;
  account: string | null;
  createdAt: number;
  conversation: string;
}

/** The most trees that a batch looks at, and the most runs that it deletes. */
const batchSize = 48;

/** Deletes one batch of old runs, so that other writers never wait long. */
export function* pruneTrees({ host, before, after, unfinished }: PruneRequest): Operation<Pruned> {
  if (after === "" && !unfinished) {
    yield* dropLapsedApprovals();
    yield* pruneChecklists(host, before);
  }
  const batch = yield* all<Root>(
    `SELECT id, kind, host, account, created_at AS "createdAt", COALESCE(conversation, turn_id) AS conversation FROM runs
     WHERE parent_id IS NULL AND id > ? ORDER BY id LIMIT ?`,
    after,
    batchSize,
  );
  // Ids sort by time, so the first tree that is too young ends the search.
  const roots = batch.filter((root) => root.createdAt <= before);
  let next: Pruned["next"] = roots.length === batchSize ? { after: (roots.at(-1) as Root).id } : undefined;
  const doomed = new Map<string, StoredRun[]>();
  const ended: Root[] = [];
  const living = new Map<string, string>();
  let room = batchSize;
  for (const [index, root] of roots.entries()) {
    const abandoned = yield* isAbandoned(root.host);
    const isOurs = abandoned || host === undefined || root.host === host;
    if (root.id !== unfinished) {
      if (!isOurs || (yield* mustKeep(root, before, abandoned))) continue;
      if (!living.has(root.conversation)) living.set(root.conversation, yield* latestLiving(root, before, abandoned));
      if (root.id <= (living.get(root.conversation) as string)) continue;
    }
    const runs = yield* all<StoredRun>(`${selectRuns} WHERE tree_id = ? ORDER BY id DESC LIMIT ?`, root.id, room + 1);
    const fits = runs.length <= room;
    // The root goes last, so that a tree which a crash leaves half deleted is found again.
    doomed.set(root.host, [...(doomed.get(root.host) ?? []), ...runs.filter(({ id }) => fits || id !== root.id)]);
    if (!fits) {
      next = { after: roots[index - 1]?.id ?? after, unfinished: root.id };
      break;
    }
    room -= runs.length;
    ended.push(root);
  }
  for (const [owner, runs] of doomed) yield* deleteRuns(owner, runs);
  for (const root of new Map(ended.map((root) => [root.conversation, root])).values()) yield* forgetConversation(root);
  for (const owner of new Set(ended.map((root) => root.host))) if (yield* isAbandoned(owner)) yield* forgetHost(owner);
  return { trees: ended.length, next };
}

/** Whether it had no name and has gone, so that no process can ever carry its runs on. */
export function* isAbandoned(host: string): Operation<boolean> {
  return host.startsWith(namelessMark) && !(yield* isAlive(host.slice(namelessMark.length)));
}

/** A turn of another loop has no run of its own, so its checklist goes by the time of its last edit. */
function* pruneChecklists(pruner: string | undefined, before: number): Operation<void> {
  const sql = "SELECT host, scope FROM checklists WHERE edited_at <= ?";
  for (const { host, scope } of yield* all<{ host: string; scope: string }>(sql, Math.floor(before))) {
    if (host !== (pruner ?? host) && !(yield* isAbandoned(host))) continue;
    const id = conversationIn(scope) as string;
    const { pending, ready } = yield* countInbox(host, scope);
    if (pending + ready === 0 && !(yield* one("SELECT 1 FROM runs WHERE id = ? OR conversation = ? LIMIT 1", id, id)))
      yield* forgetScope(host, scope);
  }
}

function isOpen(run: string): string {
  return `(${run}.ended_at IS NULL AND NOT ${isParked(run)})`;
}

function* mustKeep({ id }: Root, before: number, abandoned: boolean): Operation<boolean> {
  const wanted = `OR ${isOpen("runs")}
    OR (ended_at IS NOT NULL AND EXISTS (SELECT 1 FROM workers WHERE run_id = runs.id AND claimed_by IS NULL
        AND NOT EXISTS (SELECT 1 FROM runs AS collector WHERE collector.id = inbox)))
    OR EXISTS (SELECT 1 FROM callers JOIN runs AS caller ON caller.id = caller_id
               WHERE run_id = runs.id AND ${isOpen("caller")})`;
  const lastActive = `COALESCE(ended_at, (SELECT MAX(callers.created_at) FROM callers WHERE run_id = runs.id), created_at)`;
  const sql = `SELECT 1 FROM runs WHERE tree_id = ? AND (${lastActive} > ? ${abandoned ? "" : wanted}) LIMIT 1`;
  return (yield* one(sql, id, Math.floor(before))) !== undefined;
}

/**
 * The id of its conversation's latest run that is open or recent, or "". That may go on from any earlier journal. The
 * items of a batch do not, and may be very many, so the newest speaks for all.
 */
function* latestLiving({ kind, conversation }: Root, before: number, abandoned: boolean): Operation<string> {
  const sql = `SELECT id FROM (SELECT id, ended_at, created_at, phase, stop_reason FROM runs WHERE conversation = ?
      ${kind === "turn" ? "" : "ORDER BY id DESC LIMIT 1"}) AS later
    WHERE COALESCE(ended_at, created_at) > ? ${abandoned ? "" : `OR ${isOpen("later")}`} ORDER BY id DESC LIMIT 1`;
  return (yield* one<{ id: string }>(sql, conversation, Math.floor(before)))?.id ?? "";
}

function* forgetConversation({ host, account, conversation }: Root): Operation<void> {
  if (yield* one("SELECT 1 FROM runs WHERE conversation = ? LIMIT 1", conversation)) return;
  // A batch is a conversation with a budget, and no run of its own.
  yield* execute("DELETE FROM budgets WHERE id = ?", conversation);
  yield* forgetScope(host, everyDefaultScope + conversation);
  if (account !== null) yield* forgetScope(host, turnScope(conversation, account));
}

function* forgetScope(host: string, scope: string): Operation<void> {
  yield* execute("DELETE FROM checklists WHERE host = ? AND scope = ?", host, scope);
  yield* execute("DELETE FROM inboxes WHERE host = ? AND inbox = ? AND pending + ready = 0", host, scope);
}

/** What a dead host with no name kept outside its trees, which nobody can ask for again. */
function* forgetHost(host: string): Operation<void> {
  for (const table of ["inboxes", "checklists"]) yield* execute(`DELETE FROM ${table} WHERE host = ?`, host);
  yield* execute("DELETE FROM counters WHERE scope = ?", host);
  yield* execute("DELETE FROM artifacts WHERE id > ? AND id < ?", ...idsOf(host));
}

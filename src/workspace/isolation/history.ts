import { invalid, is, shape } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import type { Changes } from "../../core/lifecycle.ts";
import { land } from "../git/landing.ts";
import { exclusively } from "../git/lock.ts";
import { idOf, type RunRecord, readRecords, runIdsBelow, timeOf } from "../git/records.ts";
import { findRepository, namesOf, type Repository } from "../git/repository.ts";
import { snapshot } from "../git/snapshot.ts";
import { compare, type FileChange, merge, patchOf, pathsOf, treeOf, treesOf } from "../git/trees.ts";
import { changesOf, netChanges, netChangesOf, recordOf, unmergedOf, within } from "./net-changes.ts";
import { Worktree } from "./worktree.ts";

/** A run that changed files, with all its descendants. */
export interface ChangedRun {
  runId: string;
  /** When it last changed one, in milliseconds since 1970. */
  at: number;
  changed: string[];
  /** The ids of the runs among them whose work has not been merged. */
  kept: string[];
}

/** What an undo did. */
export interface Undone extends Changes {
  /** Files that changed while a command ran, perhaps by the user's hand. Those changes were left alone. */
  unsure?: string[];
}

/** The root runs whose changes to the files under `root` are on record, the latest first. */
export async function listChangedRuns(root: string): Promise<ChangedRun[]> {
  const repository = await open(root);
  const runs: ChangedRun[] = [];
  for (const runId of runIdsBelow(repository)) {
    const records = readRecords(repository, [runId]);
    const changed = namesOf(repository, pathsOf(netChanges(changesOf(records, runId))[0] ?? []));
    const kept = records.filter(({ pending }) => pending && !pending.inFolder).map(({ run }) => idOf(run));
    const at = Math.max(...records.map(timeOf));
    if (changed.length + kept.length > 0) runs.push({ runId, at, changed, kept });
  }
  return runs.sort((a, b) => b.at - a.at);
}

/**
 * What a run and its descendants changed, as a unified diff. For a worker whose work was kept aside, that is included.
 * It only reads, so it leaves the worktrees of a crashed process as they are.
 *
 * @example
 * console.log(await diffRun(".", result.runId));
 */
export async function diffRun(root: string, runId: string): Promise<string> {
  const repository = repositoryAt(root);
  const records = recordsAround(repository, runId);
  const lists = await netChangesOf(repository, records, runId);
  return (await Promise.all(lists.map((files) => patchOf(repository, files)))).join("");
}

/**
 * Takes back what a run and its descendants changed, and keeps every later change. If a later change is in the way,
 * nothing is touched, and `conflicts` names the files. What may be the user's own change is taken back only with `all`.
 *
 * @example
 * const { changed, conflicts } = await undoRun(".", result.runId);
 */
export async function undoRun(root: string, runId: string, options: { all?: boolean } = {}): Promise<Undone> {
  shape({ all: is.flag })(options, "undoRun");
  const repository = await open(root);
  return exclusively(repository, async () => {
    const records = recordsAround(repository, runId);
    const standing = changesOf(records, runId).filter(({ undone }) => !undone);
    const changes = standing.filter(({ unsure }) => options.all || !unsure);
    if (changes.some(({ into }) => recordOf(records, into)?.pending)) {
      throw invalid(`The changes of run ${runId} are in its caller's worktree, and have not reached your files.`);
    }
    for (const change of changes) change.undone = true;
    const reversed = (files: FileChange[]): FileChange[] =>
      files.map(({ path, before, after }) => ({ path, before: after, after: before }));
    const merged = await mergeAll(repository, netChanges(changes).map(reversed).reverse());
    const [left = []] = netChanges(standing.filter(({ undone }) => !undone));
    const unsure = left.length > 0 ? { unsure: namesOf(repository, pathsOf(left)) } : undefined;
    return { ...(await landAll(repository, merged, within(records, runId))), ...unsure };
  });
}

/**
 * Merges the work that a run left unmerged, and what an undo took back. It is refused whole as `undoRun` is, unless
 * `markers` is set. Then the files that conflict get markers, and `conflicts` names them.
 *
 * @example
 * const { changed, conflicts } = await applyRun(".", outcome.runId, { markers: true });
 */
export async function applyRun(root: string, runId: string, options: { markers?: boolean } = {}): Promise<Changes> {
  shape({ markers: is.flag })(options, "applyRun");
  const repository = await open(root);
  return exclusively(repository, async () => {
    const records = recordsAround(repository, runId);
    const undone = changesOf(records, runId).filter((change) => change.undone);
    for (const change of undone) change.undone = undefined;
    const own = recordOf(records, runId);
    if (own?.pending?.inFolder || own?.pending?.mending?.paths.length) throw invalid(`Run ${runId} is still at work.`);
    const merged = await mergeAll(repository, [...netChanges(undone), await unmergedOf(repository, own)]);
    // The record has what really changed, markers included, so that an undo can take just that back.
    if (own?.pending)
      Object.assign(own, { pending: undefined, changes: [...own.changes, { at: Date.now(), files: merged.last }] });
    const applied = await landAll(repository, merged, within(records, runId), options.markers);
    if (own) await new Worktree(repository, own.run).updateRefs();
    return applied;
  });
}

interface Merged {
  files: FileChange[];
  /** The part of `files` that came from the last list. */
  last: FileChange[];
  conflicts: string[];
}

/** What merging each list of changes in turn would do to the user's files. */
async function mergeAll(repository: Repository, lists: FileChange[][]): Promise<Merged> {
  const present = await snapshot(repository, repository.top, { forced: pathsOf(lists.flat()) });
  const conflicts = new Set<string>();
  let [previous, ours] = [present, present];
  for (const files of lists) {
    previous = ours;
    if (files.length === 0) continue;
    const [base, theirs] = await treesOf(repository, files);
    const merged = await merge(repository, { base, ours, theirs }, ["YOUR_FILES", "THE_RUN"]);
    for (const path of merged.conflicts) conflicts.add(path);
    // A binary file cannot hold both sides, so the run's goes beside the user's.
    const touched = new Set(pathsOf(await compare(repository, ours, merged.tree)));
    const beside = files
      .filter(({ path, after }) => after && merged.conflicts.includes(path) && !touched.has(path))
      .map(({ path, after }) => ({ path: `${path}~run-${after?.slice(-7)}`, after }));
    ours = beside.length > 0 ? await treeOf(repository, beside, "after", merged.tree) : merged.tree;
  }
  const [files, last] = await Promise.all([compare(repository, present, ours), compare(repository, previous, ours)]);
  return { files, last, conflicts: [...conflicts] };
}

/** Changes the user's files together with the `records`, or changes nothing. */
async function landAll(
  repository: Repository,
  { files, conflicts }: Merged,
  records: RunRecord[],
  markers = false,
): Promise<Changes> {
  const inConflict = conflicts.length > 0 ? { conflicts: namesOf(repository, conflicts) } : undefined;
  if (inConflict && !markers) return { changed: [], ...inConflict };
  const obstacle = await land(repository, { folder: repository.top, files, records });
  if (obstacle) return { changed: [], conflicts: namesOf(repository, [obstacle]) };
  return { changed: namesOf(repository, pathsOf(files)), ...inConflict };
}

function repositoryAt(root: string): Repository {
  is.task(root, "The workspace's root");
  const repository = findRepository(root);
  if (typeof repository === "string") throw invalid(`No changes are on record, because ${repository}.`);
  return repository;
}

/** Saves what a crash left in worktrees, so that the records are whole. */
async function open(root: string): Promise<Repository> {
  const repository = repositoryAt(root);
  await Worktree.removeAbandoned(repository);
  return repository;
}

/** The records of the whole tree that a run belongs to. */
function recordsAround(repository: Repository, runId: string): RunRecord[] {
  const rootIds = runIdsBelow(repository);
  for (const rootId of rootIds.includes(runId) ? [runId] : rootIds) {
    const records = readRecords(repository, [rootId]);
    if (records.some(({ run }) => run.includes(runId))) return records;
  }
  throw new LegateError("not-found", `No change of run ${runId} is on record in ${repository.top}.`);
}

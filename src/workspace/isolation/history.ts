import { invalid, is } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import type { Changes } from "../../core/lifecycle.ts";
import { land } from "../git/landing.ts";
import { exclusively } from "../git/lock.ts";
import { idOf, namesIn, type RunRecord, readTree, recordsFolder } from "../git/records.ts";
import { findRepository, namesOf, type Repository } from "../git/repository.ts";
import { snapshot } from "../git/snapshot.ts";
import { compare, type FileChange, merge, patchOf, pathsOf, treeOf } from "../git/trees.ts";
import { changesOf, netChanges, netChangesOf, unmergedOf } from "./net-changes.ts";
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

/** The root runs whose changes to the files under `root` are on record, the latest first. */
export async function listChangedRuns(root: string): Promise<ChangedRun[]> {
  const repository = await open(root);
  const runs: ChangedRun[] = [];
  for (const runId of await namesIn(recordsFolder(repository))) {
    const records = await readTree(repository, runId);
    const changed = namesOf(repository, pathsOf(netChanges(changesOf(records, runId))[0] ?? []));
    const kept = records.filter(({ pending }) => pending && !pending.inFolder).map(({ run }) => idOf(run));
    const at = Math.max(...records.map(({ changes, pending }) => pending?.at ?? changes.at(-1)?.at ?? 0));
    if (changed.length + kept.length > 0) runs.push({ runId, at, changed, kept });
  }
  return runs.sort((a, b) => b.at - a.at);
}

/**
 * What a run and its descendants changed, as a unified diff. For a worker whose work was kept aside, that is included.
 *
 * @example
 * console.log(await diffRun(".", result.runId));
 */
export async function diffRun(root: string, runId: string): Promise<string> {
  const repository = await open(root);
  const records = await recordsAround(repository, runId);
  const lists = await netChangesOf(repository, records, runId);
  return (await Promise.all(lists.map((files) => patchOf(repository, files)))).join("");
}

/**
 * Takes back what a run and its descendants changed, and keeps every later change. If a later change is in the way,
 * nothing is touched, and `conflicts` names the files.
 *
 * @example
 * const { changed, conflicts } = await undoRun(".", result.runId);
 */
export async function undoRun(root: string, runId: string): Promise<Changes> {
  const repository = await open(root);
  return exclusively(repository, async () => {
    const records = await recordsAround(repository, runId);
    const changes = changesOf(records, runId).filter(({ undone }) => !undone);
    if (changes.some(({ into }) => records.find(({ run }) => idOf(run) === into)?.pending)) {
      throw invalid(`The changes of run ${runId} are in its caller's worktree, and have not reached your files.`);
    }
    for (const change of changes) change.undone = true;
    const reversed = (files: FileChange[]): FileChange[] =>
      files.map(({ path, before, after }) => ({ path, before: after, after: before }));
    return applyAll(repository, netChanges(changes).map(reversed).reverse(), records);
  });
}

/** Merges the work that a run left unmerged, and what an undo took back. It is refused whole as `undoRun` is. */
export async function applyRun(root: string, runId: string): Promise<Changes> {
  const repository = await open(root);
  return exclusively(repository, async () => {
    const records = await recordsAround(repository, runId);
    const undone = changesOf(records, runId).filter((change) => change.undone);
    for (const change of undone) change.undone = undefined;
    const own = records.find(({ run }) => idOf(run) === runId);
    if (own?.pending?.inFolder || own?.pending?.mending?.paths.length) throw invalid(`Run ${runId} is still at work.`);
    const kept = await unmergedOf(repository, own);
    if (own?.pending)
      Object.assign(own, { pending: undefined, changes: [...own.changes, { at: Date.now(), files: kept }] });
    const applied = await applyAll(repository, [...netChanges(undone), kept], records);
    if (own) await new Worktree(repository, own.run).publish();
    return applied;
  });
}

/** Merges each list of changes in turn into the user's files, and lands the outcome with the `records`. */
async function applyAll(repository: Repository, lists: FileChange[][], records: RunRecord[]): Promise<Changes> {
  const { top: folder } = repository;
  const present = await snapshot(repository, folder, { forced: pathsOf(lists.flat()) });
  let ours = present;
  for (const files of lists.filter((list) => list.length > 0)) {
    const [base, theirs] = await Promise.all([treeOf(repository, files, "before"), treeOf(repository, files, "after")]);
    const { tree, conflicts } = await merge(repository, { base, ours, theirs });
    if (conflicts.length > 0) return { changed: [], conflicts: namesOf(repository, conflicts) };
    ours = tree;
  }
  const files = await compare(repository, present, ours);
  const obstacle = await land(repository, { folder, files, records });
  if (obstacle) return { changed: [], conflicts: namesOf(repository, [obstacle]) };
  return { changed: namesOf(repository, pathsOf(files)) };
}

async function open(root: string): Promise<Repository> {
  is.task(root, "The workspace's root");
  const repository = findRepository(root);
  if (typeof repository === "string") throw invalid(`No changes are on record, because ${repository}.`);
  await Worktree.sweep(repository);
  return repository;
}

/** The records of the whole tree that a run belongs to. */
async function recordsAround(repository: Repository, runId: string): Promise<RunRecord[]> {
  const rootIds = await namesIn(recordsFolder(repository));
  for (const rootId of rootIds.includes(runId) ? [runId] : rootIds) {
    const records = await readTree(repository, rootId);
    if (records.some(({ run }) => run.includes(runId))) return records;
  }
  throw new LegateError("not-found", `No change of run ${runId} is on record in ${repository.top}.`);
}

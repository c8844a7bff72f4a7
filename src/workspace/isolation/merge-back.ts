import { git } from "../git/git.ts";
import { land } from "../git/landing.ts";
import type { Pending, RunRecord, Work } from "../git/records.ts";
import { fromRoot } from "../git/repository.ts";
import { snapshot } from "../git/snapshot.ts";
import { compare, merge, pathsOf } from "../git/trees.ts";
import { conflictNote, markUnmended, unmended, workerLabels } from "./conflicts.ts";
import type { MendingQueue } from "./mending-queue.ts";
import { workIn } from "./work.ts";
import type { Worktree } from "./worktree.ts";

/** The files that a run works on: a worktree's, or else the user's. */
export interface Checkout {
  folder: string;
  worktree?: Worktree;
}

export interface MergeJob {
  worktree: Worktree;
  folder: string;
  target: Checkout;
  /** How often the run has been sent back to work. */
  retries: number;
  queue: MendingQueue;
  store: string | undefined;
}

export type MergeResult = { retry: string } | { after: Promise<unknown> } | { landed: string[] };

/** How often a merge starts again because a file changed under it. */
const mostTries = 5;

/** Merges a worker's files into its caller's, or shows it the conflicts, or sets its work aside. Needs the lock. */
export async function mergeBack(job: MergeJob): Promise<MergeResult> {
  const { worktree, folder, target, retries, queue } = job;
  const { repository } = worktree;
  const record = worktree.record();
  const { pending } = record;
  if (!pending) return { landed: [] };
  const work = await workIn(repository, folder, pending);
  const { mending } = pending;
  if (mending?.paths.length) {
    // A crash may have come between showing the conflicts and telling the model.
    if (retries <= mending.retries && work.tree === pending.tree)
      return showConflicts(job, pending.commit, mending.paths);
    const left = unmended(folder, mending.paths);
    // One reminder costs less than the work that would be lost.
    if (left.length > 0 && retries <= mending.retries + 1) return { retry: noteOn(job, left, true) };
    if (left.length > 0) return setAside(worktree, pending, mending.original, left);
  }

  const paths = pathsOf(await compare(repository, work.base, work.tree));
  const turn = queue.turnOf(worktree.id, target.folder, paths);
  if (turn) return { after: turn };

  let obstacle: string | undefined;
  for (let tries = 0; tries < mostTries; tries++) {
    const trial = await tryMerge(job, work, paths);
    if (trial.conflicts.length === 0) {
      const files = await compare(repository, trial.ours, trial.tree);
      const changes = [...record.changes, { at: Date.now(), into: target.worktree?.id, files }];
      obstacle = await land(repository, { folder: target.folder, files, records: [{ run: record.run, changes }] });
      if (!obstacle) return { landed: pathsOf(files) };
    } else {
      const shown = await handOverConflicts(job, { ...record, pending }, trial);
      if ("retry" in shown) return shown;
      obstacle = shown.obstacle;
    }
  }
  return setAside(worktree, pending, work, [obstacle ?? ""]);
}

/** Puts the conflicts that a worker's kept work now has into its worktree, and gives the notice. Needs the lock. */
export async function reopenConflicts(job: MergeJob): Promise<string | undefined> {
  const { repository } = job.worktree;
  const { pending, ...record } = job.worktree.record();
  if (!pending) return undefined;
  const trial = await tryMerge(job, pending, pathsOf(await compare(repository, pending.base, pending.tree)));
  if (trial.conflicts.length === 0) return undefined;
  const shown = await handOverConflicts(job, { ...record, pending }, trial);
  return "retry" in shown ? shown.retry : undefined;
}

/** A merge of `work`, which changes `paths`, with `ours`, the caller's files. It has changed no file yet. */
interface TrialMerge {
  work: Work;
  paths: string[];
  ours: string;
  tree: string;
  conflicts: string[];
}

async function tryMerge(job: MergeJob, { base, tree }: Work, paths: string[]): Promise<TrialMerge> {
  const { worktree, target, store } = job;
  await target.worktree?.includeIgnored(target.folder, paths);
  // Forced, so that a file which the caller has and git ignores is merged, and never overwritten.
  const ours = await snapshot(worktree.repository, target.folder, { forced: paths, store });
  const merged = await merge(worktree.repository, { base, ours, theirs: tree }, workerLabels);
  return { work: { base, tree }, paths, ours, ...merged };
}

/** Gives the worker the outcome of a merge that has conflicts. Its work then counts from its caller's present files. */
async function handOverConflicts(
  job: MergeJob,
  record: Required<RunRecord>,
  { work, paths, ours, tree, conflicts }: TrialMerge,
): Promise<{ retry: string } | { obstacle: string }> {
  const { worktree, folder, target, retries, queue } = job;
  const { repository } = worktree;
  const mending = { paths: conflicts, retries, original: work };
  const commit = await worktree.commitOfBase(ours);
  const records = [{ ...record, pending: { ...record.pending, base: ours, commit, tree, mending } }];
  const obstacle = await land(repository, { folder, files: await compare(repository, work.tree, tree), records });
  if (obstacle) return { obstacle };
  queue.hold(worktree.id, target.folder, paths);
  return showConflicts(job, commit, conflicts);
}

async function showConflicts(job: MergeJob, commit: string, paths: string[]): Promise<{ retry: string }> {
  await git(job.folder, ["update-ref", "--no-deref", "HEAD", commit]);
  await git(job.folder, ["reset", "--quiet"]);
  markUnmended(job.folder, paths);
  return { retry: noteOn(job, paths) };
}

function noteOn({ worktree, folder }: MergeJob, paths: string[], again?: boolean): string {
  return conflictNote(folder, paths, (path) => fromRoot(worktree.repository, path), again);
}

/** Ends with `work` as what is kept. Needs the lock. */
export async function setAside(
  worktree: Worktree,
  pending: Pending,
  work: Work,
  conflicts: string[],
): Promise<MergeResult> {
  await worktree.update({ ...pending, ...work, inFolder: false, mending: undefined, conflicts });
  return { landed: [] };
}

import { git } from "../git/git.ts";
import { land } from "../git/landing.ts";
import type { Pending, Work } from "../git/records.ts";
import { fromRoot } from "../git/repository.ts";
import { snapshot } from "../git/snapshot.ts";
import { compare, merge, pathsOf } from "../git/trees.ts";
import { conflictNote, markUnmended, unmended } from "./conflicts.ts";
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
  const { worktree, folder, target, retries, queue, store } = job;
  const { repository } = worktree;
  const record = await worktree.record();
  const { pending } = record;
  if (!pending) return { landed: [] };
  const work = await workIn(repository, folder, pending);
  const { mending } = pending;
  if (mending?.paths.length) {
    // A crash may have come between showing the conflicts and telling the model.
    if (retries <= mending.retries && work.tree === pending.tree)
      return showConflicts(job, pending.commit, mending.paths);
    const left = unmended(folder, mending.paths);
    if (left.length > 0) return setAside(worktree, pending, mending.original, left);
  }

  const paths = pathsOf(await compare(repository, work.base, work.tree));
  const turn = queue.turnOf(worktree.id, target.folder, paths);
  if (turn) return { after: turn };
  await target.worktree?.adopt(target.folder, paths);

  let obstacle: string | undefined;
  for (let tries = 0; tries < mostTries; tries++) {
    // Forced, so that a file which the caller has and git ignores is merged, and never overwritten.
    const ours = await snapshot(repository, target.folder, { forced: paths, store });
    const { tree, conflicts } = await merge(repository, { base: work.base, ours, theirs: work.tree });
    if (conflicts.length === 0) {
      const files = await compare(repository, ours, tree);
      const changes = [...record.changes, { at: Date.now(), into: target.worktree?.id, files }];
      obstacle = await land(repository, { folder: target.folder, files, records: [{ run: record.run, changes }] });
      if (!obstacle) return { landed: pathsOf(files) };
    } else {
      const shown = { paths: conflicts, retries, original: work };
      const commit = await worktree.commitOfBase(ours);
      const records = [{ ...record, pending: { ...pending, base: ours, commit, tree, mending: shown } }];
      obstacle = await land(repository, { folder, files: await compare(repository, work.tree, tree), records });
      if (obstacle) continue;
      queue.hold(worktree.id, target.folder, paths);
      return showConflicts(job, commit, conflicts);
    }
  }
  return setAside(worktree, pending, work, [obstacle ?? ""]);
}

async function showConflicts({ worktree, folder }: MergeJob, commit: string, paths: string[]): Promise<MergeResult> {
  await git(folder, ["update-ref", "--no-deref", "HEAD", commit]);
  await git(folder, ["reset", "--quiet"]);
  markUnmended(folder, paths);
  return { retry: conflictNote(folder, paths, (path) => fromRoot(worktree.repository, path)) };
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

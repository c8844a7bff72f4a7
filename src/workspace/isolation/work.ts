import { gitLine, gitList, nulSeparated } from "../git/git.ts";
import type { Pending, Work } from "../git/records.ts";
import type { Repository } from "../git/repository.ts";
import { fileAt, liesIn, snapshot, storeFiles } from "../git/snapshot.ts";
import { compare, pathsOf, treeOf } from "../git/trees.ts";

/** What a worktree holds now, and what that is a change to. */
export async function workIn(repository: Repository, folder: string, pending: Pending): Promise<Work> {
  const take = (forced: string[]): Promise<string> =>
    snapshot(repository, folder, { without: pending.borrowed, forced });
  const [base, tree] = await Promise.all([baseOf(folder, pending), take(pending.forced)]);
  // A file that git has only stopped tracking was not deleted.
  const files = await compare(repository, base, tree);
  const untracked = pathsOf(files.filter(({ path, after }) => !after && fileAt(folder, path)));
  return { base, tree: untracked.length > 0 ? await take([...pending.forced, ...untracked]) : tree };
}

/**
 * A worker that resets to an older commit loses the user's later work from its files. That is no change of its own, so
 * its work counts from where its history parts from the commit that it was given.
 */
async function baseOf(folder: string, { base, commit }: Pending): Promise<string> {
  const fork = await gitLine(folder, ["merge-base", commit, "HEAD"]).catch(() => commit);
  return fork === commit ? base : gitLine(folder, ["rev-parse", `${fork}^{tree}`]);
}

/** Makes the coming changes to these paths part of the work, even where git ignores them. */
export async function withIgnored(
  repository: Repository,
  folder: string,
  pending: Pending,
  paths: string[],
): Promise<Pending> {
  const input = nulSeparated(paths.map((path) => `./${path}`));
  const ignored = new Set(await gitList(folder, ["check-ignore", "-z", "--stdin"], { input, mayDecline: true }));
  const borrowed = new Set(pending.borrowed);
  const isLeftOut = (path: string): boolean => ignored.has(`./${path}`) || liesIn(borrowed, path);
  const added = paths.filter((path) => isLeftOut(path) && !pending.forced.includes(path));
  if (added.length === 0) return pending;
  // Their present contents are what the worker started from.
  const present = Array.from(await storeFiles(repository, folder, added), ([path, after]) => ({ path, after }));
  const differing = await compare(repository, pending.base, await treeOf(repository, present, "after"));
  const files = differing.filter(({ before }) => !before);
  return {
    ...pending,
    base: await treeOf(repository, files, "after", pending.base),
    forced: [...pending.forced, ...added],
  };
}

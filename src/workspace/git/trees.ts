import { randomUUID } from "node:crypto";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { invalid } from "../../core/checks.ts";
import { workspaceLimits } from "../limits.ts";
import { git, gitLine, gitList, nulSeparated } from "./git.ts";
import { type Repository, scratchFolder } from "./repository.ts";

/** One file before and after a change, each as git's "mode id". A side on which there is no file is left out. */
export interface FileChange {
  path: string;
  before?: string;
  after?: string;
}

export type Side = "before" | "after";

/** Lends `work` the path of an index file that is nobody else's. */
export async function withIndex<T>(repository: Repository, work: (index: string) => Promise<T>): Promise<T> {
  const folder = scratchFolder(repository);
  await mkdir(folder, { recursive: true });
  const index = join(folder, randomUUID());
  try {
    return await work(index);
  } finally {
    await rm(index, { force: true });
  }
}

export async function addToIndex({ top }: Repository, index: string, files: FileChange[], side: Side): Promise<void> {
  const input = nulSeparated(files.flatMap((file) => (file[side] ? `${file[side]}\t${file.path}` : [])));
  await git(top, ["update-index", "-z", "--index-info"], { index, input });
}

/** A tree that holds one side of these files, on top of `base` if that is given. */
export function treeOf(repository: Repository, files: FileChange[], side: Side, base?: string): Promise<string> {
  return withIndex(repository, async (index) => {
    if (base) await git(repository.top, ["read-tree", base], { index });
    await addToIndex(repository, index, files, side);
    return gitLine(repository.top, ["write-tree"], { index });
  });
}

export function treesOf(repository: Repository, files: FileChange[]): Promise<[before: string, after: string]> {
  return Promise.all([treeOf(repository, files, "before"), treeOf(repository, files, "after")]);
}

/** The files that differ between two trees. */
export async function compare({ top }: Repository, from: string, to: string): Promise<FileChange[]> {
  if (from === to) return [];
  const output = await git(top, ["diff-tree", "-r", "-z", "--no-renames", from, to]);
  // A submodule's entry is no file.
  const entry = (mode = "", id = ""): string | undefined => (/^1[02]/.test(mode) ? `${mode} ${id}` : undefined);
  return Array.from(output.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g), (match) => ({
    path: match[5] ?? "",
    before: entry(match[1], match[3]),
    after: entry(match[2], match[4]),
  })).filter(({ before, after }) => before !== after);
}

/** Empty if there is none. */
export function findCommit({ top }: Repository, revision: string): Promise<string> {
  const args = ["rev-parse", "--quiet", "--verify", "--end-of-options", `${revision}^{commit}`];
  return gitLine(top, args, { mayDecline: true });
}

export function commitOf({ top }: Repository, tree: string, message: string, parent?: string): Promise<string> {
  return gitLine(top, ["commit-tree", "--no-gpg-sign", "-m", message, ...(parent ? ["-p", parent] : []), tree]);
}

/**
 * Carries the change from `base` to `theirs` over to `ours`. The tree has markers in the files that conflict, with the
 * two `labels` on them. Needs the lock.
 */
export async function merge(
  repository: Repository,
  { base, ours, theirs }: Record<"base" | "ours" | "theirs", string>,
  labels: readonly [ours: string, theirs: string],
): Promise<{ tree: string; conflicts: string[] }> {
  if (base === ours) return { tree: theirs, conflicts: [] };
  const { top } = repository;
  const parent = await commitOf(repository, base, "Base");
  const sides = await Promise.all([ours, theirs].map((tree) => commitOf(repository, tree, "Side", parent)));
  // git labels a side with the name that it was given. A ref in capitals belongs to one checkout, as MERGE_HEAD does.
  const changeRefs = (line: (label: string, side: number) => string): Promise<string> =>
    git(top, ["update-ref", "--stdin"], { input: labels.map(line).join("") });
  await changeRefs((label, side) => `update ${label} ${sides[side]}\n`);
  const args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ...labels];
  const [tree, ...conflicts] = await gitList(top, args, { mayDecline: true });
  await changeRefs((label) => `delete ${label}\n`);
  if (!tree) throw new Error("git merge-tree gave no tree.");
  return { tree, conflicts };
}

/** The changes as a unified diff. */
export async function patchOf(repository: Repository, files: FileChange[], ...flags: string[]): Promise<string> {
  const trees = await treesOf(repository, files);
  return git(repository.top, ["diff-tree", "--patch", "--find-renames", ...flags, ...trees], { read: readPatch });
}

/** git ends when its output is closed, which leaving the loop does. */
async function readPatch(output: Readable): Promise<string> {
  let patch = "";
  for await (const chunk of output.setEncoding("utf8")) {
    patch += chunk;
    if (patch.length > workspaceLimits.diffChars) {
      throw invalid(`The diff is over ${workspaceLimits.diffChars} characters. Ask for a part of it.`);
    }
  }
  return patch;
}

export function pathsOf(files: FileChange[]): string[] {
  return files.map(({ path }) => path);
}

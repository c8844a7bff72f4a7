import { existsSync, lstatSync, readFileSync, realpathSync, type Stats } from "node:fs";
import { copyFile, stat, utimes } from "node:fs/promises";
import { dirname, join } from "node:path";
import { storeTest } from "../access/off-limits.ts";
import { ifMissing } from "../access/real-path.ts";
import { isDraft } from "../files/atomic-write.ts";
import { workspaceLimits } from "../limits.ts";
import { git, gitLine, gitList, nulSeparated } from "./git.ts";
import { gitFolderOf, type Repository } from "./repository.ts";
import { withIndex } from "./trees.ts";

export interface SnapshotOptions {
  /** Files to take even if git ignores them. */
  forced?: readonly string[];
  /** Untracked files and folders to leave out. */
  without?: readonly string[];
  /** The path of the host's store, which is left out too. */
  store?: string;
  /** Is told which files and folders git ignores. */
  onIgnored?(paths: string[]): void;
}

/**
 * Stores what a checkout's files hold now as a git tree, with all that is unstaged or untracked. It works on a copy of
 * the index. The files of submodules and nested repositories become ordinary files, so they are merged like any other.
 */
export function snapshot(repository: Repository, folder: string, options: SnapshotOptions = {}): Promise<string> {
  const { forced = [], without = [], store, onIgnored } = options;
  return withIndex(repository, async (index) => {
    const list = (...flags: string[]): Promise<string[]> => gitList(folder, ["ls-files", "-z", ...flags], { index });
    const update = async (paths: string[], ...flags: string[]): Promise<unknown> =>
      paths.length && git(folder, ["update-index", ...flags, "-z", "--stdin"], { index, input: nulSeparated(paths) });

    await copyIndex(join(gitFolderOf(repository, folder), "index"), index).catch(ifMissing);
    const [modified, others, { hidden, unmerged, submodules }] = await Promise.all([
      list("--modified"),
      list("--others", "--exclude-standard"),
      list("--stage", "-v").then((entries) => specialEntries(folder, entries)),
    ]);
    for (const flag of ["--no-assume-unchanged", "--no-skip-worktree"]) await update(hidden, flag);

    const isStore = storeTest(folder, store);
    const leftOut = new Set(without);
    const isWanted = (path: string): boolean => !isStore(path) && !isDraft(path) && !liesIn(leftOut, path);
    // What a worker made is always taken. The user's data files would only swell the repository.
    const fits = (path: string): boolean =>
      folder !== repository.top || (fileAt(folder, path)?.size ?? 0) <= workspaceLimits.fileBytes;
    const untracked = await filesOf(folder, [...others, ...submodules].filter(isWanted));
    const taken = untracked.filter((path) => isWanted(path) && fits(path));

    const changed = [...forced, ...unmerged, ...hidden, ...modified, ...submodules, ...taken];
    const present = new Set(changed.filter((path) => fileAt(folder, path)));
    const gone = changed.filter((path) => !present.has(path));
    await update(gone, "--force-remove");
    await update([...present], "--add", "--remove", "--replace");
    const ignored = onIgnored && list("--others", "--ignored", "--exclude-standard", "--directory").then(onIgnored);
    return (await Promise.all([gitLine(folder, ["write-tree"], { index }), ignored]))[0];
  });
}

/**
 * Stores a few files as a snapshot would, ignored or not, and gives git's "mode id" of each that exists. The size of
 * the repository makes almost no difference.
 */
export async function storeFiles(
  repository: Repository,
  folder: string,
  paths: string[],
): Promise<Map<string, string>> {
  const present = paths.filter((path) => fileAt(folder, path));
  if (present.length === 0) return new Map();
  const entries = async (index?: string): Promise<[path: string, entry: string][]> => {
    const literal = present.map((path) => `:(literal)${path}`);
    const lines = await gitList(folder, ["ls-files", "-z", "--stage", "--", ...literal], { index });
    return lines.map((line) => [pathIn(line), line.split(" ", 2).join(" ")]);
  };
  // What git already has of a file can decide its mode and its line endings.
  const known = (await entries()).flatMap(([path, entry]) => ["--cacheinfo", `${entry.replace(" ", ",")},${path}`]);
  return withIndex(repository, async (index) => {
    await git(folder, ["update-index", "--add", "--remove", "--replace", ...known, "--", ...present], { index });
    return new Map(await entries(index));
  });
}

/** The path in a line of `git ls-files --stage`. */
function pathIn(line: string): string {
  return line.slice(line.indexOf("\t") + 1);
}

async function copyIndex(original: string, copy: string): Promise<void> {
  const { mtimeMs } = await stat(original);
  await copyFile(original, copy);
  // git rereads the files that are no older than the index, since their times cannot show a second change.
  const seconds = Math.floor(mtimeMs / 1000);
  await utimes(copy, seconds, seconds);
}

/** The entries that would not follow their files: those that git was told to overlook, conflicts and submodules. */
function specialEntries(folder: string, entries: string[]): Record<"hidden" | "unmerged" | "submodules", string[]> {
  const odd = entries.filter((entry) => !entry.startsWith("H 10"));
  const pathsWith = (mark: RegExp): string[] => odd.filter((entry) => mark.test(entry)).map(pathIn);
  return {
    hidden: pathsWith(/^[hsS]/).filter((path) => fileAt(folder, path)),
    unmerged: pathsWith(/^M/),
    submodules: pathsWith(/^. 160000/).filter((path) => existsSync(join(folder, path, ".git"))),
  };
}

/** Replaces each nested repository among `paths` with its files. */
async function filesOf(folder: string, paths: string[]): Promise<string[]> {
  const found: string[][] = [];
  for (const path of paths.map((listed) => listed.replace(/\/$/, ""))) {
    const inner = join(folder, path);
    if (fileAt(folder, path)) found.push([path]);
    else if (isRepository(inner)) {
      const names = await gitList(inner, ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
      found.push((await filesOf(inner, names)).map((name) => `${path}/${name}`));
    }
  }
  return found.flat();
}

/** Another worktree that the user keeps inside the checkout is a second copy of the project, and no part of it. */
function isRepository(folder: string): boolean {
  const link = join(folder, ".git");
  if (!existsSync(link)) return false;
  return !lstatSync(link).isFile() || !/[\\/]worktrees[\\/][^\\/]+$/.test(readFileSync(link, "utf8"));
}

/** The file or link at `path`, unless the way to it leads through a link. */
export function fileAt(folder: string, path: string): Stats | undefined {
  const absolute = join(folder, path);
  try {
    const stats = lstatSync(absolute);
    const isDirect = realpathSync.native(dirname(absolute)) === dirname(absolute);
    return isDirect && (stats.isFile() || stats.isSymbolicLink()) ? stats : undefined;
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}

/** Whether `path`, or a folder above it, is one of `paths`. */
export function liesIn(paths: ReadonlySet<string>, path: string): boolean {
  return paths.has(path) || (path.includes("/") && liesIn(paths, path.slice(0, path.lastIndexOf("/"))));
}

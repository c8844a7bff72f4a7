import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join, posix, resolve } from "node:path";
import { checkoutTop, nameWithin } from "../access/real-path.ts";
import { gitLocationVariables } from "./git.ts";

/** The user's checkout. Paths in this folder's modules are relative to its top, with forward slashes. */
export interface Repository {
  top: string;
  /** The workspace's root within it, which may be empty. */
  prefix: string;
  /** The git folder that all its worktrees share. */
  commonFolder: string;
  /** Where Legate keeps its records, inside the checkout's git folder. */
  stateFolder: string;
}

/** The checkout that holds `root`, or the reason why there is none to use. */
export function findRepository(root: string): Repository | string {
  const real = existsSync(root) ? realpathSync.native(root) : undefined;
  if (!real || !checkoutTop(real)) return `${root} is not in a git repository`;
  const env = { ...process.env, ...gitLocationVariables };
  const ask = (...args: string[]) => spawnSync("git", args, { cwd: real, env, encoding: "utf8", windowsHide: true });

  const [, major = "0", minor = "0"] = /(\d+)\.(\d+)/.exec(ask("version").stdout ?? "") ?? [];
  // Merging without a working tree came with this release.
  if (Number(major) * 1000 + Number(minor) < 2038) return "git 2.38 or later is not installed";
  const found = ask("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir");
  if (found.status !== 0) return `git cannot use ${root} (${found.stderr.split("\n", 1)[0]})`;
  const [top = "", gitFolder = "", commonFolder = ""] = found.stdout.split("\n").map((path) => resolve(path));
  const prefix = nameWithin(top, real) ?? "";
  if (prefix && ask("check-ignore", "--quiet", ".").status === 0) return `git ignores ${root}`;
  return { top, prefix, commonFolder, stateFolder: join(gitFolder, "legate") };
}

/**
 * Says why workers in `root` cannot have worktrees of their own, or gives `undefined` if they can.
 *
 * @example
 * const isolation = (await whyNoIsolation(".")) ? undefined : "worktree";
 */
export async function whyNoIsolation(root: string): Promise<string | undefined> {
  const found = findRepository(root);
  return typeof found === "string" ? found : undefined;
}

/** Tells this checkout from every other clone, wherever it is mounted and whatever its machine is called. */
export function identityOf({ stateFolder }: Repository): string {
  const folder = join(stateFolder, "identity");
  mkdirSync(folder, { recursive: true });
  // A file manager may leave names of its own here.
  const names = (): string[] => readdirSync(folder).filter((name) => /^\d+-/.test(name));
  if (names().length === 0) mkdirSync(join(folder, `${Date.now()}-${randomUUID().slice(0, 8)}`));
  // If two processes named it at once, both take the earlier name.
  return names().sort()[0] ?? "";
}

/** Where git keeps the index and HEAD of the user's checkout, or of one of our worktrees. */
export function gitFolderOf({ top, commonFolder, stateFolder }: Repository, folder: string): string {
  return folder === top ? dirname(stateFolder) : join(commonFolder, "worktrees", basename(folder));
}

/** Holds what is needed only for a moment, so that what a crash leaves there can be cleared away. */
export function scratchFolder({ stateFolder }: Repository): string {
  return join(stateFolder, "scratch");
}

/** A path of the checkout, as the workspace's tools name it. */
export function fromRoot({ prefix }: Repository, path: string): string {
  return posix.relative(`/${prefix}`, `/${path}`);
}

export function namesOf(repository: Repository, paths: string[]): string[] {
  return paths.map((path) => fromRoot(repository, path)).sort();
}

import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { workspaceLimits } from "../limits.ts";

/** A `catch` handler that turns "there is no such file" into `undefined`. */
export function ifMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}

/** The synchronous counterpart of `ifMissing`. */
export function unlessMissing<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    return ifMissing(error as NodeJS.ErrnoException);
  }
}

/**
 * Where an absolute path leads with every link followed, whether or not anything is there yet. Every tool call asks
 * this several times, and the disk answers far sooner than a thread of the pool would.
 */
export function realPath(path: string, hops = 0): string {
  const existing = unlessMissing(() => realpathSync.native(path));
  if (existing !== undefined || dirname(path) === path) return existing ?? path;
  const folder = realPath(dirname(path), hops);
  const leaf = join(folder, basename(path));
  if (!lstatSync(leaf, { throwIfNoEntry: false })?.isSymbolicLink()) return leaf;
  if (hops >= workspaceLimits.linkHops) throw Object.assign(new Error("Too many links"), { code: "ELOOP" });
  return realPath(resolve(folder, readlinkSync(leaf)), hops + 1);
}

/** Like `realPath`, but gives `undefined` if the way is closed, leads through a file or goes round in a circle. */
export function tryRealPath(path: string): string | undefined {
  try {
    return realPath(path);
  } catch {
    return undefined;
  }
}

/** The path itself, then each folder above it. */
export function* pathAndParents(path: string): Generator<string> {
  yield path;
  if (dirname(path) !== path) yield* pathAndParents(dirname(path));
}

/** The nearest folder at or above `path` that is the top of a git checkout. */
export function checkoutTop(path: string): string | undefined {
  return [...pathAndParents(path)].find((folder) => existsSync(join(folder, ".git")));
}

/** The folders whose settings and instructions apply in `root`: from the top of its checkout down to itself. */
export function projectFolders(root: string): string[] {
  const top = checkoutTop(root) ?? root;
  return [...pathAndParents(root)].filter((folder) => folder.length >= top.length).reverse();
}

/** The name of `path` within `root`, with forward slashes, or `undefined` if it lies outside. */
export function nameWithin(root: string, path: string): string | undefined {
  const parts = relative(root, path).split(sep);
  return parts[0] === ".." || isAbsolute(parts.join(sep)) ? undefined : parts.join("/");
}

/** One spelling for all the names that a case-insensitive disk takes for the same. */
export function foldCase(name: string): string {
  return name.normalize().toLowerCase();
}

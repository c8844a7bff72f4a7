import { existsSync } from "node:fs";
import { readlink, realpath } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { workspaceLimits } from "../limits.ts";

/** A `catch` handler that turns "there is no such file" into `undefined`. */
export function ifMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}

/** Where an absolute path leads with every link followed, whether or not anything is there yet. */
export async function realPath(path: string, hops = 0): Promise<string> {
  const existing = await realpath(path).catch(ifMissing);
  if (existing !== undefined || dirname(path) === path) return existing ?? path;
  const folder = await realPath(dirname(path), hops);
  const leaf = join(folder, basename(path));
  const danglingTarget = await readlink(leaf).catch(() => undefined);
  if (danglingTarget === undefined) return leaf;
  if (hops >= workspaceLimits.linkHops) throw Object.assign(new Error("Too many links"), { code: "ELOOP" });
  return realPath(resolve(folder, danglingTarget), hops + 1);
}

/** The path itself, then each folder above it. */
export function* lineage(path: string): Generator<string> {
  yield path;
  if (dirname(path) !== path) yield* lineage(dirname(path));
}

/** The nearest folder at or above `path` that is the top of a git checkout. */
export function checkoutTop(path: string): string | undefined {
  return [...lineage(path)].find((folder) => existsSync(join(folder, ".git")));
}

/** The folders whose settings and instructions apply in `root`: from the top of its checkout down to itself. */
export function projectFolders(root: string): string[] {
  const top = checkoutTop(root) ?? root;
  return [...lineage(root)].filter((folder) => folder.length >= top.length).reverse();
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

import { readlink, realpath } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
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

import { createHash } from "node:crypto";
import type { BigIntStats } from "node:fs";
import { stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { limits } from "../../core/limits.ts";
import { foldCase, pathAndParents } from "../access/real-path.ts";

/** The claims on a real path. Any two paths that name one file have at least one claim in common. */
export async function claimsOn(real: string): Promise<string[]> {
  const names = new Set([real]);
  if (await ignoresCase(real)) names.add(foldCase(real));
  const claims = [...names].map(fileClaim);
  const stats = await identify(real);
  if (stats?.isFile() && stats.nlink > 1n) claims.push(`inode:${stats.dev}:${stats.ino}`);
  return claims;
}

function fileClaim(path: string): string {
  const claim = `file:${path}`;
  return claim.length <= limits.keyChars ? claim : `file:#${createHash("sha256").update(path).digest("hex")}`;
}

function identify(path: string): Promise<BigIntStats | undefined> {
  return stat(path, { bigint: true }).catch(() => undefined);
}

/** Asks the disk, by spelling the nearest existing name in the other case. */
async function ignoresCase(real: string): Promise<boolean> {
  for (const path of pathAndParents(real)) {
    const name = basename(path);
    const respelt = name.replace(/[a-z]/i, (letter) => (letter < "a" ? letter.toLowerCase() : letter.toUpperCase()));
    const stats = respelt !== name && (await identify(path));
    if (stats) return (await identify(join(dirname(path), respelt)))?.ino === stats.ino;
  }
  return false;
}

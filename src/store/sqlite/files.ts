import { chmodSync, existsSync, mkdirSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

/** Makes the store's file if there is none, and gives its real path, beside which SQLite keeps its side files. */
export function createFile(path: string): string {
  // Never opened if it is there: closing any descriptor of a file drops all of the process's locks on it.
  if (!existsSync(path)) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(path, "", { flag: "a", mode: 0o600 });
  }
  const stats = statSync(path);
  if (stats.isDirectory()) throw new Error("it is a folder");
  // SQLite would take a device or a file of one byte for an empty database, and write over it.
  if (!stats.isFile() || stats.size === 1) throw new Error("file is not a database");
  return realpathSync(path);
}

/** For a blank file that is about to become a store. SQLite gives its side files the mode of the main one. */
export function keepPrivate(path: string): void {
  if (statSync(path).mode & 0o077) chmodSync(path, 0o600);
  ignoreInGit(path);
}

/** Names the store's own files, since the folder may also hold agent files that belong in git. */
function ignoreInGit(path: string): void {
  const rules = join(dirname(path), ".gitignore");
  const name = basename(path).replace(/[\\*?[\] ]/g, "\\$&");
  const existing = existsSync(rules) ? readFileSync(rules, "utf8") : undefined;
  if (existing?.split(/\r?\n/).some((line) => line === "*" || line === `/${name}`)) return;
  const lead = existing === undefined ? "/.gitignore\n" : existing.endsWith("\n") ? "" : "\n";
  writeFileSync(rules, `${lead}/${name}\n/${name}-*\n`, { flag: "a", mode: 0o600 });
}

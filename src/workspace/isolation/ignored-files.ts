import * as fs from "node:fs";
import { cp } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { workspaceLimits } from "../limits.ts";

/** Folders of installed packages, which are too large to copy and which tests only read. */
const packageFolders = ["node_modules", ".venv", "venv", "vendor", "bower_components", "Pods", "deps", ".yarn"];
/** What tools write into a folder of packages as they run. Each worktree makes its own. */
const caches = /^\.(?:cache|tmp|vite.*|package-lock\.json)$/;

/**
 * Gives a new worktree the ignored files that its tests may need, and returns their paths. Packages are linked, and
 * the rest is copied if it is small.
 */
export async function borrowIgnored(
  from: string,
  to: string,
  ignored: string[],
  linked: readonly string[],
): Promise<string[]> {
  const borrowed: string[] = [];
  for (const path of ignored.map((listed) => listed.replace(/\/$/, ""))) {
    const [source, target] = [join(from, path), join(to, path)];
    if (fs.lstatSync(target, { throwIfNoEntry: false })) continue;
    const isShared = [...packageFolders, ...linked].some((name) => name === path || name === basename(path));
    try {
      if (!isShared && !isSmall(source)) continue;
      fs.mkdirSync(dirname(target), { recursive: true });
      borrowed.push(path);
      if (isShared) link(source, target);
      else
        await cp(source, target, {
          recursive: true,
          verbatimSymlinks: true,
          preserveTimestamps: true,
          filter: isCopyable,
        });
    } catch (error) {
      // Build output comes and goes, and some of it belongs to other users.
      if (!["ENOENT", "EACCES"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
    }
  }
  return borrowed;
}

/**
 * Links each entry and not the folder, so that `npm ci` or `rm -r` in a worktree removes only links. An entry that is
 * a link itself is repeated as written, so that a monorepo's own packages resolve to the worktree's copies.
 */
function link(source: string, target: string): void {
  if (!fs.statSync(source).isDirectory()) {
    fs.symlinkSync(source, target);
    return;
  }
  fs.mkdirSync(target);
  for (const entry of fs.readdirSync(source, { withFileTypes: true }).filter(({ name }) => !caches.test(name))) {
    const [from, to] = [join(source, entry.name), join(target, entry.name)];
    if (entry.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(from), to);
    else if (entry.isDirectory() && /^(?:@|\.bin$)/.test(entry.name)) link(from, to);
    else if (entry.isDirectory()) fs.symlinkSync(from, to, "junction");
    else fs.copyFileSync(from, to, fs.constants.COPYFILE_FICLONE);
  }
}

function isSmall(path: string): boolean {
  const waiting = [path];
  let bytes = 0;
  for (const next of waiting) {
    const stats = fs.lstatSync(next);
    bytes += stats.size;
    if (stats.isDirectory()) for (const name of fs.readdirSync(next)) waiting.push(join(next, name));
    if (waiting.length > workspaceLimits.copiedFiles || bytes > workspaceLimits.fileBytes) return false;
  }
  return true;
}

function isCopyable(path: string): boolean {
  const stats = fs.lstatSync(path);
  return basename(path) !== ".git" && (stats.isFile() || stats.isDirectory() || stats.isSymbolicLink());
}

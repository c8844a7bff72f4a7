import { constants, lstatSync, readdirSync, readlinkSync, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { copyFile, mkdir, readdir, readlink, symlink } from "node:fs/promises";
import { basename, isAbsolute, join, resolve, sep } from "node:path";
import { nameWithin } from "../access/real-path.ts";
import { runnerFolders, type StartedLine, withPackageScripts } from "../commands/package-scripts.ts";
import { type ParsedCommand, targetsOf } from "../commands/shell-syntax.ts";
import { draftBeside } from "../files/atomic-write.ts";
import { liesIn } from "../git/snapshot.ts";

const managers =
  /^(?:npm|npx|pnpm|yarn|bun|bunx|patch-package|prisma|composer|bundle|pod|mix|go|uv|pip3?|poetry|pipenv|pdm|setup\.py)$/;
const changesPackages =
  /^(?:i|it|install|install-test|add|up|update|upgrade|remove|r|rm|un|uninstall|rb|rebuild|ddp|dedupe|prune|require|sync|vendor|generate|patch-package|dump-autoload|deps\.\w+|postinstall|prepare)$/;

/**
 * A worktree only links to the user's packages. Before a command writes in some, they become copies: those that it
 * names, or all of them for a package manager. `root` is where the command starts.
 */
export async function copyLinkedPackages(
  folder: string,
  root: string,
  borrowed: string[],
  line: ParsedCommand,
): Promise<void> {
  const lines = await withPackageScripts({ ...line, folder: root }, folder);
  const places = lines.flatMap(placesOf).flatMap((path) => nameWithin(folder, path) ?? []);
  // A pattern may match anything in the folder before it.
  const wholeFolders = lines.some(({ commands }) => commands.some(managesPackages))
    ? borrowed
    : places.flatMap((place) => /^(.*?)\/[^/]*[*?[{$]/s.exec(place)?.[1] ?? []);
  const whole = new Set(wholeFolders.filter((name) => liesIn(new Set(borrowed), name)));
  const meets = (name: string): boolean =>
    liesIn(whole, name) || places.some((place) => `${place}/`.startsWith(`${name}/`));

  const waiting = borrowed.filter(meets);
  for (const name of waiting) {
    const path = join(folder, name);
    const stats = lstatSync(path, { throwIfNoEntry: false });
    const entries = stats?.isDirectory() ? readdirSync(path) : [];
    waiting.push(...entries.map((entry) => `${name}/${entry}`).filter(meets));
    if (stats?.isSymbolicLink() && isBorrowed(path, name)) await replaceWithCopy(path);
  }
}

/** The folders that a line enters, and what it names for change from any of them. */
function placesOf(line: StartedLine): string[] {
  const entered: string[] = [];
  let current = line.folder;
  for (const words of line.commands) {
    const isCd = words[0] === "cd";
    for (const path of isCd ? words.slice(1, 2) : runnerFolders(words)) {
      // The text does not show whether an earlier `cd` still holds.
      entered.push(resolve(line.folder, path), resolve(current, path));
      if (isCd) current = resolve(current, path);
    }
  }
  const targets = targetsOf(line);
  return [...entered, ...[line.folder, ...entered].flatMap((from) => targets.map((word) => resolve(from, word)))];
}

/** A manager may come after another program, as in `timeout 60 npm install` or `python -m pip install`. */
function managesPackages(words: string[]): boolean {
  return words.some((word, index) => {
    const name = basename(word).replace(/@.*/, "");
    const args = words.slice(index + 1);
    if (args.length === 0) return /^(?:yarn|patch-package)$/.test(name) || (index === 0 && name === "bundle");
    const subcommands = args.filter((arg) => !arg.startsWith("-")).slice(0, 2);
    // Only Prisma's migrations write a client among the packages.
    if (name === "prisma" && subcommands[0] === "migrate") return true;
    return managers.test(name) && subcommands.some((arg) => changesPackages.test(arg));
  });
}

/** Such a link leads to the same name in another checkout. Links that the project made itself stay as they are. */
function isBorrowed(link: string, name: string): boolean {
  const target = readlinkSync(link);
  return (
    isAbsolute(target) &&
    resolve(target).endsWith(join(sep, name)) &&
    !!statSync(link, { throwIfNoEntry: false })?.isDirectory()
  );
}

async function replaceWithCopy(link: string): Promise<void> {
  const draft = draftBeside(link, "copy");
  rmSync(draft, { recursive: true, force: true });
  await copyFolder(realpathSync(link), draft);
  rmSync(link);
  renameSync(draft, link);
}

/** `fs.cp` takes one file at a time and looks at each several times, which is too slow for a folder of packages. */
async function copyFolder(from: string, to: string): Promise<void> {
  await mkdir(to);
  const copies = (await readdir(from, { withFileTypes: true })).map(async (entry) => {
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    if (entry.isDirectory()) await copyFolder(source, target);
    else if (entry.isSymbolicLink()) await symlink(await readlink(source), target);
    else if (entry.isFile()) await copyFile(source, target, constants.COPYFILE_FICLONE);
  });
  await Promise.all(copies);
}

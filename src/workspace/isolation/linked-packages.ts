import { constants, lstatSync, readdirSync, readlinkSync, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { copyFile, mkdir, readdir, readlink, symlink } from "node:fs/promises";
import { basename, isAbsolute, join, resolve, sep } from "node:path";
import { nameWithin } from "../access/real-path.ts";
import { withPackageScripts } from "../commands/package-scripts.ts";
import { type ParsedCommand, targetsOf } from "../commands/shell-syntax.ts";
import { draftBeside } from "../files/atomic-write.ts";
import { liesIn } from "../git/snapshot.ts";

const managers = /^(?:npm|npx|pnpm|yarn|bun|bunx|patch-package|prisma|composer|bundle|pod|mix|go|uv|pip3?|python3?)$/;
const changesPackages =
  /^(?:i|install|add|up|update|upgrade|remove|rm|uninstall|rebuild|dedupe|prune|require|sync|vendor|generate|migrate|patch-package|dump-autoload|deps\.\w+|postinstall|prepare)$/;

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
  const enteredBy = ({ commands }: ParsedCommand): string[] =>
    commands.flatMap(([program, path]) => (program === "cd" && path ? resolve(root, path) : []));
  const parsed = await withPackageScripts(line, [root, ...enteredBy(line)]);
  const entered = enteredBy(parsed);
  const named = [root, ...entered].flatMap((from) => targetsOf(parsed).map((word) => resolve(from, word)));
  const places = [...entered, ...named].flatMap((path) => nameWithin(folder, path) ?? []);
  // A pattern may match anything in the folder before it.
  const wholeFolders = parsed.commands.some(managesPackages)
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

function managesPackages(words: string[]): boolean {
  const [program = "", ...args] = words;
  const name = basename(program);
  if (words.length === 1) return /^(?:yarn|bundle|patch-package)$/.test(name);
  const subcommands = args.filter((word) => !word.startsWith("-")).slice(0, 2);
  return managers.test(name) && subcommands.some((word) => changesPackages.test(word));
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

import * as fs from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { pathAndParents, tryRealPath } from "../access/real-path.ts";
import { draftBeside } from "../files/atomic-write.ts";
import { usualEnding, withEndingsOf, withLf } from "../files/line-endings.ts";
import { git } from "./git.ts";
import { type RunRecord, readJson, writeJson, writeRecord } from "./records.ts";
import type { Repository } from "./repository.ts";
import { fileAt } from "./snapshot.ts";
import { addToIndex, type FileChange, type Side, withIndex } from "./trees.ts";

/** Files to change in a checkout, and the records that hold once all of them have changed. */
export interface Landing {
  folder: string;
  files: FileChange[];
  records: RunRecord[];
}

/** A file, or a link with its target as `bytes`. */
interface Content {
  bytes: Buffer;
  mode: number;
  isLink: boolean;
}

const stagingOf = ({ stateFolder }: Repository, name = ""): string => join(stateFolder, "landing", name);

/**
 * Changes all of the files or none. Both versions of each are staged first, beside a plan, and renaming the plan is the
 * one step that makes the landing count. Gives the path that was not as expected, if there is one. Needs the lock.
 */
export async function land(repository: Repository, landing: Landing): Promise<string | undefined> {
  try {
    const changed = await stage(repository, landing);
    if (changed) return changed;
    await writeJson(stagingOf(repository, "begun"), landing);
    for await (const obstacle of swap(repository, landing, "before", "after")) return obstacle;
    await rename(stagingOf(repository, "begun"), stagingOf(repository, "done"));
    return undefined;
  } finally {
    await repairLanding(repository);
  }
}

/** Takes back a landing that was only begun, and completes the records of one that was done. */
export async function repairLanding(repository: Repository): Promise<void> {
  if (!fs.existsSync(stagingOf(repository))) return;
  const begun = readJson<Landing>(stagingOf(repository, "begun"));
  // A file that was never reached, or that somebody has changed since, stays as it is.
  if (begun) for await (const _ of swap(repository, begun, "after", "before"));
  const done = readJson<Landing>(stagingOf(repository, "done"));
  for (const record of done?.records ?? []) await writeRecord(repository, record);
  // The plan goes first, since it must never outlast the staged files.
  for (const name of ["begun", "done", ""]) await rm(stagingOf(repository, name), { recursive: true, force: true });
}

/** Gives the path of a file that has changed since the snapshot, if there is one. */
async function stage(repository: Repository, { folder, files }: Landing): Promise<string | undefined> {
  for (const side of ["before", "after"] as const) {
    await mkdir(stagingOf(repository, side), { recursive: true });
    await withIndex(repository, async (index) => {
      await addToIndex(repository, index, files, side);
      await git(folder, ["checkout-index", "--all", `--prefix=${stagingOf(repository, side)}/`], { index });
    });
  }
  const [before, after] = [stagingOf(repository, "before"), stagingOf(repository, "after")];
  for (const { path } of files.filter((file) => file.before)) {
    const [actual, expected, next] = [read(folder, path), read(before, path), read(after, path)];
    if (!actual || !expected || withLf(textOf(actual)) !== withLf(textOf(expected))) return path;
    await nextTurn();
    if (actual.mode === expected.mode && actual.bytes.equals(expected.bytes)) continue;
    write(join(before, path), actual);
    if (next && !next.isLink && !actual.isLink) write(join(after, path), inStyleOf(actual, expected, next));
  }
  return undefined;
}

/** git knows little of a file's permissions, and may have been told to hide its line endings. Both are kept. */
function inStyleOf(actual: Content, expected: Content, next: Content): Content {
  const original = textOf(actual);
  const bytes = actual.bytes.equals(expected.bytes)
    ? next.bytes
    : Buffer.from(withEndingsOf(original, textOf(next), usualEnding(original)), "latin1");
  const mode = next.mode === expected.mode ? actual.mode : (actual.mode & ~0o111) | (next.mode & 0o111);
  return { bytes, mode, isLink: false };
}

/** Gives each file that holds its `from` side its `to` side, and yields the paths of the others. */
async function* swap(repository: Repository, { folder, files }: Landing, from: Side, to: Side): AsyncGenerator<string> {
  // Removals come first, since a file may take the place of a folder.
  for (const { path } of files.toSorted((a, b) => Number(!!a[to]) - Number(!!b[to]))) {
    await nextTurn();
    const target = join(folder, path);
    const [expected, next] = [read(stagingOf(repository, from), path), read(stagingOf(repository, to), path)];
    if (tryRealPath(dirname(target)) !== dirname(target)) {
      yield path;
      continue;
    }
    const draft = draftBeside(target, "landing");
    fs.rmSync(draft, { force: true });
    if (next) write(draft, next);
    // Nothing is awaited between the look and the change, which leaves an editor the least time to save in.
    const isExpected = expected
      ? read(folder, path)?.bytes.equals(expected.bytes)
      : !fs.lstatSync(target, { throwIfNoEntry: false });
    if (!isExpected) {
      fs.rmSync(draft, { force: true });
      yield path;
    } else if (next) fs.renameSync(draft, target);
    else remove(target, [folder, join(folder, repository.prefix)]);
  }
}

function read(folder: string, path: string): Content | undefined {
  const stats = fileAt(folder, path);
  if (!stats) return undefined;
  const isLink = stats.isSymbolicLink();
  const bytes = isLink ? fs.readlinkSync(join(folder, path), "buffer") : fs.readFileSync(join(folder, path));
  return { bytes, mode: stats.mode & 0o7777, isLink };
}

function textOf({ bytes }: Content): string {
  return bytes.toString("latin1");
}

function write(path: string, { bytes, mode, isLink }: Content): void {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.rmSync(path, { force: true });
  if (isLink) fs.symlinkSync(bytes, path);
  else {
    fs.writeFileSync(path, bytes, { mode });
    fs.chmodSync(path, mode);
  }
}

/** Removes a file and, as git does, the folders that this leaves empty. */
function remove(path: string, keptFolders: string[]): void {
  fs.unlinkSync(path);
  for (const folder of pathAndParents(dirname(path))) {
    if (keptFolders.includes(folder) || fs.readdirSync(folder).length > 0) return;
    fs.rmdirSync(folder);
  }
}

import { readdirSync, readFileSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { unlessMissing } from "../access/real-path.ts";
import { git, gitLine } from "./git.ts";
import type { Repository } from "./repository.ts";
import type { FileChange } from "./trees.ts";

/** A run's id, after those of its ancestors from the root on. */
export type RunPath = readonly string[];

/** Files that changed together: by one tool call, or by one merge. */
export interface Change {
  at: number;
  /** The run whose worktree they changed in. Left out for the user's checkout. */
  into?: string;
  files: FileChange[];
  /** They changed while a command ran that did not name them, so the change may be the user's own. */
  unsure?: boolean;
  undone?: boolean;
}

/** Two trees: what a worker started from, and what it had made of that when its work was last saved. */
export interface Work {
  base: string;
  tree: string;
}

/** The work of an isolated run that has not been merged. */
export interface Pending extends Work {
  /** When the work began. */
  at: number;
  /** The commit of `base` that its worktree was given as HEAD. */
  commit: string;
  /** Whether its worktree exists, and may hold more than `tree` does. */
  inFolder: boolean;
  /** What was brought into the worktree although git ignores it. */
  borrowed: string[];
  /** Ignored files that the worker wrote on purpose. */
  forced: string[];
  /** Set once it has been shown conflicts. `original` is its work from before that. */
  mending?: { paths: string[]; retries: number; original: Work };
  /** The conflicts that it ended with. */
  conflicts?: string[];
}

/** All that is kept about one run's changes. It is written only under the checkout's lock. */
export interface RunRecord {
  run: RunPath;
  changes: Change[];
  pending?: Pending;
}

export function idOf(run: RunPath): string {
  return run.at(-1) ?? "";
}

/** When the run last changed a file, or began its unmerged work. */
export function timeOf({ changes, pending }: RunRecord): number {
  return pending?.at ?? changes.at(-1)?.at ?? 0;
}

const recordName = "record.json";

/** A run's folder holds its record, if it has one, and the folders of its workers. */
export function recordsFolder({ stateFolder }: Repository, run: RunPath = []): string {
  return join(stateFolder, "runs", ...run);
}

/** These files are small, and most runs have none, which costs least when it is asked synchronously. */
export function readJson<T>(path: string): T | undefined {
  const text = unlessMissing(() => readFileSync(path, "utf8"));
  return text === undefined ? undefined : JSON.parse(text);
}

/** A reader or a crash finds the whole of the old value or of the new. */
export async function writeJson(path: string, value: unknown): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(`${path}.draft`, JSON.stringify(value), { flush: true });
  await rename(`${path}.draft`, path);
}

/** Leaves out drafts, and hidden files. */
export function namesIn(folder: string): string[] {
  return (unlessMissing(() => readdirSync(folder)) ?? []).filter((name) => !/^\.|\.draft$/.test(name));
}

/** The ids of the runs directly below `run`. A file there is its record, or a stray. */
export function runIdsBelow(repository: Repository, run: RunPath = []): string[] {
  const entries = unlessMissing(() => readdirSync(recordsFolder(repository, run), { withFileTypes: true })) ?? [];
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
}

function storedRecord(repository: Repository, run: RunPath): RunRecord | undefined {
  return readJson(join(recordsFolder(repository, run), recordName));
}

export function readRecord(repository: Repository, run: RunPath): RunRecord {
  return storedRecord(repository, run) ?? { run, changes: [] };
}

export function writeRecord(repository: Repository, record: RunRecord): Promise<void> {
  return writeJson(join(recordsFolder(repository, record.run), recordName), record);
}

/** The records of a run and of all its descendants. */
export function readRecords(repository: Repository, run: RunPath): RunRecord[] {
  const below = runIdsBelow(repository, run).flatMap((id) => readRecords(repository, [...run, id]));
  return below.concat(storedRecord(repository, run) ?? []);
}

export const objectsRef = (runId: string): string => `refs/legate/runs/${runId}`;

/** Points a ref at all that a record names, so that git's garbage collection spares it. */
export async function keepObjects({ top }: Repository, { run, changes, pending }: RunRecord): Promise<void> {
  const entries = changes.flatMap(({ files }) =>
    files.flatMap(({ before, after }) => [before ?? [], after ?? []].flat()),
  );
  const blobs = entries.map((entry) => entry.split(" ")[1]).map((id) => `100644 blob ${id}\t${id}\n`);
  const works = [pending ?? [], pending?.mending?.original ?? []].flat();
  const trees = works.flatMap(({ base, tree }) => [base, tree]).map((id) => `040000 tree ${id}\t${id}\n`);
  const input = [...new Set([...blobs, ...trees])].join("");
  if (input) await git(top, ["update-ref", objectsRef(idOf(run)), await gitLine(top, ["mktree"], { input })]);
}

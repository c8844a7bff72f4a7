import { messageOf } from "../../core/errors.ts";
import { exclusively } from "../git/lock.ts";
import { type RunPath, readRecord, writeRecord } from "../git/records.ts";
import { namesOf, type Repository } from "../git/repository.ts";
import { liesIn, snapshot, storeFiles } from "../git/snapshot.ts";
import { compare, type FileChange, pathsOf } from "../git/trees.ts";
import type { Checkout } from "./merge-back.ts";

interface DirectChange {
  repository: Repository;
  run: RunPath;
  checkout: Checkout;
  paths: string[];
  /** A command may change other files than the `paths` that it names. */
  isCommand: boolean | undefined;
  store: string | undefined;
}

/** Notes what runs change in files that are not their own worktree's. */
export class ChangeLog {
  /** For each command under way, the paths in its folder that others have changed meanwhile. */
  readonly #commands = new Set<{ folder: string; others: Set<string> }>();
  /** Where git cannot keep a record, only the names are remembered. */
  readonly #remembered = new Map<string, { names: Set<string>; reported?: boolean }>();

  /** Compares the files before and after `work`. It goes ahead even if git cannot, as with a read-only git folder. */
  async record<T>(change: DirectChange, work: () => Promise<T>): Promise<T> {
    const { repository, run, checkout, paths, isCommand } = change;
    const { folder } = checkout;
    const command = { folder, others: new Set<string>() };
    const changesSince = await exclusively(repository, () => {
      if (isCommand) this.#commands.add(command);
      return isCommand ? watchFolder(change) : watchFiles(change);
    }).catch(() => undefined);
    if (!changesSince) {
      this.#commands.delete(command);
      return this.remember(run, isCommand ? [] : namesOf(repository, paths), work);
    }
    // Announced first, or a command that ends just now would take this change for its own.
    if (!isCommand) this.announce(folder, paths);
    try {
      return await work();
    } finally {
      await exclusively(repository, async () => {
        const files = (await changesSince()).filter(({ path }) => !command.others.has(path));
        this.announce(folder, pathsOf(files));
        if (files.length > 0) await save(change, files);
      })
        .catch((error) =>
          process.emitWarning(`A change could not be recorded for diff and undo: ${messageOf(error)}`, "LegateWarning"),
        )
        .finally(() => this.#commands.delete(command));
    }
  }

  /** Tells the commands under way in `folder` that these changes are not theirs. */
  announce(folder: string, paths: string[]): void {
    for (const command of this.#commands)
      if (command.folder === folder) for (const path of paths) command.others.add(path);
  }

  async remember<T>(run: RunPath, names: string[], work: () => Promise<T>): Promise<T> {
    const result = await work();
    for (const id of run) {
      const entry = this.#remembered.get(id) ?? { names: new Set() };
      for (const name of names) entry.names.add(name);
      this.#remembered.set(id, entry);
    }
    return result;
  }

  recall(runId: string): string[] {
    const entry = this.#remembered.get(runId);
    if (entry) entry.reported = true;
    return [...(entry?.names ?? [])].sort();
  }

  /** A run that has only paused is not forgotten. */
  forget(runId: string): void {
    if (this.#remembered.get(runId)?.reported) this.#remembered.delete(runId);
  }
}

/** Gives what has changed since the watch began. */
type Watch = () => Promise<FileChange[]>;

async function watchFolder({ repository, checkout, store }: DirectChange): Promise<Watch> {
  const look = (): Promise<string> => snapshot(repository, checkout.folder, { store });
  const before = await look();
  return async () => compare(repository, before, await look());
}

async function watchFiles({ repository, checkout, paths }: DirectChange): Promise<Watch> {
  const before = await storeFiles(repository, checkout.folder, paths);
  return async () => {
    const after = await storeFiles(repository, checkout.folder, paths);
    return [...new Set(paths)]
      .map((path) => ({ path, before: before.get(path), after: after.get(path) }))
      .filter((file) => file.before !== file.after);
  };
}

function save({ repository, run, checkout: { worktree }, paths }: DirectChange, files: FileChange[]): Promise<void> {
  const named = new Set(paths);
  // The system does not say who wrote a file, and the user may have saved one while the command ran.
  const isSure = ({ path }: FileChange): boolean => !!worktree || liesIn(named, path);
  const at = Date.now();
  const changes = [
    { at, into: worktree?.id, files: files.filter(isSure) },
    { at, files: files.filter((file) => !isSure(file)), unsure: true },
  ];
  const record = readRecord(repository, run);
  record.changes.push(...changes.filter((change) => change.files.length > 0));
  return writeRecord(repository, record);
}

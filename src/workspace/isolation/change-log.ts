import { messageOf } from "../../core/errors.ts";
import { exclusively } from "../git/lock.ts";
import { type RunPath, readRecord, writeRecord } from "../git/records.ts";
import { namesOf, type Repository } from "../git/repository.ts";
import { liesIn, snapshot } from "../git/snapshot.ts";
import { compare, pathsOf } from "../git/trees.ts";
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
    const { repository, run, checkout, isCommand, store } = change;
    const paths = isCommand ? undefined : change.paths;
    const { folder, worktree } = checkout;
    const look = (): Promise<string> => snapshot(repository, folder, { forced: paths, onlyForced: !!paths, store });
    const watch = { folder, others: new Set<string>() };
    const before = await exclusively(repository, async () => {
      if (!paths) this.#commands.add(watch);
      return look();
    }).catch(() => undefined);
    if (!before) {
      this.#commands.delete(watch);
      return this.remember(run, paths && namesOf(repository, paths), work);
    }
    // Announced first, or a command that ends just now would take this change for its own.
    this.announce(folder, paths ?? []);
    try {
      return await work();
    } finally {
      const save = async (): Promise<void> => {
        const files = (await compare(repository, before, await look())).filter(
          ({ path }) => paths?.includes(path) ?? !watch.others.has(path),
        );
        if (files.length === 0) return;
        this.announce(folder, pathsOf(files));
        const record = await readRecord(repository, run);
        // The system does not say who wrote a file, and the user may have saved one while the command ran.
        const named = new Set(change.paths);
        const unsure = worktree ? [] : files.filter(({ path }) => !liesIn(named, path));
        const sure = worktree ? files : files.filter(({ path }) => liesIn(named, path));
        const at = Date.now();
        if (sure.length > 0) record.changes.push({ at, into: worktree?.id, files: sure });
        if (unsure.length > 0) record.changes.push({ at, files: unsure, unsure: true });
        await writeRecord(repository, record);
      };
      await exclusively(repository, save)
        .catch((error) =>
          process.emitWarning(`A change could not be recorded for diff and undo: ${messageOf(error)}`, "LegateWarning"),
        )
        .finally(() => this.#commands.delete(watch));
    }
  }

  /** Tells the commands under way in `folder` that these changes are not theirs. */
  announce(folder: string, paths: string[]): void {
    for (const command of this.#commands)
      if (command.folder === folder) for (const path of paths) command.others.add(path);
  }

  async remember<T>(run: RunPath, names: string[] | undefined, work: () => Promise<T>): Promise<T> {
    const result = await work();
    for (const id of run) {
      const entry = this.#remembered.get(id) ?? { names: new Set() };
      for (const name of names ?? []) entry.names.add(name);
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

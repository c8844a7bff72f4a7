import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { LegateError, messageOf } from "../../core/errors.ts";
import { storeTest } from "../access/off-limits.ts";
import { realPath } from "../access/real-path.ts";
import { git } from "../git/git.ts";
import { hasEnded, thisProcess } from "../git/holders.ts";
import { exclusively } from "../git/lock.ts";
import {
  idOf,
  keepObjects,
  namesIn,
  type Pending,
  type RunPath,
  type RunRecord,
  readJson,
  readRecord,
  writeJson,
  writeRecord,
} from "../git/records.ts";
import { gitFolderOf, type Repository } from "../git/repository.ts";
import { snapshot } from "../git/snapshot.ts";
import { commitOf, findCommit } from "../git/trees.ts";
import { inOrder } from "../in-order.ts";
import { markUnmended, unmended } from "./conflicts.ts";
import { borrowIgnored } from "./ignored-files.ts";
import { withIgnored, workIn } from "./work.ts";

/** Where worktrees go, and what they share with the user's checkout. */
export interface WorktreeOptions {
  /** Default `legate/worktrees` under `$XDG_STATE_HOME`, or under `~/.local/state`. */
  folder?: string;
  /** Names or paths of ignored files and folders to link into each worktree, as `node_modules` is. */
  link?: readonly string[];
}

/** Is written before a worktree's first file and removed after its last, so that a crash can hide none. */
interface Marker {
  run: RunPath;
  folder: string;
  holder: string;
}

export const keptRef = (runId: string): string => `refs/legate/kept/${runId}`;

const markersFolder = ({ stateFolder }: Repository): string => join(stateFolder, "worktrees");

/** One run's private copy of the checkout. Its work can be saved in git at any time, and the folder made again. */
export class Worktree {
  readonly repository: Repository;
  readonly run: RunPath;
  readonly id: string;
  readonly #markerPath: string;

  constructor(repository: Repository, run: RunPath) {
    this.repository = repository;
    this.run = run;
    this.id = idOf(run);
    this.#markerPath = join(markersFolder(repository), this.id);
  }

  /** Saves and removes the worktrees of processes that have ended. */
  static async removeAbandoned(repository: Repository): Promise<void> {
    for (const id of namesIn(markersFolder(repository))) {
      const marker = markerAt(join(markersFolder(repository), id));
      if (!marker || !hasEnded(marker.holder)) continue;
      await new Worktree(repository, marker.run).saveAndRemoveIf(hasEnded).catch(warnOfLeftover(marker));
    }
  }

  record(): RunRecord {
    return readRecord(this.repository, this.run);
  }

  update(pending: Pending | undefined): Promise<void> {
    return writeRecord(this.repository, { ...this.record(), pending });
  }

  /** Gives the folder, and first makes it if need be: from the run's saved work, or else from `source`. */
  open(source: () => Promise<string>, options: WorktreeOptions, store: string | undefined): Promise<string> {
    return inOrder(this.#markerPath, async () => {
      const held = this.#marker();
      if (held?.holder === thisProcess && this.#isIn(held)) return held.folder;
      const from = await source();
      const folder = held?.folder ?? realPath(join(this.#home(options), `legate-${this.id}`));
      const begun = await exclusively(this.repository, () => this.#begin(folder, from, store));
      if (!begun) return folder;

      const { pending, ignored } = begun;
      // The files are the run's work, and the index then goes back to its base, so that `git diff` shows that work.
      await git(folder, ["-c", "checkout.workers=0", "read-tree", "--reset", "-u", pending.tree]);
      if (pending.tree !== pending.base) await git(folder, ["reset", "--quiet"]);
      await mkdir(join(folder, this.repository.prefix), { recursive: true });
      const borrowed = await borrowIgnored(from, folder, ignored, options.link ?? []);
      markUnmended(folder, pending.mending?.paths ?? []);
      await exclusively(this.repository, () => this.update({ ...pending, borrowed, inFolder: true }));
      return folder;
    });
  }

  /** Registers an empty worktree, unless a whole one is there to take over. */
  async #begin(
    folder: string,
    from: string,
    store: string | undefined,
  ): Promise<{ pending: Pending; ignored: string[] } | undefined> {
    const { repository, run } = this;
    const marker = { run, folder, holder: thisProcess };
    await writeJson(this.#markerPath, marker);
    if (this.#isIn(marker)) return undefined;
    const { pending: saved } = this.record();
    if (saved?.inFolder) {
      await this.update({ ...saved, inFolder: false });
      throw new LegateError("failed", `The worktree ${folder} has vanished with its edits. They must be made again.`);
    }
    await this.#discard(folder);
    await remove(discarded(folder));
    const isStore = storeTest(from, store);
    let ignored: string[] = [];
    const onIgnored = (paths: string[]): void => {
      ignored = paths.filter((path) => !isStore(path));
    };
    const [seen, head] = await Promise.all([
      snapshot(repository, from, { store, onIgnored }),
      findCommit(repository, "HEAD"),
    ]);
    const work = saved ?? { at: Date.now(), base: seen, tree: seen, inFolder: false, borrowed: [], forced: [] };
    const commit = await this.commitOfBase(work.base, head);
    await git(repository.top, ["worktree", "add", "--detach", "--no-checkout", folder, commit]);
    return { pending: { ...work, commit, conflicts: undefined }, ignored };
  }

  /** With the user's uncommitted changes in HEAD, a worker's `git checkout .` or `git reset` cannot take them back. */
  async commitOfBase(base: string, head?: string): Promise<string> {
    const parent = head ?? (await findCommit(this.repository, "HEAD"));
    return commitOf(this.repository, base, "The files as this worker found them", parent);
  }

  /** Is called before these paths change, in case git ignores them. Needs the lock. */
  async includeIgnored(folder: string, paths: string[]): Promise<void> {
    const { pending } = this.record();
    const widened = pending && (await withIgnored(this.repository, folder, pending, paths));
    if (widened !== pending) await this.update(widened);
  }

  /** Saves the work and removes the folder, if its holder passes the test. */
  saveAndRemoveIf(test: (holder: string) => boolean): Promise<void> {
    const { repository } = this;
    return inOrder(this.#markerPath, async () => {
      if (!existsSync(this.#markerPath)) return;
      const marker = await exclusively(repository, async () => {
        const held = this.#marker();
        if (!held || !test(held.holder)) return undefined;
        if (this.#isIn(held)) await this.#save(held.folder);
        await this.updateRefs();
        return this.#discard(held.folder).then(() => held, warnOfLeftover(held));
      });
      if (!marker) return;
      // This takes as long as the checkout did, so other workers merge meanwhile. Another process may even reopen this one.
      const forget = async (): Promise<void> => {
        if (this.#marker()?.holder === marker.holder) await rm(this.#markerPath);
      };
      await remove(discarded(marker.folder)).then(() => exclusively(repository, forget), warnOfLeftover(marker));
    });
  }

  async #save(folder: string): Promise<void> {
    const pending = this.record().pending as Pending;
    const work = await workIn(this.repository, folder, pending);
    const mending = pending.mending && { ...pending.mending, paths: unmended(folder, pending.mending.paths) };
    await this.update(work.tree === work.base ? undefined : { ...pending, ...work, mending, inFolder: false });
  }

  /** Makes the run's refs agree with its record. Work that is not merged becomes a commit that git can show or pick. */
  async updateRefs(): Promise<void> {
    const { repository } = this;
    const record = this.record();
    await keepObjects(repository, record);
    const ref = keptRef(this.id);
    if (record.pending) {
      const { base, tree } = record.pending;
      const commit = await commitOf(repository, tree, `The work of run ${this.id}`, await this.commitOfBase(base));
      await git(repository.top, ["update-ref", ref, commit]);
    } else if (await git(repository.top, ["for-each-ref", ref])) await git(repository.top, ["update-ref", "-d", ref]);
  }

  #marker(): Marker | undefined {
    return readJson(this.#markerPath);
  }

  #isIn({ folder }: Marker): boolean {
    return !!this.record().pending?.inFolder && existsSync(join(folder, ".git"));
  }

  /** Test runners pass over paths that hold `.git`, and would run a worktree's tests too if it lay in the project. */
  #home({ folder }: WorktreeOptions): string {
    const state = process.env.XDG_STATE_HOME || join(homedir(), ".local", "state");
    return resolve(folder ?? join(state, "legate", "worktrees"));
  }

  /** Frees the folder's name. `git worktree remove` refuses a half-made worktree, and `prune` would also take the user's. */
  async #discard(folder: string): Promise<void> {
    await remove(gitFolderOf(this.repository, folder));
    if (!existsSync(folder)) return;
    await remove(discarded(folder));
    await rename(folder, discarded(folder));
  }
}

/** A marker is written whole, so what cannot be read as one is a stray, such as Thumbs.db. */
function markerAt(path: string): Marker | undefined {
  try {
    return readJson(path);
  } catch {
    return undefined;
  }
}

const discarded = (folder: string): string => `${folder}.old`;

function remove(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true, maxRetries: 5 });
}

/** A worktree that cannot be cleared away, as when a container wrote to it, fails no run. Its marker stays for a later try. */
function warnOfLeftover({ folder }: Marker): (error: unknown) => undefined {
  return (error) => {
    process.emitWarning(`Legate could not remove the worktree ${folder}: ${messageOf(error)}`, "LegateWarning");
  };
}

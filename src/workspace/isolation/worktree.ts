import { existsSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { LegateError } from "../../core/errors.ts";
import { storeTest } from "../access/off-limits.ts";
import { realPath } from "../access/real-path.ts";
import { git, gitLine, gitList, nulSeparated } from "../git/git.ts";
import { hasEnded, thisProcess } from "../git/holders.ts";
import { exclusively } from "../git/lock.ts";
import {
  idOf,
  namesIn,
  type Pending,
  pin,
  type RunPath,
  type RunRecord,
  readJson,
  readRecord,
  writeJson,
  writeRecord,
} from "../git/records.ts";
import type { Repository } from "../git/repository.ts";
import { fileAt, liesIn, snapshot } from "../git/snapshot.ts";
import { commitOf, compare, pathsOf, treeOf } from "../git/trees.ts";
import { inOrder } from "../in-order.ts";
import { markUnmended, unmended } from "./conflicts.ts";
import { borrowIgnored } from "./ignored-files.ts";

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

/** One run's private copy of the checkout. Its work can be put away in git at any time, and the folder made again. */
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

  /** Puts away the worktrees of processes that have ended. */
  static async sweep(repository: Repository): Promise<void> {
    for (const id of await namesIn(markersFolder(repository))) {
      const marker = await readJson<Marker>(join(markersFolder(repository), id));
      if (marker && hasEnded(marker.holder)) await new Worktree(repository, marker.run).putAwayIf(hasEnded);
    }
  }

  record(): Promise<RunRecord> {
    return readRecord(this.repository, this.run);
  }

  async update(pending: Pending | undefined): Promise<void> {
    await writeRecord(this.repository, { ...(await this.record()), pending });
  }

  /** Gives the folder, and first makes it if need be: from the run's saved work, or else from `source`. */
  open(source: () => Promise<string>, options: WorktreeOptions, store: string | undefined): Promise<string> {
    return inOrder(this.#markerPath, async () => {
      const held = await this.#marker();
      if (held?.holder === thisProcess && (await this.#isIn(held))) return held.folder;
      const from = await source();
      const folder = held?.folder ?? (await realPath(join(this.#home(options), `legate-${this.id}`)));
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
  async #begin(folder: string, from: string, store: string | undefined) {
    const { repository, run } = this;
    const marker = { run, folder, holder: thisProcess };
    await writeJson(this.#markerPath, marker);
    if (await this.#isIn(marker)) return undefined;
    const { pending: saved } = await this.record();
    if (saved?.inFolder) {
      await this.update({ ...saved, inFolder: false });
      throw new LegateError("failed", `The worktree ${folder} has vanished with its edits. They must be made again.`);
    }
    await this.#removeFolder(folder);
    const isStore = await storeTest(from, store);
    let ignored: string[] = [];
    const onIgnored = (paths: string[]): void => {
      ignored = paths.filter((path) => !isStore(path));
    };
    const seen = await snapshot(repository, from, { store, onIgnored });
    const pending: Pending = saved ?? {
      at: Date.now(),
      base: seen,
      tree: seen,
      inFolder: false,
      borrowed: [],
      forced: [],
    };
    const commit = await this.commitOfBase(pending.base);
    await git(repository.top, ["worktree", "add", "--detach", "--no-checkout", folder, commit]);
    return { pending: { ...pending, conflicts: undefined }, ignored };
  }

  /** With the user's uncommitted changes in HEAD, a worker's `git checkout .` or `git reset` cannot take them back. */
  async commitOfBase(base: string): Promise<string> {
    const head = await gitLine(this.repository.top, ["rev-parse", "--quiet", "--verify", "HEAD"], { mayDecline: true });
    return commitOf(this.repository, base, "The files as this worker found them", head);
  }

  /** What the folder holds now, as a tree. */
  async work(folder: string, { base, borrowed, forced }: Pending): Promise<string> {
    const tree = await snapshot(this.repository, folder, { without: borrowed, forced });
    // A file that git has only stopped tracking was not deleted.
    const files = await compare(this.repository, base, tree);
    const untracked = pathsOf(files.filter(({ path, after }) => !after && fileAt(folder, path)));
    if (untracked.length === 0) return tree;
    return snapshot(this.repository, folder, { without: borrowed, forced: [...forced, ...untracked] });
  }

  /** Makes changes to these paths part of the work, even where git ignores them. Needs the lock. */
  async adopt(folder: string, paths: string[]): Promise<void> {
    const { pending } = await this.record();
    if (!pending) return;
    const input = nulSeparated(paths.map((path) => `./${path}`));
    const ignored = new Set(await gitList(folder, ["check-ignore", "-z", "--stdin"], { input, mayDecline: true }));
    const borrowed = new Set(pending.borrowed);
    const added = paths.filter(
      (path) => (ignored.has(`./${path}`) || liesIn(borrowed, path)) && !pending.forced.includes(path),
    );
    if (added.length === 0) return;
    // Their present contents are what the worker started from.
    const present = await snapshot(this.repository, folder, { forced: added, onlyForced: true });
    const files = (await compare(this.repository, pending.base, present)).filter(
      ({ path, before }) => !before && added.includes(path),
    );
    const base = await treeOf(this.repository, files, "after", pending.base);
    await this.update({ ...pending, base, forced: [...pending.forced, ...added] });
  }

  /** Saves the work and removes the folder, if its holder passes the test. */
  putAwayIf(test: (holder: string) => boolean): Promise<void> {
    return inOrder(this.#markerPath, async () => {
      if (!existsSync(this.#markerPath)) return;
      await exclusively(this.repository, async () => {
        const marker = await this.#marker();
        if (!marker || !test(marker.holder)) return;
        const { pending } = await this.record();
        if (pending && (await this.#isIn(marker))) {
          const tree = await this.work(marker.folder, pending);
          const mending = pending.mending && {
            ...pending.mending,
            paths: unmended(marker.folder, pending.mending.paths),
          };
          await this.update(tree === pending.base ? undefined : { ...pending, tree, mending, inFolder: false });
        }
        await this.publish();
        await this.#removeFolder(marker.folder);
        await rm(this.#markerPath);
      });
    });
  }

  /** Makes the run's refs agree with its record. Work that is not merged becomes a commit that git can show or pick. */
  async publish(): Promise<void> {
    const { repository } = this;
    const record = await this.record();
    await pin(repository, record);
    const ref = keptRef(this.id);
    if (record.pending) {
      const { base, tree } = record.pending;
      const commit = await commitOf(repository, tree, `The work of run ${this.id}`, await this.commitOfBase(base));
      await git(repository.top, ["update-ref", ref, commit]);
    } else if (await git(repository.top, ["for-each-ref", ref])) await git(repository.top, ["update-ref", "-d", ref]);
  }

  #marker(): Promise<Marker | undefined> {
    return readJson(this.#markerPath);
  }

  async #isIn({ folder }: Marker): Promise<boolean> {
    return !!(await this.record()).pending?.inFolder && existsSync(join(folder, ".git"));
  }

  /** Test runners pass over paths that hold `.git`, and would run a worktree's tests too if it lay in the project. */
  #home({ folder }: WorktreeOptions): string {
    const state = process.env.XDG_STATE_HOME || join(homedir(), ".local", "state");
    return folder ?? join(state, "legate", "worktrees");
  }

  /** `git worktree remove` refuses a half-made worktree, and `prune` would also take the user's. */
  async #removeFolder(folder: string): Promise<void> {
    const registration = join(this.repository.commonFolder, "worktrees", `legate-${this.id}`);
    for (const path of [folder, registration]) await rm(path, { recursive: true, force: true, maxRetries: 5 });
  }
}

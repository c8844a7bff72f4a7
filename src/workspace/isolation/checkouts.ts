import { join, posix } from "node:path";
import { invalid } from "../../core/checks.ts";
import type { Changes, Confinement, RunFacts } from "../../core/lifecycle.ts";
import { callFacts, storePath, type ToolContext } from "../../core/tool.ts";
import type { ParsedCommand } from "../commands/shell-syntax.ts";
import { thisProcess } from "../git/holders.ts";
import { exclusively } from "../git/lock.ts";
import { idOf, keepObjects, type RunPath, readRecord, readRecords } from "../git/records.ts";
import { findRepository, identityOf, namesOf, type Repository } from "../git/repository.ts";
import { snapshot } from "../git/snapshot.ts";
import { pathsOf } from "../git/trees.ts";
import { inOrder } from "../in-order.ts";
import { ChangeLog } from "./change-log.ts";
import { copyLinkedPackages } from "./linked-packages.ts";
import { MendingQueue } from "./mending-queue.ts";
import { type Checkout, type MergeJob, mergeBack, reopenConflicts, setAside } from "./merge-back.ts";
import { netChangesOf, recordOf } from "./net-changes.ts";
import { pruneHistory } from "./prune.ts";
import { workIn } from "./work.ts";
import { keptRef, Worktree, type WorktreeOptions } from "./worktree.ts";

export interface IsolationOptions extends Pick<Confinement, "isolation"> {
  worktrees?: WorktreeOptions;
}

/** What a call says that it will change, relative to the root. */
interface Intent {
  names: string[];
  isCommand?: boolean;
}

/** Who is calling. */
interface Caller {
  /** Empty outside any run. */
  run: RunPath;
  /** The worktrees that it may see, whether or not they exist yet: its own or its nearest ancestor's first. */
  worktrees: Worktree[];
  store: string | undefined;
}

/** Decides whose files each run reads and changes, and settles its changes when it ends. */
export class Checkouts {
  readonly #root: string;
  readonly #options: IsolationOptions;
  readonly #log = new ChangeLog();
  readonly #queue = new MendingQueue();
  /** For each run that is using an ancestor's worktree, that ancestor's id. */
  readonly #ancestorsWorktrees = new Map<string, string>();
  #found: Repository | string | undefined;
  #identity: string | undefined;
  #pruned: Promise<void> | undefined;

  constructor(root: string, options: IsolationOptions) {
    this.#root = root;
    this.#options = options;
  }

  get repository(): Repository | undefined {
    this.#found ??= findRepository(this.#root);
    return typeof this.#found === "string" ? undefined : this.#found;
  }

  place(isolation: Confinement["isolation"]): string | undefined {
    if (!(isolation ?? this.#options.isolation) || !this.repository) return undefined;
    this.#identity ??= identityOf(this.repository);
    return this.#identity;
  }

  async isolates(context: ToolContext | undefined): Promise<boolean> {
    return (await runsOf(context)).some((run) => this.#isIsolated(run));
  }

  /** What the calling run sees, as a tree. In a worktree, `base` is what the work there started from. */
  async treeSeenBy(repository: Repository, context: ToolContext): Promise<{ tree: string; base?: string }> {
    const caller = await this.#caller(repository, context);
    const { folder, worktree } = await this.#checkout(repository, caller, false);
    return exclusively(repository, async () => {
      const pending = worktree?.record().pending;
      return pending ? workIn(repository, folder, pending) : { tree: await snapshot(repository, folder, caller) };
    });
  }

  /** The workspace's root within a worktree, or `undefined` if the call works on the user's own files. */
  async rootFor(context: ToolContext | undefined, changes: boolean): Promise<string | undefined> {
    if (!context || !(await this.isolates(context))) return undefined;
    if (!this.repository) {
      if (changes) throw invalid(`You are to work in a git worktree, but ${this.#found}. Tell the user.`);
      return undefined;
    }
    const caller = await this.#caller(this.repository, context);
    const { folder, worktree } = await this.#checkout(this.repository, caller, changes);
    if (worktree && worktree.id !== context.runId) this.#ancestorsWorktrees.set(context.runId, worktree.id);
    return worktree && join(folder, this.repository.prefix);
  }

  /** Keeps a command in a worktree from writing through its links to the user's packages. */
  async copyPackagesFor(context: ToolContext, command: ParsedCommand): Promise<void> {
    const { repository } = this;
    if (!repository) return;
    const { folder, worktree } = await this.#checkout(repository, await this.#caller(repository, context), true);
    const borrowed = worktree?.record().pending?.borrowed ?? [];
    if (borrowed.length === 0) return;
    await inOrder(folder, () => copyLinkedPackages(folder, join(folder, repository.prefix), borrowed, command));
  }

  /** Runs `work`, which changes the files of these `names`. A command may change any others too. */
  async change<T>(context: ToolContext, { names, isCommand }: Intent, work: () => Promise<T>): Promise<T> {
    const run = (await runsOf(context)).map(({ id }) => id);
    if (run.length === 0) return work();
    const { repository } = this;
    if (!repository) return this.#log.remember(run, isCommand ? [] : names, work);
    const caller = await this.#caller(repository, context);
    const checkout = await this.#checkout(repository, caller, true);
    const paths = names.map((name) => posix.join(repository.prefix, name));
    const { folder, worktree } = checkout;
    if (worktree && !isCommand) await exclusively(repository, () => worktree.includeIgnored(folder, paths));
    // A run's changes to its own worktree are recorded when they are merged.
    if (worktree?.id === context.runId) return work();
    return this.#log.record({ repository, run, checkout, paths, isCommand, store: caller.store }, work);
  }

  /** A worker that ended with conflicts finds them in its worktree when it is followed up. Gives the notice of that. */
  async reopen(context: ToolContext): Promise<string | undefined> {
    if (!(await this.isolates(context)) || !this.repository) return undefined;
    const caller = await this.#caller(this.repository, context);
    const [worktree] = caller.worktrees;
    if (worktree?.id !== context.runId || !worktree.record().pending?.conflicts) return undefined;
    const job = await this.#mergeJob(worktree, caller, 0);
    return exclusively(this.repository, () => reopenConflicts(job));
  }

  /** Merges the run's worktree if it has completed, and otherwise keeps its work aside. */
  async settle(
    context: ToolContext,
    { completed, retries }: { completed: boolean; retries: number },
  ): Promise<{ retry: string } | { after: Promise<unknown> } | Changes> {
    const { repository } = this;
    if (!repository) return { changed: this.#log.recall(context.runId) };
    const caller = await this.#caller(repository, context);
    const [worktree] = caller.worktrees;
    if (worktree?.id === context.runId) {
      const { pending } = worktree.record();
      if (completed && pending) {
        const job = await this.#mergeJob(worktree, caller, retries);
        const result = await exclusively(repository, () => mergeBack(job));
        if (!("landed" in result)) return result;
        this.#log.announce(job.target.folder, result.landed);
      }
      this.#queue.release(worktree.id);
      await worktree.saveAndRemoveIf(() => true);
      await dropUnmended(worktree);
    }
    if (caller.run.length === 1) {
      await Worktree.removeAbandoned(repository);
      this.#pruned ??= pruneHistory(repository);
      await this.#pruned;
    }
    return summarize(repository, caller.run, this.#log.recall(context.runId));
  }

  /** A paused run holds no worktree. It gets a new one from its saved work when it goes on. */
  async release(context: ToolContext): Promise<void> {
    const { runId } = context;
    this.#queue.release(runId);
    this.#ancestorsWorktrees.delete(runId);
    this.#log.forget(runId);
    // Nothing has been changed if nothing has looked for the repository.
    if (typeof this.#found !== "object") return;
    const repository = this.#found;
    const { run, worktrees } = await this.#caller(repository, context);
    const [worktree] = worktrees;
    if (worktree?.id !== runId) await keepObjects(repository, readRecord(repository, run));
    else if (![...this.#ancestorsWorktrees.values()].includes(runId))
      await worktree.saveAndRemoveIf((holder) => holder === thisProcess);
  }

  async #mergeJob(worktree: Worktree, caller: Caller, retries: number): Promise<MergeJob> {
    const { repository } = worktree;
    const { folder } = await this.#checkout(repository, caller, true);
    const target = await this.#checkout(repository, { ...caller, worktrees: caller.worktrees.slice(1) }, true);
    return { worktree, folder, target, retries, queue: this.#queue, store: caller.store };
  }

  #isIsolated({ kind, isolation, ended }: RunFacts): boolean {
    return kind === "worker" && !ended && (isolation ?? this.#options.isolation) === "worktree";
  }

  async #caller(repository: Repository, context: ToolContext): Promise<Caller> {
    const facts = await runsOf(context);
    const run = facts.map(({ id }) => id);
    const worktrees = facts.flatMap((one, depth) =>
      this.#isIsolated(one) ? new Worktree(repository, run.slice(0, depth + 1)) : [],
    );
    return { run, worktrees: worktrees.reverse(), store: context[storePath] };
  }

  /** Until a run changes something, it sees its caller's files. */
  async #checkout(repository: Repository, caller: Caller, changes: boolean): Promise<Checkout> {
    const [worktree, ...above] = caller.worktrees;
    if (!worktree) return { folder: repository.top };
    const callers = (): Promise<Checkout> => this.#checkout(repository, { ...caller, worktrees: above }, false);
    if (!changes && !worktree.record().pending) return callers();
    const source = async (): Promise<string> => (await callers()).folder;
    return { worktree, folder: await worktree.open(source, this.#options.worktrees ?? {}, caller.store) };
  }
}

/** The calling run and its ancestors, root first. */
export async function runsOf(context: ToolContext | undefined): Promise<readonly RunFacts[]> {
  return (await context?.[callFacts]?.runs()) ?? [];
}

/** A run that is stopped in the middle of mending keeps its work as it was before the markers. */
async function dropUnmended(worktree: Worktree): Promise<void> {
  const { pending } = worktree.record();
  const mending = pending?.mending;
  if (!mending?.paths.length || !pending) return;
  await exclusively(worktree.repository, async () => {
    await setAside(worktree, pending, mending.original, mending.paths);
    await worktree.updateRefs();
  });
}

async function summarize(repository: Repository, run: RunPath, unrecorded: string[]): Promise<Changes> {
  const id = idOf(run);
  const records = readRecords(repository, run);
  const pending = recordOf(records, id)?.pending;
  const [files = []] = await netChangesOf(repository, records, id);
  return {
    changed: [...new Set([...namesOf(repository, pathsOf(files)), ...unrecorded])],
    ...(pending && { kept: keptRef(id) }),
    ...(pending?.conflicts && { conflicts: namesOf(repository, pending.conflicts) }),
  };
}

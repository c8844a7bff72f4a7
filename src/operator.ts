import { is, isKey, shape } from "./core/checks.ts";
import type { JournalEntry } from "./core/entries.ts";
import { LegateError } from "./core/errors.ts";
import type { ApprovalDecision, ApprovalRequest } from "./core/events.ts";
import { checks } from "./options.ts";
import { outsideAnyCall } from "./runs/base/call-frames.ts";
import type { Caller } from "./runs/base/caller.ts";
import { findVisible } from "./runs/control/access.ts";
import { cancelWhole } from "./runs/control/cancel.ts";
import { startLeg } from "./runs/control/legs.ts";
import type { Runtime } from "./runs/runtime.ts";
import { hostCaller } from "./runs/start/host-caller.ts";
import { decide } from "./runs/tools/approvals.ts";
import { type Page, type PageRequest, readPage } from "./runs/tools/artifacts.ts";
import { openApprovals } from "./store/approvals.ts";
import { sendMail } from "./store/control.ts";
import { readJournal } from "./store/entries.ts";
import { describeRun, findRun, listRuns, type RunDetail, type RunFilter, type RunInfo } from "./store/queries.ts";
import { findRuns, listRoots, outline, type TreeTotals, totalsOf } from "./store/trees.ts";
import { type Overview, overviewOf } from "./timeline/overview.ts";
import { type ActiveRun, type RunTimeline, Timelines } from "./timeline/timelines.ts";

/** The run at the root of a tree, and the totals of all its runs. */
export interface TreeInfo extends ActiveRun {
  tree: TreeTotals;
}

export interface TimelineRequest {
  /** Leaves out the runs that do not pass. */
  filter?: RunFilter;
  offset?: number;
  /** Default 100. */
  limit?: number;
  /** With no `offset`, picks the page that holds this run. */
  around?: string;
}

export interface TreeTimeline {
  root: TreeInfo;
  /** Each parent is followed by its children. `level` is the number of a run's ancestors. */
  runs: (RunTimeline & { level: number })[];
  offset: number;
  /** How many runs pass the filter. */
  total: number;
}

const checkTimeline = shape({ filter: checks.runFilter, offset: is.countOrZero, limit: is.count, around: is.key });
const checkRange = shape({ offset: is.countOrZero, limit: is.count });
const checkPrune = shape({ olderThanMs: is.amount });

/** Reads and steers a whole store, whichever hosts and processes wrote it. The CLI and the inspector are built on it. */
export class Operator {
  readonly #runtime: Runtime;
  readonly #timelines: Timelines;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#timelines = new Timelines(runtime.node.store);
  }

  /** Newest first. */
  async listRuns(filter: RunFilter = {}): Promise<RunInfo[]> {
    checks.runFilter(filter, "The filter of listRuns");
    return this.#runtime.node.store.read(listRuns, undefined, filter);
  }

  async getRun(runId: string): Promise<RunDetail | undefined> {
    return isKey(runId) ? this.#runtime.node.store.read(describeRun, runId) : undefined;
  }

  /** How many runs are at work, waiting, queued and paused, and how full their pools are. */
  overview(): Promise<Overview> {
    return overviewOf(this.#runtime.node.store, this.#timelines);
  }

  /** The trees in which any run passes the filter, newest first. `before` and `limit` count trees. */
  async listTrees(filter: RunFilter = {}): Promise<TreeInfo[]> {
    checks.runFilter(filter, "The filter of listTrees");
    return this.#withTotals(await this.#runtime.node.store.read(listRoots, filter));
  }

  /** Where one run's time went, and what it is doing now. */
  async runTimeline(runId: string): Promise<RunTimeline> {
    return (await this.#timelines.withPast([await this.#find(runId)]))[0] as RunTimeline;
  }

  /** The same for a page of the tree that `runId` is in. */
  async treeTimeline(runId: string, request: TimelineRequest = {}): Promise<TreeTimeline> {
    checkTimeline(request, "The request of treeTimeline");
    const { store } = this.#runtime.node;
    const { treeId } = await this.#find(runId);
    const [root] = await this.#withTotals([await this.#find(treeId)]);
    if (!root) throw new LegateError("not-found", `The tree ${treeId} has just been pruned.`);
    const places = await store.read(outline, treeId, request.filter ?? {});
    const limit = request.limit ?? 100;
    const position = Math.max(
      0,
      places.findIndex((place) => place.runId === request.around),
    );
    const offset = request.offset ?? position - (position % limit);
    const page = places.slice(offset, offset + limit);
    const infos = await store.read(
      findRuns,
      page.map((place) => place.runId),
    );
    const timelines = new Map((await this.#timelines.withPast(infos)).map((run) => [run.runId, run]));
    const runs = page.flatMap(({ runId, level }) => {
      const run = timelines.get(runId);
      return run ? { ...run, level } : [];
    });
    return { root, runs, offset, total: places.length };
  }

  /** A run's journal, which holds its whole conversation and the time of everything in it. */
  async readJournal(runId: string, range: { offset?: number; limit?: number } = {}): Promise<JournalEntry[]> {
    checkRange(range, "The range of readJournal");
    await this.#find(runId);
    return this.#runtime.node.store.read(
      readJournal,
      runId,
      range.offset,
      Math.min(range.limit ?? Infinity, 2 ** 31 - 1),
    );
  }

  async readPage(artifactId: string, request: PageRequest = {}): Promise<Page> {
    checks.page(request, "The request of readPage");
    return readPage(this.#caller(), artifactId, request);
  }

  /** Ends a run and its descendants. Gives how many runs that was. */
  async cancel(runId: string): Promise<number> {
    await this.#find(runId);
    return this.#runtime.node.tasks.track(cancelWhole(this.#runtime, runId, "aborted"));
  }

  /** Leaves a message that the run reads before its next model call. */
  async steer(runId: string, message: string): Promise<{ delivered: boolean }> {
    is.task(message, "The message");
    await this.#find(runId);
    return { delivered: await this.#runtime.node.store.write(sendMail, runId, message) };
  }

  /** Queues a paused run's next leg for a host of its name, and does not wait for it. */
  async continue(runId: string, guidance?: string): Promise<void> {
    if (guidance !== undefined) is.text(guidance, "The guidance");
    const caller = this.#caller();
    await this.#runtime.node.tasks.track(
      startLeg(this.#runtime, caller, await findVisible(caller, runId, "handle"), guidance),
    );
  }

  listApprovals(): Promise<ApprovalRequest[]> {
    return this.#runtime.node.store.read(openApprovals, undefined);
  }

  async resolveApproval(id: string, decision: ApprovalDecision): Promise<void> {
    checks.decision(decision, "The decision");
    await decide(this.#runtime.node, undefined, id, decision);
  }

  /** Deletes finished trees with nothing unclaimed, and gives how many. The default age is the host's `retentionMs`. */
  async prune(options: { olderThanMs?: number } = {}): Promise<number> {
    checkPrune(options, "The options of prune");
    return this.#runtime.node.tasks.track(
      this.#runtime.pruner.prune(undefined, options.olderThanMs ?? this.#runtime.pruner.retentionMs),
    );
  }

  /** Leaves out a tree that was pruned meanwhile. */
  async #withTotals(roots: RunInfo[]): Promise<TreeInfo[]> {
    const totals = await this.#runtime.node.store.read(
      totalsOf,
      roots.map((root) => root.runId),
    );
    return (await this.#timelines.withPresent(roots)).flatMap((root) => {
      const tree = totals.get(root.runId);
      return tree ? { ...root, tree } : [];
    });
  }

  #caller(): Caller {
    return { ...outsideAnyCall(() => hostCaller(this.#runtime)), isOperator: true };
  }

  async #find(runId: string): Promise<RunInfo> {
    const run = isKey(runId) ? await this.#runtime.node.store.read(findRun, runId) : undefined;
    if (run) return run;
    throw new LegateError("not-found", `There is no run ${runId} in this store. It may have been pruned.`);
  }
}

import { invalid, is, isKey, listOf, oneOf, shape } from "./core/checks.ts";
import type { JournalEntry } from "./core/entries.ts";
import { LegateError } from "./core/errors.ts";
import type { ApprovalDecision, ApprovalRequest, Question } from "./core/events.ts";
import type { FilePart } from "./core/messages.ts";
import type { ExportedTree } from "./core/recording.ts";
import type { Budget } from "./core/run.ts";
import type { Store } from "./core/store.ts";
import { checks } from "./options.ts";
import { outsideAnyCall } from "./runs/base/call-frames.ts";
import type { Caller } from "./runs/base/caller.ts";
import { findVisible } from "./runs/control/access.ts";
import { cancelWhole } from "./runs/control/cancel.ts";
import { queueLeg } from "./runs/control/legs.ts";
import type { Runtime } from "./runs/runtime.ts";
import { hostCaller } from "./runs/start/host-caller.ts";
import { decide } from "./runs/tools/approvals.ts";
import { type Page, type PageRequest, readPage } from "./runs/tools/artifacts.ts";
import { enlargeBudget } from "./runs/turns/resume.ts";
import { type ListedAccount, listAccounts } from "./store/activity.ts";
import { openApprovals, openQuestions, readDecision } from "./store/approvals.ts";
import { sendMail } from "./store/control.ts";
import { readJournal } from "./store/entries.ts";
import { findFile, readFileBody } from "./store/files.ts";
import { describeRun, findRun, listRuns, type RunDetail, type RunFilter, type RunInfo } from "./store/queries.ts";
import { chainOf, type SessionTotals, type TreeFilter, totalsOfSession } from "./store/trees.ts";
import { needsOf, type RunNeeds } from "./timeline/needs.ts";
import { type Overview, overviewOf } from "./timeline/overview.ts";
import { type RunTimeline, Timelines } from "./timeline/timelines.ts";
import { listTrees, type TimelineRequest, type TreeInfo, type TreeTimeline, timelineOfTree } from "./timeline/trees.ts";

export type { ExportedCall, ExportedFile, ExportedMessage, ExportedRun, ExportedTree } from "./core/recording.ts";
export type { BatchTotals } from "./store/batch-totals.ts";
export type { RunBudget, RunNeeds } from "./timeline/needs.ts";
export type { ListedAccount, SessionTotals, TimelineRequest, TreeFilter, TreeInfo, TreeTimeline };

const checkTrees = shape(
  { order: oneOf("newest", "spend"), offset: is.countOrZero, foldBatches: is.flag, batchId: is.key },
  { open: true },
);
const checkTimeline = shape({
  filter: checks.runFilter,
  offset: is.countOrZero,
  limit: is.count,
  around: is.key,
  openBatches: listOf(is.key),
});
const checkRange = shape({ offset: is.countOrZero, limit: is.count });
const checkPrune = shape({ olderThanMs: is.amount });

/** Reads and steers a whole store, whichever hosts and processes wrote it. The CLI and the inspector are built on it. */
export class Operator {
  readonly #runtime: Runtime;
  readonly #store: Store;
  readonly #timelines: Timelines;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#store = runtime.node.store;
    this.#timelines = new Timelines(this.#store);
  }

  /** The absolute path of the store's file, if it is one. */
  get storePath(): string | undefined {
    return this.#store.path;
  }

  /** Newest first. */
  async listRuns(filter: RunFilter = {}): Promise<RunInfo[]> {
    checks.runFilter(filter, "The filter of listRuns");
    return this.#store.read(listRuns, undefined, filter);
  }

  /** A run with its task and its latest outcome. */
  async getRun(runId: string): Promise<RunDetail | undefined> {
    return isKey(runId) ? this.#store.read(describeRun, runId) : undefined;
  }

  /** A run and those above it, root first. Empty if there is no such run. */
  async chainOf(runId: string): Promise<RunInfo[]> {
    return isKey(runId) ? this.#store.read(chainOf, runId) : [];
  }

  /** What stands between a run and its going on: its budgets and its host. Also its unread messages and open workers. */
  async needsOf(runId: string): Promise<RunNeeds> {
    return this.#store.read(needsOf, await this.runTimeline(runId), this.#runtime.node.clock.now());
  }

  /** How many runs are at work, waiting, queued and paused, and how full their pools are. */
  overview(): Promise<Overview> {
    return overviewOf(this.#store, this.#timelines);
  }

  /** The trees in which any run passes the filter, newest or costliest first. */
  async listTrees(filter: TreeFilter = {}): Promise<TreeInfo[]> {
    checkTrees(filter, "The filter of listTrees");
    const { order, offset, foldBatches, batchId, ...tests } = filter;
    checks.runFilter(tests, "The filter of listTrees");
    return listTrees(this.#store, this.#timelines, filter);
  }

  /** How many of a session's trees pass the filter, and what they have spent. */
  async sessionTotals(sessionId: string, filter: RunFilter = {}): Promise<SessionTotals> {
    is.key(sessionId, "The session");
    checks.runFilter(filter, "The filter of sessionTotals");
    return this.#store.read(totalsOfSession, sessionId, filter);
  }

  /** The accounts that have sessions, by name, with what each has spent. The default `limit` is 100. */
  async listAccounts(range: { offset?: number; limit?: number } = {}): Promise<ListedAccount[]> {
    checkRange(range, "The range of listAccounts");
    const { offset = 0, limit = 100 } = range;
    return this.#store.read(listAccounts, offset, Math.min(limit, 2 ** 31 - 1), this.#runtime.node.clock.now());
  }

  /** Where one run's time went, and what it is doing now. */
  async runTimeline(runId: string): Promise<RunTimeline> {
    return (await this.#timelines.withPast([await this.#find(runId)]))[0] as RunTimeline;
  }

  /** The same for a page of the tree that `runId` is in. */
  async treeTimeline(runId: string, request: TimelineRequest = {}): Promise<TreeTimeline> {
    checkTimeline(request, "The request of treeTimeline");
    return timelineOfTree(this.#store, this.#timelines, (await this.#find(runId)).treeId, request);
  }

  /** A run's journal, which holds its whole conversation and the time of everything in it. */
  async readJournal(runId: string, range: { offset?: number; limit?: number } = {}): Promise<JournalEntry[]> {
    checkRange(range, "The range of readJournal");
    await this.#find(runId);
    return this.#store.read(readJournal, runId, range.offset, Math.min(range.limit ?? Infinity, 2 ** 31 - 1));
  }

  /** All that was said in a run and those below it, as JSON with no secret in it. `replayModel` plays it back. */
  async exportTree(runId: string): Promise<ExportedTree> {
    const { exportTree } = await import("./export/export-tree.ts");
    return exportTree(this.#store, this.#runtime.binder, await this.#find(runId));
  }

  /** A file of any conversation, by the id in its `FilePart`. */
  async readFile(id: string): Promise<FilePart & { data: Buffer }> {
    const file = isKey(id) ? await this.#store.read(findFile, id) : undefined;
    const base64 = file && (await this.#store.read(readFileBody, id));
    if (!file || base64 === undefined) throw new LegateError("not-found", `There is no file ${id} in this store.`);
    return { ...file.part, data: Buffer.from(base64, "base64") };
  }

  /** A page of a report, or of a long result that was set aside. */
  async readPage(artifactId: string, request: PageRequest = {}): Promise<Page> {
    checks.page(request, "The request of readPage");
    return readPage(this.#caller(), artifactId, request);
  }

  /** Ends a run and its descendants, or the workers that a finished turn left open. Gives how many runs that was. */
  async cancel(runId: string): Promise<number> {
    await this.#find(runId);
    return this.#runtime.node.tasks.track(cancelWhole(this.#runtime, runId, "aborted"));
  }

  /** Raises limits of the budget that this run was given. What was spent still counts, and paused runs stay paused. */
  async raiseBudget(runId: string, budget: Budget): Promise<void> {
    checks.continuation({ budget }, "The call of raiseBudget");
    const { limits } = (await this.needsOf(runId)).budgets.find((own) => own.runId === runId) ?? {};
    const rises = Object.entries(limits ?? {}).map(([name, now]) => (budget[name as keyof Budget] ?? now) - now);
    if (limits && (rises.some((rise) => rise < 0) || !(rises.some((rise) => rise > 0) || budget.maxRuns)))
      throw invalid(`Give a higher limit, and no lower one. The budget is now ${JSON.stringify(limits)}.`);
    await enlargeBudget(this.#runtime.node, await this.#find(runId), budget);
  }

  /** Leaves a message that the run reads before its next model call, if it makes one. `needsOf` lists the unread. */
  async steer(runId: string, message: string): Promise<{ delivered: boolean }> {
    is.task(message, "The message");
    await this.#find(runId);
    return { delivered: await this.#store.write(sendMail, runId, message) };
  }

  /** Queues a paused run's next leg for a host of its name, and does not wait for it. */
  async continue(runId: string, guidance?: string): Promise<void> {
    if (guidance !== undefined) is.text(guidance, "The guidance");
    const caller = this.#caller();
    await this.#runtime.node.tasks.track(
      queueLeg(this.#runtime, caller, await findVisible(caller, runId, "handle"), { guidance }),
    );
  }

  /** The open requests of every host. */
  listApprovals(): Promise<ApprovalRequest[]> {
    return this.#store.read(openApprovals, undefined);
  }

  /** The first decision stands. A later one fails with `not-found`. */
  async resolveApproval(id: string, decision: ApprovalDecision): Promise<void> {
    checks.decision(decision, "The decision");
    await decide(this.#runtime.node, undefined, id, decision);
  }

  /** The open questions of every host. */
  listQuestions(): Promise<Question[]> {
    return this.#store.read(openQuestions, undefined);
  }

  /** The first answer stands. */
  async answer(id: string, text: string): Promise<void> {
    is.task(text, "The answer");
    await decide(this.#runtime.node, undefined, id, { approved: true, reason: text }, true);
  }

  /** Undefined while the request is open, and for one that ended with no decision. A question's answer is the `reason`. */
  async getDecision(id: string): Promise<ApprovalDecision | undefined> {
    return isKey(id) ? this.#store.read(readDecision, id) : undefined;
  }

  /** Deletes finished trees with nothing unclaimed, and gives how many. The default age is the host's `retentionMs`. */
  async prune(options: { olderThanMs?: number } = {}): Promise<number> {
    checkPrune(options, "The options of prune");
    const { node, pruner } = this.#runtime;
    const trees = await node.tasks.track(pruner.prune(undefined, options.olderThanMs ?? pruner.retentionMs));
    await this.#store.scrub?.();
    return trees;
  }

  #caller(): Caller {
    return { ...outsideAnyCall(() => hostCaller(this.#runtime)), isOperator: true };
  }

  async #find(runId: string): Promise<RunInfo> {
    const run = isKey(runId) ? await this.#store.read(findRun, runId) : undefined;
    if (run) return run;
    throw new LegateError("not-found", `There is no run ${runId} in this store. It may have been pruned.`);
  }
}

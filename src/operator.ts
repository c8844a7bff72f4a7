import { is, isKey, shape } from "./core/checks.ts";
import type { JournalEntry } from "./core/entries.ts";
import type { ApprovalDecision, ApprovalRequest } from "./core/events.ts";
import { checks } from "./options.ts";
import { decide } from "./runs/approvals.ts";
import { type Page, type PageRequest, readPage } from "./runs/artifacts.ts";
import { type Caller, hostCaller, outsideAnyCall } from "./runs/caller.ts";
import { cancelWhole } from "./runs/cancel.ts";
import { findVisible, startLeg } from "./runs/legs.ts";
import { prune } from "./runs/recovery.ts";
import type { Runtime } from "./runs/runtime.ts";
import { openApprovals } from "./store/approvals.ts";
import { sendMail } from "./store/control.ts";
import { readJournal } from "./store/leases.ts";
import { describeRun, listRuns, type RunDetail, type RunFilter, type RunInfo } from "./store/queries.ts";

const checkRange = shape({ offset: is.countOrZero, limit: is.count });
const checkPrune = shape({ olderThanMs: is.amount });

/** Reads and steers a whole store, whichever hosts and processes wrote it. The CLI and the inspector are built on it. */
export class Operator {
  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Newest first. */
  async listRuns(filter: RunFilter = {}): Promise<RunInfo[]> {
    checks.runFilter(filter, "The filter of listRuns");
    return this.#runtime.store.read(listRuns, undefined, filter);
  }

  async getRun(runId: string): Promise<RunDetail | undefined> {
    return isKey(runId) ? this.#runtime.store.read(describeRun, runId) : undefined;
  }

  /** A run's journal, which holds its whole conversation and the time of everything in it. */
  async readJournal(runId: string, range: { offset?: number; limit?: number } = {}): Promise<JournalEntry[]> {
    checkRange(range, "The range of readJournal");
    await this.#find(runId);
    return this.#runtime.store.read(readJournal, runId, range.offset, Math.min(range.limit ?? Infinity, 2 ** 31 - 1));
  }

  async readPage(artifactId: string, request: PageRequest = {}): Promise<Page> {
    checks.page(request, "The request of readPage");
    return readPage(this.#caller(), artifactId, request);
  }

  /** Ends a run and its descendants. Gives how many runs that was. */
  async cancel(runId: string): Promise<number> {
    await this.#find(runId);
    return this.#runtime.track(cancelWhole(this.#runtime, runId, "aborted"));
  }

  /** Leaves a message that the run reads before its next model call. */
  async steer(runId: string, message: string): Promise<{ delivered: boolean }> {
    is.task(message, "The message");
    await this.#find(runId);
    return { delivered: await this.#runtime.store.write(sendMail, runId, message) };
  }

  /** Queues a paused run's next leg for a host of its name, and does not wait for it. */
  async continue(runId: string, guidance?: string): Promise<void> {
    if (guidance !== undefined) is.text(guidance, "The guidance");
    const caller = this.#caller();
    await this.#runtime.track(startLeg(caller, await findVisible(caller, runId, "handle"), guidance));
  }

  listApprovals(): Promise<ApprovalRequest[]> {
    return this.#runtime.store.read(openApprovals, undefined);
  }

  async resolveApproval(id: string, decision: ApprovalDecision): Promise<void> {
    checks.decision(decision, "The decision");
    await decide(this.#runtime, undefined, id, decision);
  }

  /** Deletes finished trees with nothing unclaimed, and gives how many. The default age is the host's `retentionMs`. */
  async prune(options: { olderThanMs?: number } = {}): Promise<number> {
    checkPrune(options, "The options of prune");
    return this.#runtime.track(prune(this.#runtime, undefined, options.olderThanMs ?? this.#runtime.retentionMs));
  }

  #caller(): Caller {
    return { ...outsideAnyCall(() => hostCaller(this.#runtime)), isOperator: true };
  }

  #find(runId: string): Promise<RunInfo> {
    return findVisible(this.#caller(), runId, "run");
  }
}

import type { AgentRunStatus, ArtifactRef, StopReason, WorkerOutcome } from "../../core/run.ts";
import { scopeOf } from "../../core/run.ts";
import { clip } from "../../core/text.ts";
import type { Usage } from "../../core/usage.ts";
import { notes } from "../../core/wording.ts";
import { type Claimed, claimOutcomes, countInbox, spawnedBy, unclaim, type WorkerRow } from "../../store/inboxes.ts";
import { topics } from "../../store/sql.ts";
import { type Caller, callIdOf, writeFor } from "../base/caller.ts";
import { until } from "../base/waits.ts";
import type { Activation } from "../execute/activation.ts";
import { summaryChars } from "./await-outcome.ts";

export interface DelegateOutcome {
  workerId: string;
  runId: string;
  label: string;
  status: AgentRunStatus;
  /** True for `completed` alone. */
  ok: boolean;
  stopReason: StopReason;
  /** At most 4,000 characters. The report has the rest. */
  summary: string;
  report: ArtifactRef;
  durationMs: number;
  toolCallsUsed: number;
  usage: Usage;
  data?: unknown;
  handle?: string;
  error?: string;
}

export interface DelegateCollectResult {
  /** In the order that they finished. */
  completed: DelegateOutcome[];
  /** Workers that are queued or running. */
  pending: number;
  /** Workers that have finished and are still unclaimed. */
  ready: number;
  /** Whether work was still outstanding on return. */
  timedOut: boolean;
}

export interface Collection {
  mode?: "any" | "all";
  worker?: WorkerRow;
  waitMs?: number;
}

const defaultWaitMs = 300_000;
/** What one call may bring into a model's conversation. */
const modelShare = { chars: 32_000, outcomes: 256 };

/** Claims finished workers' outcomes, each exactly once, and waits for them if need be. */
export async function collect(
  caller: Caller,
  { mode = "any", worker, waitMs = defaultWaitMs }: Collection,
): Promise<DelegateCollectResult> {
  const { runtime, run, isModel } = caller;
  const { host } = runtime;
  const inbox = worker?.inbox ?? caller.scope;
  const key = callIdOf(caller);
  const takesOne = mode === "any" && waitMs > 0;
  caller.waited = { reason: "collect" };
  let claimed: Claimed | undefined;
  try {
    claimed = await until(caller, {
      topic: worker ? topics.run(worker.runId) : topics.inbox(host, inbox),
      line: worker ? undefined : mode,
      timeoutMs: waitMs,
      awaited: worker ? [worker.runId] : run?.spawned,
      async check(late) {
        const found = await writeFor(caller, claimOutcomes, {
          host,
          inbox,
          key,
          workerId: worker?.workerId,
          afterAll: mode === "all" && !late,
          maxCount: takesOne ? 1 : isModel ? modelShare.outcomes : 2 ** 31 - 1,
          maxSize: isModel ? modelShare.chars : Infinity,
          sizeOf,
        });
        if (found.outcomes.length > 0 || !found.outstanding || late) return found;
        // A worker that a failing store has stopped would be awaited for ever.
        const stranded = worker ? runtime.stranded.get(worker.runId) : await runtime.stranded.getIn(inbox);
        if (stranded) throw stranded.error;
        return undefined;
      },
    });
    caller.signal?.throwIfAborted();
    caller.ownSignal?.throwIfAborted();
  } catch (error) {
    if (claimed) await writeFor(caller, unclaim, host, inbox, key);
    throw error;
  }
  for (const { runId } of claimed.outcomes) run?.spawned?.delete(runId);
  const completed = claimed.outcomes.map(toDelegateOutcome);
  return { completed, pending: claimed.pending, ready: claimed.ready, timedOut: claimed.outstanding };
}

function sizeOf({ content, data }: WorkerOutcome): number {
  return Math.min(content.length, summaryChars) + (JSON.stringify(data)?.length ?? 0);
}

function toDelegateOutcome({ workerId, label, outcome }: Claimed["outcomes"][number]): DelegateOutcome {
  const { runId, status, stopReason, report, durationMs, toolCallsUsed, usage, data, handle } = outcome;
  const error = outcome.error ?? outcome.extractionError;
  return {
    workerId,
    runId,
    label,
    status,
    ok: status === "completed",
    stopReason,
    summary: clip(outcome.content, summaryChars),
    report,
    durationMs,
    toolCallsUsed,
    usage,
    ...(data !== undefined && { data }),
    ...(handle && { handle }),
    ...(error && { error }),
  };
}

const occasions = ["answer", "last-call"] as const;

/**
 * For a run that is taken up again: puts back the outcomes that it claimed and never journalled, and finds its workers.
 * It may not make the same calls again, as when it has been steered or cancelled since.
 */
export async function recallWorkers(run: Activation): Promise<void> {
  const { runtime, host, id, state, spec } = run;
  const calls = state.step?.calls.flatMap((_, index) =>
    state.step?.results[index] ? [] : `${state.replies}.${index}`,
  );
  const keys = [...(calls ?? []), ...occasions.map((occasion) => `${occasion}.${state.messages.length}`)];
  await Promise.all(keys.map((key) => writeFor({ runtime, run }, unclaim, host, scopeOf(id, spec), `${id}.${key}`)));
  const workers = await runtime.store.read(spawnedBy, host, id);
  if (workers.length > 0) run.spawned = new Set(workers.flatMap(({ runId, claimedBy }) => (claimedBy ? [] : runId)));
}

/** Waits for a run's background workers and hands it their outcomes. False if it had none outstanding. */
export async function deliverOutcomes(run: Activation, occasion: (typeof occasions)[number]): Promise<boolean> {
  const { runtime, state, spec } = run;
  await run.commit();
  if (state.leg.steps >= spec.maxSteps) {
    // Outcomes that the model could never read stay unclaimed.
    const { pending, ready } = await runtime.store.read(countInbox, runtime.host, scopeOf(run.id, spec));
    return pending + ready > 0;
  }
  // The conversation's length is the same after a crash, and has grown by the next delivery.
  const { completed } = await run.call(`${occasion}.${state.messages.length}/`, (caller) =>
    collect(caller, { mode: "all", waitMs: occasion === "answer" ? Infinity : undefined }),
  );
  if (completed.length > 0) run.note("outcomes", notes.outcomes(completed));
  return completed.length > 0;
}

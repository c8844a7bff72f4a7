import { callId, callKeys, type DeliveryOccasion, deliveryOccasions } from "../../core/call-key.ts";
import type { Changes } from "../../core/lifecycle.ts";
import { limits } from "../../core/limits.ts";
import type { AgentRunStatus, ArtifactRef, StopReason, WorkerOutcome } from "../../core/run.ts";
import { scopeOf } from "../../core/session.ts";
import type { Usage } from "../../core/usage.ts";
import { results } from "../../core/wording.ts";
import {
  type Claimed,
  claimOutcomes,
  countInbox,
  dropFingerprints,
  spawnedBy,
  unclaim,
  type WorkerRow,
} from "../../store/inboxes.ts";
import { topics } from "../../store/sql.ts";
import { type Caller, callIdOf, type LiveRun, reachOf, writeFor } from "../base/caller.ts";
import type { HostNode } from "../base/node.ts";
import { until } from "../base/until.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";
import { summaryOf } from "./summary.ts";

/** How a background worker ended. */
export interface DelegateOutcome extends Partial<Changes> {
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
  question?: string;
  error?: string;
}

/** The outcomes that one collect has claimed, and what is left. */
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
  /** `ready` waits for the first outcome, and takes all that there are by then. */
  mode?: "any" | "ready" | "all";
  worker?: WorkerRow;
  waitMs?: number;
}

const defaultWaitMs = 300_000;
const deliveryWaitsMs = { answer: Infinity, "last-call": defaultWaitMs, wake: 0 };
/** What one call may bring into a model's conversation. */
const modelShare = { chars: 32_000, outcomes: 256 };

/** Claims finished workers' outcomes, each exactly once, and waits for them if need be. */
export async function collect(
  { failures }: RecoveryPorts,
  caller: Caller,
  { mode = "any", worker, waitMs = defaultWaitMs }: Collection,
): Promise<DelegateCollectResult> {
  const { node, run, isModel } = caller;
  const { host } = node;
  const inbox = worker?.inbox ?? reachOf(caller);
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
        const failure = worker ? failures.get(worker.runId) : await failures.getIn(inbox);
        if (failure) throw failure.error;
        return undefined;
      },
    });
    caller.signal?.throwIfAborted();
    caller.ownSignal?.throwIfAborted();
  } catch (error) {
    if (claimed) await writeFor(caller, unclaim, host, key);
    throw error;
  }
  for (const { runId } of claimed.outcomes) run?.removeWorker(runId);
  caller.changed = claimed.outcomes.some(({ outcome }) => outcome.toolCallsUsed > 0);
  const completed = claimed.outcomes.map(toDelegateOutcome);
  return { completed, pending: claimed.pending, ready: claimed.ready, timedOut: claimed.outstanding };
}

/** An outcome as a model reads it, with nothing that it would pay for and not need. */
export function leanOutcome(outcome: DelegateOutcome): object {
  const { runId: _runId, usage: _usage, stopReason, report, changed, ...rest } = outcome;
  const note = outcome.kept ? results.notMerged : outcome.question && results.asks("message_worker");
  return {
    ...rest,
    report: { artifactId: report.artifactId },
    ...(stopReason !== "completed" && { stopReason }),
    ...(changed?.length && { changed }),
    ...(note && { note }),
  };
}

function sizeOf({ content, data }: WorkerOutcome): number {
  return Math.min(content.length, limits.summaryChars) + (JSON.stringify(data)?.length ?? 0);
}

function toDelegateOutcome({ workerId, label, outcome }: Claimed["outcomes"][number]): DelegateOutcome {
  const {
    runId,
    status,
    stopReason,
    report,
    durationMs,
    toolCallsUsed,
    usage,
    data,
    handle,
    question,
    changed,
    conflicts,
    kept,
  } = outcome;
  const error = outcome.error ?? outcome.extractionError;
  return {
    workerId,
    runId,
    label,
    status,
    ok: status === "completed",
    stopReason,
    summary: summaryOf(outcome),
    report,
    durationMs,
    toolCallsUsed,
    usage,
    ...(data !== undefined && { data }),
    ...(handle && { handle }),
    ...(question && { question }),
    ...(error && { error }),
    ...(changed && { changed }),
    ...(conflicts && { conflicts }),
    ...(kept && { kept }),
  };
}

/**
 * For a run that is taken up again: puts back the outcomes that it claimed and never journalled, and finds its workers.
 * It may not make the same calls again, as when it has been steered or cancelled since.
 */
export async function recallWorkers({ node }: RecoveryPorts, run: LiveRun): Promise<void> {
  const { host, id, state } = run;
  const { step, replies, position } = state;
  const keys = [
    ...(step?.calls.flatMap((_, index) => (step.results[index] ? [] : callKeys.ofStep(replies, index))) ?? []),
    ...deliveryOccasions.map((occasion) => callKeys.ofDelivery(occasion, position)),
  ];
  await Promise.all(keys.map((key) => writeFor({ node, run }, unclaim, host, callId(id, key))));
  for (const { runId, claimedBy } of await node.store.read(spawnedBy, host, id)) if (!claimedBy) run.addWorker(runId);
}

/** Waits for a run's background workers and hands it their outcomes. False if it had none outstanding. */
export async function deliverOutcomes(
  ports: RecoveryPorts,
  run: LiveRun,
  occasion: DeliveryOccasion,
): Promise<boolean> {
  const { state, spec } = run;
  await run.commit();
  if (state.leg.steps >= spec.maxSteps) {
    // Outcomes that the model could never read stay unclaimed.
    const { pending, ready } = await ports.node.store.read(countInbox, run.host, scopeOf(run.id, spec));
    return pending + ready > 0;
  }
  const { completed } = await run.call(callKeys.ofDelivery(occasion, state.position), (caller) =>
    collect(ports, caller, { mode: "all", waitMs: deliveryWaitsMs[occasion] }),
  );
  if (completed.length > 0) run.note("outcomes", await run.wordOutcomes(completed.map(leanOutcome)));
  return completed.length > 0;
}

/** Keeps later calls, which cannot know of a change, from joining the workers that began before it. */
export async function forbidJoins({ store, host }: HostNode, scope: string, change: string): Promise<void> {
  if ((await store.read(countInbox, host, scope)).pending > 0) await store.write(dropFingerprints, host, scope, change);
}

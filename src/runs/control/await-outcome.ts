import { LegateError } from "../../core/errors.ts";
import type { Outcome, WorkerOutcome } from "../../core/run.ts";
import { clip } from "../../core/text.ts";
import { refusals } from "../../core/wording.ts";
import { restingOutcome } from "../../store/journal.ts";
import { topics } from "../../store/sql.ts";
import { until, type Waiter } from "../base/waits.ts";
import type { Activation } from "../execute/activation.ts";
import { recoverRuns } from "../recovery/recover.ts";

/** The most of a worker's words that goes into its caller's conversation. The rest is in the report. */
export const summaryChars = 4000;

/** Waits until a run pauses or ends, wherever it executes. If its process has died, this one takes it over. */
export function awaitOutcome(waiter: Waiter, runId: string): Promise<Outcome> {
  const { runtime } = waiter;
  const topic = topics.run(runId);
  let watched: Activation | undefined;
  return until(waiter, {
    topic,
    awaited: [runId],
    async check() {
      const local = runtime.live.get(runId);
      // While the run is here, it knows more than the store does.
      if (local && !local.overtime) {
        if (await local.journal.settling?.catch(() => false)) {
          // Its slot is free by the time that its caller hears of it.
          await local.finished;
          return { ...(local.state.outcome as Outcome) };
        }
        // One that leaves without settling may send no notice.
        if (watched !== local) void local.finished.then(() => runtime.waits.wake(topic));
        watched = local;
        return undefined;
      }
      const outcome = await runtime.store.read(restingOutcome, runId);
      if (outcome === null) throw new LegateError("not-found", refusals.notFound("run", runId));
      if (outcome) return outcome;
      const stranded = runtime.stranded.get(runId);
      if (stranded) throw stranded.error;
      if (!local && !runtime.fleet && !runtime.closing) await recoverRuns(runtime, runId);
      return undefined;
    },
  });
}

/** A worker's outcome as a calling model reads it. */
export interface AgentToolResult
  extends Pick<
    WorkerOutcome,
    | "status"
    | "content"
    | "stopReason"
    | "toolCallsUsed"
    | "durationMs"
    | "report"
    | "data"
    | "extractionError"
    | "error"
    | "handle"
    | "delta"
    | "nextPlan"
    | "wasteSignals"
  > {
  joined?: true;
}

const mostDeltaLines = 50;

export function summarize(outcome: Outcome): AgentToolResult {
  const { runId: _runId, usage: _usage, leg: _leg, ...shown } = outcome as WorkerOutcome;
  shown.content = clip(shown.content, summaryChars);
  if (shown.nextPlan) shown.nextPlan = clip(shown.nextPlan, summaryChars / 4);
  if (shown.delta) shown.delta = shown.delta.slice(-mostDeltaLines);
  return shown;
}

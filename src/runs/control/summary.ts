import { limits } from "../../core/limits.ts";
import type { Outcome, WorkerOutcome } from "../../core/run.ts";
import { clip, head } from "../../core/text.ts";
import { results } from "../../core/wording.ts";

/** A worker's outcome as a calling model reads it. */
export interface AgentToolResult extends Omit<WorkerOutcome, "runId" | "usage" | "leg"> {
  /** Present if the call shared a run that was already at work. */
  joined?: true;
  /** What the caller should know about this result. */
  note?: string;
}

const mostDeltaLines = 50;

/** How much is shown of an answer that is too long. The rest of the room is for saying how to read on. */
export function shownOf(content: string): string {
  return content.length <= limits.summaryChars ? content : head(content, limits.summaryChars - 150);
}

export function summaryOf({ content, report }: WorkerOutcome): string {
  const shown = shownOf(content);
  return shown === content ? content : results.cut(shown, content.length - shown.length, report.readBackHint);
}

export function summarize(outcome: Outcome): AgentToolResult {
  const { runId: _runId, usage: _usage, leg: _leg, ...shown } = outcome as WorkerOutcome & AgentToolResult;
  shown.content = summaryOf(outcome as WorkerOutcome);
  if (shown.nextPlan) shown.nextPlan = clip(shown.nextPlan, limits.summaryChars / 4);
  if (shown.delta) shown.delta = shown.delta.slice(-mostDeltaLines);
  if (shown.changed?.length === 0) delete shown.changed;
  if (shown.kept) shown.note = results.notMerged;
  return shown;
}

/** The same with nothing that a model would pay for and not need. Around a whole answer, that leaves next to nothing. */
export function lean({ stopReason, toolCallsUsed, durationMs, report, ...rest }: AgentToolResult): object {
  const { status, question } = rest;
  const spent = status !== "completed" && { stopReason, toolCallsUsed, durationMs };
  const asks = question && { note: results.asks("continue_agent, as guidance"), delta: undefined, nextPlan: undefined };
  return { ...rest, ...spent, ...asks, report: { artifactId: report.artifactId } };
}

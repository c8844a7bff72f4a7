import type { Changes } from "../../core/lifecycle.ts";
import { type AgentRunStatus, isProviderFailure, type Outcome, type StopReason } from "../../core/run.ts";
import { refusals } from "../../core/wording.ts";
import type { RunState } from "../../loop/state.ts";
import { parseArguments } from "../../schemas/arguments.ts";
import type { LiveRun } from "../base/caller.ts";
import { contentOf, digestOf, hasWorked, wasRushed } from "./answer.ts";

export interface Stop {
  reason: StopReason;
  error?: string;
}

/** `json` is the value if that can be stored, and otherwise the JSON that the schema made it from. */
export type Extracted =
  { ok: true; json: unknown; inAnswer: boolean } | { ok: false; problem: string; starved?: boolean };

/** All that is known of how a run, or one leg of it, ended. */
export interface Ending extends Stop {
  pauses?: boolean;
  /** What a hook put in the place of the model's words. */
  revised?: string;
  extracted?: Extracted;
  changes?: Partial<Changes>;
}

/** The run's own account of itself, with no report and with only its own usage. */
export function outcomeOf({ id, state, spec, clock }: LiveRun, ending: Ending): Outcome {
  const { reason, pauses = false, revised, extracted, changes } = ending;
  const legMs = state.leg.index > state.reported.outcomes ? clock.now() - state.leg.startedAt : 0;
  const outcome: Outcome = {
    runId: id,
    status: pauses ? "in_progress" : statusOf(state, ending),
    stopReason: reason,
    content: revised ?? contentOf(state, reason, pauses),
    usage: { ...state.usage },
    toolCallsUsed: state.calls.length,
    durationMs: state.reported.durationMs + legMs,
    ...changes,
  };
  if (reason === "completed" && outcome.status === "partial" && state.leg.told.has("wrap-up") && wasRushed(state))
    outcome.stopReason = spec.maxSteps - state.leg.steps <= 2 ? "step-cap" : "time-limit";
  const error = reason === "queue-timeout" ? refusals.poolTimeout : ending.error;
  if (error) outcome.error = error;
  if (state.waste?.signals.size) outcome.wasteSignals = [...state.waste.signals];
  if (extracted?.ok) outcome.data = extracted.json;
  else if (spec.extraction && !pauses)
    outcome.extractionError = extracted?.problem ?? `The run ended first (${reason}).`;
  if (reason === "question") outcome.question = questionOf(state);
  const legCalls = state.calls.slice(state.reported.calls);
  if (spec.leg || pauses) outcome.leg = { index: state.leg.index, toolCalls: legCalls.length, durationMs: legMs };
  if (pauses)
    Object.assign(outcome, {
      handle: id,
      delta: digestOf(legCalls),
      nextPlan: revised ?? state.narrative.at(-1) ?? "",
    });
  return outcome;
}

/** `ask_caller` runs in its place, so it is the first call with no result. */
function questionOf({ step }: RunState): string {
  const parsed = parseArguments(step?.calls.find((_, index) => !step.results[index])?.arguments ?? "");
  return parsed.ok ? String((parsed.value as { question: unknown }).question) : "";
}

/** Success needs a known good ending: a whole answer, the data that was asked for, and all changes in their place. */
export function isSuccess(state: RunState, { reason, error, extracted, changes }: Ending): boolean {
  if (reason !== "completed" || error || changes?.kept || changes?.conflicts?.length) return false;
  return extracted ? extracted.ok && (extracted.inAnswer || !wasRushed(state)) : !wasRushed(state);
}

function statusOf(state: RunState, ending: Ending): AgentRunStatus {
  const { reason, extracted } = ending;
  if (isSuccess(state, ending)) return "completed";
  if (extracted?.ok) return "partial";
  if (reason === "provider-error" || reason === "queue-timeout") return "error";
  if (hasWorked(state)) return "partial";
  return isProviderFailure(reason) ? "error" : "insufficient_data";
}

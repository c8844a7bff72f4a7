import { refusal } from "../../core/errors.ts";
import type { AgentRunStatus, Outcome, StopReason } from "../../core/run.ts";
import { refusals } from "../../core/wording.ts";
import { abandonOwnCalls } from "../../store/cancellation.ts";
import { giveUp } from "../../store/leases.ts";
import { subtreeUsage } from "../../store/usage.ts";
import { seeThrough } from "../control/cancel.ts";
import { referenceTo } from "../tools/artifacts.ts";
import { type Activation, eventOf } from "./activation.ts";
import { type Extracted, extract } from "./extraction.ts";
import { contentOf, digestOf, renderReport } from "./report.ts";

export interface Stop {
  reason: StopReason;
  error?: string;
}

const defaultHandleTtlMs = 600_000;
const endsALeg = new Set<StopReason>(["time-limit", "tool-budget", "step-cap", "waste"]);
/** Nobody is waiting for data, or nothing was done to take it from. */
const skipsExtraction = new Set<StopReason>(["aborted", "queue-timeout", "handle-expired"]);

/** Pauses or ends a run whose loop has stopped. False if it has to go round again first. */
export async function conclude(run: Activation, stop: Stop): Promise<boolean> {
  const { spec, runtime } = run;
  await run.earlyPause;
  const pauses =
    spec.kind === "worker" &&
    !run.control.cancel &&
    (stop.reason === "budget" || (spec.leg && endsALeg.has(stop.reason)));
  if (pauses && run.state.outcome && run.overtime) {
    await run.commit();
    await runtime.store.write(giveUp, run.lease);
    return true;
  }
  if (pauses) return rest(run, stop, { pauses: true });

  closeStep(run);
  // A turn's background workers outlive it, unless it was cut short. A worker's never do.
  if (run.mayHaveChildren && (spec.needsSlot || run.signal.aborted)) {
    void run.commit();
    await seeThrough(runtime, await runtime.store.write(abandonOwnCalls, run.lease));
  }
  const extracted = spec.extraction && !skipsExtraction.has(stop.reason) ? await extract(run) : undefined;
  if (extracted?.ok === false && extracted.starved && stop.reason === "completed" && !run.control.cancel)
    return rest(run, { reason: "budget" }, { pauses: true });
  return rest(run, run.control.cancel === "aborted" && extracted ? { reason: "aborted" } : stop, { extracted });
}

/** Gives the caller its handle on time, while the step in flight goes on. */
export function announcePause(run: Activation): void {
  run.earlyPause = rest(run, { reason: "time-limit" }, { pauses: true, early: true }).then(
    () => {},
    (error) => run.interrupt(error),
  );
}

/** Answers the calls that were cut off, so that the history stays valid for whoever continues it. */
function closeStep({ state, journal, clock }: Activation): void {
  const { step } = state;
  for (const [index, call] of step?.calls.entries() ?? []) {
    if (step?.results[index]) continue;
    const text = JSON.stringify(refusal("failed", refusals.interrupted(call.name)));
    journal.record({
      type: "result",
      index,
      text,
      isError: true,
      code: "failed",
      cutOff: "begun",
      startedAt: clock.now(),
      durationMs: 0,
    });
  }
}

interface Manner {
  pauses?: boolean;
  early?: boolean;
  extracted?: Extracted;
}

async function rest(run: Activation, stop: Stop, manner: Manner): Promise<boolean> {
  const { runtime, spec, state, id } = run;
  const outcome = outcomeOf(run, stop, manner);
  if (run.mayHaveChildren) {
    await run.commit();
    outcome.usage = await runtime.store.read(subtreeUsage, id);
  }
  const place = { host: run.host, session: spec.rootSession };
  const report =
    spec.kind === "worker"
      ? { ...place, id: `${id}.${state.reported.outcomes + 1}`, text: renderReport(run, outcome) }
      : undefined;
  if (report) outcome.report = referenceTo(report, "worker-report");

  const end = eventOf(id, spec, { type: "run-end", outcome });
  if (spec.audience) await runtime.relay.flush();

  const at = run.clock.now();
  const ttlMs = stop.reason === "budget" ? Infinity : (spec.handleTtlMs ?? defaultHandleTtlMs);
  const expiresAt = manner.pauses && ttlMs < Number.MAX_SAFE_INTEGER ? Math.ceil(at + ttlMs) : null;
  const settled = await run.journal.settle({
    ...place,
    at,
    outcome,
    report,
    expiresAt,
    keepLease: manner.early,
    seen: manner.pauses || stop.reason === "completed" ? { cancel: null, mail: state.mailRead } : undefined,
    ownsBudget: spec.budgets.includes(id),
    notices: spec.audience && runtime.relay.noticesFor(spec, end),
  });
  if (!settled) return false;
  const resumable = spec.kind === "turn" && spec.home && (stop.error || stop.reason === "budget");
  runtime.resting.note(run, manner.pauses ? (expiresAt ?? Infinity) : resumable ? at + defaultHandleTtlMs : undefined);
  runtime.listeners.emit(end, run.listeners);
  return true;
}

/** The run's own account of itself, with no report and with only its own usage. */
export function outcomeOf(run: Activation, stop: Stop, { pauses, extracted }: Manner = {}): Outcome {
  const { state, spec } = run;
  const legMs = state.leg.index > state.reported.outcomes ? run.clock.now() - state.leg.startedAt : 0;
  const outcome: Outcome = {
    runId: run.id,
    status: pauses ? "in_progress" : statusOf(run, stop.reason, extracted),
    stopReason: stop.reason,
    content: contentOf(state, stop.reason),
    usage: { ...state.usage },
    toolCallsUsed: state.calls.length,
    durationMs: state.reported.durationMs + legMs,
  };
  const error = stop.reason === "queue-timeout" ? refusals.poolTimeout : stop.error;
  if (error) outcome.error = error;
  if (state.waste?.signals.size) outcome.wasteSignals = [...state.waste.signals];
  if (extracted?.ok) outcome.data = extracted.json;
  else if (spec.extraction && !pauses)
    outcome.extractionError = extracted?.problem ?? `The run ended first (${stop.reason}).`;
  const legCalls = state.calls.slice(state.reported.calls);
  if (spec.leg || pauses) outcome.leg = { index: state.leg.index, toolCalls: legCalls.length, durationMs: legMs };
  if (pauses)
    Object.assign(outcome, { handle: run.id, delta: digestOf(legCalls), nextPlan: state.narrative.at(-1) ?? "" });
  return outcome;
}

function statusOf({ state }: Activation, reason: StopReason, extracted: Extracted | undefined): AgentRunStatus {
  if (reason === "completed" && state.answer && extracted?.ok !== false) return "completed";
  if (extracted?.ok) return "partial";
  if (reason === "provider-error" || reason === "queue-timeout") return "error";
  if (state.narrative.length > 0 || state.calls.length > 0) return "partial";
  return reason === "stalled" ? "error" : "insufficient_data";
}

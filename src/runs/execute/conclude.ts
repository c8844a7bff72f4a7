import { callKeys } from "../../core/call-key.ts";
import { refusal } from "../../core/errors.ts";
import { isProviderFailure, type StopReason } from "../../core/run.ts";
import { refusals, results } from "../../core/wording.ts";
import { giveUp } from "../../store/leases.ts";
import { outsideAnyCall } from "../base/call-frames.ts";
import { unlessCutOff } from "../base/until.ts";
import { Lacking } from "../bindings/binder.ts";
import { abandonCall } from "../control/cancel.ts";
import { contextOf } from "../tools/tool-context.ts";
import type { Activation } from "./activation.ts";
import { contentOf } from "./answer.ts";
import { extract } from "./extraction.ts";
import { type Ending, isSuccess, type Stop } from "./outcome.ts";
import type { ExecutionPorts } from "./ports.ts";
import { settleRun } from "./settle.ts";

const endsALeg = new Set<StopReason>(["time-limit", "tool-budget", "step-cap", "waste"]);
/** Nobody is waiting for data, or nothing was done to take it from. */
const skipsExtraction = new Set<StopReason>(["aborted", "queue-timeout", "handle-expired"]);

/** Pauses or ends a run whose loop has stopped. False if it has to go round again first. */
export async function conclude(ports: ExecutionPorts, run: Activation, stop: Stop): Promise<boolean> {
  const { spec, state } = run;
  await run.earlyPause;
  const pauses =
    spec.kind === "worker" &&
    !run.cancelled &&
    (stop.reason === "budget" || stop.reason === "question" || (!!spec.leg && endsALeg.has(stop.reason)));
  if (pauses && state.outcome && run.overtime) {
    await run.commit();
    await ports.node.store.write(giveUp, run.lease);
    return true;
  }
  // A cancelled run must end even where it cannot be bound, but its tools may have something to put away.
  if (!run.bindings) await run.bind().catch((error) => (error instanceof Lacking ? undefined : Promise.reject(error)));
  if (!pauses) closeStep(run);
  const ending = ports.hooks.beforeAnswer ? await review(ports, run, { ...stop, pauses }) : { ...stop, pauses };
  if (!ending) return false;
  if (pauses) return settleRun(ports, run, ending);

  // A run that a failure stopped may yet be carried on, and then needs its remote task.
  const model = run.bindings?.route.model;
  if (model?.abandon && !isProviderFailure(ending.reason)) await model.abandon(state.messages);
  // A turn's background workers outlive it, unless it was cut short. A worker's never do.
  if (run.mayHaveChildren && (spec.needsSlot || run.signal.aborted)) {
    void run.commit();
    await abandonCall(ports, { run, key: "" });
  }
  if (spec.extraction && !skipsExtraction.has(ending.reason) && !isWithheld(run, ending)) {
    const extracted = await extract(ports, run);
    if (!extracted.ok && extracted.starved && ending.reason === "completed" && !run.cancelled)
      return settleRun(ports, run, { ...ending, reason: "budget", pauses: spec.kind === "worker" });
    Object.assign(ending, { extracted }, run.cancelled === "aborted" && { reason: "aborted", error: undefined });
  }
  if (run.lifecycles) {
    const verdict = await run.lifecycles.beforeEnd(isSuccess(state, ending));
    if (verdict.retry !== undefined) {
      run.note("mend", verdict.retry);
      return false;
    }
    const { error = ending.error, ...changes } = verdict;
    Object.assign(ending, { error, changes });
  }
  return settleRun(ports, run, ending);
}

/** Gives the caller its handle on time, while the step in flight goes on. */
export function announcePause(ports: ExecutionPorts, run: Activation): void {
  const ending: Ending = { reason: "time-limit", pauses: true };
  const announce = (reviewed?: Ending): Promise<boolean> => settleRun(ports, run, reviewed ?? ending, { early: true });
  run.pauseEarly(ports.hooks.beforeAnswer ? review(ports, run, ending).then(announce) : announce());
}

/** Answers the calls that were cut off, so that the history stays valid for whoever continues it. */
function closeStep(run: Activation): void {
  const { step } = run.state;
  for (const [index, { name }] of step?.calls.entries() ?? []) {
    if (step?.results[index]) continue;
    const begun = step?.began.has(index) || !step?.deferred.has(index);
    const text = JSON.stringify(refusal("failed", begun ? refusals.interrupted(name) : refusals.notBegun(name)));
    const cutOff = begun ? "begun" : "unbegun";
    const waited = !begun && run.sequenceOf(name)?.asks ? { reason: "approval" as const } : undefined;
    run.record({
      type: "result",
      index,
      text,
      isError: true,
      code: "failed",
      cutOff,
      waited,
      startedAt: run.clock.now(),
      durationMs: 0,
    });
  }
}

/** Puts whatever the caller would be given to the `beforeAnswer` hook. Undefined if the model has to answer again. */
async function review(ports: ExecutionPorts, run: Activation, ending: Ending): Promise<Ending | undefined> {
  const { state, spec } = run;
  const content = contentOf(state, ending.reason, !!ending.pauses);
  if (!content) return ending;
  const ask = (): Promise<{ retry: string } | { content: string } | undefined> =>
    run.call(
      callKeys.fresh(),
      async (caller) =>
        (await ports.hooks.beforeAnswer?.({ agentId: spec.agentId, content }, contextOf(ports, caller))) || undefined,
    );
  const verdict = run.bindings
    ? await unlessCutOff({ node: ports.node, signal: run.signal }, outsideAnyCall(ask)).catch(() => "denied" as const)
    : "denied";
  if (!verdict) return ending;
  const isAnswer = ending.reason === "completed";
  if (verdict !== "denied" && "retry" in verdict && isAnswer) {
    run.note("retry", verdict.retry);
    return undefined;
  }
  const passes = verdict !== "denied" && "content" in verdict;
  const revised = passes ? String(verdict.content) : results.withheld;
  if (state.answer) run.record({ type: "revision", at: run.clock.now(), text: revised });
  return { ...ending, revised, reason: isAnswer && !passes ? "content-filter" : ending.reason };
}

/** An extraction pass reads the model's own words, so it must not follow a hook that has set them aside. */
function isWithheld({ state }: Activation, { revised }: Ending): boolean {
  return revised !== undefined && (revised === results.withheld || !state.answer);
}

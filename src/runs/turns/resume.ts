import { onAbort } from "../../core/abort.ts";
import { invalid } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import { type Budget, type RunSpec, scopeOf } from "../../core/run.ts";
import { raiseBudget } from "../../store/budgets.ts";
import { reopenTurn } from "../../store/control.ts";
import { pendingWorkers } from "../../store/inboxes.ts";
import { type RunInfo, readSpec } from "../../store/queries.ts";
import type { Caller } from "../base/caller.ts";
import { lacks } from "../bindings/binder.ts";
import { awaitOutcome } from "../control/await-outcome.ts";
import { cancelWhole } from "../control/cancel.ts";
import { findVisible } from "../control/legs.ts";
import { recoverRuns } from "../recovery/recover.ts";
import type { Runtime } from "../runtime.ts";

import { type GenerateResult, resultOfTurn } from "./generate.ts";

export interface ResumeOptions {
  /** New limits, which count what was spent before. */
  budget?: Budget;
  abortSignal?: AbortSignal;
}

/** Gives a turn's result, carrying it on first if a crash, a spent budget or a failing provider cut it short. */
export async function resumeTurn(caller: Caller, runId: string, budget: Budget | undefined): Promise<GenerateResult> {
  const { runtime, ownSignal } = caller;
  await runtime.stranded.untilStopped();
  const info = await findVisible(caller, runId, "run");
  if (info.kind !== "turn")
    throw invalid(`resume takes a turn, and ${runId} is a worker. Use continueAgent, collectDelegates or getRun.`);
  const curable =
    info.stopReason === "provider-error" || info.stopReason === "stalled" || (info.stopReason === "budget" && budget);
  const reopens = info.phase === "done" && curable;
  const spec = (await runtime.store.read(readSpec, runId)) as RunSpec;
  if (reopens || info.orphaned) {
    const missing = lacks(runtime, runId, spec);
    if (missing) throw new LegateError("not-found", `The turn ${runId} needs ${missing}, which this host lacks.`);
  }
  if (budget) await enlargeBudget(runtime, info, budget);
  if (reopens) await runtime.store.write(reopenTurn, runId);
  await recoverRuns(runtime, runId);
  if (reopens || info.orphaned) {
    // The turn may wait for the workers that earlier turns of its session left running.
    const pending = await runtime.store.read(pendingWorkers, runtime.host, scopeOf(runId, spec));
    await Promise.all(pending.map((worker) => runtime.live.has(worker.runId) || recoverRuns(runtime, worker.runId)));
  }

  const unwatch = ownSignal && onAbort(ownSignal, () => runtime.tasks.own(cancelWhole(runtime, runId, "aborted")));
  return resultOfTurn(runtime, runId, () => awaitOutcome({ ...caller, ownSignal: undefined }, runId)).finally(unwatch);
}

/** Replaces limits of the budget that a run was started with. */
export async function enlargeBudget(runtime: Runtime, { runId }: RunInfo, budget: Budget): Promise<void> {
  const { budgets, costBound, runQuotas } = (await runtime.store.read(readSpec, runId)) as RunSpec;
  const { maxRuns, ...metered } = budget;
  const unmetered = !budgets.includes(runId) && Object.values(metered).some(Number.isFinite);
  const uncounted = Number.isFinite(maxRuns) && !runQuotas.some(({ scope }) => scope === runId);
  if (unmetered || uncounted || (Number.isFinite(budget.maxCostUsd) && !costBound)) {
    throw invalid(
      `Run ${runId} was started without such a budget of its own, so there is none to change. Raise it on the run that has it.`,
    );
  }
  await runtime.store.write(raiseBudget, runId, budget);
}

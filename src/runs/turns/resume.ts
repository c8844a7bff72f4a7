import { onAbort } from "../../core/abort.ts";
import { invalid } from "../../core/checks.ts";
import { type Budget, isResumable, type RunSpec } from "../../core/run.ts";
import { raiseBudget } from "../../store/budgets.ts";
import { type RunInfo, readSpec } from "../../store/queries.ts";
import type { Caller } from "../base/caller.ts";
import type { HostNode } from "../base/node.ts";
import { findVisible } from "../control/access.ts";
import { awaitOutcome } from "../control/await-outcome.ts";
import { cancelWhole } from "../control/cancel.ts";
import { untilAbandoned } from "../recovery/abandon.ts";
import { recoverRuns, revive } from "../recovery/recover.ts";
import type { StartPorts } from "../start/launch.ts";
import { type GenerateResult, resultOfTurn } from "./generate.ts";

/** What `resume` and `continueAgent` take. */
export interface ResumeOptions {
  /** New limits, which count what was spent before. */
  budget?: Budget;
  abortSignal?: AbortSignal;
}

/** Gives a turn's result, carrying it on first if a crash, a spent budget or a failing provider cut it short. */
export async function resumeTurn(
  ports: StartPorts,
  caller: Caller,
  runId: string,
  budget: Budget | undefined,
): Promise<GenerateResult> {
  const { node, binder } = ports;
  const { ownSignal } = caller;
  await untilAbandoned(ports);
  const info = await findVisible(caller, runId, "run");
  if (info.kind !== "turn")
    throw invalid(`resume takes a turn, and ${runId} is a worker. Use continueAgent, collectDelegates or getRun.`);
  const spec = (await node.store.read(readSpec, runId)) as RunSpec;
  // An account's ceiling may have been raised, or its period may be over.
  const reopens =
    info.phase === "done" && isResumable(info.stopReason) && (info.stopReason !== "budget" || budget || spec.account);
  const isCutShort = reopens || info.orphaned;
  if (isCutShort) await binder.rebind(runId, spec);
  if (budget) await enlargeBudget(node, info, budget);
  await (isCutShort ? revive(ports, info) : recoverRuns(ports, runId));

  const unwatch = ownSignal && onAbort(ownSignal, () => node.tasks.own(cancelWhole(ports, runId, "aborted")));
  return resultOfTurn(ports, caller, runId, () =>
    awaitOutcome(ports, runId, { ...caller, ownSignal: undefined }),
  ).finally(unwatch);
}

/** Replaces limits of the budget that a run was started with. */
export async function enlargeBudget({ store }: HostNode, { runId }: RunInfo, budget: Budget): Promise<void> {
  const { budgets, costBound, runQuotas } = (await store.read(readSpec, runId)) as RunSpec;
  const { maxRuns, ...metered } = budget;
  const unmetered = !budgets.includes(runId) && Object.values(metered).some(Number.isFinite);
  const uncounted = Number.isFinite(maxRuns) && !runQuotas.some(({ scope }) => scope === runId);
  if (unmetered || uncounted || (Number.isFinite(budget.maxCostUsd) && !costBound)) {
    throw invalid(
      `Run ${runId} was started without such a budget of its own, so there is none to change. Raise it on the run that has it.`,
    );
  }
  await store.write(raiseBudget, runId, budget);
}

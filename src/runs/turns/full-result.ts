import { LegateError } from "../../core/errors.ts";
import type { Outcome, ToolExecution } from "../../core/run.ts";
import { RunState } from "../../loop/state.ts";
import { readJournal } from "../../store/entries.ts";
import { subtreeUsage } from "../../store/usage.ts";
import type { Activation } from "../execute/activation.ts";
import { outcomeOf } from "../execute/conclude.ts";
import { executionOf } from "../execute/report.ts";
import type { Runtime } from "../runtime.ts";

export interface WholeOutcome {
  outcome: Outcome;
  state: RunState;
  toolExecutions: ToolExecution[];
}

export async function loadState(runtime: Runtime, runId: string): Promise<RunState> {
  return RunState.fold(await runtime.store.read(readJournal, runId));
}

/** An outcome with all that the run did, for host code. A run that `dispose` set aside reads as aborted. */
export async function wholeOutcome(
  runtime: Runtime,
  runId: string,
  awaited: () => Promise<Outcome>,
): Promise<WholeOutcome> {
  const local = runtime.live.get(runId);
  let outcome: Outcome;
  try {
    outcome = await awaited();
  } catch (error) {
    if (!local || !runtime.waits.over || !LegateError.is(error, "disposed")) throw error;
    outcome = { ...outcomeOf(local, { reason: "aborted" }), usage: await runtime.store.read(subtreeUsage, runId) };
  }
  const state = saw(local, outcome) ? local.state : await loadState(runtime, runId);
  if (local?.data !== undefined && "data" in outcome) outcome.data = local.data;
  return { outcome, state, toolExecutions: state.calls.slice(0, outcome.toolCallsUsed).map(executionOf) };
}

function saw(local: Activation | undefined, outcome: Outcome): local is Activation {
  return local !== undefined && local.state.calls.length >= outcome.toolCallsUsed;
}

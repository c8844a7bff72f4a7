import { LegateError } from "../../core/errors.ts";
import type { Outcome, ToolExecution } from "../../core/run.ts";
import type { Schema } from "../../core/schema.ts";
import type { RunState } from "../../loop/state.ts";
import type { FinishedCall } from "../../loop/waste.ts";
import { readJournal } from "../../store/entries.ts";
import { subtreeUsage } from "../../store/usage.ts";
import type { HostNode } from "../base/node.ts";
import { fold } from "../execute/folds.ts";
import { outcomeOf } from "../execute/outcome.ts";
import { withCurrentData } from "../execute/stored-data.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";
import { executionOf } from "../tools/step-call.ts";

export interface FullResult {
  outcome: Outcome;
  state: RunState;
  toolExecutions: ToolExecution[];
}

async function loadState({ store }: HostNode, runId: string): Promise<RunState> {
  return fold(await store.read(readJournal, runId)).state;
}

/** Every leg's result lists all calls so far, and would otherwise parse them all again. */
const executions = new WeakMap<FinishedCall, ToolExecution>();

/** An outcome with all that the run did, for host code. A run that `dispose` set aside reads as aborted. */
export async function fullResult(
  { node, live }: RecoveryPorts,
  runId: string,
  awaited: () => Promise<Outcome>,
  schema?: Schema,
): Promise<FullResult> {
  const local = live.get(runId);
  let outcome: Outcome;
  try {
    outcome = await awaited();
  } catch (error) {
    if (!local || !node.waits.over || !LegateError.is(error, "disposed")) throw error;
    outcome = { ...outcomeOf(local, { reason: "aborted" }), usage: await node.store.read(subtreeUsage, runId) };
  }
  const state = local && local.state.calls.length >= outcome.toolCallsUsed ? local.state : await loadState(node, runId);
  if (local?.data !== undefined && "data" in outcome) outcome.data = local.data;
  else if (schema) outcome = await withCurrentData(node.store, outcome, schema);
  const toolExecutions = state.calls.slice(0, outcome.toolCallsUsed).map((call) => {
    const execution = executions.get(call) ?? executionOf(call);
    if (outcome.status === "in_progress") executions.set(call, execution);
    return execution;
  });
  return { outcome, state, toolExecutions };
}

import { invalid, is } from "../core/checks.ts";
import type { EventListener } from "../core/events.ts";
import { newId } from "../core/ids.ts";
import type { Budget, Outcome, ToolExecution, WorkerOutcome } from "../core/run.ts";
import type { AgentDefinition } from "../core/tool.ts";
import { refusals } from "../core/wording.ts";
import { hostCaller } from "../runs/base/caller.ts";
import { awaitCalled } from "../runs/control/cancel.ts";
import type { Runtime } from "../runs/runtime.ts";
import { wholeOutcome } from "../runs/turns/full-result.ts";
import type { RunOverrides } from "../runs/turns/generate.ts";
import { compileSchema } from "../schemas/compile.ts";
import { admitWorker, isSharedSession, type Leash, taskOf, workerPlan } from "./workers.ts";

export interface IsolatedRunOptions extends Leash {
  abortSignal?: AbortSignal;
  sessionId?: string;
  toolContext?: Record<string, unknown>;
  overrides?: RunOverrides;
  budget?: Budget;
  /** Hears this run and all that it starts, for this leg. */
  onEvent?: EventListener;
}

export interface AgentRunResult<Data = unknown> extends Omit<WorkerOutcome, "data"> {
  /** Valid by the definition's extraction schema, or absent. */
  data?: Data;
  toolExecutions: ToolExecution[];
}

export async function runIsolated(
  runtime: Runtime,
  definition: AgentDefinition,
  input: unknown,
  options: IsolatedRunOptions,
): Promise<AgentRunResult> {
  const caller = hostCaller(runtime, { ...options, context: options.toolContext, subject: [definition.id, input] });
  if (typeof input !== "string") is.object(input, "The input of runIsolatedAgent, unless it is text,");
  const checked =
    definition.inputSchema && typeof input !== "string"
      ? await (await compileSchema(definition.inputSchema)).check(input)
      : undefined;
  if (checked && !checked.ok) throw invalid(refusals.badInput(definition.id, checked.problem));
  const task = taskOf(checked ? checked.value : input);
  is.task(task, "The input of runIsolatedAgent");

  const plan = workerPlan(caller, definition, task, options, options.overrides);
  // It joins nothing and nothing joins it, but an exclusive agent of the same id must see that it is open.
  if (!isSharedSession(caller)) plan.fingerprint = newId();
  const { runId } = await admitWorker(
    caller,
    { ...plan, budget: options.budget, listener: options.onEvent, stays: true },
    definition.id,
  );
  return agentResult(runtime, runId, () => awaitCalled(caller, runId));
}

export async function agentResult(
  runtime: Runtime,
  runId: string,
  awaited: () => Promise<Outcome>,
): Promise<AgentRunResult> {
  const { outcome, toolExecutions } = await wholeOutcome(runtime, runId, awaited);
  return { ...(outcome as WorkerOutcome), toolExecutions };
}

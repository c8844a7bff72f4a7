import { invalid, is } from "../core/checks.ts";
import type { EventListener } from "../core/events.ts";
import { newId } from "../core/ids.ts";
import type { Budget, Outcome, ToolExecution, WorkerOutcome } from "../core/run.ts";
import type { Schema } from "../core/schema.ts";
import type { AgentDefinition } from "../core/tool.ts";
import { refusals } from "../core/wording.ts";
import { awaitChild } from "../runs/control/await-child.ts";
import { hostCaller } from "../runs/start/host-caller.ts";
import type { RunOverrides } from "../runs/start/plan.ts";
import { fullResult } from "../runs/turns/full-result.ts";
import { compileSchema } from "../schemas/compile.ts";
import type { DelegationPorts } from "./ports.ts";
import { admitWorker, isSharedSession, type PauseOptions, taskOf, workerPlan } from "./workers.ts";

/** What `runIsolatedAgent` takes. */
export interface IsolatedRunOptions extends PauseOptions {
  abortSignal?: AbortSignal;
  /** Names the run within its session. A repeat gets the same one. */
  key?: string;
  account?: string;
  sessionId?: string;
  toolContext?: Record<string, unknown>;
  overrides?: RunOverrides;
  budget?: Budget;
  /** Hears this run and all that it starts, for this leg. */
  onEvent?: EventListener;
}

/** How an agent's run, or one leg of it, ended. */
export interface AgentRunResult<Data = unknown> extends Omit<WorkerOutcome, "data"> {
  /** Valid by the definition's extraction schema, or absent. */
  data?: Data;
  toolExecutions: ToolExecution[];
}

export async function runIsolated(
  ports: DelegationPorts,
  definition: AgentDefinition,
  input: unknown,
  options: IsolatedRunOptions,
): Promise<AgentRunResult> {
  const caller = hostCaller(ports, { ...options, context: options.toolContext, subject: [definition.id, input] });
  if (typeof input !== "string") is.object(input, "The input of runIsolatedAgent, unless it is text,");
  const checked =
    definition.inputSchema && typeof input !== "string"
      ? await (await compileSchema(definition.inputSchema)).check(input)
      : undefined;
  if (checked && !checked.ok) throw invalid(refusals.badInput(definition.id, checked.problem));
  const task = taskOf(checked ? checked.value : input);
  is.task(task, "The input of runIsolatedAgent");

  const plan = workerPlan(ports, caller, definition, task, options, options.overrides);
  if (options.key !== undefined) plan.key = { name: options.key, asked: ["isolated", definition.id, task] };
  // It joins nothing and nothing joins it, but an exclusive agent of the same id must see that it is open.
  if (!isSharedSession(caller)) plan.fingerprint = newId();
  const { runId } = await admitWorker(
    ports,
    caller,
    { ...plan, budget: options.budget, listener: options.onEvent, stays: true },
    definition.id,
  );
  return agentResult(ports, runId, () => awaitChild(ports, caller, runId), definition.extraction?.schema);
}

export async function agentResult(
  ports: DelegationPorts,
  runId: string,
  awaited: () => Promise<Outcome>,
  schema?: Schema,
): Promise<AgentRunResult> {
  const { outcome, toolExecutions } = await fullResult(ports, runId, awaited, schema);
  return { ...(outcome as WorkerOutcome), toolExecutions };
}

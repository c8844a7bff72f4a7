import { invalid, isKey } from "../core/checks.ts";
import { LegateError } from "../core/errors.ts";
import type { Budget } from "../core/run.ts";
import { labelOf } from "../core/text.ts";
import type { AgentDefinition } from "../core/tool.ts";
import { isListed } from "../core/tool-spellings.ts";
import { prompts, refusals } from "../core/wording.ts";
import { type Caller, writeFor } from "../runs/base/caller.ts";
import type { ModelSelection } from "../runs/bindings/model-routes.ts";
import { cancelOnAbort, seeThrough } from "../runs/control/cancel.ts";
import type { Plan } from "../runs/start/plan.ts";
import { abandonWorker } from "../store/cancellation.ts";
import { sendMail } from "../store/control.ts";
import { findWorker, type WorkerRow, workersOfNode } from "../store/inboxes.ts";
import { AgentTool } from "./agent-tool.ts";
import { admitWorker, likeness, type PoolingOptions, queueTimeoutOf, workerPlan } from "./workers.ts";

export interface DelegateSpawnOptions extends ModelSelection {
  task: string;
  /** What the worker may touch, and what it must leave alone. */
  scope?: string;
  /** What the worker needs to know. It sees nothing of the caller's conversation. */
  context?: string;
  /** Default: the caller's. */
  tools?: readonly string[];
  /** A registered agent, whose admission rules then apply. */
  agent?: string;
  /** Default: the task's first line. */
  label?: string;
  sessionId?: string;
  abortSignal?: AbortSignal;
  maxSteps?: number;
  /** A hard limit, counted from the grant of the slot. */
  budgetMs?: number;
  budget?: Budget;
}

export interface DelegateHandle {
  workerId: string;
  runId: string;
  spawnedAt: number;
  /** Whether it has to wait for a slot. */
  queued: boolean;
  /** Present if it shares a run that was already open. */
  joined?: true;
}

export interface DelegateCollectRequest {
  /** `any`, the default, takes the earliest outcome; `all` waits for every one. */
  mode?: "any" | "all";
  workerId?: string;
  /** Default 300,000. With 0, takes all that are ready now. */
  waitMs?: number;
  sessionId?: string;
  /** Rejects the collect, which then claims nothing. */
  abortSignal?: AbortSignal;
}

export type DelegationToolOptions = PoolingOptions;

export const defaultBackgroundDepth = 1;

const plainWorker: AgentDefinition = { id: "worker", description: "", instructions: prompts.worker };

export async function spawn(
  caller: Caller,
  request: DelegateSpawnOptions,
  options: DelegationToolOptions,
): Promise<DelegateHandle> {
  const { runtime, run } = caller;
  const agent = request.agent === undefined ? undefined : findAgent(caller, request.agent);
  const maxDepth = Math.min(options.maxDepth ?? defaultBackgroundDepth, agent?.maxDepth ?? Infinity);
  if (caller.lineage.depth >= maxDepth) throw new LegateError("depth-limit", refusals.depthLimit(maxDepth));
  if (request.task.trim() === "") throw invalid(refusals.blankTask);

  const task = prompts.task(request.task, request.scope, request.context);
  const overrides = {
    model: request.model,
    provider: request.provider,
    maxSteps: request.maxSteps,
    turnTimeoutMs: request.budgetMs,
  };
  const narrow = (plan: Plan): void => {
    if (request.tools) plan.tools = narrowTools(caller, request.tools, plan.tools);
  };
  const plan =
    agent?.plan(caller, { task }, { overrides, narrow }) ?? workerPlan(caller, plainWorker, task, {}, overrides);
  if (!agent) narrow(plan);
  // An agent's own timeout applies only where its registration set one.
  if (!plan.settings.queueTimeout?.strict) plan.settings.queueTimeout = queueTimeoutOf(options, 120_000);
  if (request.label) plan.settings.label = labelOf(request.label);
  plan.budget = request.budget;
  const fingerprint = caller.isModel ? likeness(caller, plan, runtime.host, caller.scope, task.trim()) : undefined;
  plan.delivery = { inbox: caller.scope, fingerprint };

  const { runId, workerId, joined, createdAt } = await admitWorker(caller, plan, agent?.name ?? "delegate_task");
  if (run) run.spawned = (run.spawned ?? new Set<string>()).add(runId);
  cancelOnAbort(caller, runId);
  return {
    workerId: workerId as string,
    runId,
    spawnedAt: createdAt,
    queued: runtime.fleet ? await runtime.fleet.isQueued(runId) : !!runtime.seatOf(runId)?.queued,
    ...(joined && { joined: true }),
  };
}

/** A model gets the tools that it may have and no word of the others. Host code is told of its mistake. */
function narrowTools(caller: Caller, wanted: readonly string[], among: readonly string[]): string[] {
  const { catalog } = caller.runtime;
  if (!caller.isModel) catalog.require(wanted);
  const { tools } = catalog.select(wanted, among);
  if (!caller.isModel) return tools;
  // Naming a companion, such as stop_agent, selects it whoever asks.
  const held = new Set([...among, ...catalog.offered(caller.lineage).map(([name]) => name)]);
  return tools.filter((name) => held.has(name));
}

/** The registered agents among `names`. */
export function agentsAmong({ catalog }: Caller["runtime"], names: readonly string[]): AgentTool[] {
  return names.map((name) => catalog.get(name)).filter((tool) => tool instanceof AgentTool);
}

function findAgent({ runtime, lineage, isModel }: Caller, name: string): AgentTool {
  const isNamed = (agent: AgentTool): boolean => agent.name === name || agent.definition.id === name;
  const allowed = isModel ? lineage.tools : runtime.catalog.names.filter((tool) => !isListed(tool, lineage.excluded));
  const reachable = agentsAmong(runtime, allowed);
  const agent = reachable.find((candidate) => candidate.name === name) ?? reachable.find(isNamed);
  if (agent) return agent;
  const code = agentsAmong(runtime, runtime.catalog.names).some(isNamed) ? "not-allowed" : "not-found";
  const choices = reachable.map((candidate) => candidate.name);
  throw new LegateError(code, refusals.notAChoice("agent", name, choices));
}

/** A model reaches only the workers of its own inbox. */
export async function findOwnWorker({ runtime, scope, isModel }: Caller, workerId: string): Promise<WorkerRow> {
  const worker = isKey(workerId) ? await runtime.store.read(findWorker, runtime.host, workerId) : undefined;
  if (worker && (!isModel || worker.inbox === scope)) return worker;
  throw new LegateError("not-found", refusals.notFound("worker", String(workerId)));
}

export async function steer(caller: Caller, workerId: string, message: string): Promise<{ delivered: boolean }> {
  const { runId } = await findOwnWorker(caller, workerId);
  return { delivered: await writeFor(caller, sendMail, runId, message) };
}

/** Cancels one worker, or all of this node's, and waits for them to settle. Gives how many it ended. */
export async function cancelWorkers(caller: Caller, workerId?: string): Promise<number> {
  const { runtime } = caller;
  const workers =
    workerId === undefined
      ? await runtime.store.read(workersOfNode, runtime.host, runtime.node)
      : [await findOwnWorker(caller, workerId)];
  const cancelled = (
    await Promise.all(workers.map((worker) => writeFor(caller, abandonWorker, worker.runId, worker.workerId)))
  ).flat();
  const ended = new Set(cancelled.map(({ runId }) => runId));
  await seeThrough(runtime, cancelled);
  return workers.filter(({ runId }) => ended.has(runId)).length;
}

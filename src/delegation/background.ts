import { invalid, isKey } from "../core/checks.ts";
import { LegateError } from "../core/errors.ts";
import type { FilePart } from "../core/messages.ts";
import type { Budget, WasteOptions } from "../core/run.ts";
import { everyDefaultScope, isDefaultScope } from "../core/session.ts";
import { labelOf } from "../core/text.ts";
import type { AgentDefinition } from "../core/tool.ts";
import { isListed } from "../core/tool-spellings.ts";
import { prompts, refusals } from "../core/wording.ts";
import { type Caller, reachOf, writeFor } from "../runs/base/caller.ts";
import type { Catalog } from "../runs/bindings/catalog.ts";
import type { ModelSelection } from "../runs/bindings/model-routes.ts";
import { abandonCall, awaitCancelled, cancelUnlessDone } from "../runs/control/cancel.ts";
import type { Plan } from "../runs/start/plan.ts";
import { abandonWorker } from "../store/cancellation.ts";
import { sendMail } from "../store/control.ts";
import { findWorker, type WorkerRow, workersOfNode } from "../store/inboxes.ts";
import { AgentTool } from "./agent-tool.ts";
import type { DelegationPorts } from "./ports.ts";
import { toolsMeant } from "./tool-requests.ts";
import {
  admitWorker,
  joinFingerprint,
  makeFork,
  type PoolingOptions,
  queueTimeoutOf,
  setInput,
  workerPlan,
} from "./workers.ts";

/** What `spawnDelegate` takes. */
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
  /** Names the worker within its session. A repeat gets the same one. */
  key?: string;
  account?: string;
  sessionId?: string;
  /** Added to the tool context of the worker and all that it starts. */
  toolContext?: Record<string, unknown>;
  abortSignal?: AbortSignal;
  waste?: WasteOptions;
  maxSteps?: number;
  /** A hard limit, counted from the grant of the slot. */
  budgetMs?: number;
  budget?: Budget;
}

/** Names a background worker that has been started. */
export interface DelegateHandle {
  workerId: string;
  runId: string;
  spawnedAt: number;
  /** Whether it has to wait for a slot. */
  queued: boolean;
  /** Present if it shares a run that was already open. */
  joined?: true;
}

/** What `collectDelegates` takes. */
export interface DelegateCollectRequest {
  /** `any`, the default, takes the earliest outcome; `all` waits for every one. */
  mode?: "any" | "all";
  workerId?: string;
  /** Default 300,000. With 0, takes all that are ready now. */
  waitMs?: number;
  account?: string;
  sessionId?: string;
  /** Rejects the collect, which then claims nothing. */
  abortSignal?: AbortSignal;
}

/** What `registerDelegationTools` takes. */
export interface DelegationToolOptions extends PoolingOptions {
  /** The most model calls of a worker that is no registered agent. Default 25. */
  maxSteps?: number;
  waste?: WasteOptions;
  /** Gives such workers `ask_caller`. */
  canAsk?: boolean;
}

export const defaultBackgroundDepth = 1;

const plainWorker: AgentDefinition = { id: "worker", description: "", instructions: prompts.worker };
const askingWorker: AgentDefinition = { ...plainWorker, canAsk: true };

/** What a background worker and an item of a list have in common. */
export interface WorkerRequest extends DelegateSpawnOptions {
  files?: readonly FilePart[];
  fork?: boolean;
  /** Its own part of a task that many share. */
  item?: string;
}

/** A worker for a task: a registered agent under its own rules, or else a plain one. */
export function planWorker(
  ports: DelegationPorts,
  caller: Caller,
  request: WorkerRequest,
  options: DelegationToolOptions,
): { plan: Plan; agent?: AgentTool } {
  const { catalog } = ports.binder;
  const { item, fork, files = [] } = request;
  const agent = request.agent === undefined ? undefined : findAgent(catalog, caller, request.agent);
  const maxDepth = Math.min(options.maxDepth ?? defaultBackgroundDepth, agent?.maxDepth ?? Infinity);
  if (caller.lineage.depth >= maxDepth) throw new LegateError("depth-limit", refusals.depthLimit(maxDepth));
  if (request.task.trim() === "") throw invalid(refusals.blankTask);

  const shared = prompts.task(request.task, request.scope, request.context);
  const task = item === undefined ? shared : `${shared}\n${item}`;
  const overrides = {
    model: request.model,
    provider: request.provider,
    maxSteps: request.maxSteps ?? (agent ? undefined : options.maxSteps),
    turnTimeoutMs: request.budgetMs,
  };
  const narrow = (plan: Plan): void => {
    if (request.tools) {
      const asks = plan.tools.filter((name) => name === "ask_caller");
      Object.assign(plan, {
        tools: [...new Set([...toolsMeant(catalog, caller, request.tools, plan.tools), ...asks])],
        inherits: undefined,
      });
    }
    setInput(plan, fork ? prompts.fork(shared) : shared, files, item);
    if (fork) makeFork(caller, plan);
  };
  // Nobody answers the workers of a list, and a fork is shown no tool that its caller lacks.
  const definition = options.canAsk && item === undefined && !fork ? askingWorker : plainWorker;
  const plan =
    agent?.plan(caller, { task }, { overrides, narrow }) ?? workerPlan(ports, caller, definition, task, {}, overrides);
  if (!agent) narrow(plan);
  const { settings } = plan;
  // An agent's own timeout applies only where its registration set one.
  if (!settings.queueTimeout?.strict) settings.queueTimeout = queueTimeoutOf(options, 120_000);
  settings.label = labelOf(request.label || item || task);
  settings.waste = request.waste ?? settings.waste ?? options.waste;
  return { plan, agent };
}

export async function spawn(
  ports: DelegationPorts,
  caller: Caller,
  request: WorkerRequest,
  options: DelegationToolOptions,
): Promise<DelegateHandle> {
  const { node, run } = caller;
  const { plan, agent } = planWorker(ports, caller, request, options);
  const { task, agentId } = plan.settings;
  plan.budget = request.budget;
  if (request.key !== undefined) plan.key = { name: request.key, asked: ["spawn", agentId, task] };
  const joins = caller.isModel && agent?.joins !== false;
  plan.delivery = {
    inbox: caller.scope,
    fingerprint: joins ? joinFingerprint(caller, plan, node.host, caller.scope, task.trim()) : undefined,
  };

  const { runId, workerId, joined, createdAt } = await admitWorker(ports, caller, plan, agent?.name ?? "delegate_task");
  run?.addWorker(runId);
  cancelUnlessDone(ports, [runId], { signal: caller.ownSignal }, () => abandonCall(ports, caller));
  return {
    workerId: workerId as string,
    runId,
    spawnedAt: createdAt,
    queued: node.fleet ? await node.fleet.isQueued(runId) : !!ports.live.get(runId)?.slot.queued,
    ...(joined && { joined: true }),
  };
}

/** The registered agents among `names`. */
export function agentsAmong(catalog: Catalog, names: readonly string[]): AgentTool[] {
  return names.map((name) => catalog.get(name)).filter((tool) => tool instanceof AgentTool);
}

/** By its tool's name, or else by its id. */
export function agentNamed(agents: readonly AgentTool[], name: string): AgentTool | undefined {
  return agents.find((agent) => agent.name === name) ?? agents.find((agent) => agent.definition.id === name);
}

export function findAgent(catalog: Catalog, { lineage, isModel }: Caller, name: string): AgentTool {
  const allowed = isModel ? lineage.tools : catalog.names.filter((tool) => !isListed(tool, lineage.excluded));
  const reachable = agentsAmong(catalog, allowed);
  const agent = agentNamed(reachable, name);
  if (agent) return agent;
  const code = agentNamed(agentsAmong(catalog, catalog.names), name) ? "not-allowed" : "not-found";
  const choices = reachable.map((candidate) => candidate.name);
  throw new LegateError(code, refusals.notAChoice("agent", name, choices));
}

/** A model reaches only the workers of its own inbox. */
export async function findOwnWorker(caller: Caller, workerId: string): Promise<WorkerRow> {
  const { node, isModel } = caller;
  const reach = reachOf(caller);
  const worker = isKey(workerId) ? await node.store.read(findWorker, node.host, workerId) : undefined;
  if (worker && (!isModel || worker.inbox === reach || (reach === everyDefaultScope && isDefaultScope(worker.inbox))))
    return worker;
  throw new LegateError("not-found", refusals.notFound("worker", String(workerId)));
}

export async function steer(caller: Caller, workerId: string, message: string): Promise<{ delivered: boolean }> {
  const { runId } = await findOwnWorker(caller, workerId);
  return { delivered: await writeFor(caller, sendMail, runId, message) };
}

/** Cancels one worker, or all of this node's, and waits for them to settle. Gives how many it ended. */
export async function cancelWorkers(ports: DelegationPorts, caller: Caller, workerId?: string): Promise<number> {
  const { node } = caller;
  const workers =
    workerId === undefined
      ? await node.store.read(workersOfNode, node.host, node.id)
      : [await findOwnWorker(caller, workerId)];
  const cancelled = (
    await Promise.all(workers.map((worker) => writeFor(caller, abandonWorker, worker.runId, worker.workerId)))
  ).flat();
  const ended = new Set(cancelled.map(({ runId }) => runId));
  await awaitCancelled(ports, cancelled);
  return workers.filter(({ runId }) => ended.has(runId)).length;
}

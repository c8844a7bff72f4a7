import { invalid } from "../core/checks.ts";
import { LegateError } from "../core/errors.ts";
import { fingerprintOf, identityOf, textOf } from "../core/json.ts";
import { defaultSession, type LegOptions, type WasteOptions } from "../core/run.ts";
import { labelOf } from "../core/text.ts";
import type { AgentDefinition } from "../core/tool.ts";
import { isListed } from "../core/tool-spellings.ts";
import { prompts, refusals } from "../core/wording.ts";
import type { Caller } from "../runs/base/caller.ts";
import { storable } from "../runs/bindings/stored-context.ts";
import { launch } from "../runs/start/launch.ts";
import type { Plan } from "../runs/start/plan.ts";
import type { RunOverrides } from "../runs/turns/generate.ts";
import type { Linked } from "../store/callers.ts";
import { runsCounter } from "../store/counters.ts";

/** How long a worker may go on before its caller hears from it. */
export interface Leash {
  leg?: LegOptions;
  /** How long a paused run waits to be continued. Default 600,000. */
  handleTtlMs?: number;
  waste?: WasteOptions;
}

export interface PoolingOptions {
  /** The depth at which the tool is no longer offered. */
  maxDepth?: number;
  /** Raises the pool. */
  maxConcurrent?: number;
  /** Strict if given. The default runs only while the caller's session holds no slot. */
  poolQueueTimeoutMs?: number;
}

export function queueTimeoutOf(
  { poolQueueTimeoutMs }: PoolingOptions,
  defaultMs: number,
): { ms: number; strict: boolean } {
  return { ms: poolQueueTimeoutMs ?? defaultMs, strict: poolQueueTimeoutMs !== undefined };
}

/** An agent's input as the first message of its conversation. */
export function taskOf(input: unknown): string {
  const { task, ...others } = Object(input);
  return typeof task === "string" && Object.keys(others).length === 0 ? task : textOf(input);
}

/** A worker of `definition`, with whatever that leaves unsaid taken from its caller. */
export function workerPlan(
  caller: Caller,
  definition: AgentDefinition,
  task: string,
  leash: Leash,
  overrides: RunOverrides = {},
): Plan {
  const { catalog, routes } = caller.runtime;
  const { modelAlias = "", tools: wanted } = definition;
  if (task.trim() === "") throw invalid(refusals.blankTask);
  const selection = wanted && catalog.select(wanted);
  if (selection?.unknown.length) {
    caller.runtime.listeners.warnOnce(
      `The agent "${definition.id}" names tools that this host lacks, and runs without them: ${selection.unknown.join(", ")}.`,
    );
  }
  return {
    settings: {
      kind: "worker",
      agentId: definition.id,
      label: labelOf(task),
      task,
      system: definition.instructions || prompts.worker,
      maxSteps: overrides.maxSteps ?? definition.maxSteps ?? 25,
      maxOutputTokens: overrides.maxTokens,
      temperature: definition.temperature,
      timeLimitMs: overrides.turnTimeoutMs,
      stallTimeoutMs: overrides.stallTimeoutMs ?? caller.run?.spec.stallTimeoutMs,
      leg: leash.leg,
      handleTtlMs: leash.handleTtlMs,
      waste: leash.waste,
    },
    route: routes.choose(
      caller.route,
      overrides,
      definition,
      routes.aliases.includes(modelAlias) ? { model: modelAlias } : undefined,
    ),
    tools: selection?.tools ?? (caller.run?.spec.isRouter ? catalog.names : caller.lineage.tools),
    excludeTools: definition.excludeTools,
    extraction: definition.extraction,
  };
}

/** Equal for two calls that ask the same of workers that would be alike. */
export function likeness(caller: Caller, { settings, route, tools }: Plan, ...asked: unknown[]): string {
  const { excluded } = caller.lineage;
  const model = route.local ? identityOf(route) : route.model.name;
  const allowed = tools.filter((name) => !isListed(name, excluded)).sort();
  // What is excluded also matters to a worker that delegates further.
  const worker = [settings.agentId, settings.maxSteps, settings.timeLimitMs, model, allowed, excluded.toSorted()];
  return fingerprintOf(asked, worker, storable(caller.context).identity);
}

/** Under the default session, strangers may be sharing a host: only the calls of one turn are known to belong together. */
export function isSharedSession({ lineage }: Caller): boolean {
  return lineage.rootSession === defaultSession;
}

/** Launches a worker, or throws the refusal. */
export async function admitWorker(caller: Caller, plan: Plan, toolName: string): Promise<Linked> {
  const verdict = await launch(caller, plan);
  if (!verdict.refused) return verdict;
  if (verdict.refused === "open-handle") {
    const { tools } = await caller.runtime.catalog.toolbox(caller.lineage);
    const handleTools = ["continue_agent", "stop_agent"].filter((name) => tools.has(name));
    throw new LegateError("open-handle", refusals.openHandle(toolName, verdict.handle, handleTools), {
      runId: verdict.handle,
    });
  }
  const { name, max } = verdict.quota;
  throw name === runsCounter
    ? new LegateError("budget", refusals.runsSpent(max))
    : new LegateError("turn-cap", refusals.turnCap(toolName, max));
}

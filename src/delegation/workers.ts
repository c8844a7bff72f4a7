import { invalid } from "../core/checks.ts";
import { LegateError } from "../core/errors.ts";
import { fingerprintOf, isRecord, textOf } from "../core/json.ts";
import type { LegOptions, WasteOptions } from "../core/run.ts";
import { defaultSession } from "../core/session.ts";
import { labelOf } from "../core/text.ts";
import type { AgentDefinition } from "../core/tool.ts";
import { isListed } from "../core/tool-spellings.ts";
import { prompts, refusals } from "../core/wording.ts";
import type { Caller } from "../runs/base/caller.ts";
import { storable } from "../runs/bindings/stored-context.ts";
import { launch } from "../runs/start/launch.ts";
import type { RunOverrides } from "../runs/start/plan.ts";
import { callSettingsOf, type Plan } from "../runs/start/plan.ts";
import type { Linked } from "../store/callers.ts";
import { runsCounter } from "../store/counters.ts";
import type { DelegationPorts } from "./ports.ts";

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
  const isOnlyTask = isRecord(input) && typeof input.task === "string" && Object.keys(input).length === 1;
  return isOnlyTask ? (input.task as string) : textOf(input);
}

/** A worker of `definition`, with whatever that leaves unsaid taken from its caller. */
export function workerPlan(
  { binder: { catalog, routes } }: DelegationPorts,
  caller: Caller,
  definition: AgentDefinition,
  task: string,
  leash: Leash,
  overrides: RunOverrides = {},
): Plan {
  const { modelAlias = "", tools: wanted } = definition;
  const above = caller.run?.spec;
  if (task.trim() === "") throw invalid(refusals.blankTask);
  const selection = wanted && catalog.select(wanted);
  if (selection?.unknown.length) {
    caller.node.listeners.warnOnce(
      `The agent "${definition.id}" names tools that this host lacks, and runs without them: ${selection.unknown.join(", ")}.`,
    );
  }
  const alias = routes.aliases.includes(modelAlias) ? { model: modelAlias } : undefined;
  const models = routes.choose(caller.models, overrides, definition, alias);
  // How to call a model goes with that model. Which tool to call first is the caller's own affair.
  const inherited = models === caller.models && above?.call ? { ...above.call, toolChoice: undefined } : undefined;
  return {
    settings: {
      kind: "worker",
      agentId: definition.id,
      agentKey: catalog.keyOf(definition),
      label: labelOf(task),
      task,
      system: definition.instructions || prompts.worker,
      call: callSettingsOf(overrides, definition, inherited),
      maxSteps: overrides.maxSteps ?? definition.maxSteps ?? 25,
      maxOutputTokens: overrides.maxTokens ?? definition.maxTokens,
      temperature: definition.temperature,
      timeLimitMs: overrides.turnTimeoutMs,
      stallTimeoutMs: overrides.stallTimeoutMs ?? above?.stallTimeoutMs,
      isolation: definition.isolation,
      commands: definition.commands,
      leg: leash.leg,
      handleTtlMs: leash.handleTtlMs,
      waste: leash.waste,
    },
    models,
    tools: selection?.tools ?? (above?.isRouter ? catalog.names : caller.lineage.tools),
    excludeTools: definition.excludeTools,
    readOnly: definition.readOnly,
    extraction: definition.extraction,
  };
}

/** Equal for two calls that ask the same of workers that would be alike. */
export function likeness(
  { lineage, context, run }: Caller,
  { settings, models, tools, files }: Plan,
  ...asked: unknown[]
): string {
  const { excluded, readOnly } = lineage;
  const allowed = tools.filter((name) => !isListed(name, excluded)).sort();
  const model = [models.map(({ name, source }) => source ?? name), models[0]?.name, settings.call];
  // What is excluded also matters to a worker that delegates further, and a caller with files of its own sees no other's.
  const limits = [settings.maxSteps, settings.timeLimitMs, allowed, excluded.toSorted(), readOnly, run?.spec.commands];
  const place = run?.spec.kind === "worker" && run.spec.place ? run.id : undefined;
  return fingerprintOf(
    asked,
    settings.agentId,
    model,
    limits,
    place,
    files?.map(({ part }) => part.id),
    storable(context.values).identity,
  );
}

/** Under the default session, strangers may be sharing a host: only the calls of one turn are known to belong together. */
export function isSharedSession({ lineage }: Caller): boolean {
  return lineage.rootSession === defaultSession;
}

/** Launches a worker, or throws the refusal. */
export async function admitWorker(
  ports: DelegationPorts,
  caller: Caller,
  plan: Plan,
  toolName: string,
): Promise<Linked> {
  const verdict = await launch(ports, caller, plan);
  if (!verdict.refused) return verdict;
  if (verdict.refused === "open-handle") {
    const { tools } = await ports.binder.catalog.toolbox(caller.lineage);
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

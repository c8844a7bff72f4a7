import { invalid } from "../core/checks.ts";
import { LegateError } from "../core/errors.ts";
import { fingerprintOf, isRecord, textOf } from "../core/json.ts";
import { type FilePart, textParts } from "../core/messages.ts";
import { type LegOptions, toolAccessIn, type WasteOptions } from "../core/run.ts";
import { defaultSession } from "../core/session.ts";
import { labelOf } from "../core/text.ts";
import type { AgentDefinition } from "../core/tool.ts";
import { isListed } from "../core/tool-spellings.ts";
import { prompts, refusals } from "../core/wording.ts";
import { type Caller, readsAsModel } from "../runs/base/caller.ts";
import type { Catalog } from "../runs/bindings/catalog.ts";
import { storable } from "../runs/bindings/stored-context.ts";
import { type Launched, launch } from "../runs/start/launch.ts";
import { callSettingsOf, type Plan, type RunOverrides } from "../runs/start/plan.ts";
import { visibleFile } from "../runs/tools/files.ts";
import type { Linked } from "../store/callers.ts";
import { runsCounter } from "../store/counters.ts";
import type { DelegationPorts } from "./ports.ts";

export const handleToolNames = ["continue_agent", "stop_agent"];

/** How long a worker may go on before its caller hears from it. */
export interface PauseOptions {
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
  pausing: PauseOptions,
  overrides: RunOverrides = {},
): Plan {
  const { modelAlias = "", tools: wanted } = definition;
  const above = caller.run?.spec;
  if (task.trim() === "") throw invalid(refusals.blankTask);
  const selection = wanted && catalog.select(catalog.withRequired(wanted));
  if (selection?.unknown.length) {
    caller.node.listeners.warnOnce(
      `The agent "${definition.id}" names tools that this host lacks, and runs without them: ${selection.unknown.join(", ")}.`,
    );
  }
  const passed = above?.isRouter ? catalog.names : caller.lineage.tools;
  const tools =
    selection?.tools ?? (above?.callerAnswers === undefined ? passed : passed.filter((name) => name !== "ask_caller"));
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
      // One with any tool is told the limit in the description of retrieve_context.
      system:
        (definition.instructions || prompts.worker) +
        (wanted?.length === 0 && readsAsModel(caller) ? `\n\n${prompts.answerLimit}` : ""),
      call: callSettingsOf(overrides, definition, inherited),
      maxSteps: overrides.maxSteps ?? definition.maxSteps ?? 25,
      maxOutputTokens: overrides.maxTokens ?? definition.maxTokens,
      temperature: definition.temperature,
      timeLimitMs: overrides.turnTimeoutMs,
      stallTimeoutMs: overrides.stallTimeoutMs ?? above?.stallTimeoutMs,
      isolation: definition.isolation,
      commands: definition.commands,
      callerAnswers: definition.canAsk && canAnswer(catalog, caller),
      leg: pausing.leg,
      handleTtlMs: pausing.handleTtlMs,
      waste: pausing.waste,
    },
    models,
    tools: definition.canAsk ? [...tools, "ask_caller"] : tools,
    inherits: wanted ? undefined : true,
    excludeTools: definition.excludeTools,
    readOnly: definition.readOnly,
    extraction: definition.extraction,
  };
}

/** Host code can always answer a worker. A model needs a tool for it. */
function canAnswer(catalog: Catalog, caller: Caller): boolean {
  return (
    !readsAsModel(caller) ||
    catalog.offered(caller.lineage).some(([name]) => name === "continue_agent" || name === "message_worker")
  );
}

/** Starts a worker from its caller's conversation, with all that the provider has cached of it unchanged. */
export function makeFork({ run, lineage }: Caller, plan: Plan): void {
  if (!run || plan.settings.agentKey !== undefined) throw invalid(refusals.noFork);
  const { system, temperature } = run.spec;
  Object.assign(plan.settings, {
    system,
    temperature,
    base: { runId: run.id, entries: run.journalLength, dropsOpenStep: true },
  });
  Object.assign(plan, {
    earlier: run.state,
    shown: lineage.shown ?? toolAccessIn(lineage),
    hasFiles: lineage.hasFiles,
  });
}

/** The files that a call passes on by their ids. */
export function filesOf(caller: Caller, ids: readonly string[]): Promise<FilePart[]> {
  const find = async (id: string): Promise<FilePart> =>
    (await visibleFile(caller, id)) ?? Promise.reject(new LegateError("not-found", refusals.notAFile(id)));
  return Promise.all([...new Set(ids)].map(find));
}

/** Makes a worker's first message of these parts. What workers share must come first, for a cache to serve it. */
export function setInput(plan: Plan, first: string, files: readonly FilePart[], item?: string): void {
  if (first === plan.settings.task && files.length === 0 && item === undefined) return;
  plan.settings.input = [...textParts(first), ...files, ...(item === undefined ? [] : textParts(item))];
  if (files.length > 0) plan.files = files.map((part) => ({ part }));
}

/** Equal for two calls that ask the same of workers that would be alike. */
export function joinFingerprint(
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
    settings.base?.runId,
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
): Promise<Linked & { started: boolean }> {
  const verdict = await launch(ports, caller, plan);
  if (!verdict.refused) return verdict;
  if (verdict.refused === "open-handle") {
    const { tools } = await ports.binder.catalog.toolbox(caller.lineage);
    const handleTools = handleToolNames.filter((name) => tools.has(name));
    throw new LegateError("open-handle", refusals.openHandle(toolName, verdict.handle, handleTools), {
      runId: verdict.handle,
    });
  }
  const { name, max } = (verdict as Extract<Launched, { refused: "quota" }>).quota;
  throw name === runsCounter
    ? new LegateError("budget", refusals.runsSpent(max))
    : new LegateError("turn-cap", refusals.turnCap(toolName, max));
}

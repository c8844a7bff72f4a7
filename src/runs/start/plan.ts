import type { EventListener } from "../../core/events.ts";
import type { CallSettings } from "../../core/model.ts";
import type { Budget, Lineage, RunSpec } from "../../core/run.ts";
import type { Extraction } from "../../core/tool.ts";
import { isListed } from "../../core/tool-spellings.ts";
import { prompts } from "../../core/wording.ts";
import type { RunState } from "../../loop/state.ts";
import type { Admission } from "../../store/admission.ts";
import type { RunKey } from "../../store/run-keys.ts";
import type { Caller, ChosenModel } from "../base/caller.ts";
import type { Bindings } from "../bindings/binder.ts";
import type { ModelSelection } from "../bindings/model-routes.ts";
import { storable } from "../bindings/stored-context.ts";

export const defaultMaxRuns = 256;

/** What one call may change about the run that it starts. */
export interface RunOverrides extends ModelSelection, CallSettings {
  maxSteps?: number;
  /** The most output tokens of each model call. */
  maxTokens?: number;
  /** A hard limit on the run's time, not counting its wait for a first slot. */
  turnTimeoutMs?: number;
  /** How long a model call may stay silent. */
  stallTimeoutMs?: number;
}

type Derived =
  | keyof Lineage
  | "model"
  | "models"
  | "context"
  | "liveKeys"
  | "hostContext"
  | "resolvedKeys"
  | "node"
  | "home"
  | "place"
  | "audience"
  | "needsSlot"
  | "extraction";

/** A run that someone wants. Turns, agent tools, isolated runs and background workers differ only in this. */
export interface Plan
  extends Pick<Admission, "fingerprint" | "exclusive" | "delivery" | "budget" | "files" | "sending">,
    Pick<Lineage, "shown" | "inherits" | "hasFiles"> {
  settings: Omit<RunSpec, Derived>;
  models: readonly ChosenModel[];
  tools: readonly string[];
  excludeTools?: readonly string[];
  readOnly?: boolean;
  extraction?: Extraction;
  /** A limit on the runs that one tool starts in a turn. */
  cap?: { name: string; max: number };
  /** Whether its caller has taken its share of every quota already. */
  prepaid?: boolean;
  /** The state that `settings.base` stands for. */
  earlier?: RunState;
  /** The application's name for it, within its session. */
  key?: { name: string; asked: unknown } & Pick<RunKey, "untilSuccess">;
  listener?: EventListener;
  streamed?: boolean;
  /** Whether it must begin on this node. */
  stays?: boolean;
}

/** Each setting from the first source that has it. Undefined if none has any. */
export function callSettingsOf(...sources: (CallSettings | undefined)[]): CallSettings | undefined {
  let settings: CallSettings | undefined;
  for (const key of ["reasoning", "providerOptions", "toolChoice"] as const) {
    const value = sources.find((source) => source?.[key] !== undefined)?.[key];
    if (value !== undefined) settings = { ...settings, [key]: value };
  }
  return settings;
}

/** What the journal keeps of a plan, from which any node that has the same tools and agents can execute it. */
export function specOf({ node, run: parent, span }: Caller, plan: Plan, bindings: Bindings): RunSpec {
  const { settings } = plan;
  const { lineage, models, resolved, extractionSchema } = bindings;
  const { context, liveKeys } = storable(bindings.context.values);
  const hasOwnSchema = extractionSchema !== undefined && settings.agentKey === undefined;
  const isLive = models.some(({ object }) => object) || liveKeys !== undefined || hasOwnSchema;
  const spec: RunSpec = {
    lastChange: parent?.state.lastChange,
    ...finite(settings),
    leg: settings.leg && finite(settings.leg),
    waste: settings.waste && finite(settings.waste),
    queueTimeout: settings.queueTimeout && finite(settings.queueTimeout),
    ...lineage,
    model: bindings.route.model.name,
    models: models.map(({ object: _object, ...model }) => model),
    context,
    liveKeys,
    hostContext: liveKeys && bindings.context.fromHost,
    resolvedKeys: resolved && Object.keys(resolved).filter((key) => resolved[key] !== undefined),
    trace: span,
    node: node.id,
    home: isLive ? node.id : undefined,
    needsSlot: settings.kind === "worker" || !!parent?.spec.needsSlot,
  };
  if (extractionSchema) {
    const { maxRetries = 2, timeoutMs = 60_000 } = plan.extraction ?? {};
    spec.extraction = finite({ schema: extractionSchema.json, exact: extractionSchema.exact, maxRetries, timeoutMs });
    spec.system = [spec.system, prompts.answerAs(extractionSchema.json)].filter(Boolean).join("\n\n");
  }
  return spec;
}

/** What a new run inherits from its caller, and what its own plan adds. */
export function lineageOf({ lineage }: Caller, plan: Plan, runId: string): Lineage {
  const { settings, tools, excludeTools = [], delivery, budget = {} } = plan;
  const excluded = [...lineage.excluded, ...excludeTools];
  const turnId = lineage.turnId || runId;
  return {
    account: lineage.account,
    sessionId: delivery ? runId : lineage.sessionId,
    rootSession: lineage.rootSession,
    turnId,
    conversation: lineage.conversation || turnId,
    unpartitioned: lineage.unpartitioned,
    depth: lineage.depth + (settings.kind === "worker" ? 1 : 0),
    ancestors: lineage.ancestors,
    tools: excluded.length > 0 ? tools.filter((name) => !isListed(name, excluded)) : tools,
    excluded,
    readOnly: lineage.readOnly || plan.readOnly || undefined,
    inherits: plan.inherits,
    hasFiles: plan.hasFiles || (plan.files?.length ? true : undefined),
    shown: plan.shown,
    agents: settings.agentKey === undefined ? lineage.agents : [...lineage.agents, settings.agentKey],
    ...withBudget(lineage, runId, budget),
    streamed: plan.streamed ?? lineage.streamed,
  };
}

/** The budgets that bind a run: those above it, and this one, which goes by `id`. */
export function withBudget(
  above: Lineage,
  id: string,
  budget: Budget,
): Pick<Lineage, "budgets" | "runQuotas" | "costBound"> {
  const isMetered = (budget.maxRequests ?? budget.maxTokens ?? budget.maxCostUsd) !== undefined;
  const max = budget.maxRuns ?? (above.runQuotas.length === 0 ? defaultMaxRuns : undefined);
  return {
    budgets: isMetered ? [...above.budgets, id] : above.budgets,
    runQuotas: max === undefined ? above.runQuotas : [...above.runQuotas, finite({ scope: id, max })],
    costBound: above.costBound || Number.isFinite(budget.maxCostUsd),
  };
}

/** The journal is JSON, which has no Infinity. */
function finite<Limits extends object>(limits: Limits): Limits {
  const copy = { ...limits };
  for (const key in copy) if (copy[key] === Infinity) Object.assign(copy, { [key]: Number.MAX_SAFE_INTEGER });
  return copy;
}

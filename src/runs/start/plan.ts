import type { EventListener } from "../../core/events.ts";
import type { Lineage, RunSpec } from "../../core/run.ts";
import type { CompiledSchema } from "../../core/schema.ts";
import type { Extraction } from "../../core/tool.ts";
import { isListed } from "../../core/tool-spellings.ts";
import { prompts } from "../../core/wording.ts";
import type { Route } from "../../loop/route.ts";
import type { Admission } from "../../store/admission.ts";
import type { Caller } from "../base/caller.ts";
import { storable } from "../bindings/stored-context.ts";

export const defaultMaxRuns = 256;

type Derived =
  keyof Lineage | "model" | "context" | "liveKeys" | "overriddenKey" | "home" | "audience" | "needsSlot" | "extraction";

/** A run that someone wants. Turns, agent tools, isolated runs and background workers differ only in this. */
export interface Plan extends Pick<Admission, "fingerprint" | "exclusive" | "delivery" | "budget"> {
  settings: Omit<RunSpec, Derived>;
  route: Route;
  tools: readonly string[];
  excludeTools?: readonly string[];
  extraction?: Extraction;
  /** A limit on the runs that one tool starts in a turn. */
  cap?: { name: string; max: number };
  listener?: EventListener;
  streamed?: boolean;
  /** Whether it must begin on this node. */
  stays?: boolean;
}

/** What the journal keeps of a plan, from which any node that has the same tools and agents can execute it. */
export function specOf(caller: Caller, plan: Plan, lineage: Lineage, extractionSchema?: CompiledSchema): RunSpec {
  const { runtime, run: parent } = caller;
  const { route, settings } = plan;
  const { context, liveKeys } = storable(caller.context);
  const isLive = route.local || liveKeys !== undefined || (extractionSchema !== undefined && !settings.registered);
  const spec: RunSpec = {
    ...finite(settings),
    leg: settings.leg && finite(settings.leg),
    waste: settings.waste && finite(settings.waste),
    queueTimeout: settings.queueTimeout && finite(settings.queueTimeout),
    ...lineage,
    model: route.model.name,
    context,
    liveKeys,
    overriddenKey: liveKeys?.find(
      (key) => key in runtime.toolContext && runtime.toolContext[key] !== caller.context[key],
    ),
    trace: caller.span,
    home: isLive ? runtime.node : undefined,
    needsSlot: settings.kind === "worker" || !!parent?.spec.needsSlot,
  };
  if (extractionSchema) {
    const { maxRetries = 2, timeoutMs = 60_000 } = plan.extraction ?? {};
    spec.extraction = finite({ schema: extractionSchema.json, maxRetries, timeoutMs });
    spec.system = [spec.system, prompts.answerAs(extractionSchema.json)].filter(Boolean).join("\n\n");
  }
  return spec;
}

/** What a new run inherits from its caller, and what its own plan adds. */
export function lineageOf(
  { lineage }: Caller,
  { settings, tools, excludeTools = [], delivery, budget = {}, streamed }: Plan,
  runId: string,
): Lineage {
  const excluded = [...lineage.excluded, ...excludeTools];
  const isMetered = (budget.maxRequests ?? budget.maxTokens ?? budget.maxCostUsd) !== undefined;
  const maxRuns = budget.maxRuns ?? (lineage.runQuotas.length === 0 ? defaultMaxRuns : undefined);
  return {
    sessionId: delivery ? runId : lineage.sessionId,
    rootSession: lineage.rootSession,
    turnId: lineage.turnId || runId,
    depth: lineage.depth + (settings.kind === "worker" ? 1 : 0),
    ancestors: lineage.ancestors,
    tools: excluded.length > 0 ? tools.filter((name) => !isListed(name, excluded)) : tools,
    excluded,
    budgets: isMetered ? [...lineage.budgets, runId] : lineage.budgets,
    runQuotas:
      maxRuns === undefined ? lineage.runQuotas : [...lineage.runQuotas, finite({ scope: runId, max: maxRuns })],
    streamed: streamed ?? lineage.streamed,
    costBound: lineage.costBound || Number.isFinite(budget.maxCostUsd),
  };
}

/** The journal is JSON, which has no Infinity. */
function finite<Limits extends object>(limits: Limits): Limits {
  const copy = { ...limits };
  for (const key in copy) if (copy[key] === Infinity) Object.assign(copy, { [key]: Number.MAX_SAFE_INTEGER });
  return copy;
}

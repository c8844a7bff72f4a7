import { Halt } from "../core/abort.ts";
import { invalid } from "../core/checks.ts";
import { LegateError } from "../core/errors.ts";
import type { EventListener } from "../core/events.ts";
import { newId } from "../core/ids.ts";
import { limits } from "../core/limits.ts";
import type { Lineage, RunSpec } from "../core/run.ts";
import type { Extraction } from "../core/tool.ts";
import { prompts, refusals } from "../core/wording.ts";
import { pricesOf } from "../loop/pricing.ts";
import type { Route } from "../loop/run.ts";
import { RunState } from "../loop/state.ts";
import { compileSchema } from "../schemas/compile.ts";
import { type Admission, admit, type Verdict } from "../store/admission.ts";
import { runsCounter } from "../store/counters.ts";
import { eventOf } from "./activation.ts";
import { lacks } from "./bindings.ts";
import { type Caller, linkOf } from "./caller.ts";
import { isListed } from "./catalog.ts";
import { sharesWork } from "./placement.ts";
import { storable } from "./stored-context.ts";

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
  /** Whether it must begin on this node. */
  stays?: boolean;
}

export type Launched = Exclude<Verdict, { refused: "cancelled" }>;

/** The one way in: admits a run through the store, and sets it going if it is new. */
export async function launch(caller: Caller, plan: Plan): Promise<Launched> {
  const { runtime } = caller;
  // Those on their way in count too, or a burst in one tick would all find the queue short.
  if (plan.settings.kind === "worker" && runtime.dispatcher.stats().queued + runtime.admitting >= limits.queuedRuns) {
    throw new LegateError("pool-timeout", refusals.queueFull(limits.queuedRuns));
  }
  runtime.admitting++;
  try {
    return await admitAndStart(caller, plan);
  } finally {
    runtime.admitting--;
  }
}

async function admitAndStart(caller: Caller, plan: Plan): Promise<Launched> {
  const { runtime, run: parent } = caller;
  const { route, settings, budget } = plan;
  const runId = newId();
  const lineage = lineageOf(caller, plan, runId);
  if (lineage.costBound && !pricesOf(route)) {
    throw invalid(
      `maxCostUsd needs a price for ${route.model.name}. Give its inputPrice and outputPrice in the host's modelInfo.`,
    );
  }
  if (lineage.ancestors.length >= limits.nesting)
    throw new LegateError("depth-limit", refusals.depthLimit(limits.nesting));
  const toolbox = await runtime.catalog.toolbox(lineage);
  const extractionSchema = plan.extraction && (await compileSchema(plan.extraction.schema));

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

  const listeners = plan.listener ? [...caller.listeners, plan.listener] : caller.listeners;
  if (runtime.fleet) {
    // What even this node could not build again from the spec, no other could.
    if (spec.kind === "worker" && (plan.stays || lacks(runtime, runId, spec))) spec.home = runtime.node;
    spec.audience = audienceOf(caller, listeners);
  }
  // A run that is aborted already is still recorded and settled, here, but nobody may join it.
  const aborted = caller.ownSignal?.aborted;
  const fleet =
    aborted || spec.home || plan.stays || caller.vouched || !sharesWork(runtime) ? undefined : runtime.fleet;
  const quotas = caller.isModel ? caller.lineage.runQuotas.map((quota) => ({ ...quota, name: runsCounter })) : [];
  if (plan.cap) quotas.unshift({ ...plan.cap, scope: lineage.turnId });
  runtime.assertOpen();
  if (parent) parent.mayHaveChildren = true;
  const verdict = await runtime.store.write(admit, {
    runId,
    host: runtime.host,
    node: runtime.node,
    owner: fleet ? null : runtime.node,
    at: runtime.clock.now(),
    spec,
    link: linkOf(caller),
    callerLease: parent?.lease,
    fingerprint: aborted ? undefined : plan.fingerprint,
    exclusive: plan.exclusive,
    delivery: plan.delivery,
    quotas,
    budget: lineage.budgets.includes(runId) ? budget : undefined,
  });
  if (verdict.refused === "cancelled") throw new Halt("aborted");
  if (verdict.refused) return verdict;

  if (verdict.joined) parent?.emit({ type: "run-joined", joinedRunId: verdict.runId });
  if (verdict.started && fleet) {
    const { kind, label, rootSession: session, queueTimeout: timeout } = spec;
    const event = eventOf(runId, spec, { type: "run-queued", kind, label, workerId: verdict.workerId ?? undefined });
    if (spec.audience?.includes(runtime.node)) runtime.listeners.emit(event, listeners);
    runtime.relay.send(spec, event);
    if (spec.audience) await runtime.relay.flush();
    await fleet.offer({ runId, epoch: 0, session, resumed: false, timeout });
  } else if (verdict.started) {
    runtime.activate(
      {
        lease: { runId, epoch: 0 },
        host: runtime.host,
        state: new RunState(spec),
        journalLength: 1,
        bindings: { route, context: caller.context, extractionSchema, toolbox },
        listeners,
        workerId: verdict.workerId,
        vouched: caller.vouched,
      },
      aborted ? { cancel: "aborted", mail: 0 } : undefined,
    );
  }
  return verdict;
}

/** A host's own listeners hear the whole of the trees that it starts. */
function audienceOf({ runtime, run }: Caller, listeners: readonly EventListener[]): RunSpec["audience"] {
  const inherited = run?.spec.audience;
  const listens = listeners.length > 0 || (!run && runtime.listeners.size > 0);
  return listens && !inherited?.includes(runtime.node) ? [...(inherited ?? []), runtime.node] : inherited;
}

function lineageOf(
  { lineage }: Caller,
  { settings, tools, excludeTools = [], delivery, budget = {} }: Plan,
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
    costBound: lineage.costBound || Number.isFinite(budget.maxCostUsd),
  };
}

/** The journal is JSON, which has no Infinity. */
function finite<Limits extends object>(limits: Limits): Limits {
  const copy = { ...limits };
  for (const key in copy) if (copy[key] === Infinity) Object.assign(copy, { [key]: Number.MAX_SAFE_INTEGER });
  return copy;
}

import { Halt } from "../../core/abort.ts";
import { invalid } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import type { EventListener } from "../../core/events.ts";
import { newId } from "../../core/ids.ts";
import { limits } from "../../core/limits.ts";
import type { Lineage, RunSpec } from "../../core/run.ts";
import { refusals } from "../../core/wording.ts";
import { pricesOf } from "../../loop/pricing.ts";
import type { Route } from "../../loop/route.ts";
import { compileSchema } from "../../schemas/compile.ts";
import { type Admission, admit, type Verdict } from "../../store/admission.ts";
import { runsCounter } from "../../store/counters.ts";
import { type Caller, linkOf } from "../base/caller.ts";
import { lacks } from "../bindings/binder.ts";
import { type ActivationOptions, eventOf, queuedEvent } from "../execute/activation.ts";
import { sharesWork } from "../recovery/placement.ts";
import type { Runtime } from "../runtime.ts";
import { lineageOf, type Plan, specOf } from "./plan.ts";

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
  const runId = newId();
  const lineage = lineageOf(caller, plan, runId);
  assertViable(lineage, plan.route);
  const toolbox = await runtime.catalog.toolbox(lineage);
  const extractionSchema = plan.extraction && (await compileSchema(plan.extraction.schema));

  const spec = specOf(caller, plan, lineage, extractionSchema);
  const listeners = plan.listener ? [...caller.listeners, plan.listener] : caller.listeners;
  if (runtime.fleet) {
    // What even this node could not build again from the spec, no other could.
    if (spec.kind === "worker" && (plan.stays || lacks(runtime, runId, spec))) spec.home = runtime.node;
    spec.audience = audienceOf(caller, listeners);
  }
  // A run that is aborted already is still recorded and settled, here, but nobody may join it.
  const aborted = caller.ownSignal?.aborted;
  const beginsHere = aborted || spec.home || plan.stays || caller.vouched || !sharesWork(runtime);

  runtime.assertOpen();
  if (parent) parent.mayHaveChildren = true;
  const at = runtime.clock.now();
  const verdict = await runtime.store.write(admit, {
    runId,
    host: runtime.host,
    node: runtime.node,
    owner: beginsHere ? runtime.node : null,
    at,
    spec,
    link: linkOf(caller),
    callerLease: parent?.lease,
    fingerprint: aborted ? undefined : plan.fingerprint,
    exclusive: plan.exclusive,
    delivery: plan.delivery,
    quotas: quotasOf(caller, plan, lineage),
    budget: lineage.budgets.includes(runId) ? plan.budget : undefined,
  });
  if (verdict.refused === "cancelled") throw Halt.for("aborted");
  if (verdict.refused) return verdict;
  if (verdict.joined) parent?.emit({ type: "run-joined", joinedRunId: verdict.runId });
  if (!verdict.started) return verdict;

  const { workerId } = verdict;
  if (beginsHere) {
    runtime.activate(
      {
        lease: { runId, epoch: 0 },
        host: runtime.host,
        entries: [{ type: "start", at, spec }],
        bindings: { route: plan.route, context: caller.context, extractionSchema, toolbox },
        listeners,
        workerId,
        vouched: caller.vouched,
      },
      aborted ? { cancel: "aborted", mail: 0 } : undefined,
    );
  } else await offerToFleet(runtime, { runId, spec, workerId, listeners });
  return verdict;
}

function assertViable({ costBound, ancestors }: Lineage, route: Route): void {
  if (costBound && !pricesOf(route)) {
    throw invalid(
      `maxCostUsd needs a price for ${route.model.name}. Give its inputPrice and outputPrice in the host's modelInfo.`,
    );
  }
  if (ancestors.length >= limits.nesting) throw new LegateError("depth-limit", refusals.depthLimit(limits.nesting));
}

/** The counters that a new run counts against. Only the runs that models start use up `maxRuns`. */
function quotasOf(caller: Caller, { cap }: Plan, { turnId }: Lineage): Admission["quotas"] {
  const quotas = caller.isModel ? caller.lineage.runQuotas.map((quota) => ({ ...quota, name: runsCounter })) : [];
  if (cap) quotas.unshift({ ...cap, scope: turnId });
  return quotas;
}

interface NewRun extends Pick<ActivationOptions, "workerId" | "listeners"> {
  runId: string;
  spec: RunSpec;
}

/** Its audience hears that it is queued before any node can say that it has started. */
async function offerToFleet(runtime: Runtime, { runId, spec, workerId, listeners }: NewRun): Promise<void> {
  const event = eventOf(runId, spec, queuedEvent(spec, workerId));
  if (spec.audience?.includes(runtime.node)) runtime.listeners.emit(event, listeners);
  runtime.relay.send(spec, event);
  if (spec.audience) await runtime.relay.flush();
  const { rootSession: session, queueTimeout: timeout } = spec;
  await runtime.fleet?.offer({ runId, epoch: 0, session, resumed: false, timeout });
}

/** A host's own listeners hear the whole of the trees that it starts. */
function audienceOf({ runtime, run }: Caller, listeners: readonly EventListener[]): RunSpec["audience"] {
  const inherited = run?.spec.audience;
  const listens = listeners.length > 0 || (!run && runtime.listeners.size > 0);
  return listens && !inherited?.includes(runtime.node) ? [...(inherited ?? []), runtime.node] : inherited;
}

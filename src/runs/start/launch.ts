import { Halt } from "../../core/abort.ts";
import { invalid } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import type { EventListener } from "../../core/events.ts";
import { newId } from "../../core/ids.ts";
import { fingerprintOf } from "../../core/json.ts";
import { limits } from "../../core/limits.ts";
import { isProviderFailure, type Lineage, type RunSpec } from "../../core/run.ts";
import { refusals } from "../../core/wording.ts";
import { compileSchema } from "../../schemas/compile.ts";
import { type Admission, admit, type Verdict } from "../../store/admission.ts";
import { runsCounter } from "../../store/counters.ts";
import type { Control } from "../../store/leases.ts";
import { findRun } from "../../store/queries.ts";
import { type Caller, linkOf } from "../base/caller.ts";
import { eventOf, queuedEvent } from "../base/listeners.ts";
import type { HostNode } from "../base/node.ts";
import { unlessCutOff } from "../base/until.ts";
import { keptMs, type OwnValues, unresolved } from "../bindings/binder.ts";
import type { ActivationOptions } from "../execute/activation.ts";
import { fold, type RecentFolds } from "../execute/folds.ts";
import { sharesWork } from "../recovery/placement.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";
import { revive } from "../recovery/recover.ts";
import { joinAccount, needsAccount, othersSession } from "./host-caller.ts";
import { lineageOf, type Plan, specOf } from "./plan.ts";

/** What it takes to start runs, and to wait for them. */
export interface StartPorts extends RecoveryPorts {
  readonly folds: RecentFolds;
  /** The launches that are under way. */
  readonly admissions: { pending: number };
  /** Sets a run going here. `control` is what has been asked of it already. */
  activate(options: ActivationOptions, control?: Control): void;
}

export type Launched = Exclude<Verdict, { refused: "cancelled" | "key" | "account" | "full" }>;

/** The one way in: admits a run through the store, and sets it going if it is new. */
export async function launch(ports: StartPorts, caller: Caller, plan: Plan): Promise<Launched> {
  const { node, admissions } = ports;
  // Those on their way in count too, or a burst in one tick would all find the queue short.
  if (plan.settings.kind === "worker" && node.dispatcher.stats().queued + admissions.pending >= limits.queuedRuns) {
    throw new LegateError("pool-timeout", refusals.queueFull(limits.queuedRuns));
  }
  admissions.pending++;
  try {
    return await admitAndStart(ports, caller, plan);
  } finally {
    admissions.pending--;
  }
}

async function admitAndStart(ports: StartPorts, caller: Caller, plan: Plan): Promise<Launched> {
  const { node, binder } = ports;
  const { run: parent, context } = caller;
  if (needsAccount(caller)) await joinAccount(caller);
  const runId = newId();
  const lineage = lineageOf(caller, plan, runId);
  if (lineage.ancestors.length >= limits.nesting)
    throw new LegateError("depth-limit", refusals.depthLimit(limits.nesting));
  const extractionSchema = plan.extraction && (await compileSchema(plan.extraction.schema));
  const binding = binder.bind(lineage, { models: plan.models, context, extractionSchema });
  const bindings = await (binder.hasResolvers ? unlessCutOff(caller, binding) : binding);
  const lost = parent?.spec.rootSession === lineage.rootSession && unresolved(parent.spec.resolvedKeys, bindings);
  if (lost) throw invalid(`resolveContext no longer gives "${lost}", which this tree began with.`);

  const spec = specOf(caller, plan, bindings);
  spec.place =
    parent?.spec.place ?? binder.catalog.lifecycles.map((lifecycle) => lifecycle.place?.(spec.isolation)).find(Boolean);
  const listeners = plan.listener ? [...caller.listeners, plan.listener] : caller.listeners;
  if (node.fleet) {
    if (spec.kind === "worker" && plan.stays) spec.home = node.id;
    spec.audience = audienceOf(caller, listeners);
  }
  // A run that is aborted already is still recorded and settled, here, but nobody may join it.
  const aborted = caller.ownSignal?.aborted;
  const beginsHere = aborted || spec.home || plan.stays || caller.vouched || !sharesWork(node);

  node.assertOpen();
  parent?.expectChild();
  const at = node.clock.now();
  const verdict = await node.store.write(admit, {
    runId,
    host: node.host,
    node: node.id,
    owner: beginsHere ? node.id : null,
    at,
    spec,
    link: linkOf(caller),
    callerLease: parent?.lease,
    fingerprint: aborted ? undefined : plan.fingerprint,
    joinAfter: spec.lastChange,
    exclusive: plan.exclusive,
    delivery: plan.delivery,
    quotas: plan.prepaid ? [] : quotasOf(caller, plan, lineage),
    budget: lineage.budgets.includes(runId) ? plan.budget : undefined,
    files: plan.files,
    sending: plan.sending,
    key: plan.key && {
      id: fingerprintOf(node.host, spec.account, spec.rootSession, plan.key.name),
      digest: fingerprintOf(plan.key.asked, extractionSchema?.json, extractionSchema?.exact),
      untilSuccess: plan.key.untilSuccess,
    },
  });
  if (verdict.refused === "cancelled") throw Halt.for("aborted");
  if (verdict.refused === "account") throw othersSession(spec.rootSession);
  if (verdict.refused === "full")
    throw new LegateError(
      "pool-timeout",
      `This session has ${limits.openMessages} messages that are not answered yet. Send this one later, or stop the session.`,
    );
  if (verdict.refused === "key")
    throw invalid(
      `The key "${plan.key?.name}" already names a run with another input or output schema. Give this one a key of its own.`,
    );
  if (verdict.refused) return verdict;
  if (verdict.joined) parent?.emit({ type: "run-joined", joinedRunId: verdict.runId });
  if (!verdict.started) {
    // A conversation that has moved on leaves its earlier turns as they are.
    const isPast = plan.sending && plan.sending.head !== verdict.runId;
    if (plan.key && !isPast) await takeUp(ports, verdict.runId, { models: plan.models, context, extractionSchema });
    return verdict;
  }

  const { workerId } = verdict;
  if (beginsHere) {
    const folded = fold([{ type: "start", at, spec }], plan.earlier);
    const run = {
      lease: { runId, epoch: 0 },
      host: node.host,
      folded,
      bindings,
      listeners,
      workerId,
      vouched: caller.vouched,
    };
    ports.activate(run, aborted ? { cancel: "aborted", mail: 0 } : undefined);
  } else await offerToFleet(node, { runId, spec, workerId, listeners });
  return verdict;
}

/** Whoever repeats a key is trying again, so its run goes on if a crash, or for a turn its provider or its account's ceiling, cut it short. */
async function takeUp(ports: StartPorts, runId: string, values: OwnValues): Promise<void> {
  const { node, binder } = ports;
  const info = await node.store.read(findRun, runId);
  const mayPass = isProviderFailure(info?.stopReason) || (info?.stopReason === "budget" && !!info.account);
  const failed = info?.kind === "turn" && info.phase === "done" && mayPass;
  if (!failed && !info?.orphaned) return;
  binder.keep(runId, values, keptMs);
  await revive(ports, info);
}

/** The counters that a new run counts against. Only the runs that models start use up `maxRuns`. */
export function quotasOf(caller: Caller, { cap }: Plan, { turnId }: Lineage): Admission["quotas"] {
  const quotas = caller.isModel ? caller.lineage.runQuotas.map((quota) => ({ ...quota, name: runsCounter })) : [];
  if (cap) quotas.unshift({ ...cap, scope: turnId });
  return quotas;
}

interface NewRun extends Pick<ActivationOptions, "workerId" | "listeners"> {
  runId: string;
  spec: RunSpec;
}

/** Its audience hears that it is queued before any node can say that it has started. */
async function offerToFleet(node: HostNode, { runId, spec, workerId, listeners }: NewRun): Promise<void> {
  const event = eventOf(runId, spec, queuedEvent(spec, workerId));
  if (spec.audience?.includes(node.id)) node.listeners.emit(event, listeners);
  node.relay.send(spec, event);
  if (spec.audience) await node.relay.flush();
  const { rootSession: session, queueTimeout: timeout } = spec;
  await node.fleet?.offer({ runId, epoch: 0, session, account: spec.account, resumed: false, timeout });
}

/** A host's own listeners hear the whole of the trees that it starts. */
function audienceOf({ node, run }: Caller, listeners: readonly EventListener[]): RunSpec["audience"] {
  const inherited = run?.spec.audience;
  const listens = listeners.length > 0 || (!run && node.listeners.size > 0);
  return listens && !inherited?.includes(node.id) ? [...(inherited ?? []), node.id] : inherited;
}

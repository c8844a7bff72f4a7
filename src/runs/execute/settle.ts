import { isResumable, type Outcome } from "../../core/run.ts";
import { subtreeUsage } from "../../store/usage.ts";
import { eventOf } from "../base/listeners.ts";
import { keptMs, type OwnValues } from "../bindings/binder.ts";
import type { Activation } from "./activation.ts";
import { type Ending, outcomeOf } from "./outcome.ts";
import type { ExecutionPorts } from "./ports.ts";
import { renderReport } from "./report.ts";

const defaultHandleTtlMs = 600_000;
/** In place of `keptMs`, for a worker that has asked something, and for a turn whose workers will wake its conversation. */
const keptLongMs = 86_400_000;

/** Stores a run's outcome. False if it was asked something meanwhile. `early` is for a pause with a step in flight. */
export async function settleRun(
  ports: ExecutionPorts,
  run: Activation,
  ending: Ending,
  { early = false } = {},
): Promise<boolean> {
  const { node, binder, handles } = ports;
  const { spec, state, id } = run;
  const outcome = outcomeOf(run, ending);
  if (run.mayHaveChildren) {
    await run.commit();
    outcome.usage = await node.store.read(subtreeUsage, id);
  }
  const report = spec.kind === "worker" ? renderReport(run, outcome, ending) : undefined;
  if (report) outcome.report = report.reference;

  const end = eventOf(id, spec, { type: "run-end", outcome });
  if (spec.audience) await node.relay.flush();

  const at = run.clock.now();
  // A question may be on its way to a person, who can take any time.
  const defaultTtlMs = ending.reason === "question" ? undefined : defaultHandleTtlMs;
  const ttlMs = ending.pauses && ending.reason !== "budget" ? (spec.handleTtlMs ?? defaultTtlMs) : undefined;
  const expiresAt = ttlMs !== undefined && ttlMs < Number.MAX_SAFE_INTEGER ? Math.ceil(at + ttlMs) : null;
  // Held first, since whoever hears of the outcome may continue the run at once.
  const values = worthKeeping(ports, run, outcome);
  const isAwaited = ending.reason === "question" || (spec.sent?.wake && run.spawned?.size);
  if (isAwaited || mayGoOn(outcome)) binder.keep(id, values, (ttlMs ?? 0) + (isAwaited ? keptLongMs : keptMs));
  else binder.keepSpare(id, values, keptMs);
  const settled = await run.journal.settle({
    host: run.host,
    session: spec.rootSession,
    at,
    outcome,
    report: report?.artifact,
    expiresAt,
    keepLease: early,
    seen: ending.pauses || ending.reason === "completed" ? { cancel: null, mail: state.mailRead } : undefined,
    began: state.leg.index > 0,
    ownsBudget: spec.budgets.includes(id),
    notices: spec.audience && node.relay.noticesFor(spec, end),
  });
  if (!settled) return false;
  handles.set(id, expiresAt);
  node.listeners.emit(end, run.listeners);
  return true;
}

function mayGoOn({ status, stopReason }: Outcome): boolean {
  return status === "in_progress" || isResumable(stopReason);
}

function worthKeeping(
  { node }: ExecutionPorts,
  { spec, bindings }: Activation,
  outcome: Outcome,
): OwnValues | undefined {
  if (!bindings) return undefined;
  const { models, context, extractionSchema } = bindings;
  // Even a plain object is the application's own, which tools may write to: the journal's copy would not do.

  const holdsObjects =
    mayGoOn(outcome) && !node.fleet && Object.values(spec.context).some((value) => typeof value === "object");
  // One that has ended may yet be followed up, or continued by a later turn.
  return spec.home === node.id || holdsObjects ? { models, context, extractionSchema } : undefined;
}

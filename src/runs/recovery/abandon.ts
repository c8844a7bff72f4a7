import { LegateError } from "../../core/errors.ts";
import { giveUp, LeaseLost } from "../../store/leases.ts";
import type { LiveRun } from "../base/caller.ts";
import { countFailure, place } from "./placement.ts";
import type { RecoveryPorts } from "./ports.ts";

/** Leaves a run unfinished and recoverable. A failing store stops its whole tree, and all who wait hear why. */
export async function abandon(ports: RecoveryPorts, run: LiveRun, error: unknown): Promise<void> {
  const { node, live, failures } = ports;
  if (node.fleet && run.spec.needsSlot) return handBack(ports, run, error);
  if (error instanceof LeaseLost) return;
  if (!LegateError.is(error, "disposed")) {
    stopTurn(live, run.spec.turnId, error);
    failures.add(run.id, { error, dropped: true });
  }
  // If these fail too, the run is taken over when this process is gone, or by its own `recover`.
  await run.commit().catch(() => {});
  await node.store.write(giveUp, run.lease).catch(() => {});
}

/** Thousands of a turn's runs may fail in one tick, and one pass stops them all. */
const stoppedThisTick = new Set<string>();

function stopTurn(live: RecoveryPorts["live"], turnId: string, error: unknown): void {
  if (stoppedThisTick.has(turnId)) return;
  stoppedThisTick.add(turnId);
  for (const run of live.values()) if (run.spec.turnId === turnId) run.interrupt(error);
  setImmediate(() => stoppedThisTick.delete(turnId));
}

/** Leaves a run to the fleet: at once if it did nothing wrong, and otherwise to the next sweep. */
async function handBack(ports: RecoveryPorts, run: LiveRun, error: unknown): Promise<void> {
  const { node, failures } = ports;
  const blameless = LegateError.is(error, "disposed");
  await run.commit().catch(() => {});
  const lasts = !blameless && (await countFailure(ports, run.id, error));
  const returned = await failures.returnLease(run.lease);
  if (blameless)
    node.tasks.own(run.finished.then(() => place(ports, run.id, { listeners: run.listeners, resumed: true })));
  // No node can try a run that the store will not take back, so no further failure would come.
  else if (!returned) failures.addLasting(run.lease, error);
  else if (lasts) failures.addLasting({ runId: run.id, epoch: run.lease.epoch + 1 }, error);
}

/** Waits until the runs that a failing store is stopping have let go, since only then can they be taken up again. */
export async function untilAbandoned({ live }: RecoveryPorts): Promise<void> {
  const stopping = [...live.values()].filter((run) => LegateError.is(run.signal.reason, "store-error"));
  await Promise.all(stopping.map((run) => run.finished));
}

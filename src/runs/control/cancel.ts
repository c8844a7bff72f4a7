import { atMost, onAbort } from "../../core/abort.ts";
import type { StopReason } from "../../core/run.ts";
import { abandonCalls, abandonOwnCalls, type Cancelled, cancelRun } from "../../store/cancellation.ts";
import { storedOutcome } from "../../store/journal.ts";
import { topics } from "../../store/sql.ts";
import type { Caller } from "../base/caller.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";
import { awaitOutcome } from "./await-outcome.ts";

/** How long to wait for another process to end its share of a cancellation. It may be frozen. */
const remoteTeardownMs = 5000;

/** Ends the cancelled runs that nobody else will, and waits until all of them have settled. */
export async function awaitCancelled(ports: RecoveryPorts, cancelled: Cancelled): Promise<void> {
  if (cancelled.length === 0) return;
  const { node, live, failures } = ports;
  const giveUp = new AbortController();
  await Promise.all(
    cancelled.map(async ({ runId, orphan }) => {
      if (orphan || failures.get(runId)?.dropped) await ports.takeOver(runId);
      await live.get(runId)?.finished;
    }),
  );
  const settled = cancelled.map(({ runId }) => awaitOutcome(ports, runId, { node, signal: giveUp.signal }));
  await atMost(node.clock, node.closing ? 0 : remoteTeardownMs, Promise.allSettled(settled));
  giveUp.abort();
}

/** Ends a run whoever else wants it, with its descendants. Gives how many runs that was. */
export async function cancelWhole(ports: RecoveryPorts, runId: string, reason: StopReason): Promise<number> {
  const cancelled = await ports.node.store.write(cancelRun, { runId, reason });
  await awaitCancelled(ports, cancelled);
  return cancelled.length;
}

/** Gives up a call and all that were made inside it, and says whether that ended any run. */
export async function abandonCall(ports: RecoveryPorts, { run, key }: Pick<Caller, "run" | "key">): Promise<boolean> {
  const { store } = ports.node;
  const isHere = run && run.phase !== "gone";
  const cancelled = await (isHere
    ? store.write(abandonOwnCalls, run.lease, key)
    : store.write(abandonCalls, run?.id ?? "", key));
  await awaitCancelled(ports, cancelled);
  return cancelled.length > 0;
}

/** Calls `cancel` if the signal fires or the time runs out, until each of these runs has an outcome. */
export function cancelUnlessDone(
  { node }: RecoveryPorts,
  runIds: Iterable<string>,
  { signal, afterMs }: { signal?: AbortSignal; afterMs?: number },
  cancel: () => Promise<unknown>,
): void {
  const open = new Set(runIds);
  if (open.size === 0 || (!signal && afterMs === undefined)) return;
  const fire = (): void => void (node.closing || node.tasks.own(cancel()));
  const stops = [
    signal && onAbort(signal, fire),
    afterMs === undefined ? undefined : node.clock.after(afterMs, fire),
    onAbort(node.lifetime.signal, () => queueMicrotask(stopAll)),
  ];
  function stopAll(): void {
    for (const stop of stops) stop?.();
  }
  for (const runId of open) {
    const look = async (): Promise<void> => {
      if ((await node.store.read(storedOutcome, runId)) !== undefined && open.delete(runId) && open.size === 0)
        stopAll();
    };
    stops.push(node.waits.watch(topics.run(runId), () => node.tasks.own(look())));
    node.tasks.own(look());
  }
}

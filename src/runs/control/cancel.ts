import { atMost, onAbort } from "../../core/abort.ts";
import type { Outcome, StopReason } from "../../core/run.ts";
import { abandonCalls, type Cancelled, cancelRun } from "../../store/cancellation.ts";
import { restingOutcome } from "../../store/journal.ts";
import { topics } from "../../store/sql.ts";
import { type Caller, linkOf } from "../base/caller.ts";
import type { Runtime } from "../runtime.ts";
import { awaitOutcome } from "./await-outcome.ts";

/** How long to wait for another process to end its share of a cancellation. It may be frozen. */
const remoteTeardownMs = 5000;

/** Ends the cancelled runs that nobody else will, and waits until all of them have settled. */
export async function seeThrough(runtime: Runtime, cancelled: Cancelled): Promise<void> {
  if (cancelled.length === 0) return;
  const giveUp = new AbortController();
  await Promise.all(
    cancelled.map(async ({ runId, orphan }) => {
      if (orphan || runtime.stranded.has(runId)) await runtime.revive(runId);
      await runtime.live.get(runId)?.finished;
    }),
  );
  const settled = cancelled.map(({ runId }) => awaitOutcome({ runtime, signal: giveUp.signal }, runId));
  await atMost(runtime.clock, runtime.closing ? 0 : remoteTeardownMs, Promise.allSettled(settled));
  giveUp.abort();
}

/** Ends a run whoever else wants it, with its descendants. Gives how many runs that was. */
export async function cancelWhole(runtime: Runtime, runId: string, reason: StopReason): Promise<number> {
  const cancelled = await runtime.store.write(cancelRun, { runId, reason });
  await seeThrough(runtime, cancelled);
  return cancelled.length;
}

/** Waits for the run that `caller` has started or joined. Its own signal cancels that run, unless others want it too. */
export async function awaitCalled(caller: Caller, runId: string): Promise<Outcome> {
  const { runtime, ownSignal } = caller;
  try {
    return await awaitOutcome(caller, runId);
  } catch (error) {
    if (!ownSignal?.aborted || caller.signal?.aborted) throw error;
    const cancelled = await leave(caller);
    const outcome = await (cancelled ? awaitOutcome({ runtime }, runId) : runtime.store.read(restingOutcome, runId));
    if (outcome) return outcome;
    throw error;
  }
}

/** Lets `caller`'s own signal cancel a background worker, until that has an outcome. */
export function cancelOnAbort(caller: Caller, runId: string): void {
  const { runtime, ownSignal } = caller;
  if (!ownSignal) return;
  const unwatchSignal = onAbort(ownSignal, () => runtime.tasks.own(leave(caller)));
  const unwatchRun = runtime.waits.watch(topics.run(runId), () => runtime.tasks.own(stopWatchingIfOver()));
  async function stopWatchingIfOver(): Promise<void> {
    if (!(await runtime.store.read(restingOutcome, runId))) return;
    unwatchSignal();
    unwatchRun();
  }
}

/** Gives up the call, and says whether that ended its run. */
async function leave(caller: Caller): Promise<boolean> {
  const { callerId, callKey } = linkOf(caller);
  const cancelled = await caller.runtime.store.write(abandonCalls, callerId, callKey);
  await seeThrough(caller.runtime, cancelled);
  return cancelled.length > 0;
}

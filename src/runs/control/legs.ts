import { LegateError } from "../../core/errors.ts";
import { isProviderFailure, type Outcome, type RunSpec } from "../../core/run.ts";
import { refusals } from "../../core/wording.ts";
import { wouldDeadlock } from "../../store/callers.ts";
import { cancelRun } from "../../store/cancellation.ts";
import { announceWork, type Continuation, continueRun } from "../../store/control.ts";
import { type RunInfo, readSpec } from "../../store/queries.ts";
import { isAlive, topics } from "../../store/sql.ts";
import { type Caller, linkOf, writeFor } from "../base/caller.ts";
import { until } from "../base/until.ts";
import { place, sharesWork } from "../recovery/placement.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";
import { awaitChild } from "./await-child.ts";
import { awaitOutcome } from "./await-outcome.ts";
import { awaitCancelled } from "./cancel.ts";
import { expireHandle } from "./handle-expiry.ts";

export type LegRequest = Pick<Continuation, "guidance" | "followsUp" | "workerId">;

/** Starts a paused or failed run's next leg, and waits for it or for the leg that is under way. */
export async function continueLeg(
  ports: RecoveryPorts,
  caller: Caller,
  info: RunInfo,
  asked: LegRequest = {},
): Promise<Outcome> {
  await beginLeg(ports, caller, info, asked);
  return awaitChild(ports, caller, info.runId);
}

/** The first half of `continueLeg`, for a caller that goes on to wait. */
export async function beginLeg(
  ports: RecoveryPorts,
  caller: Caller,
  info: RunInfo,
  asked: LegRequest = {},
): Promise<void> {
  const { runId, phase, stopReason } = info;
  if (phase === "paused" || (phase === "done" && (asked.followsUp || isProviderFailure(stopReason))))
    await assertExecutable(ports, runId);
  await queueLeg(ports, caller, info, asked).catch((error) => {
    // A caller that gives up before the leg has begun gets the outcome that the run already has.
    if (!caller.ownSignal?.aborted) throw error;
  });
  caller.waited = { reason: "leg", runId };
}

/** Refuses to queue a run that this host cannot execute, unless another may. */
async function assertExecutable({ node, binder }: RecoveryPorts, runId: string): Promise<void> {
  const spec = (await node.store.read(readSpec, runId)) as RunSpec;
  const isOthers = spec.home !== node.id && (sharesWork(node) || (await node.store.read(isAlive, spec.home)));
  if (!isOthers) await binder.rebind(runId, spec);
}

/** Sets the next leg going, here or on a node that can execute it, and does not wait for it. */
export async function queueLeg(
  ports: RecoveryPorts,
  caller: Caller,
  info: RunInfo,
  asked: LegRequest = {},
): Promise<void> {
  const { node, run, lineage } = caller;
  const { runId } = info;
  node.assertOpen();
  run?.expectChild();
  const request = { runId, link: linkOf(caller), lineage: lineage.ancestors, ...asked };
  // The last leg may have stored its outcome, and yet not have left.
  const leaving = ports.live.get(runId);
  if (leaving && !leaving.overtime) await leaving.settled();
  const answer = await until(caller, {
    topic: topics.run(runId),
    check: () => writeFor(caller, continueRun, { ...request, at: node.clock.now() }),
  });
  if (answer === "cycle") throw new LegateError("not-allowed", refusals.waitsOnYou(runId));
  if (answer === "expired") await expireHandle(ports, runId);
  if (answer !== "queued") return;

  if (info.host !== node.host || !(await place(ports, runId, { listeners: caller.listeners })))
    await node.store.write(announceWork, info.host, runId);
}

/** Ends a run with what it has. */
export async function stopRun(ports: RecoveryPorts, caller: Caller, runId: string): Promise<Outcome> {
  const { store, tasks } = caller.node;
  if (await store.read(wouldDeadlock, runId, caller.lineage.ancestors)) {
    throw new LegateError("not-allowed", refusals.waitsOnYou(runId));
  }
  const cancelled = await writeFor(caller, cancelRun, { runId, reason: "stopped" });
  tasks.own(awaitCancelled(ports, cancelled));
  return awaitOutcome(ports, runId, caller);
}

import { callId, callKeys, deliveryOccasions } from "../../core/call-key.ts";
import { isResumable, type Outcome } from "../../core/run.ts";
import { notes } from "../../core/wording.ts";
import { calledUnder, stoppedChildren } from "../../store/control.ts";
import { spawnedBy } from "../../store/inboxes.ts";
import type { LiveRun } from "../base/caller.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";
import { findVisible } from "./access.ts";
import { continueLeg } from "./legs.ts";
import { lean, summarize } from "./summary.ts";

/**
 * Begins a leg that follows a spent budget or a provider's failure. The workers that the same cause stopped go on from
 * their last step, and the run is handed their results.
 */
export async function carryOn(ports: RecoveryPorts, run: LiveRun): Promise<void> {
  const { state } = run;
  const { index, follows, steps, told } = state.leg;
  if (!isResumable(follows) || steps > 0 || told.has("carry-on") || state.step) return;
  const carried = await Promise.all(
    (await childrenToCarryOn(ports, run)).map((runId) =>
      run.call(callKeys.ofCarryOn(index, runId), async (caller) => {
        const info = await findVisible({ ...caller, isModel: false }, runId, "handle");
        return { task: info.label, outcome: await continueLeg(ports, caller, info) };
      }),
    ),
  );
  const news = follows === "budget" ? notes.raised : notes.recovered;
  if (carried.some(({ outcome }) => gotFurther(outcome))) {
    const outcomes = carried.map(({ task, outcome }) => ({ task, ...lean(summarize(outcome)) }));
    run.note("carry-on", `${news} ${await run.wordOutcomes(outcomes)}`);
  } else if (follows === "budget" && (state.ending || state.hurried)) run.note("carry-on", news);
}

/** A retry under a budget that is still spent has nothing to tell, however often it is made. */
function gotFurther({ stopReason, leg }: Outcome): boolean {
  return stopReason !== "budget" || leg?.toolCalls !== 0;
}

/** A failure that the model has read is left alone, since it may have had that work done another way. */
async function childrenToCarryOn({ node }: RecoveryPorts, { id, host, state }: LiveRun): Promise<string[]> {
  const [stopped, begun, workers] = await Promise.all([
    node.store.read(stoppedChildren, id),
    node.store.read(calledUnder, id, callKeys.carryOnPrefix(state.leg.index)),
    node.store.read(spawnedBy, host, id),
  ]);
  const lastReply = state.messages.findLastIndex(({ role }) => role === "assistant");
  const unread = state.messages
    .slice(lastReply + 1)
    .flatMap((_, place) => [
      callKeys.ofStep(state.replies, place),
      ...deliveryOccasions.map((occasion) =>
        callKeys.ofDelivery(occasion, state.position - state.messages.length + lastReply + 1 + place),
      ),
    ]);
  const unreadCalls = new Set(unread.map((key) => callId(id, key)));
  const claims = new Map(workers.map(({ runId, claimedBy }) => [runId, claimedBy]));
  const goOn = stopped.filter(({ id: child, stopReason, endedAt }) => {
    if (stopReason === "budget") return state.leg.follows === "budget";
    const claimedBy = claims.get(child);
    return claimedBy === undefined
      ? Number(endedAt) >= state.lastAskedAt
      : claimedBy === null || unreadCalls.has(claimedBy);
  });
  return [...new Set([...goOn.map((child) => child.id), ...begun])].sort();
}

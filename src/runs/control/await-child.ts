import type { Outcome } from "../../core/run.ts";
import { storedOutcome } from "../../store/journal.ts";
import type { Caller } from "../base/caller.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";
import { awaitOutcome } from "./await-outcome.ts";
import { abandonCall } from "./cancel.ts";

/** Waits for the run that `caller` has started or joined. Its own signal cancels that run, unless others want it too. */
export async function awaitChild(ports: RecoveryPorts, caller: Caller, runId: string): Promise<Outcome> {
  try {
    return await awaitOutcome(ports, runId, caller);
  } catch (error) {
    if (!caller.ownSignal?.aborted || caller.signal?.aborted) throw error;
    const cancelled = await abandonCall(ports, caller);
    const outcome = await (cancelled ? awaitOutcome(ports, runId) : ports.node.store.read(storedOutcome, runId));
    if (outcome) return outcome;
    throw error;
  }
}

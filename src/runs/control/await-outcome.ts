import { LegateError } from "../../core/errors.ts";
import type { Outcome } from "../../core/run.ts";
import { refusals } from "../../core/wording.ts";
import { storedOutcome } from "../../store/journal.ts";
import { topics } from "../../store/sql.ts";
import type { LiveRun } from "../base/caller.ts";
import { until, type Waiter } from "../base/until.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";
import { recoverRuns } from "../recovery/recover.ts";

/** Waits until a run pauses or ends, wherever it executes. If its process has died, this one takes it over. */
export function awaitOutcome(
  ports: RecoveryPorts,
  runId: string,
  waiter: Waiter = { node: ports.node },
): Promise<Outcome> {
  const { node, live, failures } = ports;
  const topic = topics.run(runId);
  let watched: LiveRun | undefined;
  return until(waiter, {
    topic,
    awaited: [runId],
    async check() {
      const local = live.get(runId);
      // While the run is here, it knows more than the store does.
      if (local && !local.overtime) {
        const settled = await local.settled();
        if (settled) return settled;
        // One that leaves without settling may send no notice.
        if (watched !== local) void local.finished.then(() => node.waits.wake(topic));
        watched = local;
        return undefined;
      }
      const outcome = await node.store.read(storedOutcome, runId);
      if (outcome === null) throw new LegateError("not-found", refusals.notFound("run", runId));
      if (outcome) return outcome;
      const failure = failures.get(runId);
      if (failure) throw failure.error;
      if (!local && !node.fleet && !node.closing) await recoverRuns(ports, runId);
      return undefined;
    },
  });
}

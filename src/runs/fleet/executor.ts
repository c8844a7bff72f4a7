import type { Executor, Orphan } from "../../core/dispatcher.ts";
import { cancelRun } from "../../store/cancellation.ts";
import { readSpec } from "../../store/queries.ts";
import { topics } from "../../store/sql.ts";
import { lacks } from "../bindings/binder.ts";
import { seeThrough } from "../control/cancel.ts";
import { place } from "../recovery/placement.ts";
import type { Runtime } from "../runtime.ts";

/** What a fleet may ask of this node. */
export function executorOf(runtime: Runtime): Executor {
  return {
    async canExecute(runId) {
      if (runtime.stranded.setbacks.isPutOff(runId)) return false;
      const spec = await runtime.store.read(readSpec, runId);
      const missing = spec && lacks(runtime, runId, spec);
      if (missing) runtime.listeners.warnOnce(`This node leaves some runs to others, since it lacks ${missing}.`);
      return !missing;
    },
    async adopt(runId, ticket) {
      if (runtime.closing) return false;
      const taking = runtime.stranded.setbacks.countIfFails(runId, runtime.revive(runId, { ticket }));
      return (await runtime.tasks.track(taking)) !== undefined;
    },
    evict: (runId) => runtime.live.get(runId)?.evict(),
    timeOut(runId) {
      const cancelling = runtime.store.write(cancelRun, { runId, reason: "queue-timeout", ifNeverTaken: true });
      runtime.tasks.own(cancelling.then((cancelled) => seeThrough(runtime, cancelled)));
    },
    attend(orphans) {
      runtime.stranded.returnLeases();
      runtime.tasks.own(Promise.all(attend(runtime, orphans)));
    },
    warn: (message) => runtime.listeners.warnOnce(message),
  };
}

function* attend(runtime: Runtime, orphans: Orphan[]): Iterable<Promise<unknown>> {
  const working = runtime.fleet?.working;
  const { setbacks } = runtime.stranded;
  yield setbacks.share();
  if (working) yield runtime.resting.expireHandles();
  for (const { runId, kind, cancelled } of orphans) {
    const awaitedHere = runtime.waits.isWatched(topics.run(runId));
    if (runtime.live.has(runId) || runtime.stranded.has(runId)) continue;
    if (cancelled && (working || awaitedHere)) yield setbacks.countIfFails(runId, runtime.revive(runId));
    // A turn runs in a process that asks for its result.
    else if (!cancelled && (kind === "worker" || awaitedHere)) yield place(runtime, runId, { resumed: true });
  }
}

import type { Executor, Orphan } from "../core/dispatcher.ts";
import { announceWork, cancelRun } from "../store/control.ts";
import { findOffered, readEpoch } from "../store/leases.ts";
import { readSpec } from "../store/queries.ts";
import { isAlive, topics } from "../store/sql.ts";
import type { ActivationOptions } from "./activation.ts";
import { lacks } from "./bindings.ts";
import { seeThrough } from "./cancel.ts";
import type { Runtime } from "./runtime.ts";

/** Whether the host's workers go to its fleet. With no name, it has no other node to take them. */
export function sharesWork({ fleet, named }: Runtime): boolean {
  return !!fleet && (named || fleet.working);
}

/** Finds an owner for a run of this host that has none: the node with its live objects, else the fleet or this node. */
export async function place(
  runtime: Runtime,
  runId: string,
  { listeners, resumed = false }: Partial<Pick<ActivationOptions, "listeners">> & { resumed?: boolean } = {},
): Promise<boolean> {
  const { store, node, fleet } = runtime;
  const spec = await store.read(readSpec, runId);
  if (!spec) return false;
  const isHome = spec.home === node && !runtime.closing;
  if (spec.home && spec.home !== node && (await store.read(isAlive, spec.home))) {
    await store.write(announceWork, spec.home, runId);
    return true;
  }
  if (fleet && sharesWork(runtime) && spec.kind === "worker" && !isHome) {
    const epoch = await store.read(readEpoch, runId);
    await fleet.offer({ runId, epoch, session: spec.rootSession, resumed: resumed && epoch > 0 });
    return true;
  }
  if (runtime.closing || lacks(runtime, runId, spec)) return false;
  return (await runtime.revive(runId, { listeners })) !== undefined;
}

/** Takes back what this host has on offer, when no other node could take it. */
export async function withdrawOffers(runtime: Runtime): Promise<void> {
  const offered = await runtime.store.read(findOffered, runtime.host);
  await Promise.all(offered.map((runId) => runtime.revive(runId)));
}

/** What a fleet may ask of this node. */
export function executorOf(runtime: Runtime): Executor {
  return {
    async canExecute(runId) {
      const spec = await runtime.store.read(readSpec, runId);
      const missing = spec && lacks(runtime, runId, spec);
      if (missing) runtime.warnOnce(`This node leaves some runs to others, since it lacks ${missing}.`);
      return !missing;
    },
    adopt: async (runId, ticket) =>
      !runtime.closing && (await runtime.track(runtime.revive(runId, { ticket }))) !== undefined,
    evict: (runId) => runtime.live.get(runId)?.evict(),
    timeOut(runId) {
      const cancelling = runtime.store.write(cancelRun, { runId, reason: "queue-timeout", ifNeverTaken: true });
      runtime.own(cancelling.then((cancelled) => seeThrough(runtime, cancelled)));
    },
    attend: (orphans) => runtime.own(Promise.all(attend(runtime, orphans))),
    warn: (message) => runtime.warnOnce(message),
  };
}

function* attend(runtime: Runtime, orphans: Orphan[]): Iterable<Promise<unknown>> {
  const working = runtime.fleet?.working;
  if (working) yield runtime.expireHandles();
  for (const { runId, kind, cancelled } of orphans) {
    const awaitedHere = runtime.waits.isWatched(topics.run(runId));
    if (runtime.live.has(runId) || runtime.stranded.has(runId)) continue;
    if (cancelled && (working || awaitedHere)) yield runtime.revive(runId);
    // A turn runs in a process that asks for its result.
    else if (!cancelled && (kind === "worker" || awaitedHere)) yield place(runtime, runId, { resumed: true });
  }
}

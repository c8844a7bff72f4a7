import { announceWork } from "../store/control.ts";
import { findOffered, readEpoch } from "../store/leases.ts";
import { readSpec } from "../store/queries.ts";
import { isAlive } from "../store/sql.ts";
import type { ActivationOptions } from "./activation.ts";
import { lacks } from "./bindings.ts";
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
  if (runtime.closing || runtime.stranded.isPutOff(runId) || lacks(runtime, runId, spec)) return false;
  return (await runtime.revive(runId, { listeners })) !== undefined;
}

/** Takes back what this host has on offer, when no other node could take it. */
export async function withdrawOffers(runtime: Runtime): Promise<void> {
  const offered = await runtime.store.read(findOffered, runtime.host);
  await Promise.all(offered.map((runId) => runtime.revive(runId)));
}

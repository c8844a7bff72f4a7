import { announceWork } from "../../store/control.ts";
import { findOffered, findOrphans } from "../../store/leases.ts";
import { readSpec, unownedEpoch } from "../../store/queries.ts";
import { isAlive } from "../../store/sql.ts";
import { lacks } from "../bindings/binder.ts";
import type { ActivationOptions } from "../execute/activation.ts";
import type { Runtime } from "../runtime.ts";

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
  const { setbacks } = runtime.stranded;
  const spec = await store.read(readSpec, runId);
  if (!spec) return false;
  const isHome = spec.home === node && !runtime.closing;
  if (spec.home && spec.home !== node && (await store.read(isAlive, spec.home))) {
    await store.write(announceWork, spec.home, runId);
    return true;
  }
  if (fleet && sharesWork(runtime) && spec.kind === "worker" && !isHome) {
    // It may have been taken since its caller looked.
    const epoch = await store.read(unownedEpoch, runId);
    if (epoch !== undefined)
      await fleet.offer({ runId, epoch, session: spec.rootSession, resumed: resumed && epoch > 0 });
    return true;
  }
  if (runtime.closing || setbacks.isPutOff(runId) || lacks(runtime, runId, spec)) return false;
  return (await setbacks.countIfFails(runId, runtime.revive(runId, { listeners }))) !== undefined;
}

/** Takes back what this host has on offer, for the first time or again, when no other node could take it. */
export async function withdrawOffers(runtime: Runtime): Promise<void> {
  const { store, host } = runtime;
  const unowned = await Promise.all([store.read(findOffered, host), store.read(findOrphans, host, undefined)]);
  await Promise.all(unowned.flat().map((runId) => runtime.revive(runId)));
}

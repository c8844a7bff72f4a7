import { LegateError } from "../../core/errors.ts";
import { announceWork } from "../../store/control.ts";
import { findOffered, findOrphans } from "../../store/leases.ts";
import { readSpec, unownedEpoch } from "../../store/queries.ts";
import { isAlive } from "../../store/sql.ts";
import type { HostNode } from "../base/node.ts";
import type { RecoveryPorts, TakeOverOptions } from "./ports.ts";
import { LastingFailure, willBeRetried } from "./run-failures.ts";

/** Those who wait for a worker sit out fewer failures than this. */
const triesBeforeTelling = 3;

/** Whether the host's workers go to its fleet. With no name, it has no other node to take them. */
export function sharesWork({ fleet, named }: HostNode): boolean {
  return !!fleet && (named || fleet.working);
}

/** Finds an owner for a run of this host that has none: the node with its live objects, else the fleet or this node. */
export async function place(
  ports: RecoveryPorts,
  runId: string,
  { listeners, resumed = false }: Pick<TakeOverOptions, "listeners"> & { resumed?: boolean } = {},
): Promise<boolean> {
  const { node, binder, retries } = ports;
  const { store, fleet } = node;
  const spec = await store.read(readSpec, runId);
  if (!spec) return false;
  const isHome = spec.home === node.id && !node.closing;
  if (spec.home && spec.home !== node.id && (await store.read(isAlive, spec.home))) {
    await store.write(announceWork, spec.home, runId);
    return true;
  }
  if (fleet && sharesWork(node) && spec.kind === "worker" && !isHome) {
    // It may have been taken since its caller looked.
    const epoch = await store.read(unownedEpoch, runId);
    if (epoch !== undefined)
      await fleet.offer({
        runId,
        epoch,
        session: spec.rootSession,
        account: spec.account,
        resumed: resumed && epoch > 0,
      });
    return true;
  }
  if (node.closing || retries.isPutOff(runId)) return false;
  const lacking = await binder.lacks(runId, spec);
  if (lacking) node.listeners.warnOnce(lacking.message, runId);
  return !lacking && tryTakeOver(ports, runId, { listeners });
}

/** Taking a run over is a write too, and on a fleet its failure reaches no caller by itself. */
export async function tryTakeOver(ports: RecoveryPorts, runId: string, options?: TakeOverOptions): Promise<boolean> {
  try {
    return await ports.takeOver(runId, options);
  } catch (error) {
    if (!ports.node.fleet || !LegateError.is(error, "store-error")) throw error;
    if (!(await countFailure(ports, runId, error))) return false;
    const epoch = await ports.node.store.read(unownedEpoch, runId).catch(() => 0);
    if (epoch !== undefined) ports.failures.addLasting({ runId, epoch }, error);
    return false;
  }
}

/** Puts off the next try at a fleet's worker, and says whether those who wait for it should hear of this failure. */
export async function countFailure({ node, retries }: RecoveryPorts, runId: string, error: unknown): Promise<boolean> {
  const tries = await retries.count(runId);
  node.listeners.warn(willBeRetried(runId, error), runId);
  // One that it only heard of, from a run that it waits for, has had its tries.
  return tries >= triesBeforeTelling || error instanceof LastingFailure;
}

/** Takes back what this host has on offer, for the first time or again, when no other node could take it. */
export async function withdrawOffers(ports: RecoveryPorts): Promise<void> {
  const { store, host } = ports.node;
  const [offered, orphans] = await Promise.all([
    store.read(findOffered, host),
    store.read(findOrphans, host, undefined),
  ]);
  await Promise.all([...offered, ...orphans.map(({ runId }) => runId)].map((runId) => ports.takeOver(runId)));
}

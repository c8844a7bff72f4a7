import { setTimeout as delay } from "node:timers/promises";
import { disposedError, messageOf } from "../core/errors.ts";
import { withdrawOffers } from "./recovery/placement.ts";
import type { Runtime } from "./runtime.ts";

const gracePollMs = 5;

/** Ends a host in four stages: admit nothing, stop the runs, release whoever still waits, and close what is open. */
export async function dispose(runtime: Runtime, graceMs: number): Promise<void> {
  const { node, live, binder } = runtime;
  const { fleet, tasks, waits, clock } = node;
  const runs = (): Promise<void>[] => [...live.values()].map((run) => run.finished);
  const everything = (): Promise<unknown>[] => [...tasks.unfinished, ...runs()];

  node.stopAdmitting();
  runtime.pruner.stop();
  const offersToItself = !node.named && fleet?.working;
  fleet?.retire();
  const deadline = clock.now() + graceMs;
  while (clock.now() < deadline && isExecuting(runtime)) await delay(gracePollMs);

  node.lifetime.abort(disposedError());
  for (const run of live.values()) run.interrupt(disposedError());
  if (offersToItself) await endOffered(runtime);
  await untilNone(runtime, runs);

  waits.over = true;
  waits.wakeAll();
  await untilNone(runtime, everything);
  if (offersToItself) {
    // An admission or a hand-back that was under way has left its run on offer since.
    await endOffered(runtime);
    await untilNone(runtime, everything);
  }

  runtime.handles.clear();
  binder.forgetAll();
  runtime.telemetry.close();
  await node.relay.flush();
  await Promise.all([node.store.close(), binder.routes.close()]);
}

/** A run that is taken up after the host's lifetime ends at once. */
function endOffered(runtime: Runtime): Promise<void> {
  return withdrawOffers(runtime).catch((error) => runtime.node.listeners.warn(messageOf(error)));
}

function isExecuting({ live }: Runtime): boolean {
  return [...live.values()].some((run) => run.slot.executing);
}

/** Asks again after each wait, since what ends may start something more. */
async function untilNone({ node: { waits } }: Runtime, unfinished: () => Promise<unknown>[]): Promise<void> {
  waits.hold();
  for (let tasks = unfinished(); tasks.length > 0; tasks = unfinished()) await Promise.allSettled(tasks);
  waits.unhold();
}

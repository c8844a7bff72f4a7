import { setTimeout as delay } from "node:timers/promises";
import { messageOf } from "../core/errors.ts";
import { disposedError } from "./base/waits.ts";
import { withdrawOffers } from "./recovery/placement.ts";
import type { Runtime } from "./runtime.ts";

const gracePollMs = 5;

/** Ends a host in four stages: admit nothing, stop the runs, release whoever still waits, and close what is open. */
export async function dispose(runtime: Runtime, graceMs: number): Promise<void> {
  const { fleet, live, tasks, waits } = runtime;
  const runs = (): Promise<void>[] => [...live.values()].map((run) => run.finished);
  const everything = (): Promise<unknown>[] => [...tasks.unfinished, ...runs()];

  runtime.closing = true;
  runtime.housekeeping.stop();
  const offersToItself = !runtime.named && fleet?.working;
  fleet?.retire();
  const deadline = runtime.clock.now() + graceMs;
  while (runtime.clock.now() < deadline && isExecuting(runtime)) await delay(gracePollMs);

  runtime.lifetime.abort(disposedError());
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

  runtime.resting.clear();
  runtime.telemetry.close();
  await runtime.relay.flush();
  await Promise.all([runtime.store.close(), runtime.routes.close()]);
}

/** A run that is taken up after the host's lifetime ends at once. */
function endOffered(runtime: Runtime): Promise<void> {
  return withdrawOffers(runtime).catch((error) => runtime.listeners.warn(messageOf(error)));
}

function isExecuting({ live }: Runtime): boolean {
  return [...live.values()].some((run) => run.seat.executing);
}

/** Asks again after each wait, since what ends may start something more. */
async function untilNone({ waits }: Runtime, unfinished: () => Promise<unknown>[]): Promise<void> {
  waits.hold();
  for (let tasks = unfinished(); tasks.length > 0; tasks = unfinished()) await Promise.allSettled(tasks);
  waits.unhold();
}

import { invalid } from "../../core/checks.ts";
import type { HostNode } from "../base/node.ts";

/** Within the 30 seconds that Kubernetes and most process managers allow. */
const drainGraceMs = 25_000;

const drains = new Set<() => Promise<void>>();
let draining = false;

/** Makes this node execute its fleet's workers. With `dispose`, it lets them finish their steps when it is told to end. */
export async function serveFleet(
  node: HostNode,
  dispose: ((graceMs: number) => Promise<void>) | undefined,
): Promise<void> {
  node.assertOpen();
  if (!node.fleet)
    throw invalid('work() is for a fleet. Give the host `store: postgres({ url })`, from "legate/postgres".');
  await node.fleet.serve();
  if (dispose && !node.closing) drainOnTermination(() => dispose(drainGraceMs), node.lifetime.signal);
}

function drainOnTermination(drain: () => Promise<void>, until: AbortSignal): void {
  if (drains.size === 0 && !draining) process.prependListener("SIGTERM", terminate);
  drains.add(drain);
  until.addEventListener("abort", () => {
    drains.delete(drain);
    if (drains.size === 0 && !draining) process.off("SIGTERM", terminate);
  });
}

/** Drains, and then ends the process unless the application has a listener of its own to do that. */
async function terminate(): Promise<void> {
  if (draining) return;
  draining = true;
  const isAlone = process.listenerCount("SIGTERM") === 1;
  // The other listeners go first, so that one which calls `dispose` chooses the grace.
  await undefined;
  await Promise.allSettled([...drains].map((drain) => drain()));
  draining = false;
  if (drains.size === 0) process.off("SIGTERM", terminate);
  if (isAlone) process.kill(process.pid, "SIGTERM");
}

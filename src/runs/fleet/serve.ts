import { invalid } from "../../core/checks.ts";
import type { Runtime } from "../runtime.ts";

/** Within the 30 seconds that Kubernetes and most process managers allow. */
const drainGraceMs = 25_000;

const drains = new Set<() => Promise<void>>();

/** Makes this node execute its fleet's workers, and let them finish their steps when it is told to end. */
export async function serveFleet(runtime: Runtime, dispose: (graceMs: number) => Promise<void>): Promise<void> {
  runtime.assertOpen();
  if (!runtime.fleet)
    throw invalid('work() is for a fleet. Give the host `store: postgres({ url })`, from "legate/postgres".');
  await runtime.fleet.serve();
  if (!runtime.closing) drainOnTermination(() => dispose(drainGraceMs), runtime.lifetime.signal);
}

/** Makes SIGTERM wait for `drain` before it ends the process, unless the application handles that signal itself. */
function drainOnTermination(drain: () => Promise<void>, until: AbortSignal): void {
  if (drains.size === 0) process.prependOnceListener("SIGTERM", terminate);
  drains.add(drain);
  until.addEventListener("abort", () => {
    drains.delete(drain);
    if (drains.size === 0) process.off("SIGTERM", terminate);
  });
}

async function terminate(): Promise<void> {
  if (process.listenerCount("SIGTERM") > 0) return;
  await Promise.allSettled([...drains].map((drain) => drain()));
  process.kill(process.pid, "SIGTERM");
}

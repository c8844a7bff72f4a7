/** Within the 30 seconds that Kubernetes and most process managers allow. */
export const drainGraceMs = 25_000;

const drains = new Set<() => Promise<void>>();

/** Makes SIGTERM wait for `drain` before it ends the process, unless the application handles that signal itself. */
export function drainOnTermination(drain: () => Promise<void>, until: AbortSignal): void {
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

import { hostname } from "node:os";

/** Names this process in the files that say who holds a lock or a worktree. */
export const thisProcess = [process.pid, Math.floor(performance.timeOrigin), encodeURIComponent(hostname())].join("_");

/** Whether the process behind a name has ended. Nothing is known of one on another machine. */
export function hasEnded(holder: string): boolean {
  const [, pid, machine] = /^(\d+)_\d+_(.*)/.exec(holder) ?? [];
  if (machine !== encodeURIComponent(hostname())) return false;
  // A restarted container gives its process the same id again.
  if (Number(pid) === process.pid) return holder !== thisProcess;
  try {
    process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}

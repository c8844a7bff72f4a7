import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { atMost } from "../../core/abort.ts";
import { systemClock } from "../../core/clock.ts";

export interface ShellJob {
  command: string;
  cwd: string;
  env: Record<string, string | undefined>;
  timeoutMs: number;
  signal: AbortSignal;
  onOutput(text: string): void;
}

const isWindows = process.platform === "win32";
/** How long a command has to tidy up (git removes its lock files) between being asked to end and being killed. */
const graceMs = 1_000;
/** How long output may go on after the shell has exited, when something that it left behind holds the pipes. */
const drainMs = 250;

/** Runs a shell command, and gives its exit code or what ended it. Its process group never outlives the call. */
export async function runInGroup(job: ShellJob): Promise<number | NodeJS.Signals | "timeout"> {
  const { command, cwd, env, timeoutMs, signal, onOutput } = job;
  signal.throwIfAborted();
  // With one pipe for both streams, errors appear where they happened.
  const shell = spawn(isWindows ? command : `exec 2>&1; ${command}`, {
    cwd,
    env,
    shell: existsSync("/bin/bash") ? "/bin/bash" : true,
    detached: !isWindows,
    windowsHide: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const { pid } = shell;
  if (pid === undefined) throw (await once(shell, "error"))[0];
  const dismissGuard = guardAgainstHostExit(pid);
  const closed = new Promise((resolve) => shell.once("close", resolve));
  for (const stream of [shell.stdout, shell.stderr]) stream.setEncoding("utf8").on("data", onOutput);

  const exitOrAbort = once(shell, "exit", { signal }).catch(() => undefined);
  await waitFor(exitOrAbort, timeoutMs);
  const ending = shell.exitCode ?? shell.signalCode;
  if (ending === null) signalGroup(pid, "SIGTERM");
  await waitFor(closed, ending === null ? graceMs : drainMs);
  if (!isWindows) signalGroup(pid, "SIGKILL");
  shell.stdout.destroy();
  shell.stderr.destroy();
  await waitFor(closed, graceMs);
  dismissGuard();
  signal.throwIfAborted();
  return ending ?? "timeout";
}

export function verdictOf(ending: number | string): string {
  return `${typeof ending === "number" ? "Exit code" : "Ended by"} ${ending}`;
}

/** After a stall, timers run before I/O. The extra turn lets an exit or output that is already waiting be heard. */
async function waitFor(event: Promise<unknown>, ms: number): Promise<void> {
  await atMost(systemClock, ms, event);
  await nextTurn();
}

function signalGroup(pid: number, signal: NodeJS.Signals): void {
  try {
    if (isWindows) spawnSync("taskkill", ["/pid", String(pid), "/t", "/f"], { windowsHide: true });
    else process.kill(-pid, signal);
  } catch {
    // The group has ended already.
  }
}

/**
 * No exit handler runs in a host that is killed outright. So a second process waits on a pipe from the host, which the
 * system closes however the host ends, and then kills the group.
 */
function guardAgainstHostExit(pid: number): () => void {
  if (isWindows) {
    const kill = (): void => signalGroup(pid, "SIGKILL");
    process.once("exit", kill);
    return () => process.off("exit", kill);
  }
  const guard = spawn("/bin/sh", ["-c", `read _; kill -s KILL -- -${pid}`], {
    env: {},
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  guard.on("error", () => signalGroup(pid, "SIGKILL"));
  return () => guard.kill("SIGKILL");
}

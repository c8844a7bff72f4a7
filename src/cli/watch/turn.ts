import { type Legate, LegateError, type RunInfo } from "../../index.ts";
import { type StopRequest, stopsFirst } from "../signals.ts";
import { stderr, stdout } from "../terminal/output.ts";
import type { Progress } from "./progress.ts";
import { canResume, printResult, type ResultOptions } from "./result.ts";

export interface WatchOptions extends ResultOptions {
  progress: Progress;
  stop: StopRequest;
  /** How long steps in flight may take after a signal. */
  graceMs?: number;
}

/** Sees a turn through to its end or to a signal, and gives the exit code. */
export async function watchTurn(host: Legate, start: () => Promise<unknown>, how: WatchOptions): Promise<number> {
  const { progress, stop } = how;
  if (stop.signal.aborted) return stop.asked;
  host.onEvent(progress.onEvent);
  const unfollow = progress.follow(host.operator);
  const ended = start().catch((error) => {
    // The store has what a failed turn got done, and its error.
    if (!(LegateError.is(error) && error.runId && ["provider-error", "failed"].includes(error.code))) throw error;
  });
  try {
    if (await stopsFirst(stop, ended)) return await interrupt(host, how);
  } finally {
    unfollow();
  }
  const runId = progress.runId as string;
  await cancelLeftovers(host, runId);
  return printResult(host.operator, runId, how);
}

/** Workers outlive their turn, but nobody would ever collect these. */
async function cancelLeftovers({ operator }: Legate, runId: string): Promise<void> {
  if (canResume((await operator.getRun(runId)) as RunInfo)) return;
  const open = await operator.listRuns({ parentRunId: runId, open: true, limit: Infinity });
  await Promise.all(open.map((run) => operator.cancel(run.runId)));
}

function interrupt(host: Legate, how: WatchOptions): Promise<number> {
  const { runId } = how.progress;
  const reading = runId ? host.operator.getRun(runId).catch(() => undefined) : undefined;
  return stopGracefully(host, how, async () => {
    const turn = await reading;
    const resume = turn && how.resumeCommand?.({ ...turn, stopReason: undefined });
    if (how.json) stdout.json({ runId, status: "interrupted", resume });
    return resume && `Carry on with: ${stderr.paint("bold", resume)}`;
  });
}

/** Lets the steps in flight finish after a signal, says how to carry on, and gives the exit code. */
export async function stopGracefully(
  host: Legate,
  how: WatchOptions,
  advise: () => Promise<string | undefined>,
): Promise<number> {
  const { progress, stop, graceMs = 10_000 } = how;
  const disposing = host.dispose({ graceMs });
  const [advice, code] = await Promise.all([advise(), stop.asked]);
  // Said before the wait, which a second Ctrl-C cuts short.
  const lines = [
    graceMs > 0 && `Stopping: steps in flight have ${graceMs / 1000}s to finish. Press Ctrl-C again to quit now.`,
    advice,
  ];
  for (const line of lines) if (line) progress.screen.say(line);
  await disposing;
  return code;
}

import { onAbort } from "../core/abort.ts";
import type { ReplyEntry, ResultEntry } from "../core/entries.ts";
import { LegateError } from "../core/errors.ts";
import type { Run } from "./run.ts";
import type { OpenStep } from "./state.ts";

/** How long tools have to wind down after an abort, before their caller goes on without them. */
export const windDownMs = 250;

/** Writes into a reply which of its calls will not begin with it, so that after a crash nobody has to guess. */
export function withDeferred(run: Run, reply: ReplyEntry): ReplyEntry {
  let inOrder = false;
  for (const [index, { name }] of reply.message.toolCalls.entries()) {
    const sequence = run.sequenceOf(name);
    inOrder ||= !!sequence?.alone;
    if (!sequence?.asks && !(inOrder && index > 0)) continue;
    reply.deferred ??= [];
    reply.deferred.push(index);
  }
  return reply;
}

/** Runs a step's unfinished calls, side by side wherever their order allows. Each result is journalled as it comes. */
export async function callTools(run: Run, step: OpenStep): Promise<void> {
  await run.commit();
  run.signal.throwIfAborted();

  let running = step.missing;
  let abandoned = false;
  let failure: unknown;
  let cancelWindDown: (() => void) | undefined;
  let unwatch: (() => void) | undefined;
  await new Promise<void>((resolve) => {
    unwatch = onAbort(run.signal, () => {
      cancelWindDown = run.clock.after(windDownMs, resolve);
    });
    const finish = (result: ResultEntry): void => {
      if (abandoned) return;
      run.record(result);
      // The last result is committed with whatever comes next.
      if (--running === 0) resolve();
      else void run.commit();
    };
    const fail = (error: unknown): void => {
      failure ??= error;
      // The other calls may wait for ever, as on a person, and nobody would hear of the failure meanwhile.
      if (LegateError.is(error, "store-error")) run.interrupt(error);
      if (--running === 0) resolve();
    };
    inSequence(run, step, (index) =>
      (run.signal.aborted ? Promise.reject(run.signal.reason) : run.callTool(index)).then(finish, fail),
    );
  });
  abandoned = true;
  unwatch?.();
  cancelWindDown?.();
  run.signal.throwIfAborted();
  if (failure) throw failure;
}

/** Starts each unfinished call as soon as those that it must wait for have finished. */
function inSequence(run: Run, { calls, results }: OpenStep, start: (index: number) => Promise<void>): void {
  let lastAlone: Promise<unknown> | undefined;
  let since: Promise<unknown>[] = [];
  let leaders: Promise<unknown> | undefined;
  for (const [index, { name }] of calls.entries()) {
    if (results[index]) continue;
    const sequence = run.sequenceOf(name);
    let before = lastAlone;
    if (sequence?.alone && since.length > 0) before = Promise.all(since);
    else if (sequence?.follows && leaders) before = leaders;
    const finished = before ? before.then(() => start(index)) : start(index);
    if (sequence?.alone) [lastAlone, since, leaders] = [finished, [], undefined];
    else since.push(finished);
    if (sequence?.leads) leaders = leaders ? Promise.all([leaders, finished]) : finished;
  }
}

import { onAbort } from "../core/abort.ts";
import { LegateError } from "../core/errors.ts";
import type { Run } from "./run.ts";
import type { OpenStep } from "./state.ts";

/** How long tools have to wind down after an abort, before the run goes on to its end without them. */
const windDownMs = 250;

/** Runs a step's unfinished calls side by side. Each result is journalled as it comes. */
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
    for (let index = 0; index < step.calls.length; index++) {
      if (step.results[index]) continue;
      run.callTool(index).then(
        (result) => {
          if (abandoned) return;
          run.record(result);
          // The last result is committed with whatever comes next.
          if (--running === 0) resolve();
          else void run.commit();
        },
        (error) => {
          failure ??= error;
          // The other calls may wait for ever, as on a person, and nobody would hear of the failure meanwhile.
          if (LegateError.is(error, "store-error")) run.interrupt(error);
          if (--running === 0) resolve();
        },
      );
    }
  });
  abandoned = true;
  unwatch?.();
  cancelWindDown?.();
  run.signal.throwIfAborted();
  if (failure) throw failure;
}

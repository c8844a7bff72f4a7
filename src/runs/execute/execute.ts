import { Halt } from "../../core/abort.ts";
import { LegateError, messageOf } from "../../core/errors.ts";
import { ModelError } from "../../core/model.ts";
import { notes } from "../../core/wording.ts";
import { runLoop } from "../../loop/loop.ts";
import { leavesStarved } from "../../store/budgets.ts";
import { LeaseLost } from "../../store/leases.ts";
import { disposedError } from "../base/waits.ts";
import { bind } from "../bindings/binder.ts";
import { cancelWhole } from "../control/cancel.ts";
import { recallWorkers } from "../control/collect.ts";
import { continueStarved } from "../control/legs.ts";
import { isInterruption } from "../tools/invoke.ts";
import type { Activation } from "./activation.ts";
import { announcePause, conclude, type Stop } from "./conclude.ts";

/** A run's life in this process: wait for a slot, loop, and settle. Rejects if the run is left unfinished. */
export async function execute(run: Activation): Promise<void> {
  const timers: (() => void)[] = [];
  let begun = false;
  // In the queue before anything is awaited, so that a caller who lends its slot finds the run there.
  if (!run.signal.aborted) run.seat.open();
  if (run.mayHaveChildren) await recallWorkers(run);
  // Settling is refused if a message or a cancellation got in first, and then the run goes round again.
  for (let settled = false; !settled; ) {
    let stop: Stop;
    try {
      run.concluding = false;
      run.signal.throwIfAborted();
      if (!begun) await begin(run, timers);
      begun = true;
      stop = { reason: await runLoop(run) };
      if (stop.reason === "completed" && run.meter && (await hasStarvedWorkers(run))) stop = { reason: "budget" };
    } catch (thrown) {
      stop = stopFor(run, run.signal.aborted ? run.signal.reason : thrown);
    } finally {
      for (const cancel of timers) cancel();
    }
    run.concluding = true;
    settled = await conclude(run, stop);
  }
}

async function begin(run: Activation, timers: (() => void)[]): Promise<void> {
  const { runtime, state, spec, clock, seat } = run;
  seat.open();
  run.bindings ??= await bind(runtime, run.id, spec);
  if (!seat.seated) await seat.ready();
  run.signal.throwIfAborted();
  if (runtime.closing) throw disposedError();

  const resumed = state.leg.index > 0 && !state.outcome;
  const at = clock.now();
  run.record({ type: "leg", at, ...(resumed && { resumed }) });
  const { spentMs } = state.leg;
  run.grantedAt = at - spentMs;
  const atLimit = (ms: number, act: () => void): unknown => timers.push(clock.after(Math.max(0, ms - spentMs), act));
  run.emit({ type: "run-start" });
  run.trace?.started();
  if (spec.timeLimitMs !== undefined) atLimit(spec.timeLimitMs, () => cancelOverdue(run));
  if (spec.leg?.budgetMs !== undefined) atLimit(spec.leg.budgetMs, () => announcePause(run));

  const { follows, steps, told } = state.leg;
  if (follows !== "budget" || steps > 0 || told.has("carry-on") || state.step) return;
  const outcomes = await continueStarved(run);
  if (outcomes.length > 0) run.note("carry-on", `${notes.raised} ${notes.outcomes(outcomes)}`);
  else if (state.ending || state.hurried) run.note("carry-on", notes.raised);
}

/** Halts the run at once, and its descendants as soon as the store has said which. */
function cancelOverdue(run: Activation): void {
  run.heed({ cancel: "time-limit", mail: 0 });
  run.runtime.tasks.own(cancelWhole(run.runtime, run.id, "time-limit"));
}

/** An answer given after the budget stopped a worker is not the whole job. */
async function hasStarvedWorkers({ id, spec, runtime, mayHaveChildren }: Activation): Promise<boolean> {
  return (mayHaveChildren || spec.budgets.includes(id)) && runtime.store.read(leavesStarved, id, spec.budgets);
}

function stopFor(run: Activation, thrown: unknown): Stop {
  if (thrown instanceof Halt) return { reason: thrown.reason };
  // Nobody could recover a nameless host's run, so it ends here.
  if (LegateError.is(thrown, "disposed") && !(thrown instanceof LeaseLost) && !run.runtime.named)
    return { reason: "aborted" };
  if (isInterruption(thrown)) throw thrown;
  const stalled = thrown instanceof ModelError && thrown.fault === "stalled";
  return { reason: stalled ? "stalled" : "provider-error", error: messageOf(thrown) };
}

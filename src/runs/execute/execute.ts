import { Halt } from "../../core/abort.ts";
import { disposedError, LegateError, messageOf } from "../../core/errors.ts";
import { ModelError } from "../../core/model.ts";
import { runLoop } from "../../loop/loop.ts";
import { leavesStarved } from "../../store/budgets.ts";
import { LeaseLost } from "../../store/leases.ts";
import { Lacking } from "../bindings/binder.ts";
import { cancelWhole } from "../control/cancel.ts";
import { carryOn } from "../control/carry-on.ts";
import { recallWorkers } from "../control/collect.ts";
import { isInterruption } from "../tools/invoke.ts";
import type { Activation } from "./activation.ts";
import { announcePause, conclude } from "./conclude.ts";
import type { Stop } from "./outcome.ts";
import type { ExecutionPorts } from "./ports.ts";
import { takeTurn } from "./turn-order.ts";

/** A run's life in this process: wait for a slot, loop, and settle. Rejects if the run is left unfinished. */
export async function execute(ports: ExecutionPorts, run: Activation): Promise<void> {
  // In the queue before anything is awaited, so that a caller who lends its slot finds the run there.
  if (!run.signal.aborted) run.slot.open();
  if (run.mayHaveChildren) await recallWorkers(ports, run);
  // Settling is refused if a message or a cancellation got in first, and then the run goes round again.
  for (let settled = false; !settled; ) {
    const stop = await loopToStop(ports, run);
    // It was cut off in a leg and ends without going on, so only this shows for how long nobody had it.
    if (run.phase === "starting" && run.state.leg.index > 0 && !run.state.outcome) run.beginLeg();
    run.enter("concluding");
    settled = await conclude(ports, run, stop);
  }
}

async function loopToStop(ports: ExecutionPorts, run: Activation): Promise<Stop> {
  let timers: (() => void)[] = [];
  try {
    run.signal.throwIfAborted();
    const isFirstRound = run.phase === "starting";
    if (isFirstRound) await begin(ports, run);
    run.enter("looping");
    timers = watchTime(ports, run);
    if (isFirstRound && run.state.leg.follows) {
      await carryOn(ports, run);
      await run.lifecycles?.beforeGoingOn();
    }
    if (run.spec.sent?.wakes && run.state.replies === 0 && !run.state.leg.told.has("outcomes"))
      await run.deliverOutcomes("wake");
    const reason = await runLoop(run);
    return { reason: reason === "completed" && run.meter && (await hasStarvedWorkers(ports, run)) ? "budget" : reason };
  } catch (thrown) {
    return stopFor(ports, run.signal.aborted ? run.signal.reason : thrown);
  } finally {
    for (const cancel of timers) cancel();
  }
}

async function begin(ports: ExecutionPorts, run: Activation): Promise<void> {
  if (!run.bindings) await run.bind();
  if (run.spec.sent && !run.state.overtaken) await takeTurn(ports, run);
  if (run.bindings?.toolbox.shownLifecycles.length) await run.instruct();
  if (!run.slot.granted) await run.slot.ready();
  run.signal.throwIfAborted();
  if (ports.node.closing) throw disposedError();
  run.beginLeg();
  run.emit({ type: "run-start" });
  run.trace?.started();
}

function watchTime(ports: ExecutionPorts, run: Activation): (() => void)[] {
  const { spec, clock } = run;
  const at = (ms: number | undefined, act: () => void): (() => void)[] =>
    ms === undefined ? [] : [clock.after(Math.max(0, run.grantedAt + ms - clock.now()), act)];
  return [
    ...at(spec.timeLimitMs, () => cancelOverdue(ports, run)),
    ...at(spec.leg?.budgetMs, () => announcePause(ports, run)),
  ];
}

/** Halts the run at once, and its descendants as soon as the store has said which. */
function cancelOverdue(ports: ExecutionPorts, run: Activation): void {
  run.heed({ cancel: "time-limit", mail: 0 });
  ports.node.tasks.own(cancelWhole(ports, run.id, "time-limit"));
}

/** An answer given after the budget stopped a worker is not the whole job. */
async function hasStarvedWorkers(
  { node }: ExecutionPorts,
  { id, spec, mayHaveChildren }: Activation,
): Promise<boolean> {
  return (
    (mayHaveChildren || spec.budgets.includes(id)) &&
    node.store.read(leavesStarved, id, spec.budgets, spec.account !== undefined)
  );
}

function stopFor({ node }: ExecutionPorts, thrown: unknown): Stop {
  if (thrown instanceof Halt) return { reason: thrown.reason };
  // Nobody could recover a nameless host's run, so it ends here.
  if (LegateError.is(thrown, "disposed") && !(thrown instanceof LeaseLost) && !node.named) return { reason: "aborted" };
  if (isInterruption(thrown) || thrown instanceof Lacking) throw thrown;
  const stalled = thrown instanceof ModelError && thrown.fault === "stalled";
  return { reason: stalled ? "stalled" : "provider-error", error: messageOf(thrown) };
}

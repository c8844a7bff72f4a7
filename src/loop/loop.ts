import type { StopReason } from "../core/run.ts";
import { notes } from "../core/wording.ts";
import { callModel } from "./call-model.ts";
import { callTools, withDeferred } from "./call-tools.ts";
import { Conversation, fitToWindow, nearsWindow } from "./fit.ts";
import type { Run } from "./run.ts";

/**
 * The one loop, for supervisors and workers, streamed or not. It keeps nothing of its own, so it picks up from any
 * state that a journal can leave: a new run, a next leg, or a step that a crash cut in two.
 */
export async function runLoop(run: Run): Promise<StopReason> {
  const { state } = run;
  const conversation = new Conversation(run);
  for (;;) {
    if (state.step) await callTools(run, state.step);
    const ending = state.ending && (await settleEnding(run));
    if (ending) return ending;

    const limit = reachedLimit(run);
    if (limit) return limit;
    advise(run);
    if (nearsWindow(run, conversation)) await fitToWindow(run, conversation);

    run.record(withDeferred(run, await callModel(run, conversation)));
  }
}

/** Only an answer with a known good ending is a success. Undefined if the model has been given more to read. */
async function settleEnding(run: Run): Promise<StopReason | undefined> {
  const { ending, answer, askedAgain } = run.state;
  if (ending === "length" || ending === "content-filter" || ending === "budget") return ending;
  if (ending === "interrupted") {
    run.note("ask-again", notes.interrupted);
    return undefined;
  }
  if (await run.deliverRest()) return undefined;
  if (answer) return "completed";
  if (askedAgain) return "no-answer";
  run.note("ask-again", ending === "unmade-call" ? notes.unmadeCall : notes.emptyReply);
  return undefined;
}

function reachedLimit({ state, overtime, signal }: Run): StopReason | undefined {
  signal.throwIfAborted();
  const { spec, leg } = state;
  if (overtime) return "time-limit";
  if (state.waste?.exhausted) return "waste";
  if (leg.toolCalls >= (spec.leg?.budgetToolCalls ?? Infinity)) return "tool-budget";
  if (leg.steps >= spec.maxSteps) return "step-cap";
  return undefined;
}

function advise(run: Run): void {
  const { spec, leg, waste } = run.state;
  if (waste?.warnings.length) run.note("waste", notes.waste(waste.warnings));
  // A worker with legs can be continued, so it has no need to hurry.
  if (spec.kind === "turn" || spec.leg || leg.steps === 0 || leg.told.has("wrap-up")) return;
  const fewSteps = spec.maxSteps - leg.steps <= (spec.maxSteps >= 10 ? 2 : 1);
  const littleTime = spec.timeLimitMs !== undefined && run.clock.now() - run.grantedAt >= spec.timeLimitMs * 0.7;
  if (fewSteps || littleTime) run.note("wrap-up", notes.wrapUp);
}

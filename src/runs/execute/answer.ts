// What a run's caller is given of all that its model said.
import type { StopReason } from "../../core/run.ts";
import { oneLine } from "../../core/text.ts";
import { allDone } from "../../core/wording.ts";
import type { RunState } from "../../loop/state.ts";
import type { FinishedCall } from "../../loop/waste.ts";

/** The words must begin a line or a sentence, or "it is not ALL DONE" would count. */
const allDoneLine = new RegExp(`(?<=^|\\n|[.!]\\s)[*_#>\\s]{0,8}${allDone}[*_.!\\s]{0,8}$`);
/** A few words that close a task and say nothing of it. */
const signOff =
  /\b(done|complete[d]?|finished|above|stands|that's (all|it)|saved|recorded|noted|accomplished|all set|let me know|anything else|nothing (more|else|further)|fertig|erledigt|listo|hecho|pronto|feito|fatto|klaar|gotowe|hotovo)\b|terminé|готово|完成|完了|완료|^ok(ay)?\W*$/i;
const longestSignOff = 200;
/** One sentence that only says what comes next. "Looking at the logs, the leak is…" goes on to say more. */
const announcement =
  /^(ok(ay)?\W+)?((now|next|first),? )?((let me|let's|i('ll| will| am going|'m going| need to))\b(?!.*[.!:]\s+\S)|(looking|checking|searching|reading|running)\b(?!.*[.!:,]\s+\S))/is;
const hasSubstance = /\d|\S\s+\S+\s+\S|.{20}/s;
/** Words of this length beside a call are findings, whatever they begin with. */
const surelyFindings = 400;

/** Whether the model was told to answer before it was ready, and did not say that it had finished all the same. */
export function wasRushed({ leg, hurried, answer }: RunState): boolean {
  return (leg.told.has("wrap-up") || hurried) && !allDoneLine.test(answer.slice(-40));
}

export function answerOf({ leg, hurried, answer }: RunState): string {
  if (!leg.told.has("wrap-up") && !hurried) return answer;
  const tail = answer.slice(-40);
  return (answer.slice(0, -40) + tail.replace(allDoneLine, "")).trimEnd() || answer;
}

/** The answer, else all that the model said, else what it did: work never comes back empty. */
export function contentOf(state: RunState, reason: StopReason, pauses: boolean): string {
  const { spec } = state;
  const answer = answerOf(state);
  if (answer && (reason === "completed" || spec.kind === "turn"))
    return [...findingsBefore(answer, state.asides), answer].join("\n\n");
  // Earlier legs have told the caller what they found.
  const { narrative, calls } = workSince(state, pauses ? state.reported : state.answered);
  if (narrative.length > 0) return narrative.join("\n\n");

  return calls.length > 0 ? `No answer was written. Tool calls:\n${digestOf(calls).join("\n")}` : "";
}

/** What a run has said and done since a mark: by default, on the question that it has now. */
function workSince(state: RunState, mark = state.answered): Pick<RunState, "narrative" | "calls"> {
  return { narrative: state.narrative.slice(mark.narrative), calls: state.calls.slice(mark.calls) };
}

export function hasWorked({ narrative, calls, answered }: RunState): boolean {
  return narrative.length > answered.narrative || calls.length > answered.calls;
}

/** Models often write their findings beside a last call, and then only sign off. */
function findingsBefore(answer: string, asides: readonly string[]): readonly string[] {
  if (answer.length <= longestSignOff && signOff.test(answer)) {
    const isFinding = (text: string): boolean =>
      text.length >= surelyFindings || (hasSubstance.test(text) && !announcement.test(text.trimStart()));
    return asides.filter((text) => isFinding(text) && text !== answer);
  }
  const last = asides.at(-1) ?? "";
  return last.length >= Math.max(surelyFindings, answer.length * 4) ? [last] : [];
}

/** A line for each call. */
export function digestOf(calls: readonly FinishedCall[]): string[] {
  return calls.map(
    ({ call, result }) =>
      `${call.name}(${oneLine(call.arguments, 80)}) → ${result.isError ? "error: " : ""}${oneLine(result.text, 120)}`,
  );
}

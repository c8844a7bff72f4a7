import type { FinishReason } from "../core/model.ts";

/** "calls" is a good ending at which the provider says that tools were called. */
export type Ending = Exclude<FinishReason, "unmade-call"> | "calls";

const endings: [RegExp, Ending][] = [
  [/^(stop(_sequence|_token)?|end(_turn)?|eos(_token)?|completed?|finished|normal)$/i, "stop"],
  [/^(tool[_-]calls?|function_call|tool_use)$/i, "calls"],
  [/^((model_)?length|max_(output_)?tokens|model_context_window_exceeded|continuation)$/i, "length"],
  [
    /^(content[_-]filter|refusal$|(image_)?safety$|sensitive$|recitation$|prohibited|blocklist$|spii$|guardrail)/i,
    "content-filter",
  ],
  [/^(pause_turn|compaction)$/, "paused"],
];

/** A gateway or a package may call any ending that it does not know a good one. */
const failed = /error|malformed|abort|cancel|fail|timeout|incomplete|in_progress|queued|^other$/i;

/** What a provider's word for the end of a reply means. Undefined for a failure, and for a word that we do not know. */
export function endingOf(word: string): Ending | undefined {
  return endings.find(([pattern]) => pattern.test(word))?.[1];
}

/** Like `endingOf`, where the word is a translation and the provider's `own` is known too. */
export function translatedEndingOf(word: string, own: string | null | undefined): Ending | undefined {
  const ending = endingOf(word);
  if (!own || ending === "length" || ending === "content-filter") return ending;
  if (failed.test(own)) return undefined;
  const ownEnding = endingOf(own);
  if (ownEnding === "paused" || word === "other") return ownEnding;
  return ending;
}

/** A provider may say that tools were called and give no call, when it could not parse what the model wrote. */
export function finishReasonOf(ending: Ending, hasCalls: boolean): FinishReason {
  if (ending === "calls") return hasCalls ? "stop" : "unmade-call";
  return ending === "paused" && hasCalls ? "stop" : ending;
}

import { parseJson } from "../core/json.ts";
import type { ModelRequest } from "../core/model.ts";
import { isInCode } from "./markdown.ts";

// A server that does not know a model's format leaves its thinking in the text, before the answer.

type Tags = readonly [opening: string, closing: string];

const commonTags: Tags = ["<think>", "</think>"];
const allTags: readonly Tags[] = [
  commonTags,
  ["<thinking>", "</thinking>"],
  ["<thought>", "</thought>"], // Gemini
  ["<seed:think>", "</seed:think>"],
  ["<mm:think>", "</mm:think>"],
  ["[THINK]", "[/THINK]"], // Mistral
  ["◁think▷", "◁/think▷"], // Kimi
  ["<|START_THINKING|>", "<|END_THINKING|>"], // Cohere
  ["<|channel>thought", "<channel|>"], // Gemma
  ["<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"], // gpt-oss
];
const mayHoldTag = /[<◁]|THINK]/;

function tagsOpening(text: string): Tags | undefined {
  return allTags.find(([opening]) => text.startsWith(opening));
}

/** Where the answer begins, after any thinking. Thinking that is never closed leaves no answer. */
export function answerStart(text: string): number {
  if (!mayHoldTag.test(text)) return 0;
  let rest = text.trimStart();
  if (!tagsOpening(rest)) rest = text.slice(unopenedThinkingEnd(text)).trimStart();
  for (let tags = tagsOpening(rest); tags; tags = tagsOpening(rest)) {
    const [opening, closing] = tags;
    const end = rest.indexOf(closing);
    // A sentence may also begin by naming the tag.
    if (end < 0 && /^ (is|tags?|blocks?|and|marks)\b/.test(rest.slice(opening.length))) break;
    rest = end < 0 ? "" : rest.slice(end + closing.length).trimStart();
  }
  return rest.length === text.trimStart().length ? 0 : text.length - rest.length;
}

/** Many chat templates put the opening tag into the prompt, so that a reply has only the closing one. */
function unopenedThinkingEnd(text: string): number {
  for (const [opening, closing] of allTags) {
    const start = text.indexOf(closing);
    if (start < 0) continue;
    const end = start + closing.length;
    const before = text.slice(0, start);
    const isNamed = /[\w,:] $/.test(before.slice(-2)) && /^([ .,;:)]|$)/.test(text.slice(end, end + 1));
    const isQuoted = /^(""|''|``|“”|\(\))$/.test(before.slice(-1) + text.charAt(end));
    const isData = isInCode(text, start) || parseJson(text) !== undefined;
    if (!isNamed && !isQuoted && !isData && !before.includes(opening)) return end;
  }
  return 0;
}

export function lacksOpeningTag(preamble: string): boolean {
  return preamble.includes(commonTags[1]) && !tagsOpening(preamble.trimStart());
}

export function withoutTags(preamble: string): string {
  return allTags
    .flat()
    .reduce((text, tag) => text.replaceAll(tag, ""), preamble)
    .trim();
}

/** Passes a reply's deltas on, with the thinking in its text turned into reasoning. */
export class ThinkingFilter {
  readonly #emit: NonNullable<ModelRequest["onDelta"]>;
  /** Text that may be the start of a tag. */
  #held = "";
  /** The tag that will end the thinking under way. */
  #closing: string | undefined;
  #isAnswering = false;
  #hasThought = false;
  #hasHeard = false;
  #startsInThought: boolean;

  constructor(emit: NonNullable<ModelRequest["onDelta"]>, startsInThought: boolean) {
    this.#emit = emit;
    this.#startsInThought = startsInThought;
  }

  readonly add = (kind: "text" | "reasoning", text: string): void => {
    this.#hasHeard = true;
    if (kind === "reasoning") this.#startsInThought = false;
    if (kind === "reasoning" || this.#isAnswering) this.#emit(kind, text);
    else {
      this.#held += text;
      // A model may write blank lines without end, and each would otherwise read all those before it.
      if (!this.#closing && !text.trim()) return;
      while (this.#closing ? this.#readThought(this.#closing) : this.#readStart());
    }
  };

  /** Gives what has not been heard of the whole reply. */
  finish(reasoning: string, answer: string): void {
    if (reasoning && !this.#hasHeard) this.#emit("reasoning", reasoning);
    if (answer && !this.#isAnswering) this.#emit("text", answer);
  }

  /** True if thinking has begun. */
  #readStart(): boolean {
    const text = this.#held.trimStart();
    const tags = tagsOpening(text);
    if (!tags && allTags.some(([opening]) => opening.startsWith(text))) return false;
    if (tags || this.#startsInThought) {
      this.#held = text.slice(tags?.[0].length);
      this.#closing = (tags ?? commonTags)[1];
      this.#startsInThought = false;
      this.#hasThought = true;
      return true;
    }
    this.#isAnswering = true;
    this.#emit("text", this.#hasThought ? text : this.#held);
    return false;
  }

  /** True if the thinking has ended. */
  #readThought(closing: string): boolean {
    const held = this.#held;
    const end = held.indexOf(closing);
    let sure = end < 0 ? Math.max(0, held.length - closing.length + 1) : end;
    while (end < 0 && !closing.startsWith(held.slice(sure))) sure++;
    if (sure > 0) this.#emit("reasoning", held.slice(0, sure));
    this.#held = held.slice(end < 0 ? sure : end + closing.length);
    if (end >= 0) this.#closing = undefined;
    return end >= 0;
  }
}

// The most tokens that a prompt can be, without the provider's tokenizer.
import type { Prompt } from "./prompt.ts";
import type { Route } from "./route.ts";
import { framingOf, uncountedIn, wordsOf } from "./size.ts";

type TextBound = (text: string) => number;

/** For what a provider adds around a request, and for the instructions on tool use that Claude is given. */
const framingTokens = { request: 64, claudeTools: 700 };

const resultBytesCountedWhole = 4096;

/** The characters that base64, hashes and ids are made of. Only some runs of them are words. */
const kinds = { other: 0, small: 1, capital: 2, inCode: 3 };
const kindOf = Uint8Array.from({ length: 128 }, (_, code) =>
  [/[^\w+/=]/, /[a-z]/, /[A-Z]/, /./].findIndex((kind) => kind.test(String.fromCharCode(code))),
);
/** Pairs of small letters that every vocabulary has a token for. */
const commonPair = /[aeiou][b-dfgk-npr-tv]|[b-df-hk-npr-tvw][aeiou]|[lrt]y|ea|ou|io|[lnrs][dgkst]|[cstw]h|([a-z])\1/;
const alphabet = [..."abcdefghijklmnopqrstuvwxyz"];
let commonPairs: boolean[] | undefined;
const firstLetter = 97;
const space = 32;

/**
 * A token for each byte, which no tokenizer exceeds, except in words of Latin letters. There a common pair counts as
 * one, and the space before five or more letters as none. That is over twice the true count for English.
 */
function mostTokensInText(text: string): number {
  let tokens = Buffer.byteLength(text);
  for (let start = 0, end = 0; start < text.length; start = ++end) {
    while (kindOf[text.charCodeAt(end)]) end++;
    if (end > start) tokens -= savingIn(text, start, end);
  }
  return tokens;
}

/** Nothing for a run that is no word: one with a digit or a sign, or with two different capitals side by side. */
function savingIn(text: string, start: number, end: number): number {
  commonPairs ??= alphabet.flatMap((first) => alphabet.map((second) => commonPair.test(first + second)));
  let saving = end - start >= 5 && text.charCodeAt(start - 1) === space ? 1 : 0;
  let pairedUpTo = start;
  for (let index = start; index < end; index++) {
    const code = text.charCodeAt(index);
    const kind = kindOf[code];
    if (kind === kinds.inCode) return 0;
    const last = text.charCodeAt(index - 1);
    if (index === start || kind !== kindOf[last]) continue;
    if (kind === kinds.capital) {
      if (code !== last) return 0;
    } else if (index > pairedUpTo && commonPairs[(last - firstLetter) * alphabet.length + code - firstLetter]) {
      saving++;
      pairedUpTo = index + 1;
    }
  }
  return saving;
}

/** How a model's text is bounded: by bytes alone, once it has counted more than words allow. */
function textBoundOf(route: Route): TextBound {
  return route.countsBytes ? Buffer.byteLength : mostTokensInText;
}

/** A result that a budget cannot pay for is only cut, and stops no job, so its start is given no benefit of the doubt. */
export function mostTokensInResult(text: string, route: Route, inText = textBoundOf(route)): number {
  const bytes = Buffer.byteLength(text);
  return bytes <= resultBytesCountedWhole ? bytes : Math.max(inText(text), resultBytesCountedWhole);
}

/** Workers of one kind share their tools and system prompt, which need to be read only once. */
const latestHeads = new WeakMap<Prompt["tools"], { system: string; inText: TextBound; tokens: number }>();

function mostTokensInHead({ system = "", tools }: Prompt, inText: TextBound): number {
  const latest = latestHeads.get(tools);
  if (latest?.system === system && latest.inText === inText) return latest.tokens;
  const tokens = inText(system) + inText(JSON.stringify(tools));
  latestHeads.set(tools, { system, inText, tokens });
  return tokens;
}

export function mostTokensIn(prompt: Prompt, route: Route, inText = textBoundOf(route)): number {
  const { counted, head, messages, files } = uncountedIn(prompt, route.model);
  let tokens = counted + files + framingTokens.request;
  if (head) tokens += mostTokensInHead(prompt, inText);
  if (head && prompt.tools.length > 0 && /claude/i.test(route.model.name)) tokens += framingTokens.claudeTools;
  for (const message of messages) {
    const text = wordsOf(message);
    tokens += framingOf(message) + (message.role === "tool" ? mostTokensInResult(text, route, inText) : inText(text));
  }
  return tokens;
}

// The most tokens that a prompt can be, without the provider's tokenizer.
import type { Prompt } from "./prompt.ts";
import type { Route } from "./route.ts";
import { messageFraming, uncountedIn, wordsOf } from "./size.ts";

type TextBound = (text: string) => number;

/** For what a provider adds around a request, and for the instructions on tool use that Claude is given. */
const framingTokens = { request: 64, claudeTools: 700 };

const resultBytesCountedWhole = 4096;

/** Runs of the characters that base64, hashes and ids are made of. Only some of them are words. */
const runs = / ?[\w+/=]+/g;
const notAWord = /[^ A-Za-z]|([A-Z])(?!\1)[A-Z]/;
/** Pairs of small letters that every vocabulary has a token for. */
const commonPairs = /[aeiou][b-dfgk-npr-tv]|[b-df-hk-npr-tvw][aeiou]|[lrt]y|ea|ou|io|[lnrs][dgkst]|[cstw]h|([a-z])\1/g;

/**
 * A token for each byte, which no tokenizer exceeds, except in words of Latin letters. There a common pair counts as
 * one, and the space before five or more letters as none. That is over twice the true count for English.
 */
function mostTokensInText(text: string): number {
  let tokens = Buffer.byteLength(text);
  for (const run of text.match(runs) ?? []) {
    if (!notAWord.test(run))
      tokens -= (run.match(commonPairs)?.length ?? 0) + (run[0] === " " && run.length > 5 ? 1 : 0);
  }
  return tokens;
}

/** How a model's text is bounded: by bytes alone, once it has counted more than words allow. */
function textBoundOf(route: Route): TextBound {
  return route.countsBytes ? Buffer.byteLength : mostTokensInText;
}

/** A result that a budget cannot pay for is only cut, and stops no job, so its start is given no benefit of the doubt. */
export function mostTokensInResult(text: string, route: Route, inText = textBoundOf(route)): number {
  return Math.max(inText(text), Math.min(Buffer.byteLength(text), resultBytesCountedWhole));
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
    tokens += messageFraming + (message.role === "tool" ? mostTokensInResult(text, route, inText) : inText(text));
  }
  return tokens;
}

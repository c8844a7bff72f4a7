import { readJson } from "./json-text.ts";
import { respell } from "./respell.ts";
import { findSpans } from "./spans.ts";

const maxCandidates = 16;
const attemptsPerKind = 32;

/**
 * The JSON values that a model's answer may stand for, best first: the whole text, fenced blocks, then spans in prose.
 * Later ones come first within a kind, because models put examples and drafts before their answer.
 */
export async function recoverJson(text: string): Promise<unknown[]> {
  const answer = withoutThinking(text.trim());
  const whole = readJson(answer);
  if (whole !== undefined) return [whole];

  return [...new Set(candidates(answer))]
    .map((source) => readJson(source) ?? readJson(/^[[{]/.test(source) ? respell(source) : source))
    .filter((value) => value !== undefined)
    .slice(0, maxCandidates);
}

/** Some servers leave a model's reasoning in its text, and the drafts in there are not its answer. */
function withoutThinking(text: string): string {
  if (!text.startsWith("<think>")) return text;
  const end = text.indexOf("</think>");
  return end === -1 ? "" : text.slice(end + "</think>".length).trim();
}

function candidates(answer: string): string[] {
  const { closed, cutOffAt } = findSpans(answer);
  // When the answer itself was cut off, an example before it must not take its place.
  if (cutOffAt !== undefined) return latest([...fencedBlocks(answer.slice(cutOffAt))]);
  return [[...fencedBlocks(answer)], closed.filter((span) => !isAside(span)), closed.filter(isAside)].flatMap(latest);
}

function latest(sources: string[]): string[] {
  return sources.slice(-attemptsPerKind).reverse();
}

/** Prose is full of citations and checkboxes that happen to be JSON. */
function isAside(span: string): boolean {
  return /^(\[[\d\s,]*\]|\{\s*\})$/.test(span);
}

function* fencedBlocks(text: string): Generator<string> {
  let start: number | undefined;
  for (const fence of text.matchAll(/^[ \t]*(?:`{3,}|~{3,})([\w+-]*)[ \t]*$/gm)) {
    const closes = start !== undefined && !fence[1];
    if (closes) yield text.slice(start, fence.index).trim();
    start = closes ? undefined : fence.index + fence[0].length;
  }
}

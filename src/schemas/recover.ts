import { readJson } from "./json-text.ts";
import { respell } from "./respell.ts";
import { balancedSpans } from "./spans.ts";

const maxCandidates = 16;
const maxAttempts = 64;

/**
 * The JSON values that a model's answer may stand for, best first: the whole text, fenced blocks, then spans in prose.
 * Later ones come first within a kind, because models put examples and drafts before their answer.
 */
export async function recoverJson(text: string): Promise<unknown[]> {
  const answer = withoutThinking(text.trim());
  const whole = readJson(answer);
  if (whole !== undefined) return [whole];

  const values: unknown[] = [];
  const seen = new Set<string>();
  for (const source of candidates(answer)) {
    if (seen.has(source)) continue;
    const value = readJson(source) ?? (/^[[{]/.test(source) ? readJson(respell(source)) : undefined);
    if (value !== undefined) values.push(value);
    if (seen.add(source).size === maxAttempts || values.length === maxCandidates) break;
  }
  return values;
}

/** Some servers leave a model's reasoning in its text, and the drafts in there are not its answer. */
function withoutThinking(text: string): string {
  if (!text.startsWith("<think>")) return text;
  const end = text.indexOf("</think>");
  return end === -1 ? "" : text.slice(end + "</think>".length).trim();
}

function* candidates(answer: string): Generator<string> {
  yield* last(fencedBlocks(answer));
  yield* last(balancedSpans(answer), (span) => !isAside(span));
  yield* last(balancedSpans(answer), isAside);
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

/** The last items that are worth an attempt, latest first. */
function last<Item>(items: Iterable<Item>, keep: (item: Item) => boolean = () => true): Item[] {
  const kept: Item[] = [];
  for (const item of items) if (keep(item) && kept.push(item) > maxAttempts / 2) kept.shift();
  return kept.reverse();
}

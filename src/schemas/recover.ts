import { readJson } from "./json-text.ts";
import { respell } from "./respell.ts";
import { findSpans, type Span } from "./spans.ts";

/** A JSON value in a model's text, and where it stands. */
export interface Candidate extends Span {
  value: unknown;
}

/** A span that is no JSON is slow to fail, and a text with this many is about something else. */
const mostSpans = 1_000;

/**
 * The JSON values in a text, in order: the whole of it, or else its fenced blocks and bracketed spans. Undefined if
 * there are too many of those to read.
 */
export function findJson(text: string): Candidate[] | undefined {
  const whole = readJson(text.trim());
  if (whole !== undefined) return [{ value: whole, start: 0, end: text.length }];

  const { closed, cutOffAt } = findSpans(text);
  const spans = [...closed.filter((span) => !isAside(text, span)), ...fencedBlocks(text)];
  if (spans.length > mostSpans) return undefined;
  const found: Candidate[] = [];
  for (const { start, end } of spans.sort((a, b) => a.start - b.start)) {
    // When the answer itself was cut off, an example before it must not take its place.
    if (start < (cutOffAt ?? found.at(-1)?.end ?? 0)) continue;
    const source = text.slice(start, end).trim();
    if (source === "") continue;
    const value = readJson(source) ?? readJson(/^[[{]/.test(source) ? respell(source) : source);
    if (value !== undefined) found.push({ value, start, end });
  }
  return found;
}

/** Prose is full of citations and checkboxes that happen to be JSON. An answer stands apart from the words before it. */
function isAside(text: string, { start, end }: Span): boolean {
  if (!/^(\[[\d\s,]*\]|\{\s*\})$/.test(text.slice(start, end))) return false;
  const standsApart = /(^|[:\n]|\b(is|are))[ `]*$/.test(text.slice(Math.max(0, start - 8), start));
  return !standsApart || !/^[`.]*(\r?\n|$)/.test(text.slice(end, end + 8));
}

function* fencedBlocks(text: string): Generator<Span> {
  let start: number | undefined;
  for (const fence of text.matchAll(/^[ \t]*(?:`{3,}|~{3,})([\w+-]*)[ \t]*$/gm)) {
    if (start !== undefined && !fence[1]) {
      yield { start, end: fence.index };
      start = undefined;
    } else start = fence.index + fence[0].length;
  }
}

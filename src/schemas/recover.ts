import { readJson } from "./json-text.ts";
import { balancedSpans, type Span } from "./spans.ts";

const maxCandidates = 16;
const maxAttempts = 64;
/** Repair takes more than linear time, so it gets only this many characters of one answer. */
const repairChars = 100_000;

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
  let repairRoom = repairChars;
  for (const { text: source, elided } of candidates(answer)) {
    if (seen.has(source)) continue;
    let value = readJson(source);
    if (value === undefined && !elided && source.length <= repairRoom) {
      repairRoom -= source.length;
      value = await repair(source);
    }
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

function* candidates(answer: string): Generator<Span> {
  for (const block of last(fencedBlocks(answer))) {
    const [span] = balancedSpans(block);
    // Only a block that is balanced may be repaired. Any other has to parse as it stands.
    yield span?.text === block ? span : { text: block, elided: true };
  }
  yield* last(balancedSpans(answer), (span) => !isAside(span));
  yield* last(balancedSpans(answer), isAside);
}

/** Prose is full of citations and checkboxes that happen to be JSON. */
function isAside({ text }: Span): boolean {
  return /^(\[[\d\s,]*\]|\{\s*\})$/.test(text);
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

async function repair(source: string): Promise<unknown> {
  const { jsonrepair } = await import("jsonrepair");
  try {
    return readJson(jsonrepair(source));
  } catch {
    return undefined;
  }
}

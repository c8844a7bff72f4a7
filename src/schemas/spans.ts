import { limits } from "../core/limits.ts";
import { stringEnd } from "./json-text.ts";

export interface Span {
  text: string;
  /** Whether a value is visibly left out, as in `[1, 2, ...]` or `{"a": }`, which no repair may paper over. */
  elided: boolean;
}

/** A bracket opens JSON only if what follows could be JSON, which rules out `[see above]` and `{name}`. */
const opener = /\{(?=\s*(?:["'“}]|\/[/*]|[\w$]{1,64}\s*:))|\[(?=\s*(?:[[\]{"'\d-]|\/[/*]|true\b|false\b|null\b))/g;
const singleQuoteEnd = /(?<!\\)'(?=\s*[,:}\]])/g;

/**
 * The outermost bracketed spans of `text`, in one pass. Nothing inside an unclosed span counts: a piece of a value
 * that was cut off could pass for the whole.
 */
export function* balancedSpans(text: string): Generator<Span> {
  for (let from = 0; ; ) {
    opener.lastIndex = from;
    const start = opener.exec(text)?.index;
    if (start === undefined) return;
    const { end, whole, elided } = scan(text, start);
    if (whole) yield { text: text.slice(start, end), elided };
    from = end;
  }
}

function scan(text: string, start: number): { end: number; whole: boolean; elided: boolean } {
  const closers: string[] = [];
  let whole = true;
  let elided = false;
  /** Until a key or a nested value shows up, this may still be prose such as `[0, 1)`. */
  let maybeProse = text[start] === "[";
  let previous = "";
  for (let index = start; index < text.length; ) {
    const char = text[index] as string;
    const commentEnd = char === "/" && text[index - 1] !== ":" ? skipComment(text, index) : index;
    if (commentEnd > index || char <= " ") {
      index = Math.max(commentEnd, index + 1);
      continue;
    }
    if (text.startsWith("```", index) || (maybeProse && char === ")")) return { end: index, whole: false, elided };
    if (char === "…" || text.startsWith("...", index) || (previous === ":" && ",}".includes(char))) elided = true;

    if (char === "{" || char === "[") {
      if (closers.push(char === "{" ? "}" : "]") > limits.jsonDepth) break;
      if (index > start) maybeProse = false;
    } else if (char === "}" || char === "]") {
      if (closers.pop() !== char) whole = false;
      if (closers.length === 0) return { end: index + 1, whole, elided };
    }
    index = skipToken(text, index, previous);
    previous = char;
  }
  return { end: text.length, whole: false, elided };
}

function skipComment(text: string, index: number): number {
  const closer = text[index + 1] === "/" ? "\n" : text[index + 1] === "*" ? "*/" : undefined;
  if (!closer) return index;
  const end = text.indexOf(closer, index + 2);
  return end === -1 ? text.length : end + closer.length;
}

/** Steps over a string, or else one character. */
function skipToken(text: string, index: number, previous: string): number {
  let end = index + 1;
  if (text[index] === '"') end = stringEnd(text, index);
  else if (text[index] === "“") end = text.indexOf("”", end) + 1;
  else if (text[index] === "'" && "{[,:".includes(previous)) {
    singleQuoteEnd.lastIndex = end;
    end = singleQuoteEnd.test(text) ? singleQuoteEnd.lastIndex : -1;
  }
  return end > 0 ? end : text.length;
}

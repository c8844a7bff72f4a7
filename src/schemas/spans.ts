import { limits } from "../core/limits.ts";
import { skipBlanks, tokenEnd } from "./tokens.ts";

/** A bracket opens JSON only if what follows could be JSON, which rules out `[see above]` and `{name}`. */
const opener =
  /\{(?=\s*(?:["'“}]|\/[/*]|[\w$-]{1,64}\s*:))|\[(?=\s*(?:[[\]{"'“\d-]|\/[/*]|(?:[tT]rue|[fF]alse|null|None)\b))/g;

export interface Span {
  start: number;
  end: number;
}

export interface Spans {
  /** The outermost bracketed spans, in order. Nothing inside an unclosed one counts: a piece could pass for the whole. */
  closed: Span[];
  /** Where the span starts that the text ends inside, if it does. */
  cutOffAt?: number;
}

export function findSpans(text: string): Spans {
  const closed: Span[] = [];
  for (let from = 0; ; ) {
    opener.lastIndex = from;
    const start = opener.exec(text)?.index;
    if (start === undefined) return { closed };
    const span = scan(text, start);
    if (span.closed) closed.push({ start, end: span.end });
    else if (span.end === text.length) return { closed, cutOffAt: start };
    from = span.end;
  }
}

function scan(text: string, start: number): { end: number; closed: boolean } {
  let depth = 0;
  /** Until a nested value shows up, a list may still be prose such as `[0, 1)`. */
  let maybeProse = text[start] === "[";
  for (let index = start; index < text.length; index = skipBlanks(text, tokenEnd(text, index))) {
    const char = text[index];
    if (text.startsWith("```", index) || (maybeProse && char === ")")) return { end: index, closed: false };
    if (char === "{" || char === "[") {
      if (++depth > limits.jsonDepth) break;
      if (depth > 1) maybeProse = false;
    } else if ((char === "}" || char === "]") && --depth === 0) return { end: index + 1, closed: true };
  }
  return { end: text.length, closed: false };
}

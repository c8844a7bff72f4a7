import { isRecord, parseJson } from "../core/json.ts";
import { limits } from "../core/limits.ts";
import { isLongNumber, mayHoldLongNumber } from "./long-numbers.ts";

/** The index just past the double-quoted string that opens at `start`, if it ever closes. */
export function stringEnd(text: string, start: number): number | undefined {
  for (let quote = text.indexOf('"', start + 1); quote !== -1; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return undefined;
}

/** Looks at brackets and strings alone, so that it can refuse deep nesting before a parser builds any of it. */
export function nesting(
  text: string,
  mostDepth: number = limits.jsonDepth,
  mostValues = Infinity,
): "closed" | "open" | "too-deep" {
  let depth = 0;
  let values = 0;
  for (let index = 0; index < text.length; index++) {
    const char = text[index];
    if (char === '"') {
      const end = stringEnd(text, index);
      if (end === undefined) return "open";
      index = end - 1;
    } else if (char === "{" || char === "[") {
      if (++depth > mostDepth || ++values > mostValues) return "too-deep";
    } else if (char === "}" || char === "]") depth--;
    else if (char === "," && ++values > mostValues) return "too-deep";
  }
  return depth > 0 ? "open" : "closed";
}

/** What a whole request or message has too much of, if anything. Parsed, a few megabytes of brackets would fill the heap. */
export function excessIn(message: string): string | undefined {
  const [depth, values] = [1000, 2_000_000];
  return nesting(message, depth, values) === "too-deep"
    ? `JSON of more than ${values} values or ${depth} levels`
    : undefined;
}

/** JSON text with quotes around each number that parsing would round, so that its digits arrive as a string. */
export function quoteLongNumbers(text: string): string {
  if (!mayHoldLongNumber.test(text)) return text;
  // A number before a colon is no JSON, and quotes would make a key of it.
  const next = /"|(-?\d[\d.eE+-]*)(\s*:)?/g;
  let quoted = "";
  let copied = 0;
  for (let found = next.exec(text); found; found = next.exec(text)) {
    const [, number, colon] = found;
    if (number === undefined) next.lastIndex = stringEnd(text, found.index) ?? text.length;
    else if (!colon && isLongNumber(number)) {
      quoted += `${text.slice(copied, found.index)}"${number}"`;
      copied = next.lastIndex;
    }
  }
  return quoted + text.slice(copied);
}

/** The value of strict JSON text within the depth limit, with no number rounded, or else undefined. */
export function readJson(text: string): unknown {
  return nesting(text) === "closed" ? parseJson(quoteLongNumbers(text)) : undefined;
}

/** Not a Date or any other class instance, which JSON cannot hold and a copy would destroy. */
export function isPlain(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value) === null;
}

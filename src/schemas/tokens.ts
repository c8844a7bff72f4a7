import { stringEnd } from "./json-text.ts";

const word = /[^\s,:[\]{}"“/)`]+/y;
const singleQuoteEnd = /(?<!\\)'(?=\s*[,:}\]\n]|\s+\/[/*])/g;

/** Steps over white space and comments. */
export function skipBlanks(text: string, start: number): number {
  let index = start;
  while (index < text.length) {
    const char = text[index] as string;
    const opensComment = char === "/" && text[index - 1] !== ":" && "/*".includes(text[index + 1] ?? " ");
    if (opensComment) index = past(text, text[index + 1] === "/" ? "\n" : "*/", index + 2);
    else if (char.trim() === "") index++;
    else break;
  }
  return index;
}

/**
 * The end of the string, bare word or punctuation mark at `index`, in JSON as loosely as models write it.
 * A string that never closes takes all the rest.
 */
export function tokenEnd(text: string, index: number): number {
  if (text[index] === '"') return stringEnd(text, index) ?? text.length;
  if (text[index] === "“") return past(text, "”", index + 1);
  if (text[index] === "'") return matchEnd(singleQuoteEnd, text, index + 1) ?? text.length;
  return matchEnd(word, text, index) ?? index + 1;
}

function matchEnd(pattern: RegExp, text: string, from: number): number | undefined {
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex : undefined;
}

function past(text: string, closer: string, from: number): number {
  const index = text.indexOf(closer, from);
  return index === -1 ? text.length : index + closer.length;
}

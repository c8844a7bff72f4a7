import { countLines } from "./line-endings.ts";

/** A text with some differences taken out, and the way back from its offsets to those of the original. */
export interface FoldedText {
  text: string;
  originOf(offset: number): number;
}

/** Line endings are hidden from a model, so they never count. */
export function foldEndings(text: string): FoldedText {
  return fold(text, /\r\n/g, () => "\n");
}

/** Also takes out what a model cannot see, or does not copy faithfully. */
export function foldLookAlikes(text: string): FoldedText {
  return fold(text, /\r\n|[^\p{M}\n]\p{M}+|\P{ASCII}/gu, (character) =>
    character
      .normalize()
      .replace("\r\n", "\n")
      .replace(/\p{Zs}/u, " ")
      .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
      .replace(/[\u2018\u2019\u02bc]/, "'")
      .replace(/[\u201c\u201d]/, '"')
      .replace(/[\u2010-\u2015\u2212]/, "-"),
  );
}

function fold(original: string, characters: RegExp, plain: (character: string) => string): FoldedText {
  // From `starts[n]` on, the folded text lags `lags[n]` characters behind the original.
  const starts = [0];
  const lags = [0];
  let lag = 0;
  const known = new Map<string, string>();
  const text = original.replace(characters, (character: string, at: number) => {
    let folded = known.get(character);
    if (folded === undefined) {
      folded = plain(character);
      known.set(character, folded);
    }
    if (folded.length !== character.length) {
      starts.push(at - lag + folded.length);
      lag += character.length - folded.length;
      lags.push(lag);
    }
    return folded;
  });
  const originOf = (offset: number): number =>
    offset + (lags[lastThat(starts.length - 1, (index) => (starts[index] ?? 0) <= offset)] ?? 0);
  return { text, originOf };
}

/** The greatest number up to `most` that passes, given that all below it pass too. */
function lastThat(most: number, passes: (number: number) => boolean): number {
  let [low, high] = [0, most];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (passes(middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Says where `text` comes nearest to holding `wanted`, and which character differs there. */
export function nearestMiss(text: string, wanted: string): string | undefined {
  const start = lastThat(wanted.length, (length) => text.includes(wanted.slice(0, length)));
  const end = lastThat(wanted.length, (length) => text.includes(wanted.slice(wanted.length - length)));
  if (Math.max(start, end) < Math.min(12, (wanted.length - 1) / 2) || start + end === 0) return undefined;
  const inWanted = start >= end ? start : wanted.length - end - 1;
  const inText = start >= end ? text.indexOf(wanted.slice(0, start)) + start : text.indexOf(wanted.slice(-end)) - 1;
  const line = Math.max(1, countLines(text.slice(0, inText + 1)));
  return `The nearest text is on line ${line}, where the file has ${nameAt(text, inText)} and oldText has ${nameAt(wanted, inWanted)}.`;
}

function nameAt(text: string, offset: number): string {
  const code = text.codePointAt(offset);
  if (code === undefined) return "nothing more";
  return `${JSON.stringify(String.fromCodePoint(code))} (U+${code.toString(16).toUpperCase().padStart(4, "0")})`;
}

/** Lets the spaces and accented letters of a regular expression match their look-alikes too. */
export function widenPattern(pattern: string): string {
  // With these flags a space is no space, or a class cannot hold such characters.
  if (/\(\?[a-zA-Z-]*[xu]/.test(pattern)) return pattern;
  // Escapes, classes and counts are matched only to be passed over.
  const parts = /\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^\]])*\]|\{[^}]*\}|( |\p{L}\p{M}+|\P{ASCII})/gsu;
  return pattern.replace(parts, (part: string, character?: string) => {
    if (character === " ") return String.raw`\p{Zs}`;
    const [composed, decomposed] = [character?.normalize("NFC"), character?.normalize("NFD")];
    return composed === decomposed ? part : `(?:${[...new Set([part, composed, decomposed])].join("|")})`;
  });
}

import { invalid } from "../../core/checks.ts";
import { workspaceLimits } from "../limits.ts";
import { occurrences, usualEnding, withEndingsOf, withLf } from "./line-endings.ts";
import { foldEndings, foldLookAlikes, nearestMiss } from "./look-alikes.ts";

export interface Replacement {
  oldText: string;
  newText: string;
  replaceAll?: boolean;
}

/**
 * Matches as a model reads: with LF endings and, if nothing matches exactly, with look-alike characters taken for the
 * same. Every character outside the matches stays as it was.
 */
export function replaceText(text: string, { oldText, newText, replaceAll }: Replacement): [string, count: number] {
  const exact = foldEndings(text);
  const isExact = exact.text.includes(withLf(oldText));
  const plain = isExact ? exact : foldLookAlikes(text);
  const wanted = isExact ? withLf(oldText) : foldLookAlikes(oldText).text;
  const count = wanted ? occurrences(plain.text, wanted) : 0;
  if (count === 0) throw invalid(`oldText is not in the file. ${adviceOn(exact.text, withLf(oldText))}`);
  if (!replaceAll && plain.text.includes(wanted, plain.text.indexOf(wanted) + 1)) {
    const times = count > 1 ? `${count} times` : "more than once";
    const how = isExact ? "" : `, but only with look-alike characters. ${adviceOn(exact.text, withLf(oldText))}`;
    throw invalid(`oldText occurs ${times}${how || "."} Add the lines around it, or set replaceAll.`);
  }
  if (count > workspaceLimits.replacements) {
    throw invalid(`oldText occurs ${count} times, over the limit of ${workspaceLimits.replacements}. Use a command.`);
  }
  checkSize(text.length + count * (newText.length - wanted.length));

  let folded = 0;
  let position = 0;
  const takeOriginal = (part: string): string => {
    const start = position;
    folded += part.length;
    position = plain.originOf(folded);
    return text.slice(start, position);
  };
  const usual = usualEnding(text);
  const replace = (original: string): string =>
    withEndingsOf(original, isExact ? newText : keepUnchanged(withLf(original), oldText, newText), usual);
  const pieces = plain.text
    .split(wanted)
    .map((part, index) => (index < count ? takeOriginal(part) + replace(takeOriginal(wanted)) : text.slice(position)));
  return [pieces.join(""), count];
}

function adviceOn(text: string, wanted: string): string {
  if (/^\d+\t/.test(wanted)) return "Leave out the line numbers.";
  return nearestMiss(text, wanted) ?? "Copy it exactly, white space included.";
}

/** Gives `newText` the file's own characters wherever it only repeats `oldText`: at both ends, and in whole lines. */
function keepUnchanged(original: string, oldText: string, newText: string): string {
  // An edit that seems to change nothing is meant to replace the look-alikes themselves.
  if (oldText === newText) return newText;
  const [before = [], after = []] = [oldText, newText].map((text) => withLf(text).split(/(?!\p{M})/u));
  const shortest = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shortest && before[start] === after[start]) start++;
  while (start + end < shortest && before.at(-1 - end) === after.at(-1 - end)) end++;

  const { originOf } = foldLookAlikes(original);
  const originAfter = (count: number): number => originOf(foldLookAlikes(before.slice(0, count).join("")).text.length);
  const originalLines = original.split("\n");
  const oldLines = withLf(oldText).split("\n");
  // Reversed, so that the first of equal lines is the one that stays.
  const originalOf = new Map(oldLines.map((line, index) => [line, originalLines[index]] as const).reverse());
  const changed = after.slice(start, after.length - end).join("");
  const middle = changed.split("\n").map((line) => originalOf.get(line) ?? line);
  return original.slice(0, originAfter(start)) + middle.join("\n") + original.slice(originAfter(before.length - end));
}

export function checkSize(bytes: number): void {
  if (bytes <= workspaceLimits.fileBytes) return;
  throw invalid(`The file would pass ${workspaceLimits.fileBytes} bytes. Write less.`);
}

import { clip } from "../../core/text.ts";

const linesShown = 8;
const lineChars = 240;
/** How much of a long line is shown ahead of the first character that differs. */
const leadChars = 80;

/** The lines in which two texts differ, after the line before them, as a diff has them. */
export function differenceOf(recorded: string, actual: string): string {
  const [before = [], after = []] = [recorded, actual].map((text) => text.split("\n"));
  const most = Math.min(before.length, after.length);
  let start = 0;
  while (start < most && before[start] === after[start]) start++;
  let end = 0;
  while (start + end < most && before.at(-1 - end) === after.at(-1 - end)) end++;
  let column = 0;
  while (before[start]?.[column] !== undefined && before[start]?.[column] === after[start]?.[column]) column++;

  const signed = (sign: string, all: string[]): string[] => {
    const lines = all.slice(start, all.length - end);
    if (lines[0] && column > leadChars) lines[0] = `…${lines[0].slice(column - leadChars)}`;
    const more = lines.length > linesShown ? [`${sign} … and ${lines.length - linesShown} more lines`] : [];
    return [...lines.slice(0, linesShown).map((line) => `${sign} ${clip(line, lineChars)}`), ...more];
  };
  const context = before.slice(Math.max(0, start - 1), start).map((line) => `  ${clip(line, lineChars)}`);
  return [...context, ...signed("-", before), ...signed("+", after)].join("\n");
}

import { changedLines } from "../../core/changed-lines.ts";
import { clip } from "../../core/text.ts";

const linesShown = 8;
const lineChars = 240;
/** How much of a long line is shown ahead of the first character that differs. */
const leadChars = 80;

/** The lines in which two texts differ, after the line before them, as a diff has them. */
export function differenceOf(recorded: string, actual: string): string {
  const { opening, removed, added } = changedLines(recorded, actual);
  let column = 0;
  while (removed[0]?.[column] !== undefined && removed[0][column] === added[0]?.[column]) column++;

  const signed = (sign: string, lines: string[]): string[] => {
    if (lines[0] && column > leadChars) lines[0] = `…${lines[0].slice(column - leadChars)}`;
    const more = lines.length > linesShown ? [`${sign} … and ${lines.length - linesShown} more lines`] : [];
    return [...lines.slice(0, linesShown).map((line) => `${sign} ${clip(line, lineChars)}`), ...more];
  };
  const context = opening.slice(-1).map((line) => `  ${clip(line, lineChars)}`);
  return [...context, ...signed("-", removed), ...signed("+", added)].join("\n");
}

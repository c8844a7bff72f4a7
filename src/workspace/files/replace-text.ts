import { invalid } from "../../core/checks.ts";
import { workspaceLimits } from "../limits.ts";
import { usualEnding, withEndingsOf, withLf } from "./line-endings.ts";

export interface Replacement {
  oldText: string;
  newText: string;
  replaceAll?: boolean;
}

/** Matches as a model reads, with LF endings, and leaves every character outside the matches as it was. */
export function replaceText(text: string, { oldText, newText, replaceAll }: Replacement): [string, count: number] {
  const plain = withLf(text);
  const wanted = withLf(oldText);
  const kept = plain.split(wanted);
  const count = kept.length - 1;
  if (count === 0) {
    throw invalid("oldText is not in the file. Copy it exactly, white space included.");
  }
  if (!replaceAll && plain.includes(wanted, plain.indexOf(wanted) + 1)) {
    const times = count > 1 ? `${count} times` : "more than once";
    throw invalid(`oldText occurs ${times}. Add the lines around it, or set replaceAll.`);
  }
  checkSize(text.length + count * (newText.length - wanted.length));

  let position = 0;
  const takeOriginal = (part: string): string => {
    const start = position;
    for (let left = part.length; left > 0; left--) position += text.startsWith("\r\n", position) ? 2 : 1;
    return text.slice(start, position);
  };
  const usual = usualEnding(text);
  const pieces = kept.map((part, index) =>
    index < count ? takeOriginal(part) + withEndingsOf(takeOriginal(wanted), newText, usual) : text.slice(position),
  );
  return [pieces.join(""), count];
}

export function checkSize(bytes: number): void {
  if (bytes <= workspaceLimits.fileBytes) return;
  throw invalid(`The file would pass ${workspaceLimits.fileBytes} bytes. Write less.`);
}

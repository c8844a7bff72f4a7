export interface TextSize {
  chars: number;
  /** In UTF-8. */
  bytes: number;
}

export function sizeOfText(text: string): TextSize {
  return { chars: text.length, bytes: Buffer.byteLength(text) };
}

/** The nearest index at or before `index` that does not split a surrogate pair. */
export function boundary(text: string, index: number): number {
  return index > 0 && (text.codePointAt(index - 1) ?? 0) > 0xffff ? index - 1 : index;
}

/** At most `length` characters from the start of `text`. A copy, since a slice would keep the whole text alive. */
export function head(text: string, length: number): string {
  return text.length <= length ? text : structuredClone(text.slice(0, boundary(text, length)));
}

/** Like `head`, but shows that something was cut. */
export function clip(text: string, length: number): string {
  return text.length <= length ? text : `${head(text, length - 1)}…`;
}

export function oneLine(text: string, length: number): string {
  return clip(
    head(text, length * 4)
      .replace(/\s+/g, " ")
      .trim(),
    length,
  );
}

/** What a task is called in lists: its first line. */
export function labelOf(task: string): string {
  return oneLine(head(task.trimStart(), 800).split("\n", 1)[0] ?? "", 200);
}

/** Characters that hide text or reorder it are spelt out, so that what is approved is what was read. */
export function spelledOut(text: string): string {
  const hidden = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Cs}]/gu;
  return text.replace(hidden, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

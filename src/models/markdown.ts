/** Whether a place in Markdown is inside a fenced block or between backticks, where markup is only shown. */
export function isInCode(text: string, index: number): boolean {
  const isOdd = (part: string, mark: RegExp): boolean => (part.match(mark)?.length ?? 0) % 2 === 1;
  const lineSoFar = text.slice(text.lastIndexOf("\n", index) + 1, index);
  return isOdd(text.slice(0, index), /^ *(```|~~~)/gm) || isOdd(lineSoFar, /`+/g);
}

/** Whether a place in Markdown is inside a fenced block. */
export function isInFence(text: string, index: number): boolean {
  return (text.slice(0, index).match(/^ *(```|~~~)/gm)?.length ?? 0) % 2 === 1;
}

/** Whether a place in Markdown is inside a fenced block or between backticks, where markup is only shown. */
export function isInCode(text: string, index: number): boolean {
  const lineSoFar = text.slice(text.lastIndexOf("\n", index) + 1, index);
  return isInFence(text, index) || (lineSoFar.match(/`+/g)?.length ?? 0) % 2 === 1;
}

/** Two texts as lines: those that both begin with, those that differ, and those that both end with. */
export function changedLines(
  oldText: string,
  newText: string,
): Record<"opening" | "removed" | "added" | "closing", string[]> {
  const [before, after] = [oldText.split("\n"), newText.split("\n")];
  const most = Math.min(before.length, after.length);
  let start = 0;
  while (start < most && before[start] === after[start]) start++;
  let end = 0;
  while (start + end < most && before.at(-1 - end) === after.at(-1 - end)) end++;
  return {
    opening: before.slice(0, start),
    removed: before.slice(start, before.length - end),
    added: after.slice(start, after.length - end),
    closing: before.slice(before.length - end),
  };
}

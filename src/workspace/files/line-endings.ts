export function withLf(text: string): string {
  // On millions of lines, `replaceAll` runs out of memory where this does not.
  return text.split("\r\n").join("\n");
}

export function occurrences(text: string, part: string): number {
  let count = 0;
  for (let at = text.indexOf(part); at !== -1; at = text.indexOf(part, at + part.length)) count++;
  return count;
}

export function countLines(text: string): number {
  return occurrences(text, "\n") + (text === "" || text.endsWith("\n") ? 0 : 1);
}

/** The ending of most of the text's lines, if it has any. */
export function usualEnding(text: string): string | undefined {
  const lines = occurrences(text, "\n");
  if (lines === 0) return undefined;
  return occurrences(text, "\r\n") * 2 > lines ? "\r\n" : "\n";
}

/** Ends the lines of `text` as `original` does. Where that mixes endings, each surviving line keeps its own. */
export function withEndingsOf(original: string, text: string, usual: string | undefined): string {
  if (usual === undefined) return text;
  if (usual === "\n" && !original.includes("\r\n")) return withLf(text);
  const endings = new Map<string, string[]>();
  for (const line of original.split("\n").slice(0, -1).reverse()) {
    const [content, ending] = line.endsWith("\r") ? [line.slice(0, -1), "\r\n"] : [line, "\n"];
    const stack = endings.get(content) ?? [];
    stack.push(ending);
    endings.set(content, stack);
  }
  const lines = withLf(text).split("\n");
  const rest = lines.pop();
  return lines.map((line) => line + (endings.get(line)?.pop() ?? usual)).join("") + rest;
}

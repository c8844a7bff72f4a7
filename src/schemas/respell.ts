import { skipBlanks, tokenEnd } from "./tokens.ts";

const pythonWords = new Map([
  ["True", "true"],
  ["False", "false"],
  ["None", "null"],
]);

/**
 * Rewrites loose JSON in strict spelling: quotes, bare keys, comments, Python's words, and commas at the end of a list
 * or missing at the end of a line. It adds no bracket and no value, so what was cut off or left out still fails to parse.
 */
export function respell(text: string): string {
  const tokens: string[] = [];
  let afterValue = false;
  for (let index = 0, previousEnd = 0; index < text.length; ) {
    const end = tokenEnd(text, index);
    const next = skipBlanks(text, end);
    const token = text.slice(index, end);
    const follower = text[next] ?? "";
    if (afterValue && !",:]}".includes(token) && text.slice(previousEnd, index).includes("\n")) tokens.push(",");

    if (/^["'“]/.test(token)) tokens.push(quoted(token.slice(1, -1)));
    else if (follower === ":" && /^[\p{L}\w$-]+$/u.test(token)) tokens.push(quoted(token));
    else if (!(token === "," && afterValue && "]}".includes(follower))) tokens.push(pythonWords.get(token) ?? token);
    afterValue = !",:[{".includes(token);
    previousEnd = end;
    index = next;
  }
  return tokens.join(" ");
}

/** A backslash that starts no escape, as in `C:\dir`, is kept as a backslash. */
function quoted(content: string): string {
  const strict = content.replace(/\\(?:u[\dA-Fa-f]{4}|["'\\/bfnrt])|["\\\p{Cc}]/gu, (match) => {
    if (match === "\\'") return "'";
    return match.length > 1 ? match : JSON.stringify(match).slice(1, -1);
  });
  return `"${strict}"`;
}

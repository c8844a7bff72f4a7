import { invalid } from "../../core/checks.ts";
import { workspaceLimits } from "../limits.ts";

/**
 * One page of a list of `total` things. `lines` starts at `offset` and is cut to fit; if more remain, a footer says
 * how to reach them.
 */
export function listing(lines: string[], offset: number, total: number, things: string, advice: () => string): string {
  if (total === 0) return `No ${things}. Ignored files are left out unless path names them.`;
  if (offset >= total) throw invalid(`There are ${total} ${things}. Use a smaller offset.`);
  let room = workspaceLimits.pageChars;
  const shown = lines.filter((line) => {
    room -= line.length + 1;
    return room >= 0;
  });
  const end = offset + shown.length;
  if (end < total) shown.push(`[${offset + 1}-${end} of ${total} ${things}. Next: offset ${end}. ${advice()}]`);
  return shown.join("\n");
}

/** A name with a line break in it must not pass for two entries. */
export function printable(name: string): string {
  return /\p{Cc}/u.test(name) ? JSON.stringify(name) : name;
}

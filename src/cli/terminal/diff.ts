import type { Color, Output } from "./output.ts";
import { safeText } from "./text.ts";

const lineColors: [RegExp, Color][] = [
  [/^(?:diff |--- |\+\+\+ )/, "bold"],
  [/^@@/, "cyan"],
  [/^\+/, "green"],
  [/^-/, "red"],
];

/** The lines of a patch, for a person to read. */
export function colorDiff(patch: string, out: Output): string[] {
  const lines = safeText(patch).trimEnd().split("\n");
  return lines.map((line) => {
    const [, color] = lineColors.find(([start]) => start.test(line)) ?? [];
    return color ? out.paint(color, line) : line;
  });
}

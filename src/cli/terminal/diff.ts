import type { Color, Output } from "./output.ts";
import { safeText, shellWord } from "./text.ts";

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

export function keptWorkHint(name: string, runId: string, command: (words: string) => string): string {
  const [see, take] = ["diff", "apply"].map((verb) => command(`${verb} ${shellWord(runId)}`));
  return `The work of ${name} was not merged, and is kept. See it with \`${see}\`, and take it with \`${take}\`.`;
}

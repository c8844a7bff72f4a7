import { clip, oneLine } from "../core/text.ts";

export interface Issue {
  path: readonly PropertyKey[];
  message: string;
}

/** Issues come on request, because a value that can be mended never needs them put into words. */
export type Verdict = { ok: true; value: unknown } | { ok: false; issues(): readonly Issue[] };

export type Validate = (value: unknown) => Verdict | Promise<Verdict>;

const shownIssues = 5;

/** One short line that tells a model what to correct, and where. */
export function describeIssues(issues: readonly Issue[]): string {
  const lines = issues.slice(0, shownIssues).map(({ path, message }) => {
    const words = oneLine(message, 200).replace(/\.$/, "");
    return path.length > 0 ? `${describePath(path)}: ${words}` : words;
  });
  if (issues.length > shownIssues) lines.push(`and ${issues.length - shownIssues} more`);
  return `${[...new Set(lines)].join("; ") || "The value does not fit the schema"}.`;
}

function describePath(path: readonly PropertyKey[]): string {
  const steps = path.map((key, index) => {
    if (typeof key === "number") return `[${key}]`;
    const name = clip(String(key), 40);
    return /^[\w$-]+$/.test(name) ? `${index > 0 ? "." : ""}${name}` : `[${JSON.stringify(name)}]`;
  });
  return clip(steps.join(""), 120);
}

import { clip, oneLine } from "../core/text.ts";

export type Path = readonly PropertyKey[];

export interface Issue {
  path: Path;
  message: string;
}

export interface Rejection {
  ok: false;
  /** On request, because a value that can be mended never needs its faults put into words. */
  issues(): readonly Issue[];
  /** Where the faults are, from a validator that has rules beyond its JSON Schema. */
  paths?: readonly Path[];
}

export type Verdict = { ok: true; value: unknown } | Rejection;

export type Validate = (value: unknown) => Verdict | Promise<Verdict>;

const shownIssues = 5;

/** One short line that tells a model what to correct, and where. */
export function describeIssues(issues: readonly Issue[]): string {
  const lines = issues.slice(0, shownIssues).map(({ path, message }) => {
    const words = oneLine(message, 200).replace(/\.$/, "");
    return path.length > 0 ? `${describePath(path)}: ${words}` : words;
  });
  if (issues.length > shownIssues) lines.push("and more");
  return `${[...new Set(lines)].join("; ") || "The value does not fit the schema"}.`;
}

function describePath(path: Path): string {
  const steps = path.map((key, index) => {
    if (typeof key === "number") return `[${key}]`;
    const name = clip(String(key), 40);
    return /^[\w$-]+$/.test(name) ? `${index > 0 ? "." : ""}${name}` : `[${JSON.stringify(name)}]`;
  });
  return clip(steps.join(""), 120);
}

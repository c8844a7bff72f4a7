import { invalid } from "../../core/checks.ts";
import { counterparts, ourNames } from "../../core/tool-spellings.ts";
import type { Value } from "./field.ts";
import type { ToolLimit } from "./tool-lists.ts";

/** The repeats and groups that one branch of a pattern may have. */
const mostChoices = 5;

/** A PreToolUse hook is how Claude Code holds a tool to some uses. Hooks are not run here, so the tool must go. */
export function guardedByHooks(hooks: Value): ToolLimit {
  if (!(hooks instanceof Map)) {
    if (String(hooks).includes("PreToolUse")) throw invalid("hooks is not valid YAML; check its brackets");
    return {};
  }
  const guards = [hooks.get("PreToolUse") || []].flat();
  if (guards.length === 0) return {};
  const never = guards.flatMap((guard) => matchedBy(String((guard instanceof Map && guard.get("matcher")) || "*")));
  const notes = ["Tools that a PreToolUse hook guards are denied: Legate runs no hooks."];
  return never.includes("*") ? { only: [], notes } : { never, notes };
}

/** As in Claude Code, a matcher is a list of exact names, or else a regular expression that may match anywhere in one. */
function matchedBy(matcher: string): string[] {
  if (/^[\w\s,|-]+$/.test(matcher)) return (matcher.match(/[\w-]+/g) ?? ["*"]).flatMap(ourNames);
  const pattern = quickPattern(matcher);
  if (!pattern) return ["*"];
  const known = [...counterparts].filter(([theirs]) => pattern.test(theirs));
  return [...known.flatMap(([, ours]) => ours), `/${matcher}/`];
}

/** Nothing for `*`, for a broken pattern, and for one that could take minutes over a name. Those guard every tool. */
function quickPattern(matcher: string): RegExp | undefined {
  const branches = matcher.includes("(") ? [matcher] : matcher.split(/(?<!\\)\|(?![^[]*\])/);
  const isSlow = (branch: string): boolean =>
    /\)[*+{]/.test(branch) || branch.split(/[*+{?(]/).length > mostChoices + 1;
  if (branches.some(isSlow)) return undefined;
  try {
    return new RegExp(matcher, "i");
  } catch {
    return undefined;
  }
}

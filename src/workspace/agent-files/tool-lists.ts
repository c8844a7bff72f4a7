import { invalid } from "../../core/checks.ts";
import type { CommandLimit } from "../../core/lifecycle.ts";
import { clip } from "../../core/text.ts";
import { ourNames } from "../../core/tool-spellings.ts";
import type { Field, Value } from "./field.ts";
import { asPattern, builtInTools, isGrantable, isKnownTool, toolNameFrom } from "./tool-names.ts";

/** What one field says about tools. */
export interface ToolLimit {
  /** If set, the agent has no others. */
  only?: string[];
  /** Names, patterns with a `*`, or regular expressions between slashes. */
  never?: string[];
  commands?: CommandLimit;
  /** Keeps the agent to the tools that are marked as changing nothing. */
  readOnly?: boolean;
  /** Where the agent gets less than the file asked for. */
  notes?: string[];
}

interface Mention {
  name: string;
  /** What stands in parentheses, as in `Bash(git:*)`, unless that is everything. */
  scope: string | undefined;
}

const everything = /^(?:\*|all|all tools|inherit)$/i;
const nothing = /^(?:none|null|false|~|)$/i;
const negation = /(?:^|[\s,])(?:(?:no|not|never|except|excluding|without|but|minus)(?![\w-])|[!-]\w)/i;

/** Claude Code's `tools`. */
export function allowList(field: Field): ToolLimit {
  const text = listText(field);
  if (everything.test(text)) return {};
  if (nothing.test(text)) return { only: [], notes: text || field.value ? [] : [`${field.name} is empty.`] };
  refuseProse(field, text);
  const only: string[] = [];
  const notes: string[] = [];
  const commands: string[] = [];
  for (const { name, scope } of mentions(text)) {
    if (!isGrantable(name)) notes.push(`${name} is left out: name each tool.`);
    else if (scope === undefined) only.push(...ourNames(asPattern(name)));
    else if (ourNames(name).includes("delegate_task")) only.push(...agentsIn(scope));
    else if (isShell(name)) commands.push(...commandsIn(scope));
    else notes.push(`${name}(${clip(scope, 60)}) is left out: only the shell can be held to a pattern.`);
  }
  if (commands.length === 0 || only.includes("run_command")) return { only, notes };
  return { only: [...only, "run_command"], commands: { only: commands }, notes };
}

/** Claude Code's `disallowedTools`. */
export function denyList(field: Field): ToolLimit {
  const text = listText(field);
  if (everything.test(text)) return { only: [] };
  const named = nothing.test(text) ? [] : mentions(text);
  const denied = named.filter(({ name, scope }) => !(scope && isShell(name)));
  return {
    commands: { never: named.flatMap(({ name, scope }) => (scope && isShell(name) ? commandsIn(scope) : [])) },
    never: denied.flatMap(({ name }) => ourNames(asPattern(name))),
    notes: denied.flatMap(({ name, scope }) => (scope === undefined ? [] : deniedWhole(name))),
  };
}

export function deniedWhole(name: string): string {
  return `All of ${name} is denied: Legate cannot deny a part of a tool.`;
}

export function isShell(name: string): boolean {
  return ourNames(name).includes("run_command");
}

/** `Bash(git add:*, git status)` has two patterns, and `Bash(cut -d, *)` and `Bash(ls a,b*)` have one each. */
function commandsIn(scope: string): string[] {
  return scope
    .split(/(?:,\s+|(?<=\*),)(?=[A-Za-z.])/)
    .flatMap((pattern) => pattern.trim().replace(/:\s+\*$/, ":*") || []);
}

/** A list is joined again, because YAML cuts `[Bash(git add, git rm)]` at the inner comma. */
function listText({ name, value }: Field): string {
  const items: Value[] = Array.isArray(value) ? value : [value];
  if (items.some((item) => item !== null && typeof item !== "string")) {
    throw invalid(`${name} is not a list of names; write it like "${name}: Read, Grep"`);
  }
  return items
    .join(", ")
    .replace(/["'`“”‘’[\]]/g, "")
    .replace(/[;，、]/g, ",")
    .trim();
}

/** The text outside parentheses, piece by piece, each with the parenthesis that follows it. */
function pieces(text: string): { outside: string; scope?: string }[] {
  const found: { outside: string; scope?: string }[] = [];
  let piece: (typeof found)[number] = { outside: "" };
  let depth = 0;
  for (const character of text) {
    if (character === "(" && depth++ === 0) piece.scope = "";
    else if (depth === 0) piece.outside += character;
    else if (character === ")" && --depth === 0) {
      found.push(piece);
      piece = { outside: "" };
    } else piece.scope += character;
  }
  if (depth > 0) throw invalid(`a ( is never closed in "${clip(text, 80)}"; close it`);
  return [...found, piece];
}

function mentions(text: string): Mention[] {
  return pieces(text).flatMap(({ outside, scope }) => {
    const names = outside.split(/[\s,|]+/).filter((word) => word !== "and" && /[\w*]/.test(word));
    const limiting = scope?.trim() === "*" ? undefined : scope;
    return names.map((name, index) => ({
      name: name.replace(/\.$/, ""),
      scope: index === names.length - 1 ? limiting : undefined,
    }));
  });
}

/** "All except Bash" names a tool in order to refuse it, so a sentence is never mined for names. */
function refuseProse({ name }: Field, text: string): void {
  const outside = pieces(text)
    .map((piece) => piece.outside)
    .join(",");
  const isSentence = (item: string): boolean => {
    const words = item.split(/[\s|]+/).filter((word) => word && word !== "and");
    return words.some(isKnownTool) && words.some((word) => !isKnownTool(word) && !/^[A-Z][A-Za-z]+$|_/.test(word));
  };
  if (negation.test(outside) || outside.split(",").some(isSentence)) {
    const mend = "list the names with commas, and put exceptions in disallowedTools";
    throw invalid(`${name} reads as a sentence ("${clip(text, 80)}"); ${mend}`);
  }
}

/** `Task(reviewer, tester)` allows just those agents, each of which is a tool here. */
function agentsIn(scope: string): string[] {
  const ids = scope.split(",").map(toolNameFrom);
  return ids.filter((id) => id && !builtInTools.includes(id));
}

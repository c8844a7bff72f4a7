import { checklistTools, counterparts, delegationTools } from "../../core/tool-spellings.ts";

export const readingTools = ["read_file", "search_files", "list_files"];
export const writingTools = ["write_file", "edit_file"];
export const changingTools = [...writingTools, "run_command"];

/** Tools of ours that do the same kind of thing as one that a file can name. */
const kin = new Map([
  ["read_file", ["show_diff"]],
  ...writingTools.map((tool): [string, string[]] => [tool, ["move_file", "delete_file"]]),
]);

/** Names that an agent cannot take, since it becomes a tool itself. */
export const builtInTools = [
  ...readingTools,
  ...changingTools,
  ...[...kin.values()].flat(),
  "command_output",
  ...delegationTools,
  ...checklistTools,
  "continue_agent",
  "stop_agent",
  "retrieve_context",
];

export function isKnownTool(name: string): boolean {
  return counterparts.has(name.toLowerCase()) || builtInTools.includes(name);
}

/** `mcp__github` stands for every tool of that server. */
export function asPattern(name: string): string {
  return /^mcp__(?!.*(?:__|\*))./.test(name) ? `${name}__*` : name;
}

/** A host takes a wildcard only at the end, so a denied pattern is cut at its first one, and denies more if anything. */
export function deniedBy(name: string): string[] {
  const wildcard = name.search(/[*?]/);
  if (wildcard === -1 || name.startsWith("/")) return [name];
  const stem = name.slice(0, wildcard);
  const foreign = [...counterparts].filter(([theirs]) => theirs.startsWith(stem.toLowerCase()));
  return [`${stem}*`, ...foreign.flatMap(([, ours]) => ours)];
}

/** Whoever denies a tool also means those like it, of which the file's own program has none. */
export function withKin(denied: string): string[] {
  return [denied, ...(kin.get(denied) ?? [])];
}

/** A wildcard may grant MCP tools only: a wider one could reach tools that the file's author never had. */
export function isGrantable(name: string): boolean {
  return /^(?:[^*?]+|mcp__[^*?]*\*)$/.test(name);
}

/** A valid tool name made of `name`, or "" if none of it can be kept. */
export function toolNameFrom(name: string): string {
  const words = name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const joined = words.match(/[a-z0-9_]+/g)?.join("-") ?? "";
  return joined.replace(/^(?=\d)/, "agent-").slice(0, 64);
}

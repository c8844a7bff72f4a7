export const readingTools = ["read_file", "search_files", "list_files"];
export const writingTools = ["write_file", "edit_file"];
export const changingTools = [...writingTools, "run_command"];
const delegationTools = ["delegate_task", "collect_results", "message_worker", "cancel_worker"];
const checklistTools = ["tasks_create", "tasks_update", "tasks_list"];

/** Names that an agent cannot take, since it becomes a tool itself. */
export const builtInTools = [
  ...readingTools,
  ...changingTools,
  ...delegationTools,
  ...checklistTools,
  "continue_agent",
  "stop_agent",
  "retrieve_context",
];

const counterparts = new Map<string, string[]>(
  Object.entries({
    read: ["read_file"],
    grep: ["search_files"],
    glob: ["list_files"],
    ls: ["list_files"],
    list: ["list_files"],
    write: ["write_file"],
    edit: ["edit_file"],
    multiedit: ["edit_file"],
    patch: ["edit_file"],
    bash: ["run_command"],
    shell: ["run_command"],
    task: delegationTools,
    agent: delegationTools,
    subagent: delegationTools,
    todowrite: checklistTools,
    todoread: ["tasks_list"],
    taskcreate: ["tasks_create"],
    taskupdate: ["tasks_update"],
    tasklist: ["tasks_list"],
    taskget: ["tasks_list"],
  }),
);

/** Our names for a tool of Claude Code or opencode. Any other name stays, since the host may have such a tool. */
export function ourNames(name: string): string[] {
  return counterparts.get(name.toLowerCase()) ?? [name];
}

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
  if (wildcard === -1) return [name];
  const stem = name.slice(0, wildcard);
  const foreign = [...counterparts].filter(([theirs]) => theirs.startsWith(stem.toLowerCase()));
  return [`${stem}*`, ...foreign.flatMap(([, ours]) => ours)];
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

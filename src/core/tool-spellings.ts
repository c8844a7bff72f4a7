export const delegationTools = ["delegate_task", "collect_results", "message_worker", "cancel_worker"];
export const checklistTools = ["tasks_create", "tasks_update", "tasks_list"];

export const counterparts = new Map<string, string[]>(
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

/** Whether `name` is listed. A closing `*` stands for any ending, and an entry between slashes is a regular expression. */
export function isListed(name: string, list: readonly string[]): boolean {
  return list.some((entry) => {
    if (entry.startsWith("/")) return new RegExp(entry.slice(1, -1)).test(name);
    return entry === name || (entry.endsWith("*") && name.startsWith(entry.slice(0, -1)));
  });
}

export type { ShellOptions } from "./run-command.ts";
export { type WorkspaceOptions, workspaceTools } from "./tools.ts";

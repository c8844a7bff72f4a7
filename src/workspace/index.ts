export type { FileAgent } from "./agent-files/definition.ts";
export { type AgentFileProblem, type AgentFiles, loadAgentFiles } from "./agent-files/load.ts";
export type { ShellOptions } from "./commands/run-command.ts";
export { type WorkspaceOptions, workspaceTools } from "./tools.ts";

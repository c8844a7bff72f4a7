import { existsSync } from "node:fs";
import { join } from "node:path";
import { type AgentFiles, loadAgentFiles } from "../../workspace/index.ts";

/** Of two agents with one name, the one in the earlier folder is kept. */
export const agentFolders = [".legate/agents", ".claude/agents", ".opencode/agents"];

export async function findAgentFiles(root: string): Promise<AgentFiles> {
  const folders = agentFolders.map((folder) => join(root, folder)).filter((folder) => existsSync(folder));
  return folders.length > 0 ? loadAgentFiles(folders) : { agents: [], problems: [] };
}

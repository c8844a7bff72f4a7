import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { projectFolders } from "../access/real-path.ts";
import { type AgentFiles, loadAgentFiles } from "./load.ts";

/** Where else `findAgentFiles` looks. */
export interface FindAgentFilesOptions {
  /** The home folder, or `false` for the project's agents alone. Default: the user's. */
  home?: string | false;
}

const inProject = [".legate", ".claude", ".opencode", ".gemini", ".github", ".cursor", ".codex"];
const inHome = [".legate", ".claude", ".config/opencode", ".gemini", ".copilot", ".cursor", ".codex"];

/**
 * Loads the agents that apply in a folder: its own, those of each folder above it up to the repository's root, and
 * then the user's. Of two with one name, the nearer is kept.
 *
 * @example
 * const { agents, problems } = await findAgentFiles(".");
 * for (const agent of agents) host.registerAgentTool(agent);
 */
export function findAgentFiles(root: string, { home = homedir() }: FindAgentFilesOptions = {}): Promise<AgentFiles> {
  const places = [
    ...projectFolders(resolve(root))
      .reverse()
      .flatMap((folder) => inProject.map((name) => join(folder, name))),
    ...(home ? inHome.map((name) => join(home, name)) : []),
  ];
  // opencode's first releases named the folder in the singular.
  const folders = places.flatMap((place) => [
    join(place, "agents"),
    ...(place.endsWith("opencode") ? [join(place, "agent")] : []),
  ]);
  return loadAgentFiles(folders.filter((folder) => existsSync(folder)));
}

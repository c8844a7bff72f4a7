import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { basename, join, relative } from "node:path";
import { invalid } from "../../core/checks.ts";
import { decodeExactly } from "../../core/encoding.ts";
import { messageOf } from "../../core/errors.ts";
import { workspaceLimits } from "../limits.ts";
import type { FileAgent } from "./definition.ts";

/** A file that gave no agent, and why. */
export interface AgentFileProblem {
  path: string;
  message: string;
}

/** What `loadAgentFiles` and `findAgentFiles` give. */
export interface AgentFiles {
  agents: FileAgent[];
  /** One for each file that gave no agent. */
  problems: AgentFileProblem[];
}

const extension = /(?:\.agent)?\.(?:md|markdown|toml)$/i;
const { agentFileBytes, agentFolderEntries } = workspaceLimits;

/**
 * Reads the agent files of Claude Code, opencode, Gemini CLI, Copilot, Cursor and Codex, from files or folders.
 * Of two agents with one name, the first is kept.
 *
 * @example
 * const { agents } = await loadAgentFiles([".claude/agents"]);
 * for (const agent of agents) host.registerAgentTool(agent);
 */
export async function loadAgentFiles(paths: string | readonly string[]): Promise<AgentFiles> {
  const given = [paths].flat();
  if (given.some((path) => typeof path !== "string")) {
    throw invalid('loadAgentFiles takes paths, as in loadAgentFiles([".claude/agents"]).');
  }
  if (given.length === 0) return { agents: [], problems: [] };
  // Brings the YAML and TOML parsers with it.
  const { defineAgent } = await import("./definition.ts");
  const agents = new Map<string, FileAgent>();
  const problems: AgentFileProblem[] = [];
  const visited = new Set<string>();
  let entries = 0;

  async function visit(path: string, start: string): Promise<void> {
    const stats = await stat(path);
    if (!stats.isDirectory() && path !== start && !extension.test(path)) return;
    // Links can lead to one file twice, or round in a circle.
    const real = await realpath(path);
    if (visited.has(real)) return;
    visited.add(real);
    if (stats.isDirectory()) return visitFolder(path, start);
    if (!stats.isFile()) throw new Error("it is not an ordinary file");
    if (stats.size > agentFileBytes) throw new Error(`it is over the limit of ${agentFileBytes} bytes`);
    const bytes = await readFile(path);
    const text = decodeExactly(bytes);
    const agent = defineAgent(text, path, (relative(start, path) || basename(path)).replace(extension, ""));
    const rival = agents.get(agent.id);
    if (rival) throw new Error(`duplicate name: ${agent.id} is already defined by ${rival.path}; rename one of them`);
    agents.set(agent.id, agent);
  }

  async function visitFolder(folder: string, start: string): Promise<void> {
    const names = (await readdir(folder)).filter((name) => !name.startsWith(".") && name !== "node_modules");
    entries += names.length;
    if (entries > agentFolderEntries) throw new Error(`over ${agentFolderEntries} files; name a narrower folder`);
    for (const name of names.sort()) await attempt(join(folder, name), start);
  }

  function attempt(path: string, start: string): Promise<unknown> {
    return visit(path, start).catch((error) => problems.push({ path, message: explain(error) }));
  }

  for (const path of given) await attempt(path, path);
  const loaded = [...agents.values()];
  return { agents: loaded.map((agent) => withoutPeers(agent, loaded)), problems };
}

/** Agents are tools here, so one that may not delegate must not inherit the others from its caller. */
function withoutPeers(agent: FileAgent, all: FileAgent[]): FileAgent {
  if (agent.tools || !agent.excludeTools?.includes("delegate_task")) return agent;
  const peers = all.filter((other) => other !== agent).map(({ id }) => id);
  return { ...agent, excludeTools: [...agent.excludeTools, ...peers] };
}

function explain(error: NodeJS.ErrnoException): string {
  if (error.code === "ENOENT") return "there is no such file or folder";
  if (error.code === "ERR_ENCODING_INVALID_ENCODED_DATA") return "it is not UTF-8 text; save it as UTF-8";
  return messageOf(error);
}

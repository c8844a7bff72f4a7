// Builds the host that `run`, `resume`, `mcp` and `worker` work with.
import { type Approver, DelegationPool, Legate } from "../../index.ts";
import { type AgentFiles, type WorkspaceOptions, workspaceTools } from "../../workspace/index.ts";
import { UsageError } from "../exit.ts";
import type { HostFlags } from "../flags.ts";
import { counted } from "../terminal/figures.ts";
import { stderr } from "../terminal/output.ts";
import { printWarning, warningOf } from "../watch/log.ts";
import { findAgentFiles } from "./agent-files.ts";
import { loadConfig } from "./config.ts";
import { modelOptions } from "./models.ts";
import { storeOption } from "./store.ts";

export interface HostSettings extends Omit<HostFlags, "approvals"> {
  root: string;
  approvals?: Approver | "queue";
  agents: AgentFiles["agents"];
  /** The host of `config`, if that has been loaded already. */
  configured?: Legate;
}

/** A config file decides on its own agents. */
export async function agentsFor(root: string, { config }: HostFlags): Promise<AgentFiles["agents"]> {
  if (config) return [];
  const { agents, problems } = await findAgentFiles(root);
  if (problems.length > 0) {
    stderr.print(`warning: ${counted(problems.length, "agent file")} gave no agent. \`legate agents\` says why.`);
  }
  return agents;
}

/** Lends `use` a host with its tools registered, and disposes of it afterwards. */
export async function withHost<Result>(
  settings: HostSettings,
  use: (host: Legate) => Promise<Result>,
): Promise<Result> {
  const { config, write, shell, concurrency, mcpConfig } = settings;
  const host = settings.configured ?? (await (config ? loadConfig(config) : newHost(settings)));
  try {
    if (config && concurrency && concurrency < host.poolStats().capacity) {
      throw new UsageError(
        `The host of ${config} runs ${host.poolStats().capacity} workers at once, and --concurrency can only raise that. Lower it in the file.`,
      );
    }
    host.registerDelegationTools(config && concurrency ? { maxConcurrent: concurrency } : {});
    host.registerTaskTools();
    if (!config || write || shell) host.registerTools(workspaceTools(workspaceOptions(settings)));
    if (mcpConfig) await connectServers(host, mcpConfig);
    for (const agent of settings.agents) host.registerAgentTool(agent);
    return await use(host);
  } finally {
    await host.dispose();
  }
}

/** A host with a model and a store, and no tools yet. */
export async function newHost(settings: Partial<HostSettings>): Promise<Legate> {
  const { name, concurrency, approvals } = settings;
  return new Legate({
    name,
    ...modelOptions(settings),
    store: await storeOption(settings.store, concurrency),
    pool: new DelegationPool({ capacity: concurrency }),
    approvals,
  });
}

function workspaceOptions({ root, write, shell, env, allowFile }: HostSettings): WorkspaceOptions {
  if (env && !shell) throw new UsageError("--env passes a variable to commands, and so it needs --shell.");
  return { root, write, allowFiles: allowFile, shell: shell && { passEnv: env } };
}

async function connectServers(host: Legate, file: string): Promise<void> {
  const servers = await (await import("../../mcp/index.ts")).readMcpConfig(file);
  const stopListening = host.onEvent(printWarning);
  const connecting = Object.entries(servers).map(([name, config]) =>
    host
      .connectMcp(name, config)
      .catch((error: Error) => stderr.print(warningOf(`${error.message} Going on without its tools.`))),
  );
  await Promise.all(connecting);
  stopListening();
}

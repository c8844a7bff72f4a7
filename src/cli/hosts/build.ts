// Builds the host that `run`, `resume`, `mcp` and `worker` work with.
import { type AgentDefinition, DelegationPool, Legate } from "../../index.ts";
import { findAgentFiles, type WorkspaceOptions, whyNoIsolation, workspaceTools } from "../../workspace/index.ts";
import { UsageError } from "../exit.ts";
import type { HostFlags } from "../flags.ts";
import { counted } from "../terminal/figures.ts";
import { warn } from "../terminal/warnings.ts";
import type { Asking } from "../watch/ask.ts";
import { loadConfig } from "./config.ts";
import { modelOptions } from "./models.ts";
import { storeOption } from "./store.ts";

/** Enough to edit, test and mend a feature. */
const defaultWorkerSteps = 200;

export interface HostSettings extends Omit<HostFlags, "approvals">, Partial<Asking> {
  root: string;
  /** Whether each worker gets a git worktree of its own. */
  isolated?: boolean;
  agents: AgentDefinition[];
  /** The host of `config`, if that has been loaded already. */
  configured?: Legate;
}

/** The settings for a new host that works in the current folder. */
export async function settingsHere(flags: HostFlags, asking: Asking): Promise<HostSettings> {
  const root = process.cwd();
  const wantsIsolation = flags.write && !flags.sharedCheckout;
  const obstacle = wantsIsolation ? await whyNoIsolation(root) : undefined;
  if (obstacle) {
    const risk = "A command can overwrite another worker's edits, and nothing can be undone.";
    warn(`All workers share this folder, because ${obstacle}. ${risk}`);
  }
  return { ...flags, ...asking, root, isolated: wantsIsolation && !obstacle, agents: await agentsFor(root, flags) };
}

/** A config file decides on its own agents. */
export async function agentsFor(root: string, { config }: HostFlags): Promise<AgentDefinition[]> {
  if (config) return [];
  const { agents, problems } = await findAgentFiles(root);
  if (problems.length > 0) {
    warn(`${counted(problems.length, "agent file")} gave no agent. \`legate agents\` says why.`);
  }
  return agents;
}

/** Lends `use` a host with its tools registered, and disposes of it afterwards. */
export async function withHost<Result>(
  settings: HostSettings,
  use: (host: Legate) => Promise<Result>,
): Promise<Result> {
  const { config, write, shell, concurrency, mcpConfig, answers } = settings;
  const host = settings.configured ?? (await (config ? loadConfig(config) : newHost(settings)));
  try {
    if (config && concurrency && concurrency < host.poolStats().capacity) {
      throw new UsageError(
        `The host of ${config} runs ${host.poolStats().capacity} workers at once, and --concurrency can only raise that. Lower it in the file.`,
      );
    }
    // What a config file has set stands, unless a flag says otherwise.
    const maxSteps = settings.workerSteps ?? (config ? undefined : defaultWorkerSteps);
    host.registerDelegationTools({
      ...(!config && { canAsk: true }),
      ...(maxSteps && { maxSteps }),
      ...(config && concurrency && { maxConcurrent: concurrency }),
    });
    host.registerTaskTools();
    if (answers && !config) host.registerQuestionTools(answers === "queue" ? {} : { answer: answers });
    if (!config || write || shell) host.registerTools(workspaceTools(workspaceOptions(settings)));
    if (mcpConfig) await connectServers(host, mcpConfig);
    for (const agent of settings.agents) host.registerAgentTool({ maxSteps, ...agent });
    return await use(host);
  } finally {
    await host.dispose();
  }
}

export function systemPromptFor({ write, isolated }: HostSettings): string {
  return [
    "You supervise work for the user. Do small things yourself. Split large ones into independent parts, give each to a",
    "worker with all that it needs to know, and collect the results.",
    ...(write && !isolated ? ["Never give two workers the same file to change."] : []),
    "Your last message is the answer: make it complete, and say what is left undone.",
  ].join(" ");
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

function workspaceOptions(settings: HostSettings): WorkspaceOptions {
  const { root, write, isolated, shell, allow, deny, env, allowFile } = settings;
  if ((allow || env) && !shell) throw new UsageError(`${allow ? "--allow" : "--env"} is about commands. Add --shell.`);
  return {
    root,
    write,
    shell: shell && { allow, deny, passEnv: env },
    isolation: isolated ? "worktree" : undefined,
    allowFiles: allowFile,
    instructions: true,
  };
}

async function connectServers(host: Legate, file: string): Promise<void> {
  const servers = await (await import("../../mcp/index.ts")).readMcpConfig(file);
  const connecting = Object.entries(servers).map(([name, config]) =>
    host.connectMcp(name, config).catch((error: Error) => warn(`${error.message} Going on without its tools.`)),
  );
  await Promise.all(connecting);
}

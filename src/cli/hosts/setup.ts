// What `run` notes in its turn's journal, so that `resume` can build the same host.
import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import type { AgentDefinition, RunSpec } from "../../index.ts";
import { UsageError } from "../exit.ts";
import type { ApprovalFlags, ConnectionFlags, GrantFlags, HostFlags, StoreFlags } from "../flags.ts";
import { shellWord } from "../terminal/text.ts";
import { asksHere } from "../watch/ask.ts";
import { agentsFor, type HostSettings } from "./build.ts";
import { isPostgres } from "./store.ts";

/** The key in the turn's tool context. */
export const setupKey = "legateCli";

/** The settings that a resumed run takes from the store as they are. */
const keptSettings = [
  "root",
  "model",
  "price",
  "contextWindow",
  "fallback",
  "alias",
  "workerSteps",
  "concurrency",
  "write",
  "isolated",
  "shell",
  "deny",
] as const;
type Kept = Pick<HostSettings, (typeof keptSettings)[number]>;

function keptOf(settings: Kept): Kept {
  return Object.fromEntries(keptSettings.map((name) => [name, settings[name]])) as Kept;
}

const grantFlags: Record<keyof GrantFlags, string> = { allow: "--allow", allowFile: "--allow-file", env: "--env" };

function grantsOf({ allow, allowFile, env }: GrantFlags): GrantFlags {
  return { allow, allowFile, env };
}

/** Each grant as it is typed. */
function grantWords(grants: GrantFlags = {}): string[] {
  return Object.entries(grantFlags).flatMap(([name, flag]) =>
    (grants[name as keyof GrantFlags] ?? []).map((value) => `${flag} ${shellWord(value)}`),
  );
}

/**
 * Hosts of one name take up each other's work, so only those with the same folder, models and permissions share a
 * name. A node on PostgreSQL would serve all of its name's runs, and so there `job` sets each job apart.
 */
export function hostName(settings: HostSettings, job: string): string {
  const { store, baseUrl, mcpConfig } = settings;
  const reach = [keptOf(settings), grantsOf(settings), baseUrl, mcpConfig];
  return `cli-${digest(isPostgres(store) ? [reach, job] : reach).slice(0, 12)}`;
}

/** It holds no secret, and names no code to run: a store may have come with somebody else's checkout. */
export interface Setup extends Kept, ApprovalFlags {
  /** Never granted from here. `resume` asks for them again. */
  grants: GrantFlags;
  /** Whether other nodes execute its workers. */
  onFleet: boolean;
  configured: boolean;
  /** `true` for an address that may hold a secret. */
  baseUrl?: string | true;
  /** Whether `openai` stood for some other server. */
  redirected: boolean;
  mcp?: { path: string; digest: string };
  /** A digest of what the agents may use. */
  agentTools: string;
}

export function digest(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 32);
}

function digestOfFile(path: string): string {
  return digest(readFileSync(path, "utf8"));
}

function digestOfTools(agents: readonly AgentDefinition[], newcomers: readonly string[] = []): string {
  // An agent that may not delegate excludes every other agent, the new ones too.
  const known = (names: readonly string[] = []): string[] => names.filter((name) => !newcomers.includes(name));
  return digest(
    agents.map(({ id, tools, excludeTools, readOnly, commands }) => [
      id,
      tools,
      known(excludeTools),
      ...[readOnly, commands].filter(Boolean),
    ]),
  );
}

function isRedirected({ model, baseUrl }: Pick<Setup, "model" | "baseUrl">): boolean {
  return !baseUrl && !!model?.startsWith("openai/") && !!process.env.OPENAI_BASE_URL;
}

export function describeSetup(settings: HostSettings, flags: HostFlags): Setup {
  const { baseUrl, mcpConfig, agents } = settings;
  const setup: Setup = {
    ...keptOf(settings),
    grants: grantsOf(flags),
    approvals: !flags.config && asksHere(flags.approvals) ? "ask" : flags.approvals,
    onFleet: flags.name !== undefined,
    configured: flags.config !== undefined,
    baseUrl: baseUrl && (/[@?#]/.test(baseUrl) || baseUrl),
    redirected: isRedirected(settings),
    mcp: mcpConfig ? { path: mcpConfig, digest: digestOfFile(mcpConfig) } : undefined,
    agentTools: digestOfTools(agents),
  };
  // Only plain JSON is stored with a turn.
  return JSON.parse(JSON.stringify(setup));
}

export function setupOf(spec: RunSpec): Setup | undefined {
  return spec.context[setupKey] as Setup | undefined;
}

/** The flags that `resume` must be given again, besides the store's. */
export function flagsToRepeat(setup: Setup | undefined): string {
  const flags = [
    setup?.mcp && `--mcp-config ${shellWord(setup.mcp.path)}`,
    setup?.baseUrl === true && "--base-url <the same URL>",
    ...grantWords(setup?.grants),
  ];
  return flags.map((flag) => (flag ? ` ${flag}` : "")).join("");
}

/** The settings that a turn began with, or the reason that it cannot be had. */
export async function restoreSetup(
  spec: RunSpec,
  flags: StoreFlags & ConnectionFlags & GrantFlags & ApprovalFlags,
): Promise<HostSettings> {
  const { store, config, mcpConfig } = flags;
  const setup = setupOf(spec);
  checkConfig(setup, config);
  if (!setup) return { config, mcpConfig, root: process.cwd(), agents: [] };
  if (!statSync(setup.root, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UsageError(`That run worked in ${setup.root}, which is gone. Put the folder back, or start a new run.`);
  }
  checkServer(setup, flags.baseUrl);
  checkMcpConfig(setup, mcpConfig);
  checkPermissions(setup, flags);

  const found = await agentsFor(setup.root, { config });
  const agents = found.filter(({ id }) => spec.tools.includes(id));
  const newcomers = found.filter((agent) => !agents.includes(agent)).map(({ id }) => id);
  if (digestOfTools(agents, newcomers) !== setup.agentTools) {
    throw new UsageError(
      `An agent file in ${setup.root} is gone, or has other tools than when the run began. Put it back as it was, or start a new run.`,
    );
  }
  const baseUrl = flags.baseUrl ?? (setup.baseUrl as string | undefined);
  return { ...keptOf(setup), ...grantsOf(flags), store, config, baseUrl, mcpConfig, agents };
}

export function checkConfig(setup: Setup | undefined, config: string | undefined): void {
  if (!config && (!setup || setup.configured)) {
    throw new UsageError("That run was started by a host of your own. Name the file that exports it with --config.");
  }
  if (config && setup && !setup.configured)
    throw new UsageError("That run was started without --config. Leave it out.");
}

/** A conversation must not go to another server unasked. */
export function checkServer(setup: Setup, baseUrl: string | undefined): void {
  if (setup.baseUrl === true && !baseUrl) {
    throw new UsageError("That run's --base-url may hold a secret, so it was not stored. Give it again.");
  }
  if (baseUrl && !setup.baseUrl) throw new UsageError("That run was started without --base-url. Leave it out.");
  if (setup.redirected !== isRedirected(setup)) {
    throw new UsageError(
      `That run was started with OPENAI_BASE_URL ${setup.redirected ? "set. Set" : "unset. Unset"} it again, or its conversation would go to another server.`,
    );
  }
}

/** A worker whose tests are suddenly denied would go on without them, and its work would be merged. */
function checkPermissions(setup: Setup, flags: GrantFlags & ApprovalFlags): void {
  const given = grantWords(flags);
  if (!grantWords(setup.grants).every((grant) => given.includes(grant))) {
    throw new UsageError(
      `That run had permissions that hold only when you name them. Add${flagsToRepeat(setup)}, or start a new run.`,
    );
  }
  if (setup.approvals === "ask" && (setup.shell || setup.mcp) && !flags.approvals && !asksHere()) {
    throw new UsageError(
      "That run asked for approvals on a terminal. Resume it on one, or add --approvals queue or --approvals deny.",
    );
  }
}

function checkMcpConfig(setup: Setup, mcpConfig: string | undefined): void {
  if (!setup.mcp) {
    if (mcpConfig) throw new UsageError("That run was started without --mcp-config. Leave it out.");
  } else if (!mcpConfig) {
    throw new UsageError(`That run used MCP servers, which start only when you name them. Add${flagsToRepeat(setup)}.`);
  } else if (
    !statSync(mcpConfig, { throwIfNoEntry: false })?.isFile() ||
    digestOfFile(mcpConfig) !== setup.mcp.digest
  ) {
    throw new UsageError(
      `${mcpConfig} is not the MCP config that the run began with. Put that back, or start a new run.`,
    );
  }
}

import { type Check, invalid, is, listOf, oneOf, recordOf, shape } from "../core/checks.ts";

interface CommonConfig {
  /** How long a call may go without an answer or a progress notice. Default 600,000. */
  timeoutMs?: number;
  /** Registers only these, by the server's own names. */
  tools?: readonly string[];
  /** Leaves these out, by the server's own names. */
  excludeTools?: readonly string[];
  /** For every tool, or for those that are named. */
  needsApproval?: boolean | readonly string[];
  /** Gives each run its own process or session, for a server that keeps state, such as a browser. */
  perWorker?: boolean;
}

/** A server that runs as a child process. */
export interface McpCommandConfig extends CommonConfig {
  command: string;
  args?: readonly string[];
  /** Added to PATH, HOME and a few others. The rest of this process's environment is not passed on. */
  env?: Record<string, string | undefined>;
  cwd?: string;
}

/** A server that is reached over HTTP. */
export interface McpUrlConfig extends CommonConfig {
  url: string;
  headers?: Record<string, string>;
  /** Default: Streamable HTTP, and the older SSE transport if the server refuses that. */
  type?: "http" | "sse";
}

/** How `connectMcp` reaches a server, and which of its tools it takes. */
export type McpServerConfig = McpCommandConfig | McpUrlConfig;

/** What `connectMcp` found. */
export interface McpConnection {
  /** The names that the server's tools have on the host. */
  tools: string[];
  /** The server's tools that cannot be used, by its own names. */
  skipped: { name: string; reason: string }[];
}

/** These never show the value, which may be a secret. */
const variable: Check = (value, name) => {
  if (value !== undefined && (typeof value !== "string" || value.includes("\0")))
    throw invalid(`${name} must be text with no NUL.`);
};
const header: Check = (value, name) => {
  if (typeof value !== "string" || /[^\t -~\x80-\xff]/.test(value.trim()))
    throw invalid(`${name} must be one line of Latin-1 text.`);
};
const address: Check = (value, name) => {
  const url = typeof value === "string" && URL.canParse(value) ? new URL(value) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw invalid(`${name} must be an address that begins with http:// or https://.`);
  if (url.username || url.password) throw invalid(`${name} holds a login. Send it as an Authorization header.`);
};

const names = listOf(is.key);
const common: Record<string, Check> = {
  timeoutMs: is.duration,
  perWorker: is.flag,
  tools: names,
  excludeTools: names,
  needsApproval: (value, name) => (Array.isArray(value) ? names : is.flag)(value, name),
};
const commandConfig = shape({
  command: is.task,
  args: listOf(is.text),
  env: recordOf(variable),
  cwd: is.task,
  ...common,
});
const urlConfig = shape({ url: address, headers: recordOf(header), type: oneOf("http", "sse"), ...common });

export function isCommand(config: McpServerConfig): config is McpCommandConfig {
  return (config as McpCommandConfig).command !== undefined;
}

export function checkServerConfig(config: unknown, name: string): asserts config is McpServerConfig {
  is.object(config, name);
  const { command, url } = config as Partial<McpCommandConfig & McpUrlConfig>;
  if ((command === undefined) === (url === undefined))
    throw invalid(`${name} must have either a "command" or a "url", and not both.`);
  (url === undefined ? commandConfig : urlConfig)(config, name);
}

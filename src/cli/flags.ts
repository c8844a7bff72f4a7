// The flags that several commands share, each type beside its definition.
import { InvalidArgumentError, Option } from "commander";
import type { ModelInfo, Reasoning } from "../index.ts";
import { UsageError } from "./exit.ts";

export interface StoreFlags {
  store?: string;
  config?: string;
}

export interface ListingFlags extends StoreFlags {
  json?: boolean;
}

export interface ApprovalFlags {
  approvals?: "ask" | "deny" | "queue";
}

export interface ConnectionFlags {
  baseUrl?: string;
  mcpConfig?: string;
}

/** What lets agents do more without asking. It is never taken from a store, so `resume` is given it again. */
export interface GrantFlags {
  allow?: string[];
  env?: string[];
  allowFile?: string[];
}

export interface ModelFlags {
  model?: string;
  baseUrl?: string;
  price?: ModelInfo;
  contextWindow?: number;
  fallback?: string[];
  alias?: [name: string, model: string][];
}

export interface HostFlags extends StoreFlags, ModelFlags, ApprovalFlags, ConnectionFlags, GrantFlags {
  concurrency?: number;
  workerSteps?: number;
  write?: boolean;
  sharedCheckout?: boolean;
  shell?: boolean;
  deny?: string[];
  name?: string;
}

export interface ReasoningFlags {
  reasoning?: Reasoning;
}

export interface BudgetFlags {
  maxCost?: number;
  maxTokens?: number;
  maxRequests?: number;
}

const decimal = String.raw`(\d+(?:\.\d+)?|\.\d+)`;

export function count(text: string): number {
  const value = /^(?:\d+|\d{1,3}(?:[,_]\d{3})+)$/.test(text) ? Number(text.replace(/[,_]/g, "")) : 0;
  if (value > 0 && Number.isSafeInteger(value)) return value;
  throw new InvalidArgumentError("Give a whole number above 0.");
}

export function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a port up to 65535, or 0 for any free one.");
}

function dollars(text: string): number {
  const amount = new RegExp(`^\\$?${decimal}$`).exec(text.trim())?.[1];
  if (amount) return Number(amount);
  throw new InvalidArgumentError("Give US dollars as a number, such as 0.50.");
}

function prices(text: string): ModelInfo {
  const parts = text.split(/[,/]/);
  if (parts.length < 2 || parts.length > 3) {
    throw new InvalidArgumentError("Give the input and output prices of a million tokens, such as 3/15.");
  }
  // Three numbers could be two with a decimal comma.
  if (parts.length === 3 && text.includes(",")) {
    throw new InvalidArgumentError("Write decimals with a point, and put slashes between three prices: 3/15/0.3.");
  }
  const [inputPrice, outputPrice, cachedInputPrice] = parts.map(dollars);
  return { inputPrice, outputPrice, ...(cachedInputPrice !== undefined && { cachedInputPrice }) };
}

const unitMs: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Parses `90s` or `7d` to milliseconds. A bare number needs `usualUnit`. */
export function duration(usualUnit?: "s"): (text: string) => number {
  return (text) => {
    const [, amount, unit = usualUnit] = new RegExp(`^${decimal} ?([a-z]+)?$`).exec(text) ?? [];
    const ms = Math.ceil(Number(amount) * (unitMs[unit ?? ""] ?? Number.NaN));
    if (ms > 0 || (ms === 0 && !usualUnit)) return ms;
    throw new InvalidArgumentError("Give a time with its unit, such as 90s, 10m, 2h or 7d.");
  };
}

export function flag(syntax: string, description: string, parse?: (text: string) => unknown): Option {
  const option = new Option(syntax, description);
  return parse ? option.argParser(parse) : option;
}

/** A config file builds its own host, so it leaves these flags nothing to set. */
function unlessConfigured(option: Option): Option {
  return option.conflicts("config");
}

function notBlank(text: string): string {
  if (text.trim()) return text;
  throw new InvalidArgumentError("It is empty.");
}

/** For a flag that may be given more than once. */
export function repeated(syntax: string, description: string, parse: (text: string) => unknown = notBlank): Option {
  return new Option(syntax, description).argParser((text, earlier: unknown[] = []) => [...earlier, parse(text)]);
}

function variableName(name: string): string {
  if (Object.hasOwn(process.env, name)) return name;
  // Commander's own message would repeat the argument, which may hold a secret.
  throw new UsageError(
    name.includes("=")
      ? "--env takes only the name of a variable. Export the variable first."
      : `--env ${name} names a variable that is not set.`,
  );
}

function aliasPair(text: string): [name: string, model: string] {
  const [, name, model] = /^([^\s=/]+)=(\S+)$/.exec(text) ?? [];
  if (name && model) return [name, model];
  throw new InvalidArgumentError("Give a name and a model, such as haiku=anthropic/claude-haiku-5-5.");
}

export const flags = {
  json: (): Option => flag("--json", "print JSON"),
  store: (): Option[] => [
    unlessConfigured(
      flag("--store <place>", "a SQLite file or postgres:// URL (default: .legate/legate.db)", notBlank),
    ),
    flag("--config <file>", "a .ts or .js file that exports a configured host", notBlank),
  ],
  model: (): Option =>
    flag("-m, --model <name>", "provider/model-id, or a server's own id (default: $LEGATE_MODEL)", notBlank),
  baseUrl: (): Option =>
    unlessConfigured(flag("--base-url <url>", "a chat-completions server; its key is $LEGATE_API_KEY", notBlank)),
  modelInfo: (): Option[] => [
    unlessConfigured(flag("--price <in/out>", "the model's USD a million tokens, such as 3/15", prices)),
    unlessConfigured(flag("--context-window <n>", "the model's context length, in tokens", count)),
  ],
  fallback: (): Option =>
    unlessConfigured(repeated("--fallback <model>", "a model to try when the one before it fails")),
  reasoning: (): Option =>
    flag("--reasoning <effort>", "how hard models think").choices([
      "none",
      "minimal",
      "low",
      "medium",
      "high",
      "xhigh",
    ]),
  alias: (): Option =>
    unlessConfigured(
      repeated("--alias <name=model>", "a model that agent files and the supervisor can pick by name", aliasPair),
    ),
  permissions: (): Option[] => [
    flag("--write", "let agents change files in this folder"),
    flag("--shared-checkout", "let workers change the folder itself, with no git worktree each"),
    flag("--shell", "let agents run commands, each with your approval"),
    repeated("--deny <rule>", "refuse the commands that match, such as 'git push*'"),
  ],
  approvals: (...choices: string[]): Option =>
    unlessConfigured(flag("--approvals <mode>", "how approvals are decided").choices(choices)),
  grants: (): Option[] => [
    repeated("--allow <rule>", "run the commands that match without asking, such as 'npm test*'"),
    repeated("--allow-file <pattern>", "let agents reach files that look secret, such as .npmrc"),
    repeated("--env <name>", "pass commands a variable that looks secret", variableName),
  ],
  mcpConfig: (): Option => flag("--mcp-config <file>", "connect the servers of an mcpServers JSON file", notBlank),
  concurrency: (): Option => flag("--concurrency <n>", "workers at once (default: 4)", count),
  workerSteps: (): Option => flag("--worker-steps <n>", "each worker's model calls (default: 200)", count),
  name: (description: string): Option => unlessConfigured(flag("--name <fleet>", description, notBlank)),
  budget: (): Option[] => [
    flag("--max-cost <usd>", "the most that the whole tree may cost", dollars),
    flag("--max-tokens <n>", "the most tokens for the whole tree", count),
    flag("--max-requests <n>", "the most model calls for the whole tree", count),
  ],
};

// The flags that several commands share, each type beside its definition.
import { Option } from "commander";
import type { Budget, ModelInfo, Reasoning } from "../index.ts";
import { aliasPair, count, dollars, notBlank, prices, variableName } from "./flag-values.ts";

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

export function budgetOf({ maxCost, maxTokens, maxRequests }: BudgetFlags): Budget | undefined {
  const isSet = (maxCost ?? maxTokens ?? maxRequests) !== undefined;
  return isSet ? { maxCostUsd: maxCost, maxTokens, maxRequests } : undefined;
}

export function flag(syntax: string, description: string, parse?: (text: string) => unknown): Option {
  const option = new Option(syntax, description);
  return parse ? option.argParser(parse) : option;
}

/** A config file builds its own host, so it leaves these flags nothing to set. */
function unlessConfigured(option: Option): Option {
  return option.conflicts("config");
}

/** For a flag that may be given more than once. */
export function repeated(syntax: string, description: string, parse: (text: string) => unknown = notBlank): Option {
  return new Option(syntax, description).argParser((text, earlier: unknown[] = []) => [...earlier, parse(text)]);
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

export function hostFlags(model: Option, approvalModes: string[]): Option[] {
  return [
    model,
    flags.baseUrl(),
    ...flags.modelInfo(),
    flags.fallback(),
    flags.alias(),
    ...flags.permissions(),
    ...flags.grants(),
    flags.approvals(...approvalModes),
    flags.mcpConfig(),
    flags.concurrency(),
    flags.workerSteps(),
  ];
}

/** A server has no terminal to ask on, and no turn of its own to choose a configured host's model for. */
export function serverFlags(): Option[] {
  return hostFlags(flags.model().conflicts("config"), ["deny", "queue"]);
}

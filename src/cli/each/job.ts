// Who does a list's items, and how the same job is known again.
import { randomUUID } from "node:crypto";
import type { AgentDefinition, JsonSchema, Legate } from "../../index.ts";
import { excessIn } from "../../schemas/json-text.ts";
import { UsageError } from "../exit.ts";
import type { BudgetFlags, HostFlags, ReasoningFlags } from "../flags.ts";
import type { HostSettings } from "../hosts/build.ts";
import { digest } from "../hosts/setup.ts";
import { decode, readBytes } from "../input.ts";
import type { ListFormat } from "./list.ts";

export interface EachFlags extends HostFlags, BudgetFlags, ReasoningFlags {
  format?: ListFormat;
  schema?: string;
  agent?: string;
  fresh?: boolean;
}

/** It has the instructions of any worker. It has no use for a supervisor's tools, and every item would pay for them. */
const plainWorker: AgentDefinition = {
  id: "item",
  description: "",
  instructions: "",
  excludeTools: ["item", "delegate_*", "collect_results", "message_worker", "cancel_worker", "tasks_*"],
};

/** The agent that does each item, or undefined if that is one of a config file's. */
export async function workerFor(
  flags: EachFlags,
  agents: readonly AgentDefinition[],
): Promise<AgentDefinition | undefined> {
  const { agent, config, schema, reasoning } = flags;
  if (agent && config) {
    if (!schema && !reasoning) return undefined;
    throw new UsageError(`The config file defines ${agent}, so give it its \`extraction\` and \`reasoning\` there.`);
  }
  const definition = agent ? agents.find(({ id }) => id === agent) : plainWorker;
  if (!definition) throw new UsageError(`There is no agent "${agent}". \`legate agents\` lists those that there are.`);
  return {
    ...definition,
    ...(reasoning && { reasoning }),
    ...(schema && { extraction: { schema: await readSchema(schema) } }),
  };
}

async function readSchema(given: string): Promise<JsonSchema> {
  const isInline = given.trimStart().startsWith("{");
  const text = isInline ? given : decode(await readBytes(given), given, true);
  const excess = excessIn(text);
  if (excess) throw new UsageError(`The schema holds ${excess}.`);
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new UsageError(`${isInline ? "--schema" : given} is not JSON: ${Object(cause).message}`, { cause });
  }
}

/** Covers what could change an answer. Limits, prices and fallbacks are left out, since a rerun is when they change. */
export function jobOf(
  task: string,
  worker: AgentDefinition | undefined,
  settings: HostSettings & Pick<EachFlags, "agent">,
): string {
  const { root, model, baseUrl, alias, agent, write, shell, allow, deny, allowFile, env, mcpConfig } = settings;
  const permissions = [write, shell, allow, deny, allowFile, env, mcpConfig];
  return `each-${digest([task, worker ?? agent, root, model, baseUrl, alias, permissions]).slice(0, 16)}`;
}

/** Answers are kept by session. A fresh start opens a new one, which later reruns then find. */
export async function sessionFor(host: Legate, job: string, fresh: boolean | undefined): Promise<string> {
  const [latest] = fresh ? [] : await host.listRuns({ search: job, limit: 1 });
  return latest?.sessionId.startsWith(job) ? latest.sessionId : `${job}-${randomUUID()}`;
}

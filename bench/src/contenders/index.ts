import { WORKER } from "../scenario.ts";
import type { Team, TeamOptions } from "./team.ts";

/** How a model calls the sub-agent in one contender. */
export interface Delegation {
  tool: string;
  taskField: string;
  otherInput?: Record<string, string>;
  /** Where the call gives only a receipt, the tool that waits. Such a caller does not hear its workers' text. */
  waitTool?: string;
}

export interface Contender {
  label: string;
  role: "legate" | "peer" | "floor";
  /** The oldest Node that its packages support. */
  node: string;
  delegation: Delegation;
  load(): Promise<{ createTeam(options: TeamOptions): Team | Promise<Team> }>;
}

const delegation: Delegation = { tool: WORKER.name, taskField: "task" };
const legate = { role: "legate", node: "20.19", delegation } as const;
const peer = { role: "peer", node: "22", delegation } as const;
const floor = { role: "floor", node: "22.13", delegation } as const;

export const contenders = {
  legate: { ...legate, label: "Legate", load: () => import("./legate.ts") },
  "legate-json-schema": { ...legate, label: "Legate, no zod", load: () => import("./legate-json-schema.ts") },
  "legate-options": { ...legate, label: "Legate, with options", load: () => import("./legate-options.ts") },
  "legate-bridge": { ...legate, label: "Legate, model object", node: "22", load: () => import("./legate-bridge.ts") },
  "legate-anthropic": { ...legate, label: "Legate, anthropic/", load: () => import("./legate-anthropic.ts") },
  "legate-chat": { ...legate, label: "legate/server", load: () => import("./legate-chat.ts") },
  "ai-sdk-chat": { ...peer, label: "AI SDK route", load: () => import("./ai-sdk-chat.ts") },
  "ai-sdk": { ...peer, label: "AI SDK", load: () => import("./ai-sdk.ts") },
  "ai-sdk-anthropic": { ...peer, label: "AI SDK, Anthropic", load: () => import("./ai-sdk-anthropic.ts") },
  "openai-agents": {
    ...peer,
    label: "OpenAI Agents",
    delegation: { tool: WORKER.name, taskField: "input" },
    load: () => import("./openai-agents.ts"),
  },
  mastra: {
    ...peer,
    label: "Mastra",
    node: "22.13",
    delegation: { tool: `agent-${WORKER.name}`, taskField: "prompt" },
    load: () => import("./mastra.ts"),
  },
  deepagents: {
    ...peer,
    label: "deepagents",
    delegation: { tool: "task", taskField: "description", otherInput: { subagent_type: WORKER.name } },
    load: () => import("./deepagents.ts"),
  },
  eve: {
    ...peer,
    label: "eve",
    node: "24",
    delegation: { tool: WORKER.name, taskField: "message", waitTool: "eve__task_wait" },
    load: () => import("./eve.ts"),
  },
  "bare-loop": { ...floor, label: "Bare loop", load: () => import("./bare-loop.ts") },
  "bare-bridge": { ...floor, label: "Model object alone", load: () => import("./bare-bridge.ts") },
} satisfies Record<string, Contender>;

export type ContenderId = keyof typeof contenders;

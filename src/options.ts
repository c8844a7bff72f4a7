// What the host's methods take, each type beside the check that holds untyped callers to it.

import { type Check, either, invalid, is, listOf, oneOf, recordOf, shape } from "./core/checks.ts";
import type { Clock } from "./core/clock.ts";
import type { Hooks } from "./core/hooks.ts";
import { isJson } from "./core/json.ts";
import type { ProviderOptions } from "./core/model.ts";
import { holdsSecret } from "./core/secrets.ts";
import type { StoreProvider } from "./core/store.ts";
import type { TelemetryOptions } from "./core/tracing.ts";
import type { DelegationPool } from "./pool/pool.ts";
import type { RouteOptions } from "./runs/bindings/model-routes.ts";
import type { Resolvers } from "./runs/bindings/resolvers.ts";
import type { Approver } from "./runs/tools/ports.ts";

/** What `new Legate()` takes. Every option has a default. */
export interface LegateOptions extends RouteOptions, Resolvers {
  /** Servers of models, by the name that goes before the `/` of a model. */
  providers?: Record<string, ProviderOptions>;
  /** A SQLite file, `":memory:"`, or `postgres(…)`. Default `.legate/legate.db`. */
  store?: string | StoreProvider;
  /** Hosts of one name on one store share their state, and can recover each other's runs. */
  name?: string;
  /** Default: the one pool of the process. */
  pool?: DelegationPool;
  /** Raises the pool. */
  maxConcurrent?: number;
  /** Who decides on tools that need approval. With none, such calls are denied. */
  approvals?: Approver | "queue";
  /** How long finished trees are kept. Default 30 days. */
  retentionMs?: number;
  hooks?: Hooks;
  /** Whether warnings go to `process.emitWarning`, besides the listeners. Default true. */
  processWarnings?: boolean;
  telemetry?: TelemetryOptions;
  /** For tests. */
  clock?: Clock;
}

const names = listOf(is.key);
const oneModel = either('"provider/model-id" or an AI SDK language model', "string", "object");
const modelOrList: Check = (value, name) => {
  if (Array.isArray(value) && value.length === 0) throw invalid(`${name} is an empty list. Name at least one model.`);
  (Array.isArray(value) ? listOf(oneModel) : oneModel)(value, name);
};
const model = { model: modelOrList, provider: is.key };
const storableOptions: Check = (value, name) => {
  is.object(value, name);
  if (!isJson(value) || holdsSecret("", value))
    throw invalid(
      `${name} is stored with the run, so it must be JSON and hold no secret. Give a key through resolveModel, or in a model object.`,
    );
};
const callSettings = {
  reasoning: oneOf("provider-default", "none", "minimal", "low", "medium", "high", "xhigh"),
  providerOptions: recordOf(storableOptions),
  toolChoice: stringOr(
    oneOf("auto", "none", "required"),
    shape({ type: oneOf("tool"), toolName: is.toolName }, { required: ["toolName"] }),
  ),
  maxTokens: is.count,
};
const approval = { needsApproval: either("true, false or a function", "boolean", "function") };
/** The names that other libraries give to options which limit or guard, and which must never be ignored. */
const guards = /guard|approv|permission|hook|handoff|middleware|processor|sandbox|confirm|^(max|stop)/i;
const budget = shape({
  maxRequests: is.countOrZero,
  maxTokens: is.countOrZero,
  maxCostUsd: is.amount,
  maxRuns: is.countOrZero,
});
const owner = { account: is.key, sessionId: is.key };
const call = { ...owner, abortSignal: is.signal };
const pooling = { maxDepth: is.countOrZero, maxConcurrent: is.count, poolQueueTimeoutMs: is.amount };
const leash = {
  leg: shape({ budgetMs: is.duration, budgetToolCalls: is.count }),
  handleTtlMs: is.duration,
  waste: shape({
    duplicateCallLimit: is.count,
    emptyResultStreakLimit: is.count,
    errorStreakLimit: is.count,
    noNewResultsLimit: is.count,
  }),
};
const overrides = {
  ...model,
  ...callSettings,
  maxSteps: is.count,
  turnTimeoutMs: is.duration,
  stallTimeoutMs: is.duration,
};
const modelInfo = shape({
  contextWindow: is.count,
  maxOutputTokens: is.count,
  inputPrice: is.amount,
  outputPrice: is.amount,
  cachedInputPrice: is.amount,
  cacheWritePrice: is.amount,
  requestsPerMinute: is.count,
  tokensPerMinute: is.count,
});
const agentTool = { ...pooling, ...leash, maxDelegationsPerTurn: is.countOrZero, exclusive: is.flag };
const agentRules = { ...approval, join: is.flag };
const misplaced: Check = (_, name) => {
  throw invalid(`${name} is no part of a definition. Give it among the options of the call that takes the agent.`);
};
const agent = shape(
  {
    ...Object.fromEntries([...Object.keys(agentTool), "budget"].map((option) => [option, misplaced])),
    ...model,
    ...callSettings,
    ...agentRules,
    id: is.key,
    modelAlias: is.text,
    canAsk: is.flag,
    readOnly: is.flag,
    isolation: oneOf("worktree"),
    commands: shape({ only: listOf(is.text), never: listOf(is.text) }),
    name: is.text,
    description: is.text,
    instructions: is.text,
    tools: names,
    excludeTools: names,
    maxSteps: is.count,
    temperature: is.amount,
    inputSchema: is.schema,
    extraction: shape(
      { schema: is.schema, maxRetries: is.countOrZero, timeoutMs: is.duration },
      { required: ["schema"] },
    ),
  },
  {
    required: ["id", "instructions"],
    open: true,
    synonyms: {
      allowedTools: "tools",
      disallowedTools: "excludeTools",
      excludedTools: "excludeTools",
      maxTurns: "maxSteps",
      maxOutputTokens: "maxTokens",
      requiresApproval: "needsApproval",
      outputSchema: "extraction",
      outputType: "extraction",
      output: "extraction",
    },
    refuses: (key, value) =>
      guards.test(key) || /schema|tool|settings|mcp|output|timeout|limit/i.test(key) || typeof value === "function",
  },
);

/** Applies the check that suits the type of a value which may have either of two. A missing one is asked for as text. */
function stringOr(ifString: Check, otherwise: Check): Check {
  return (value, name) => (typeof value === "string" || value === undefined ? ifString : otherwise)(value, name);
}

const inputParts = listOf(shape({ type: is.key, text: is.text }, { required: ["type"], open: true }));
const inputText = stringOr(is.task, shape({ text: is.task }, { required: ["text"] }));
const turnInput: Check = (value, name) => (Array.isArray(value) ? inputParts : inputText)(value, name);
const iterable: Check = (value, name) => {
  // Text is iterable too, and would get a worker for each character.
  if (typeof value !== "object" || !(Symbol.iterator in Object(value) || Symbol.asyncIterator in Object(value)))
    throw invalid(`${name} must be a list, or another iterable.`);
};

const turn = {
  abortSignal: is.signal,
  ...overrides,
  systemPrompt: is.text,
  temperature: is.amount,
  context: is.object,
  tools: names,
  excludeTools: names,
  budget,
  awaitDelegates: is.flag,
  output: is.schema,
};
const sending = { ...turn, whenBusy: oneOf("queue", "steer", "interrupt"), wake: is.flag };

/** Only a tool that its provider runs may have no code. */
export function checkTool(tool: unknown, name: string): void {
  checks.tool(tool, name);
  const { type, execute } = tool as { type?: string; execute?: unknown };
  if (!type?.startsWith("provider")) is.callable(execute, `${name}.execute`);
}

export const checks = {
  host: shape({
    ...model,
    providers: is.object,
    models: is.object,
    modelInfo: recordOf(modelInfo),
    retry: shape({ maxRetries: is.countOrZero, baseDelayMs: is.amount }),
    store: stringOr(is.task, shape({ connect: is.callable }, { required: ["connect"], open: true })),
    name: is.key,
    pool: is.pool,
    maxConcurrent: is.count,
    approvals: stringOr(oneOf("queue"), is.callable),
    retentionMs: is.amount,
    telemetry: shape({ recordContent: is.flag }),
    resolveModel: is.callable,
    resolveContext: is.callable,
    hooks: shape({ beforeTool: is.callable, afterTool: is.callable, beforeAnswer: is.callable }),
    processWarnings: is.flag,
    clock: is.clock,
  }),
  tool: shape(
    {
      description: either("text", "string", "function"),
      inputSchema: is.schema,
      execute: is.callable,
      idempotent: is.flag,
      readOnly: is.flag,
      ordered: is.flag,
      timeoutMs: is.duration,
      requires: names,
      ...approval,
      approvalNote: is.callable,
      adviceIfDenied: is.task,
      claims: is.callable,
      toModelOutput: is.callable,
    },
    {
      required: ["inputSchema"],
      open: true,
      synonyms: { parameters: "inputSchema", requiresApproval: "needsApproval", timeout: "timeoutMs" },
      refuses: (key) => guards.test(key),
    },
  ),
  agent,
  agentTool: shape({ ...agentTool, ...agentRules, followUps: is.flag, name: is.toolName }),
  delegationTools: shape({ ...pooling, maxSteps: is.count, waste: leash.waste, canAsk: is.flag }),
  generate: shape(
    {
      ...turn,
      ...owner,
      input: turnInput,
      key: is.key,
      continueFrom: is.key,
      messages: listOf(
        shape(
          { role: oneOf("user", "assistant", "system", "tool"), content: stringOr(is.text, listOf(is.object)) },
          { required: ["role", "content"], open: true },
        ),
      ),
    },
    { required: ["input"] },
  ),
  session: shape({ ...sending, account: is.key }),
  send: shape({ ...sending, input: turnInput, key: is.key }, { required: ["input"] }),
  accountBudget: shape({
    maxRequests: is.countOrZero,
    maxTokens: is.countOrZero,
    maxCostUsd: is.amount,
    period: oneOf("day", "month"),
  }),
  events: shape({ after: is.key, abortSignal: is.signal }),
  isolated: shape({
    ...call,
    ...leash,
    key: is.key,
    toolContext: is.object,
    overrides: shape(overrides),
    budget,
    onEvent: is.callable,
  }),
  continuation: shape({ abortSignal: is.signal, budget }),
  spawn: shape(
    {
      ...call,
      ...model,
      task: is.task,
      scope: is.text,
      context: is.text,
      tools: names,
      agent: is.key,
      label: is.text,
      key: is.key,
      maxSteps: is.count,
      toolContext: is.object,
      waste: leash.waste,
      budgetMs: is.duration,
      budget,
    },
    { required: ["task"] },
  ),
  collect: shape({ ...call, mode: oneOf("any", "all"), workerId: is.key, waitMs: is.amount }),
  each: shape(
    {
      ...call,
      ...model,
      task: is.task,
      items: iterable,
      agent: is.key,
      tools: names,
      key: is.key,
      toolContext: is.object,
      budget,
    },
    { required: ["task", "items"] },
  ),
  questionTools: shape({ answer: is.callable }),
  externalTurn: shape({ ...owner, context: is.object }),
  bank: shape({ kind: is.key, label: is.text, ...owner }, { required: ["kind"] }),
  owner: shape(owner),
  decision: shape({ approved: is.flag, reason: is.text }, { required: ["approved"] }),
  work: shape({ drainOnSigterm: is.flag }),
  dispose: shape({ graceMs: is.amount }),
  page: shape({ offset: is.countOrZero, limit: is.count, search: is.text }),
  runFilter: shape({
    ...owner,
    treeId: is.key,
    parentRunId: is.key,
    agentId: is.key,
    kind: oneOf("turn", "worker"),
    phase: oneOf("queued", "running", "paused", "done"),
    status: oneOf("completed", "partial", "in_progress", "insufficient_data", "error"),
    open: is.flag,
    roots: is.flag,
    refused: is.flag,
    since: is.countOrZero,
    until: is.countOrZero,
    search: is.text,
    before: is.key,
    limit: is.count,
  }),
  network: shape(
    {
      name: is.key,
      description: is.text,
      agents: listOf(stringOr(is.key, agent)),
      router: shape({ ...model, instructions: is.text }),
    },
    { required: ["name", "agents"] },
  ),
  networkCall: shape(
    { ...call, message: is.task, context: is.object, maxSteps: is.count, budget },
    { required: ["message"] },
  ),
};

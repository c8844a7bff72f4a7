import type { RefusalCode } from "./errors.ts";
import type { Changes, Confinement } from "./lifecycle.ts";
import type { Message, Part } from "./messages.ts";
import type { CallSettings } from "./model.ts";
import type { JsonSchema } from "./schema.ts";
import type { Usage } from "./usage.ts";

/** What a result is worth. Only `completed` is a whole answer. */
export type AgentRunStatus = "completed" | "partial" | "in_progress" | "insufficient_data" | "error";

/** Why a run, or one leg of it, stopped. */
export type StopReason =
  | "completed"
  | "step-cap"
  | "time-limit"
  | "tool-budget"
  | "budget"
  /** It has asked its caller something. */
  | "question"
  | "waste"
  | "length"
  | "content-filter"
  /** Even when asked again, the model said nothing, or wrote a tool call as text. */
  | "no-answer"
  | "stalled"
  | "aborted"
  | "stopped"
  | "provider-error"
  | "queue-timeout"
  | "handle-expired";

/** A run that ended so can go on from its last step, once the provider is back. */
export function isProviderFailure(reason: StopReason | null | undefined): boolean {
  return reason === "provider-error" || reason === "stalled";
}

/** Whether `resume` can carry on a turn that stopped so. After `budget` it needs a larger one. */
export function isResumable(reason: StopReason | undefined): boolean {
  return reason === "budget" || isProviderFailure(reason);
}

/** Where a run is in its life. */
export type RunPhase = "queued" | "running" | "paused" | "done";

/** Hard limits on a run and all that it starts. */
export interface Budget {
  maxRequests?: number;
  maxTokens?: number;
  maxCostUsd?: number;
  /** The workers that models may start. Default 256. */
  maxRuns?: number;
}

/** How long a worker goes on before it pauses to report. */
export interface LegOptions {
  budgetMs?: number;
  budgetToolCalls?: number;
}

/** How much fruitless work passes before a worker is warned, and then stopped. */
export interface WasteOptions {
  /** Identical calls with an identical result that pass unremarked. Default 2. */
  duplicateCallLimit?: number;
  /** Default 3. */
  emptyResultStreakLimit?: number;
  /** Default 3. */
  errorStreakLimit?: number;
  /** Steps in a row whose results were all seen before. Default 8. */
  noNewResultsLimit?: number;
}

/** A kind of fruitless work that a worker was seen to do. */
export type WasteSignal = "duplicate-calls" | "empty-results" | "error-streak" | "no-new-results";

/** Names a stored text, which models read with `retrieve_context`. */
export interface ArtifactRef {
  artifactId: string;
  kind: string;
  label?: string;
  sizeBytes: number;
  preview: string;
  readBackHint: string;
}

/** One tool call of a run, with its result. */
export interface ToolExecution {
  toolName: string;
  params: unknown;
  /** What the model was shown. */
  resultText: string;
  isError: boolean;
  startedAt: number;
  durationMs: number;
  code?: RefusalCode;
  /** Where the whole result is, if it was too long to show. */
  artifactId?: string;
}

/** What decides which tools a run is offered, and how they are described. */
export interface ToolAccess {
  tools: readonly string[];
  excluded: readonly string[];
  readOnly?: true;
  depth: number;
  /** Whether nobody chose its tools for it, so that it has its caller's. */
  inherits?: true;
  /** Whether its conversation has files, which it may want to pass on. */
  hasFiles?: true;
}

/** An earlier conversation that a run goes on from: what the first `entries` of another run's journal make. */
export interface Base {
  runId: string;
  entries: number;
  /** Leaves out the reply whose calls are still open, as for a fork, which one of those calls starts. */
  dropsOpenStep?: true;
}

/** What a run passes down to the runs that it starts. */
export interface Lineage extends ToolAccess {
  account?: string;
  /** The session that tools see. */
  sessionId: string;
  /** The session at the root of the tree, which owns reports, handles, collisions and a turn in the queue. */
  rootSession: string;
  /** Whose counters the caps use. */
  turnId: string;
  /** The first of the turns that continue each other. Empty for host code outside any turn. */
  conversation: string;
  /** Set in a conversation from format 1, which shares the default session's workers and checklist with all others. */
  unpartitioned?: true;
  /** Root first. */
  ancestors: readonly string[];
  /** A fork is shown its caller's tools, so that the provider's cache serves them, whatever it may call. */
  shown?: ToolAccess;
  /** The registered agents that it works for, root first. Their current definitions limit its tools. */
  agents: readonly string[];
  /** The runs whose budgets bind this one. */
  budgets: readonly string[];
  runQuotas: readonly { scope: string; max: number }[];
  /** Whether every model below must have a price. */
  costBound: boolean;
  /** Whether the tree was begun with `stream`. */
  streamed?: boolean;
}

/** Only the part of a spec that is passed down. */
export function lineageIn(spec: Lineage): Lineage {
  const { account, sessionId, rootSession, turnId, conversation, unpartitioned, ancestors, streamed } = spec;
  const { shown, agents, budgets, runQuotas, costBound } = spec;
  const place = { account, sessionId, rootSession, turnId, conversation, unpartitioned, ancestors, streamed };
  return { ...place, ...toolAccessIn(spec), shown, agents, budgets, runQuotas, costBound };
}

export function toolAccessIn({ tools, excluded, readOnly, depth, inherits, hasFiles }: ToolAccess): ToolAccess {
  return { tools, excluded, readOnly, depth, inherits, hasFiles };
}

/** Which model a run began with, in a form that holds no key. */
export interface ModelRef {
  name: string;
  /** Where a model object came from, such as `alias:fast`. Absent for a model that was given by name. */
  source?: string;
  /** Whether `resolveModel` gave it, so that nothing else may stand in for it. */
  resolved?: true;
}

/** Format 1 kept only a model's name, and so leaves open where its object came from, or whether it had one. */
export const unrecordedSources = { object: "unrecorded", objectOrName: "unrecorded-or-none" };

/** Which of a run's live values came from `setToolContext`, and how to know that context again. */
export interface HostContextRef {
  keys: readonly string[];
  /** A digest of the context's other values. Format 1 has none. */
  rest?: string;
  /** Tells the live values apart, but only to the process that made it. */
  stamp?: string;
}

/** All that is needed to execute a run in another process. It is the first entry of the journal. */
export interface RunSpec extends Lineage, Confinement {
  kind: "turn" | "worker";
  agentId: string;
  /** What its definition is registered under, if it is. A node must have that agent to execute the run. */
  agentKey?: string;
  label: string;
  task: string;
  /** The first message, where that is more than the one text of `task`. */
  input?: readonly Part[];
  system?: string;
  /** A turn's system prompt without what `output` added, for a turn that continues from it. */
  ownSystem?: string;
  /** Earlier messages that the application gave. */
  history?: readonly Message[];
  base?: Base;
  /** The turn before it in its conversation. */
  after?: string;
  /** Set for a turn of a session's one conversation. `wakes` counts the turns in a row that no message began. */
  sent?: { wake: boolean; wakes: number };
  /** For an item of a list with a key. Every call with that key has the same conversation, and this tells them apart. */
  batchCall?: string;
  /** The name of the first of `models`. The others are its fallbacks. */
  model: string;
  models: readonly ModelRef[];
  call?: CallSettings;
  /** The values of the tool context that are JSON. */
  context: Record<string, unknown>;
  /** The keys of those that are not, or that are secret. */
  liveKeys?: readonly string[];
  hostContext?: HostContextRef;
  /** The keys that `resolveContext` gave. */
  resolvedKeys?: readonly string[];
  /** The mark of the latest change made before it, by its caller or earlier in its conversation. */
  lastChange?: string;
  /** Names the files that it works on, if those are bound to one machine. */
  place?: string;
  /** The node that admitted it. */
  node?: string;
  /** The node that holds live objects which the run depends on. */
  home?: string;
  /** The nodes of a fleet that listen to its events, wherever it executes. */
  audience?: readonly string[];
  /** Workers hold a slot, and so does a turn that a worker's tool makes. */
  needsSlot: boolean;
  queueTimeout?: { ms: number; strict: boolean };
  maxSteps: number;
  maxOutputTokens?: number;
  temperature?: number;
  timeLimitMs?: number;
  stallTimeoutMs?: number;
  leg?: LegOptions;
  handleTtlMs?: number;
  waste?: WasteOptions;
  /** `exact` says that `schema` checks all that the original did. */
  extraction?: { schema: JsonSchema; exact?: boolean; maxRetries: number; timeoutMs: number };
  awaitDelegates?: boolean;
  /** Whether its caller has the means to answer a question. */
  callerAnswers?: boolean;
  /** A turn's `tools` option, which also holds for a turn that continues from it. */
  wantedTools?: readonly string[];
  /** Whether it is a network's turn, which has no tools of its own to pass on. */
  isRouter?: boolean;
  /** The span of the call that started the run. */
  trace?: SpanReference;
}

export interface SpanReference {
  traceId: string;
  spanId: string;
  traceFlags: number;
  traceState?: string;
}

/** How a run, or one leg of it, ended. */
export interface Outcome extends Partial<Changes> {
  runId: string;
  status: AgentRunStatus;
  stopReason: StopReason;
  content: string;
  /** For the run and all that it started. */
  usage: Usage;
  toolCallsUsed: number;
  durationMs: number;
  /** Every worker has one; a turn has none. */
  report?: ArtifactRef;
  data?: unknown;
  extractionError?: string;
  wasteSignals?: WasteSignal[];
  error?: string;
  /** What a worker that paused with `stopReason: "question"` asks. */
  question?: string;
  handle?: string;
  leg?: { index: number; toolCalls: number; durationMs: number };
  /** A line for each tool call of the leg. */
  delta?: string[];
  nextPlan?: string;
}

export type WorkerOutcome = Outcome & { report: ArtifactRef };

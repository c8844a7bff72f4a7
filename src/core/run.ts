import type { RefusalCode } from "./errors.ts";
import type { Message } from "./messages.ts";
import type { JsonSchema } from "./schema.ts";
import type { Usage } from "./usage.ts";

export type AgentRunStatus = "completed" | "partial" | "in_progress" | "insufficient_data" | "error";

export type StopReason =
  | "completed"
  | "step-cap"
  | "time-limit"
  | "tool-budget"
  | "budget"
  | "waste"
  | "length"
  | "content-filter"
  | "stalled"
  | "aborted"
  | "stopped"
  | "provider-error"
  | "queue-timeout"
  | "handle-expired";

export type RunPhase = "queued" | "running" | "paused" | "done";

export interface Budget {
  maxRequests?: number;
  maxTokens?: number;
  maxCostUsd?: number;
  /** The workers that models may start. Default 256. */
  maxRuns?: number;
}

export interface LegOptions {
  budgetMs?: number;
  budgetToolCalls?: number;
}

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

export type WasteSignal = "duplicate-calls" | "empty-results" | "error-streak" | "no-new-results";

export interface ArtifactRef {
  artifactId: string;
  kind: string;
  label?: string;
  sizeBytes: number;
  preview: string;
  readBackHint: string;
}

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

/** What a run passes down to the runs that it starts. */
export interface Lineage {
  /** The session that tools see. */
  sessionId: string;
  /** The session at the root of the tree, which owns reports, handles, collisions and a turn in the queue. */
  rootSession: string;
  /** Whose counters the caps use. */
  turnId: string;
  depth: number;
  /** Root first. */
  ancestors: readonly string[];
  tools: readonly string[];
  excluded: readonly string[];
  /** The runs whose budgets bind this one. */
  budgets: readonly string[];
  runQuotas: readonly { scope: string; max: number }[];
  /** Whether every model below must have a price. */
  costBound: boolean;
  /** Whether the tree was begun with `stream`. */
  streamed?: boolean;
}

/** All that is needed to execute a run in another process. It is the first entry of the journal. */
export interface RunSpec extends Lineage {
  kind: "turn" | "worker";
  agentId: string;
  label: string;
  task: string;
  system?: string;
  history?: readonly Message[];
  model: string;
  /** The values of the tool context that are JSON. */
  context: Record<string, unknown>;
  /** The keys of those that are not, or that are secret. */
  liveKeys?: readonly string[];
  /** One of them that differed from the host's own value, which therefore must not stand in for it. */
  overriddenKey?: string;
  /** Whether `agentId` names a registered agent, which a node must have to execute the run. */
  registered?: boolean;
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
  extraction?: { schema: JsonSchema; maxRetries: number; timeoutMs: number };
  awaitDelegates?: boolean;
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
export interface Outcome {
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
  handle?: string;
  leg?: { index: number; toolCalls: number; durationMs: number };
  /** A line for each tool call of the leg. */
  delta?: string[];
  nextPlan?: string;
}

export type WorkerOutcome = Outcome & { report: ArtifactRef };

export const defaultSession = "legate:default";

/** Whose checklist and background workers a run uses. */
export function scopeOf(runId: string, spec: RunSpec): string {
  return spec.kind === "worker" || spec.needsSlot ? runId : spec.sessionId;
}

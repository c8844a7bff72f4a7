import type { ModelFault } from "./model.ts";
import type { Outcome, ToolExecution } from "./run.ts";
import type { Usage } from "./usage.ts";

/** A tool call that waits for a person's decision. */
export interface ApprovalRequest {
  id: string;
  runId: string;
  agentId: string;
  /** The session at the root of the tree. */
  sessionId: string;
  account?: string;
  toolName: string;
  input: unknown;
  /** What the tool says that the approver should know. */
  note?: string;
  requestedAt: number;
}

/** What a run asks a person. */
export interface Question extends Omit<ApprovalRequest, "toolName" | "input" | "note"> {
  question: string;
  /** Answers to offer. The person may give another. */
  choices?: readonly string[];
}

/** A person's answer to a request. The model is told the reason for a denial. */
export interface ApprovalDecision {
  approved: boolean;
  reason?: string;
}

export type EventBody =
  /** The run was admitted or taken up again, and has asked for a slot if it needs one. */
  | { type: "run-queued"; kind: "turn" | "worker"; label: string; workerId?: string }
  | { type: "run-start" }
  /** This run's call shares `joinedRunId` with an earlier caller. */
  | { type: "run-joined"; joinedRunId: string }
  /** The run ended, or paused: then `outcome.status` is `in_progress`. */
  | { type: "run-end"; outcome: Outcome }
  | { type: "model-call"; model: string }
  | { type: "text-delta"; text: string }
  | { type: "reasoning-delta"; text: string }
  | { type: "model-reply"; text: string; usage: Usage }
  /** The call failed and will be made again. Discard its deltas. */
  | { type: "retry"; fault: ModelFault; error: string; delayMs: number }
  | { type: "tool-call"; callId: string; toolName: string; arguments: string }
  | ({ type: "tool-result"; callId: string } & ToolExecution)
  | { type: "approval-request"; request: ApprovalRequest }
  | { type: "question"; question: Question }
  | { type: "warning"; message: string };

export interface EventSource {
  runId: string;
  parentRunId: string | undefined;
  agentId: string;
  /** The session at the root of the tree. */
  sessionId: string;
  depth: number;
}

/** Something that happened in a run, with the run that it happened in. */
export type LegateEvent = EventSource & EventBody;

/** Hears events. What it throws is ignored, and stops no run. */
export type EventListener = (event: LegateEvent) => unknown;

import type { ApprovalDecision, ApprovalRequest, Question } from "../../core/events.ts";
import type { Hooks } from "../../core/hooks.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";

/** Decides on a call that needs approval. `signal` aborts once the answer is no longer wanted. */
export type Approver = (
  request: ApprovalRequest,
  signal: AbortSignal,
) => boolean | ApprovalDecision | Promise<boolean | ApprovalDecision>;

/** Gives a person's answer, or undefined if there is nobody to ask. `signal` aborts once it is no longer wanted. */
export type Answerer = (question: Question, signal: AbortSignal) => string | undefined | Promise<string | undefined>;

/** What a tool call needs of its host. */
export interface ToolPorts extends RecoveryPorts {
  readonly approvals: Approver | "queue" | undefined;
  /** Who answers questions, from when the host has the tools to ask them. */
  readonly questions: { answerer?: Answerer | "queue" };
  readonly hooks: Hooks;
}

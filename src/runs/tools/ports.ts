import type { ApprovalDecision, ApprovalRequest } from "../../core/events.ts";
import type { Hooks } from "../../core/hooks.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";

/** Decides on a call that needs approval. `signal` aborts once the answer is no longer wanted. */
export type Approver = (
  request: ApprovalRequest,
  signal: AbortSignal,
) => boolean | ApprovalDecision | Promise<boolean | ApprovalDecision>;

/** What a tool call needs of its host. */
export interface ToolPorts extends RecoveryPorts {
  readonly approvals: Approver | "queue" | undefined;
  readonly hooks: Hooks;
}

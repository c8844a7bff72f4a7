// What people are told of a run, in the terminal and on the inspector's page alike. The page bundles this file.
import type { AgentRunStatus, RunPhase, StopReason } from "../core/run.ts";

/** How a run stands, in a word. An `interrupted` run is unfinished, and no living process has it. */
export type StatusWord =
  Exclude<RunPhase, "done"> | "interrupted" | "completed" | "partial" | "cancelled" | "failed" | "no result";

interface RunFacts {
  phase: RunPhase;
  orphaned: boolean;
  status?: AgentRunStatus;
  stopReason?: StopReason;
}

/** The word that the CLI and the inspector use for a run. */
export function statusWord({ phase, orphaned, status, stopReason }: RunFacts): StatusWord {
  if (orphaned) return "interrupted";
  if (phase !== "done") return phase;
  if (stopReason === "aborted") return "cancelled";
  if (status === "completed" || status === "partial") return status;
  return status === "error" ? "failed" : "no result";
}

const stopReasons: Record<string, string> = {
  completed: "Ended with no usable answer",
  "step-cap": "Reached its step cap",
  "time-limit": "Reached its time limit",
  "tool-budget": "Used up its tool calls",
  budget: "The budget ran out",
  waste: "Was making no progress",
  length: "Its reply hit the output limit",
  "content-filter": "The provider filtered its reply",
  "no-answer": "The model gave no answer",
  stalled: "The model went silent",
  aborted: "Was cancelled",
  stopped: "Its caller stopped it",
  "provider-error": "The model's provider failed",
  "queue-timeout": "Timed out in the queue",
  "handle-expired": "Nobody continued it in time",
  question: "Asked its caller a question",
};

/** Why a run paused, or ended without completing. A newer node may have stored a reason that has no words here. */
export function whyStopped(reason: StopReason): string {
  return stopReasons[reason] ?? reason;
}

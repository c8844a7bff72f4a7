import type { FeedRow } from "../../store/feed.ts";
import type { Worker } from "./parts.ts";

export function newWorker({ runId, agentId, label, depth }: FeedRow): Worker {
  return { kind: "worker", id: runId, progress: { agentId, label, depth, status: "queued", toolCalls: 0 } };
}

/** Brings a worker's progress up to one of its rows, and says whether there is anything new to show. */
export function hasProgressed({ progress }: Worker, { entry, place }: FeedRow): boolean {
  if (entry?.type === "leg") progress.status = "running";
  else if (entry?.type === "reply" && entry.message.toolCalls.length > 0) {
    progress.toolCalls += entry.message.toolCalls.length;
    progress.lastTool = entry.message.toolCalls.at(-1)?.name;
  } else if (entry?.type === "outcome") {
    const { status, stopReason } = entry.outcome;
    progress.status = status === "in_progress" ? "paused" : stopReason === "aborted" ? "cancelled" : status;
  } else return place === 0;
  return true;
}

export function isAtWork({ progress: { status } }: Worker): boolean {
  return status === "queued" || status === "running";
}

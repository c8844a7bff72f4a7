import type { ActiveRun, Mark, Span, StopReason } from "legate";
import { count } from "./format.ts";

/** Names a colour of the page. */
export type Tone = Span["kind"] | "approval" | "good" | "warn" | "bad";

export interface Standing {
  tone: Tone;
  label: string;
  /** What it waits for, or why it stopped. */
  reason: string;
}

const stopReasons: Record<StopReason, string> = {
  completed: "Ended with no usable answer",
  "step-cap": "Reached its step cap",
  "time-limit": "Reached its time limit",
  "tool-budget": "Used up its tool calls",
  budget: "The budget ran out",
  waste: "Was making no progress",
  length: "Its reply hit the output limit",
  "content-filter": "The provider filtered its reply",
  stalled: "The model went silent",
  aborted: "Was cancelled",
  stopped: "Its caller stopped it",
  "provider-error": "The model's provider failed",
  "queue-timeout": "Timed out in the queue",
  "handle-expired": "Nobody continued it in time",
};

const queueReasons = {
  slot: "Waiting for a slot",
  held: "Held for a slot, a rate limit or the budget",
  retry: "Backing off after a failed request",
  host: "No living process has it",
};

export function describeSpan(span: Span): string {
  const { calls = 1, tools = [] } = span;
  const names = tools.join(", ") + (calls > tools.length ? ` (${calls} calls)` : "");
  switch (span.kind) {
    case "queued":
      return queueReasons[span.reason];
    case "paused":
      return stopReasons[span.reason];
    case "tools":
      return `${span.reason ? "Cut off in" : "In"} ${names}`;
    case "model":
      if (span.reason === "fault") return span.to ? "A request that failed" : "Retrying a failed request";
      return span.reason ? "Extracting data" : "In the model";
    case "waiting":
      return {
        worker: `Waiting for ${calls > 1 ? count(calls, "worker") : tools[0]}`,
        join: `Waiting for ${calls > 1 ? count(calls, "joined run") : "a joined run"}`,
        collect: "Waiting for background workers",
        leg: "Waiting for a continued leg",
        approval: `Approval for ${names}`,
      }[span.reason];
  }
}

export function toneOf(span: Span): Tone {
  return span.reason === "approval" ? "approval" : span.kind;
}

export function describeMark({ kind, text }: Mark): string {
  return {
    refusal: `Refused ${text}`,
    error: `Error: ${text}`,
    steering: `Steered: ${text}`,
    join: "Joined a run that was under way",
    joined: "Joined by another caller",
  }[kind];
}

/** The reason as it reads right after the label. */
export function captionOf({ label, reason }: Standing): string {
  return label === "Waiting" ? reason.replace(/^Waiting /, "") : reason;
}

const openLabels = { queued: "Queued", model: "Running", tools: "Running", waiting: "Waiting", paused: "Paused" };

export function standingOf({ present, status, stopReason = "completed" }: ActiveRun): Standing {
  const [now] = present;
  if (now) {
    const reason = present.map(describeSpan).join(" · ");
    if (now.reason === "host") return { tone: "warn", label: "Orphaned", reason };
    if (now.reason === "approval") return { tone: "approval", label: "Needs you", reason };
    return { tone: now.kind === "tools" ? "model" : now.kind, label: openLabels[now.kind], reason };
  }
  if (status === "completed") return { tone: "good", label: "Completed", reason: "" };
  const reason = stopReasons[stopReason];
  if (stopReason === "aborted") return { tone: "queued", label: "Cancelled", reason: "" };
  if (status === "error") return { tone: "bad", label: "Failed", reason };
  return { tone: "warn", label: status === "partial" ? "Cut short" : "No result", reason };
}

import type { AccountBudget, ActiveRun, BatchTotals, Mark, RunInfo, Span, TreeInfo } from "legate";
import { count, dollars, duration, isNameless, number } from "./format.ts";
import { now } from "./freshness.ts";
import { type StatusWord, statusWord, whyStopped } from "./shared.ts";

/** Names a colour of the page. */
export type Tone = Span["kind"] | "approval" | "outage" | "good" | "warn" | "bad";

export interface StatusText {
  tone: Tone;
  label: string;
  /** What it waits for, or why it stopped. */
  reason: string;
}

const queueReasons = {
  slot: "Waiting for a slot",
  turn: "Waiting for the turn before it",
  held: "Held for a slot, a rate limit or the budget",
  "rate-limit": "Held by the provider's rate limit",
  budget: "Held until the budget has room",
  retry: "Backing off after a failed request",
};

export function describeSpan(span: Span): string {
  const { calls = 1, tools = [] } = span;
  const names = tools.join(", ") + (calls > tools.length ? ` (${calls} calls)` : "");
  switch (span.kind) {
    case "queued":
      if (span.reason !== "host") return queueReasons[span.reason];
      return span.to ? "Outage: no living process had it" : "No living process has it";
    case "paused":
      return span.reason === "completed" ? "Had answered, until a follow-up came" : whyStopped(span.reason);
    case "tools":
      return `${span.reason ? "Cut off in" : "In"} ${names}`;
    case "model":
      if (span.reason === "cut-off") return "Cut off in the model";
      if (span.reason === "fault") return span.to ? "A request that failed" : "Retrying a failed request";
      if (span.reason === "summary") return "Summarising older messages";
      return span.reason ? "Extracting data" : "In the model";
    case "waiting":
      return {
        worker: `Waiting for ${calls > 1 ? count(calls, "worker") : tools[0]}`,
        join: `Waiting for ${calls > 1 ? count(calls, "joined run") : "a joined run"}`,
        collect: "Waiting for background workers",
        leg: "Waiting for a continued leg",
        approval: names === "ask_user" ? "A question for a person" : `Approval for ${names}`,
        unbegun: `Not begun: ${names}`,
      }[span.reason];
  }
}

export function toneOf({ kind, reason }: Span): Tone {
  return reason === "approval" ? reason : reason === "host" ? "outage" : kind;
}

/** Nothing records the moment at which a process dies, so the spans on each side of it have only a most. */
export function lengthOf({ from, to = now(), unknown }: Span): string {
  return unknown ? `unknown, up to ${duration(to - from)}` : duration(to - from);
}

/** The inspector has no agents of its own, so a run goes on only if a process of its host takes it. */
export function whatRevives({ host }: RunInfo): string {
  return isNameless(host)
    ? "Its host had no name and has gone, so no process can carry it on. It can only be cancelled."
    : `It goes on when a host named “${host}”, with its agent and tools, calls recover().`;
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
export function captionOf({ label, reason }: StatusText): string {
  return label === "Waiting" ? reason.replace(/^Waiting /, "") : reason;
}

const tones: Record<StatusWord | "waiting" | "needs you" | "open", Tone> = {
  queued: "queued",
  running: "model",
  waiting: "waiting",
  "needs you": "approval",
  open: "waiting",
  paused: "paused",
  interrupted: "warn",
  completed: "good",
  partial: "warn",
  cancelled: "queued",
  failed: "bad",
  "no result": "warn",
};

function statusText(word: keyof typeof tones, reason: string): StatusText {
  return { tone: tones[word], label: word.charAt(0).toUpperCase() + word.slice(1), reason };
}

/** The word for a run's status, made more exact by what a running run is doing. */
export function statusTextOf(run: ActiveRun): StatusText {
  const word = statusWord(run);
  const [first] = run.present;
  if (!first)
    return statusText(
      word,
      word === "completed" || word === "cancelled" ? "" : whyStopped(run.stopReason ?? "completed"),
    );
  const reason = run.present.map(describeSpan).join(" · ");
  if (word !== "running" || first.kind === "model" || first.kind === "tools") return statusText(word, reason);
  return statusText(first.reason === "approval" ? "needs you" : "waiting", reason);
}

/** A turn may end while its background workers go on, or while they have lost their process. */
export function statusTextOfTree(root: TreeInfo): StatusText {
  const own = statusTextOf(root);
  const { open, orphaned } = root.tree;
  if (root.orphaned || open === 0) return own;
  if (orphaned > 0)
    return statusText("interrupted", `${own.label}, with ${count(orphaned, "run")} that no living process has`);
  return root.phase === "done" ? statusText("open", `${own.label}, with ${count(open, "run")} still open`) : own;
}

export function statusTextOfBatch({ items, open, completed }: BatchTotals): StatusText {
  const counts = { completed, open, "did not complete": items - open - completed };
  const reason = Object.entries(counts).flatMap(([what, many]) => (many ? `${number(many)} ${what}` : []));
  return statusText(open ? "open" : completed === items ? "completed" : "partial", reason.join(", "));
}

export function describeCeiling({ maxCostUsd, maxTokens, maxRequests, period }: AccountBudget): string {
  const limits = [
    maxCostUsd !== undefined && dollars(maxCostUsd),
    maxTokens !== undefined && count(maxTokens, "token"),
    maxRequests !== undefined && count(maxRequests, "request"),
  ];
  return `${limits.filter(Boolean).join(", ") || "No limit"} ${period ? `a ${period}` : "in all"}`;
}

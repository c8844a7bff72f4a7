import type { WaitReason } from "../core/entries.ts";
import type { StopReason } from "../core/run.ts";
import type { RunInfo } from "../store/queries.ts";

/** What a run was doing, and why. */
export type Doing =
  /** `host` is an outage: the lack of a process. `held` is a model call that waited for a cause that was not stored. */
  | { kind: "queued"; reason: "slot" | "turn" | "rate-limit" | "budget" | "retry" | "held" | "host" }
  | { kind: "model"; reason?: "fault" | "extraction" | "summary" | "cut-off" }
  | { kind: "tools"; reason?: "cut-off" }
  /** `unbegun` is a call that could not begin yet, as when it had to follow others. */
  | { kind: "waiting"; reason: WaitReason | "unbegun" }
  | { kind: "paused"; reason: StopReason };

/** A stretch of a run's life. The parallel calls of a step that are alike share one. */
export type Span = Doing & {
  from: number;
  /** Absent while it lasts. */
  to?: number;
  /** The end at which a process died. Nothing records that moment, so this end is only the furthest that it can be. */
  unknown?: "from" | "to";
  /** How many tool calls it stands for. */
  calls?: number;
  /** The first few of their names. */
  tools?: string[];
  /** The first run that they waited for. */
  runId?: string;
};

/** A moment in a run's life. */
export interface Mark {
  /** A run has `join` where its call joined another, and `joined` where another call joined it. */
  kind: "refusal" | "error" | "steering" | "join" | "joined";
  at: number;
  text?: string;
  /** The other run of a join. */
  runId?: string;
}

/** A shorter gap between two entries is the runtime's own work, and no wait. */
export const leastWaitMs = 50;
const namesKept = 4;
export const marksKept = 100;

/** Workers do, and so does a turn that a worker's tool makes. */
export function takesSlot({ kind, parentRunId, depth }: RunInfo): boolean {
  return kind === "worker" || (parentRunId !== undefined && depth > 0);
}

/** Adds one call's span to those of its step, and says whether it is a new one. */
export function mergeCall(spans: Span[], span: Span, tool: string): boolean {
  const overlaps = (other: Span): boolean => span.from <= (other.to ?? Infinity) + leastWaitMs;
  const isAlike = ({ kind, reason, unknown }: Span): boolean =>
    kind === span.kind && reason === span.reason && unknown === span.unknown;
  const like = spans.find((other) => isAlike(other) && overlaps(other));
  const merged = like ?? span;
  merged.calls = (merged.calls ?? 0) + 1;
  merged.from = Math.min(merged.from, span.from);
  if (span.to !== undefined) merged.to = Math.max(merged.to ?? 0, span.to);
  merged.tools ??= [];
  if (merged.tools.length < namesKept && !merged.tools.includes(tool)) merged.tools.push(tool);
  if (!like) spans.push(span);
  return !like;
}

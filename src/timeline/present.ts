import type { Awaited } from "../store/activity.ts";
import type { RunInfo } from "../store/queries.ts";
import { mergeCall, type Span, type Trace } from "./trace.ts";

/** What the store says that open calls wait for, by the call's id: its run, its step and its place in the step. */
export class OpenWaits {
  readonly #waits = new Map<string, Pick<Span & { kind: "waiting" }, "reason" | "runId">>();

  constructor(links: Awaited[], approvalIds: string[]) {
    for (const { callerId, callKey, runId, joined, at, runCreatedAt } of links) {
      const reason = joined ? "join" : at > runCreatedAt ? "leg" : "worker";
      this.#waits.set(outermost(`${callerId}.${callKey}`), { reason, runId });
    }
    for (const id of approvalIds) this.#waits.set(outermost(id), { reason: "approval" });
  }

  of(callId: string, tool: string, from: number): Span {
    const wait = this.#waits.get(callId) ?? (tool === "collect_results" ? { reason: "collect" as const } : undefined);
    return wait ? { kind: "waiting", ...wait, from } : { kind: "tools", from };
  }
}

/** A call that a tool makes has the tool call's id, a slash and more. */
function outermost(callId: string): string {
  return callId.split("/", 1)[0] as string;
}

/** What a run is doing now, work before waits. Empty once it has ended. */
export function presentOf(run: RunInfo, trace: Trace, waits: OpenWaits): Span[] {
  const from = Math.max(trace.cursor, trace.rest?.at ?? 0);
  if (run.phase === "done") return [];
  if (run.phase === "paused")
    return [{ kind: "paused", reason: run.stopReason ?? "stopped", from: trace.rest?.at ?? from }];
  if (run.orphaned) return [{ kind: "queued", reason: "host", from }];
  if (run.phase === "queued") return [{ kind: "queued", reason: "slot", from }];
  if (trace.pending === "answer" && run.kind === "turn") return [{ kind: "waiting", reason: "collect", from }];
  if (trace.openCalls.size === 0)
    return [{ kind: "model", ...(trace.pending === "fault" && { reason: "fault" }), from }];

  const spans: Span[] = [];
  for (const [index, { tool, approvedAt }] of trace.openCalls) {
    const callId = `${run.runId}.${trace.replyOffsets.length}.${index}`;
    mergeCall(spans, waits.of(callId, tool, approvedAt ?? trace.stepStartedAt), tool);
  }
  const rank = ({ kind, reason }: Span): number => (kind === "tools" ? 0 : reason === "approval" ? 1 : 2);
  return spans.sort((a, b) => rank(a) - rank(b));
}

/** The spans of the calls that were still open when the run ended. */
export function cutOffSpans(runId: string, trace: Trace, waits: OpenWaits): Span[] {
  const spans: Span[] = [];
  for (const { key, tool, from, to } of trace.cutOff) {
    const span = waits.of(`${runId}.${key}`, tool, from);
    mergeCall(spans, span.kind === "tools" ? { ...span, reason: "cut-off", to } : { ...span, to }, tool);
  }
  return spans;
}

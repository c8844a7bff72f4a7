import { callId, outermostCallId } from "../core/call-key.ts";
import type { Awaited } from "../store/activity.ts";
import type { RunInfo } from "../store/queries.ts";
import { mergeCall, type Span, takesSlot } from "./spans.ts";
import type { CutOffCall, Trace } from "./trace.ts";

type Wait = Pick<Span & { kind: "waiting" }, "kind" | "reason" | "runId">;

/** What the store says that calls wait for. */
export class OpenWaits {
  readonly #waits = new Map<string, Wait>();

  constructor(links: Awaited[], approvalIds: string[]) {
    for (const { callerId, callKey, runId, joined, at, runCreatedAt } of links) {
      const reason = joined ? "join" : at > runCreatedAt ? "leg" : "worker";
      this.#waits.set(outermostCallId(callId(callerId, callKey)), { kind: "waiting", reason, runId });
    }
    for (const id of approvalIds) this.#waits.set(outermostCallId(id), { kind: "waiting", reason: "approval" });
  }

  of(runId: string, { key, tool }: CutOffCall): Wait | undefined {
    const wait = this.#waits.get(callId(runId, key));
    return wait ?? (tool === "collect_results" ? { kind: "waiting", reason: "collect" } : undefined);
  }
}

/** What a run is doing now, work before waits. Empty once it has ended. */
export function presentOf(run: RunInfo, trace: Trace, waits: OpenWaits): Span[] {
  const from = Math.max(trace.cursor, trace.lastOutcome?.at ?? 0);
  if (run.phase === "done") return [];
  if (run.phase === "paused")
    return [{ kind: "paused", reason: run.stopReason ?? "stopped", from: trace.lastOutcome?.at ?? from }];
  if (run.orphaned) return [{ ...trace.outage().outage, from }];
  if (run.phase === "queued") return [{ kind: "queued", reason: takesSlot(run) ? "slot" : "turn", from }];
  if (trace.hold) return [{ ...trace.hold }];
  if (trace.pending === "answer" && run.kind === "turn") return [{ kind: "waiting", reason: "collect", from }];
  if (trace.openCalls.size === 0)
    return [{ kind: "model", ...(trace.pending === "fault" && { reason: "fault" }), from }];

  const spans: Span[] = [];
  for (const call of trace.openCalls.values()) {
    const own = call.hasBegun ? ({ kind: "tools" } as const) : ({ kind: "waiting", reason: "unbegun" } as const);
    mergeCall(spans, { ...(waits.of(run.runId, call) ?? own), from: call.from }, call.tool);
  }
  const rank = ({ kind, reason }: Span): number => (kind === "tools" ? 0 : reason === "approval" ? 1 : 2);
  return spans.sort((a, b) => rank(a) - rank(b));
}

/** The past that no result accounts for: calls that were cut off, and what was in flight when an orphan lost its process. */
export function unfinishedSpans(run: RunInfo, trace: Trace, waits: OpenWaits): Span[] {
  const { spans, calls } = run.orphaned ? trace.outage() : { spans: [], calls: [] };
  for (const call of [...trace.cutOff, ...calls]) {
    const { key, tool, ...stretch } = call;
    mergeCall(spans, { ...(waits.of(run.runId, call) ?? { kind: "tools", reason: "cut-off" }), ...stretch }, tool);
  }
  for (const { tool, waited } of trace.openCalls.values())
    if (waited) mergeCall(spans, { kind: "waiting", reason: "unbegun", ...waited }, tool);
  return spans;
}

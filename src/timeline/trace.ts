import type { JournalEntry, ReplyEntry, ResultEntry, Timed, WaitReason } from "../core/entries.ts";
import { parseJson } from "../core/json.ts";
import type { StopReason } from "../core/run.ts";
import { oneLine } from "../core/text.ts";
import { refusals } from "../core/wording.ts";
import type { RunInfo } from "../store/queries.ts";

/** What a run was doing, and why. */
export type Doing =
  /** `held` is a model call that waited for a slot, a rate limit or a budget. `host` is the lack of a process. */
  | { kind: "queued"; reason: "slot" | "held" | "retry" | "host" }
  | { kind: "model"; reason?: "fault" | "extraction" }
  | { kind: "tools"; reason?: "cut-off" }
  | { kind: "waiting"; reason: WaitReason }
  | { kind: "paused"; reason: StopReason };

/** A stretch of a run's life. The parallel calls of a step that are alike share one. */
export type Span = Doing & {
  from: number;
  /** Absent while it lasts. */
  to?: number;
  /** How many tool calls it stands for. */
  calls?: number;
  /** The first few of their names. */
  tools?: string[];
  /** The first run that they waited for. */
  runId?: string;
};

export interface Mark {
  /** A run has `join` where its call joined another, and `joined` where another call joined it. */
  kind: "refusal" | "error" | "steering" | "join" | "joined";
  at: number;
  text?: string;
  /** The other run of a join. */
  runId?: string;
}

/** A shorter gap between two entries is the runtime's own work, and no wait. */
const leastWaitMs = 50;
const namesKept = 4;
export const marksKept = 100;

/** Workers do, and so does a turn that a worker's tool makes. */
export function takesSlot({ kind, parentRunId, depth }: RunInfo): boolean {
  return kind === "worker" || (parentRunId !== undefined && depth > 0);
}

/** Adds one call's span to those of its step, and says whether it is a new one. */
export function mergeCall(spans: Span[], span: Span, tool: string): boolean {
  const overlaps = (other: Span): boolean => span.from <= (other.to ?? Infinity) + leastWaitMs;
  const like = spans.find((other) => other.kind === span.kind && other.reason === span.reason && overlaps(other));
  const merged = like ?? span;
  merged.calls = (merged.calls ?? 0) + 1;
  merged.from = Math.min(merged.from, span.from);
  if (span.to !== undefined) merged.to = Math.max(merged.to ?? 0, span.to);
  merged.tools ??= [];
  if (merged.tools.length < namesKept && !merged.tools.includes(tool)) merged.tools.push(tool);
  if (!like) spans.push(span);
  return !like;
}

/** A fold over a journal that keeps when things happened, and none of what was said. */
export class Trace {
  readonly spans: Span[] = [];
  readonly marks: Mark[] = [];
  /** The place in the journal of each reply. */
  readonly replyOffsets: number[] = [];
  /** The latest reply's unfinished calls, by their place in it. */
  readonly openCalls = new Map<number, { tool: string; approvedAt?: number }>();
  /** Calls that the run's end cut off. Their results say neither when they began nor what they waited for. */
  readonly cutOff: { key: string; tool: string; from: number; to: number }[] = [];
  /** How many entries it has had. The first holds the whole task and history, and is never read. */
  length = 1;
  /** The latest moment that is accounted for. */
  cursor: number;
  stepStartedAt = 0;
  /** The latest outcome, until another leg begins. */
  rest: { at: number; reason: StopReason } | undefined;
  /** The kind of the latest request, if nothing has come of it yet. */
  pending: "fault" | "answer" | undefined;
  readonly #takesSlot: boolean;
  #stepSpans: Span[] = [];

  constructor(run: RunInfo) {
    this.cursor = run.createdAt;
    this.#takesSlot = takesSlot(run);
  }

  apply(entry: JournalEntry): void {
    if (entry.type === "leg") this.#beginLeg(entry.at, entry.resumed);
    else if (entry.type === "reply") this.#reply(entry);
    else if (entry.type === "draft") this.#request(entry, "extraction");
    else if (entry.type === "result") this.#result(entry);
    else if (entry.type === "fault") {
      this.#request(entry, "fault");
      this.#mark({ kind: "error", at: this.cursor, text: entry.error });
      this.pending = "fault";
    } else if (entry.type === "approved") {
      const call = this.openCalls.get(entry.index);
      if (call) call.approvedAt = entry.at;
    } else if (entry.type === "note") {
      if (entry.kind === "steering") this.#mark({ kind: "steering", at: entry.at, text: entry.text });
      if (this.pending === "answer" && entry.kind === "outcomes")
        this.#add({ kind: "waiting", reason: "collect", from: this.cursor, to: entry.at });
      this.pending = undefined;
    } else if (entry.type === "outcome") {
      if (this.spans.length === 0 && this.#takesSlot)
        this.#add({ kind: "queued", reason: "slot", from: this.cursor, to: entry.at });
      if (this.rest) this.#add({ kind: "paused", reason: this.rest.reason, from: this.rest.at, to: entry.at });
      this.rest = { at: entry.at, reason: entry.outcome.stopReason };
    }
    this.length++;
  }

  #beginLeg(at: number, resumed: boolean | undefined): void {
    if (this.rest) this.#add({ kind: "paused", reason: this.rest.reason, from: this.rest.at, to: at });
    else if (resumed || this.#takesSlot)
      this.#add({ kind: "queued", reason: resumed ? "host" : "slot", from: this.cursor, to: at });
    this.cursor = Math.max(this.cursor, at);
    this.rest = undefined;
    this.pending = undefined;
    this.stepStartedAt = at;
  }

  #request({ startedAt, durationMs }: Timed, reason?: "fault" | "extraction"): void {
    if (startedAt - this.cursor >= leastWaitMs)
      this.#add({
        kind: "queued",
        reason: this.pending === "fault" ? "retry" : "held",
        from: this.cursor,
        to: startedAt,
      });
    this.#add({ kind: "model", reason, from: startedAt, to: startedAt + durationMs });
  }

  #reply(entry: ReplyEntry): void {
    const { toolCalls } = entry.message;
    this.#request(entry);
    this.replyOffsets.push(this.length);
    this.pending = toolCalls.length === 0 ? "answer" : undefined;
    this.stepStartedAt = entry.startedAt + entry.durationMs;
    this.#stepSpans = [];
    this.openCalls.clear();
    for (const [index, call] of toolCalls.entries()) this.openCalls.set(index, { tool: oneLine(call.name, 64) });
  }

  #result({ index, startedAt, durationMs, waited, isError, code, text }: ResultEntry): void {
    const { tool = "", approvedAt } = this.openCalls.get(index) ?? {};
    this.openCalls.delete(index);
    const to = startedAt + durationMs;
    this.cursor = Math.max(this.cursor, to);
    if (durationMs === 0 && code === "failed" && text.includes(refusals.interrupted(tool))) {
      this.cutOff.push({
        key: `${this.replyOffsets.length}.${index}`,
        tool,
        from: approvedAt ?? this.stepStartedAt,
        to,
      });
      return;
    }
    const add = (span: Span): void => {
      if (mergeCall(this.#stepSpans, span, tool)) this.spans.push(span);
    };
    if (approvedAt !== undefined && approvedAt > startedAt)
      add({ kind: "waiting", reason: "approval", from: startedAt, to: approvedAt });
    const from = Math.max(startedAt, approvedAt ?? 0);
    if (waited && (waited.reason !== "approval" || approvedAt === undefined))
      add({ kind: "waiting", ...waited, from, to });
    else add({ kind: "tools", from, to });
    if (code && code !== "failed") this.#mark({ kind: "refusal", at: to, text: `${tool}: ${code}` });
    else if (isError) this.#mark({ kind: "error", at: to, text: causeOf(text) });
  }

  #add(span: Span & { to: number }): void {
    this.spans.push(span);
    this.cursor = Math.max(this.cursor, span.to);
  }

  #mark(mark: Mark & { text: string }): void {
    // A copy, since a slice would keep the whole text alive.
    if (this.marks.length < marksKept) this.marks.push({ ...mark, text: structuredClone(oneLine(mark.text, 160)) });
  }
}

/** A failure's own words, out of the JSON that the model was shown. */
function causeOf(text: string): string {
  const { error } = Object(parseJson(text));
  return typeof error === "string" ? error : text;
}

import { callKeys } from "../core/call-key.ts";
import type { JournalEntry, ReplyEntry, ResultEntry, Timed } from "../core/entries.ts";
import { parseJson } from "../core/json.ts";
import type { StopReason } from "../core/run.ts";
import { oneLine } from "../core/text.ts";
import type { RunInfo } from "../store/queries.ts";
import { leastWaitMs, type Mark, marksKept, mergeCall, type Span, takesSlot } from "./spans.ts";

export interface OpenCall {
  key: string;
  tool: string;
  /** Since when it has been at work, or has been waiting to begin. */
  from: number;
  hasBegun: boolean;
  /** The time in which it waited to begin, once that is over. */
  waited?: { from: number; to: number };
}

/** A stretch of a call that has no result of its own. Only the store can say whether it worked or waited for a run. */
export type CutOffCall = Pick<OpenCall, "key" | "tool"> & Pick<Span, "from" | "to" | "unknown">;

/** A call that is closed this soon after its run was taken up again was not run again. */
const closingMs = 1000;

/** A fold over a journal that keeps when things happened, and none of what was said. */
export class Trace {
  readonly spans: Span[] = [];
  readonly marks: Mark[] = [];
  /** The place in the journal of each reply. */
  readonly replyOffsets: number[] = [];
  readonly summaryOffsets: number[] = [];
  /** The latest reply's unfinished calls, by their place in it. */
  readonly openCalls = new Map<number, OpenCall>();
  cutOff: CutOffCall[] = [];
  /** How many entries it has had. The first holds the whole task and history, and is never read. */
  length = 1;
  /** The latest moment that is accounted for. */
  cursor: number;
  /** The wait that the next model call is in. */
  hold: Span | undefined;
  messagesRead = 0;
  /** The latest outcome, until another leg begins. */
  lastOutcome: { at: number; reason: StopReason } | undefined;
  /** The kind of the latest request, if nothing has come of it yet. */
  pending: "fault" | "answer" | undefined;
  readonly #takesSlot: boolean;
  #stepSpans: Span[] = [];
  #isInLeg = false;
  #followsAnother = false;

  constructor(run: RunInfo) {
    this.cursor = run.createdAt;
    this.#takesSlot = takesSlot(run);
  }

  apply(entry: JournalEntry): void {
    if (entry.type === "released" || entry.type === "outcome" || entry.type === "held") this.#release(entry.at);
    if (entry.type === "held") this.hold = { kind: "queued", reason: entry.reason, from: entry.at };
    else if (entry.type === "base") this.#followsAnother = true;
    else if (entry.type === "leg") this.#beginLeg(entry.at, entry.resumed);
    else if (entry.type === "reply") this.#reply(entry);
    else if (entry.type === "draft") this.#request(entry, "extraction");
    else if (entry.type === "summary" && entry.messages) this.summaryOffsets.push(this.length);
    else if (entry.type === "summary") this.#request(entry, "summary");
    else if (entry.type === "result") this.#result(entry);
    else if (entry.type === "fault") {
      this.#request(entry, "fault");
      this.#mark({ kind: "error", at: this.cursor, text: entry.error });
      this.pending = "fault";
    } else if (entry.type === "began") this.#begin(entry.index, entry.at);
    else if (entry.type === "note") {
      if (entry.kind === "steering") {
        this.messagesRead++;
        this.#mark({ kind: "steering", at: entry.at, text: entry.text });
      }
      if (this.pending === "answer" && entry.kind === "outcomes")
        this.#add({ kind: "waiting", reason: "collect", from: this.cursor, to: entry.at });
      // That note only leads in the one that says what the run had waited for.
      if (entry.kind !== "not-shown") this.pending = undefined;
    } else if (entry.type === "outcome") {
      if (this.spans.length === 0 && this.#takesSlot)
        this.#add({ kind: "queued", reason: "slot", from: this.cursor, to: entry.at });
      if (this.lastOutcome)
        this.#add({ kind: "paused", reason: this.lastOutcome.reason, from: this.lastOutcome.at, to: entry.at });
      this.lastOutcome = { at: entry.at, reason: entry.outcome.stopReason };
    }
    this.length++;
  }

  /** What losing its process after the latest entry would mean: the outage, and what was in flight. */
  outage(to?: number): { outage: Span; spans: Span[]; calls: CutOffCall[] } {
    const { cursor: from, hold } = this;
    if (!this.#isInLeg || this.lastOutcome)
      return { outage: { kind: "queued", reason: "host", from, to }, spans: [], calls: [] };
    const lost = { to, unknown: "to" } as const;
    const wasInModel = this.openCalls.size === 0 && !this.pending;
    return {
      outage: { kind: "queued", reason: "host", from, to, unknown: "from" },
      spans: hold ? [{ ...hold, ...lost }] : wasInModel ? [{ kind: "model", reason: "cut-off", from, ...lost }] : [],
      calls: [...this.openCalls.values()].flatMap(({ key, tool, from, hasBegun }) =>
        hasBegun ? { key, tool, from, ...lost } : [],
      ),
    };
  }

  #endOutage(at: number): void {
    const { outage, spans, calls } = this.outage(at);
    this.spans.push(...spans, outage);
    this.cutOff.push(...calls);
    this.hold = undefined;
    for (const call of this.openCalls.values()) if (call.hasBegun) call.from = at;
  }

  #beginLeg(at: number, resumed: boolean | undefined): void {
    if (this.lastOutcome)
      this.#add({ kind: "paused", reason: this.lastOutcome.reason, from: this.lastOutcome.at, to: at });
    else if (resumed) this.#endOutage(at);
    else if (this.#takesSlot) this.#add({ kind: "queued", reason: "slot", from: this.cursor, to: at });
    else if (this.#followsAnother) this.#add({ kind: "queued", reason: "turn", from: this.cursor, to: at });
    this.cursor = Math.max(this.cursor, at);
    this.lastOutcome = undefined;
    this.pending = undefined;
    this.#isInLeg = true;
  }

  #release(at: number): void {
    if (this.hold) this.#add({ ...this.hold, to: at });
    this.hold = undefined;
  }

  #request({ startedAt, durationMs }: Timed, reason?: "fault" | "extraction" | "summary"): void {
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
    this.#stepSpans = [];
    this.openCalls.clear();
    const deferred = new Set(entry.deferred);
    for (const [index, { name }] of toolCalls.entries()) {
      const key = callKeys.ofStep(this.replyOffsets.length, index);
      this.openCalls.set(index, { key, tool: oneLine(name, 64), from: this.cursor, hasBegun: !deferred.has(index) });
    }
  }

  #begin(index: number, at: number): void {
    const call = this.openCalls.get(index);
    if (!call) return;
    // Format 1 did not say which calls were deferred, so this one may have been taken for one in flight.
    if (call.hasBegun && !call.waited) this.cutOff = this.cutOff.filter(({ key }) => key !== call.key);
    Object.assign(call, { waited: call.waited ?? { from: call.from, to: at }, from: at, hasBegun: true });
    this.cursor = Math.max(this.cursor, at);
  }

  #result({ index, startedAt, durationMs, waited, isError, code, text, cutOff, mail = 0 }: ResultEntry): void {
    this.messagesRead += mail;
    const call = this.openCalls.get(index);
    if (!call) return;
    const { key, tool } = call;
    const to = startedAt + durationMs;
    this.openCalls.delete(index);
    this.cursor = Math.max(this.cursor, to);
    const add = (span: Span): void => {
      if (mergeCall(this.#stepSpans, span, tool)) this.spans.push(span);
    };
    const reason = waited?.reason === "approval" ? "approval" : "unbegun";
    if (call.waited && (reason === "approval" || call.waited.to - call.waited.from >= leastWaitMs))
      add({ kind: "waiting", reason, ...call.waited });

    const from = Math.max(startedAt, call.from);
    if (cutOff === "unbegun") add({ kind: "waiting", reason, from: call.from, to });
    else if (cutOff) {
      const wasLost = this.cutOff.some((other) => other.key === key);
      if (!wasLost || to - call.from >= closingMs) this.cutOff.push({ key, tool, from: call.from, to });
    } else if (waited && !(reason === "approval" && call.waited)) add({ kind: "waiting", ...waited, from, to });
    else add({ kind: "tools", from, to });

    if (cutOff) return;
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

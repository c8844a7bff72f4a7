import type { JournalEntry, NoteKind, ReplyEntry, ResultEntry } from "../core/entries.ts";
import { type Message, type ToolCall, textParts, userMessage } from "../core/messages.ts";
import type { Outcome, RunSpec } from "../core/run.ts";
import { addUsage, noUsage, type Usage } from "../core/usage.ts";
import { type FinishedCall, WasteWatch } from "./waste.ts";

/** A reply whose calls do not all have results yet. */
export interface OpenStep {
  calls: readonly ToolCall[];
  results: (ResultEntry | undefined)[];
  missing: number;
  /** The calls that got their approval and began to run. */
  approved: number[];
  /** Whether the reply ran into its output cap, so that its last call may not be whole. */
  truncated: boolean;
}

export interface Leg {
  /** From 1. */
  index: number;
  startedAt: number;
  /** The time that earlier processes spent on it, each up to the last call that it finished. */
  spentMs: number;
  steps: number;
  toolCalls: number;
  /** The kinds of note that the model has had. */
  told: Set<NoteKind>;
  /** The replies of extraction passes. */
  drafts: string[];
  /** Why the leg before it stopped. */
  follows?: Outcome["stopReason"];
}

/** A run as its journal tells it. Live runs and recovered ones are built by the same `apply`. */
export class RunState {
  readonly spec: RunSpec;
  readonly messages: Message[];
  readonly calls: FinishedCall[] = [];
  /** All that the model has said. */
  readonly narrative: string[] = [];
  readonly usage: Usage = noUsage();
  readonly waste: WasteWatch | undefined;
  /** The places in the conversation of the notes that hand over workers' outcomes. */
  readonly deliveries: number[] = [];
  replies = 0;
  step: OpenStep | undefined;
  leg: Leg = newLeg(0, 0);
  /** How the model finished, while its last reply made no calls and nothing has been said since. */
  ending: ReplyEntry["finishReason"] | undefined;
  /** Set while the run rests between legs. */
  outcome: Outcome | undefined;
  /** What earlier outcomes have covered. */
  reported = { outcomes: 0, calls: 0, durationMs: 0 };
  mailRead = 0;
  /** Whether the model has been told that the budget is nearly spent, and not yet that it was raised. */
  hurried = false;
  /** The provider's own count for the conversation's first `messages`, the last of which is its reply. */
  measured: { tokens: number; messages: number; model: string | undefined } | undefined;
  #lastText = "";
  /** From when the latest process took the run up, to the end of its latest call. */
  #stint = { from: 0, to: 0 };

  private constructor(spec: RunSpec) {
    this.spec = spec;
    this.messages = [...(spec.history ?? []), userMessage(spec.task)];
    if (spec.kind === "worker") this.waste = new WasteWatch(spec.waste, !spec.waste && !spec.leg);
  }

  static fold(entries: readonly JournalEntry[]): RunState {
    const state = new RunState(specIn(entries));
    for (const entry of entries) state.apply(entry);
    return state;
  }

  /** The words that the model ended with, if it has ended. */
  get answer(): string {
    return (this.ending && this.#lastText) || "";
  }

  apply(entry: JournalEntry): void {
    if ("usage" in entry) addUsage(this.usage, entry.usage);
    if ("startedAt" in entry) this.#stint.to = entry.startedAt + entry.durationMs;
    switch (entry.type) {
      case "leg":
        this.leg.spentMs += this.#stint.to - this.#stint.from;
        this.#stint = { from: entry.at, to: entry.at };
        if (entry.resumed) return;
        this.leg = { ...newLeg(this.leg.index + 1, entry.at), follows: this.outcome?.stopReason };
        this.outcome = undefined;
        if (this.waste) this.waste.exhausted = false;
        return;
      case "reply":
        this.#reply(entry);
        return;
      case "draft":
        this.leg.drafts.push(entry.text);
        return;
      case "began":
        this.step?.approved.push(entry.index);
        return;
      case "result":
        this.#result(entry);
        return;
      case "note":
        if (entry.kind === "outcomes" || entry.kind === "carry-on") this.deliveries.push(this.messages.length);
        this.messages.push(userMessage(entry.text));
        this.ending = undefined;
        this.leg.told.add(entry.kind);
        this.leg.drafts = [];
        if (entry.kind === "last-call" || entry.kind === "carry-on") this.hurried = entry.kind === "last-call";
        if (entry.kind === "steering") this.mailRead++;
        if (entry.kind === "waste" && this.waste) this.waste.warnings = [];
        return;
      case "elision":
        for (const [position, text] of entry.pointers) {
          this.messages[position] = { ...(this.messages[position] as Message), content: textParts(text) } as Message;
          if (position < (this.measured?.messages ?? 0)) this.measured = undefined;
        }
        return;
      case "outcome":
        this.outcome = entry.outcome;
        this.reported = {
          outcomes: this.reported.outcomes + 1,
          calls: entry.outcome.toolCallsUsed,
          durationMs: entry.outcome.durationMs,
        };
        return;
    }
  }

  #reply({ message, finishReason, usage, model }: ReplyEntry): void {
    const calls = message.toolCalls;
    const spoke = message.text.trim() !== "";
    this.replies++;
    this.leg.steps++;
    this.#lastText = spoke ? message.text : "";
    if (spoke) this.narrative.push(message.text);
    // Providers refuse a history that holds an empty reply.
    if (spoke || calls.length > 0) this.messages.push(message);
    if (usage.input > 0) this.measured = { tokens: usage.total, messages: this.messages.length, model };
    if (calls.length === 0) this.ending = finishReason;
    else this.step = { calls, results: [], missing: calls.length, approved: [], truncated: finishReason !== "stop" };
  }

  /** Results are journalled as they come, and join the conversation together, in the order of their calls. */
  #result(entry: ResultEntry): void {
    const step = this.step as OpenStep;
    step.results[entry.index] = entry;
    if (--step.missing > 0) return;
    const finished = step.calls.map((call, index) => ({ call, result: step.results[index] as ResultEntry }));
    for (const { call, result } of finished) {
      this.calls.push({ call, result });
      this.messages.push({
        role: "tool",
        callId: call.id,
        toolName: call.name,
        content: textParts(result.text),
        isError: !!result.isError,
      });
    }
    this.leg.toolCalls += finished.length;
    this.waste?.observe(finished);
    this.step = undefined;
  }
}

export function specIn([start]: readonly JournalEntry[]): RunSpec {
  if (start?.type !== "start") throw new Error("A journal must begin with its start entry.");
  return start.spec;
}

function newLeg(index: number, startedAt: number): Leg {
  return { index, startedAt, spentMs: 0, steps: 0, toolCalls: 0, told: new Set(), drafts: [] };
}

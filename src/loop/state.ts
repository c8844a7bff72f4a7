import type { JournalEntry, NoteKind, ReplyEntry, ResultEntry } from "../core/entries.ts";
import { type Message, type Source, type ToolCall, textParts, userMessage } from "../core/messages.ts";
import { type Base, isResumable, type Outcome, type RunSpec } from "../core/run.ts";
import { addUsage, noUsage, type Usage } from "../core/usage.ts";
import { results } from "../core/wording.ts";
import { type FinishedCall, WasteWatch } from "./waste.ts";

/** An answer no longer than this, such as "Waiting for the workers.", has nothing that would be missed. */
const longestStopgap = 80;

/** A reply whose calls do not all have results yet. */
export interface OpenStep {
  calls: readonly ToolCall[];
  results: (ResultEntry | undefined)[];
  missing: number;
  /** The calls that must first wait, for a person or for other calls, and those of them that have begun since. */
  deferred: ReadonlySet<number>;
  began: Set<number>;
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
  /** How often a tool's lifecycle has sent the answer back. */
  mends: number;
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
  readonly sources: Source[] = [];
  readonly usage: Usage = noUsage();
  readonly waste: WasteWatch | undefined;
  /** The places in the conversation of the notes that hand over workers' outcomes. */
  readonly deliveries: number[] = [];
  replies = 0;
  /** The earlier turns that were still waiting for a person when it began. Undefined until a queued turn has begun. */
  overtaken: readonly string[] | undefined;
  step: OpenStep | undefined;
  leg: Leg = newLeg(0, 0);
  /** How the model finished, while its last reply made no calls and nothing has been said since. */
  ending: ReplyEntry["finishReason"] | undefined;
  /** Set while the run rests between legs. */
  outcome: Outcome | undefined;
  /** What earlier outcomes have covered. */
  reported = { outcomes: 0, calls: 0, narrative: 0, durationMs: 0 };
  /** What its last whole answer covered, which says nothing of a follow-up. */
  answered = { calls: 0, narrative: 0 };
  mailRead = 0;
  /** Whether the model has been told that the budget is nearly spent, and not yet that it was raised. */
  hurried = false;
  /** The provider's own count for the conversation's first `messages`, the last of which is its reply. */
  measured: { tokens: number; messages: number; model: string | undefined } | undefined;
  /** Whether the model has been asked again for an answer since it last made a call or gave one. */
  askedAgain = false;
  /** The mark of its latest change. A run that began before that may not be joined. */
  lastChange: string | undefined;
  /** When the model was last asked. It has read nothing that came later. */
  lastAskedAt = 0;
  /** The words that the model ended with, if it has ended. */
  answer = "";
  /** What it said beside its calls, since it last ended. */
  asides: string[] = [];
  /** The start of an answer that the provider broke off. */
  #pausedText = "";
  /** How many more messages there have been than summaries have left. */
  #dropped = 0;
  /** From when the latest process took the run up, to the end of its latest call. */
  #stint = { from: 0, to: 0 };

  constructor(spec: RunSpec) {
    this.spec = spec;
    this.messages = [
      ...(spec.history ?? []),
      spec.input ? { role: "user", content: spec.input } : userMessage(spec.task),
    ];
    this.lastChange = spec.lastChange;
    if (spec.kind === "worker") this.waste = new WasteWatch(spec);
  }

  /** Counts every message that the conversation has had, so it never goes back. */
  get position(): number {
    return this.#dropped + this.messages.length;
  }

  /** Puts an earlier conversation in front of its own, before any entry that refers to it. */
  inherit(earlier: RunState, { dropsOpenStep }: Pick<Base, "dropsOpenStep">): void {
    const { step } = earlier;
    const own = this.messages.splice(0);
    for (const message of earlier.messages) this.messages.push(message);
    if (step && dropsOpenStep) this.messages.pop();
    else if (step)
      for (const [index, call] of step.calls.entries()) this.messages.push(toolMessage(call, step.results[index]));
    this.messages.push(...own);
    for (const position of earlier.deliveries) this.deliveries.push(position);
    if (earlier.lastChange) this.#changed(earlier.lastChange);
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
        // What follows a whole answer is a follow-up, with an answer of its own.
        if (this.outcome && this.outcome.status !== "in_progress" && !isResumable(this.outcome.stopReason))
          this.#forgetAnswer();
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
        this.step?.began.add(entry.index);
        return;
      case "result":
        this.#result(entry);
        return;
      case "note":
        this.#note(entry.kind, entry.text);
        return;
      case "base":
        this.overtaken = entry.open ?? [];
        this.messages.splice(-1, 0, ...(entry.between ?? []));
        return;
      case "summary":
        if (!entry.messages) return;
        this.messages.splice(0, Infinity, ...entry.messages);
        this.#dropped = (entry.position ?? 0) + 1 - this.messages.length;
        this.deliveries.length = 0;
        this.measured = undefined;
        return;
      case "revision":
        if (this.answer)
          this.messages[this.messages.length - 1] = { role: "assistant", text: entry.text, toolCalls: [] };
        this.answer = entry.text;
        this.asides = [];
        this.narrative.splice(this.answered.narrative, Infinity, entry.text);
        return;
      case "elision":
        for (const [position, text] of entry.pointers) {
          // The place is one in a base that was not loaded, since nobody needs it or a summary follows.
          if (position >= this.messages.length) continue;
          this.messages[position] = { ...(this.messages[position] as Message), content: textParts(text) } as Message;
          if (position < (this.measured?.messages ?? 0)) this.measured = undefined;
        }
        return;
      case "outcome":
        this.outcome = entry.outcome;
        this.reported = {
          outcomes: this.reported.outcomes + 1,
          calls: entry.outcome.toolCallsUsed,
          narrative: this.narrative.length,
          durationMs: entry.outcome.durationMs,
        };
        return;
    }
  }

  #reply({ message, finishReason, usage, deferred, startedAt, model }: ReplyEntry): void {
    const calls = message.toolCalls;
    const spoke = message.text.trim() !== "";
    const text = this.#pausedText + (spoke ? message.text : "");
    const goesOn = finishReason === "paused" && calls.length === 0;
    this.replies++;
    this.leg.steps++;
    this.lastAskedAt = startedAt;
    if (message.sources) this.sources.push(...message.sources);
    this.#pausedText = goesOn ? text : "";
    if (spoke && finishReason !== "unmade-call") this.narrative.push(message.text);
    // Providers refuse a history that holds an empty reply.
    if (spoke || calls.length > 0 || goesOn) this.messages.push(message);
    if (usage.input > 0) this.measured = { tokens: usage.total, messages: this.messages.length, model };
    if (calls.length > 0) {
      const truncated = finishReason === "length" || finishReason === "budget";
      this.step = {
        calls,
        results: [],
        missing: calls.length,
        deferred: new Set(deferred),
        began: new Set(),
        truncated,
      };
      this.askedAgain = false;
      if (text) this.asides.push(text);
    } else if (!goesOn) {
      this.ending = finishReason;
      this.answer = finishReason === "unmade-call" ? "" : text;
    }
  }

  #forgetAnswer(): void {
    this.answered = { calls: this.calls.length, narrative: this.narrative.length };
    this.ending = undefined;
    this.answer = "";
    this.asides = [];
    this.askedAgain = false;
  }

  #note(kind: NoteKind, text: string): void {
    if (kind === "outcomes" || kind === "carry-on") this.deliveries.push(this.messages.length);
    this.messages.push(userMessage(text));
    // An answer that is set aside may have had the findings that the next one only refers to.
    if (kind === "retry") this.asides = [];
    else if (this.answer.length > longestStopgap) this.asides.push(this.answer);
    this.askedAgain = kind === "ask-again" || (this.askedAgain && !this.answer);
    this.ending = undefined;
    this.answer = "";
    this.leg.told.add(kind);
    this.leg.drafts = [];
    if (kind === "last-call" || kind === "carry-on") this.hurried = kind === "last-call";
    if (kind === "steering") this.mailRead++;
    if (kind === "mend") this.leg.mends++;
    if (kind === "waste" && this.waste) this.waste.warnings = [];
  }

  /** Results are journalled as they come, and join the conversation together, in the order of their calls. */
  #result(entry: ResultEntry): void {
    const step = this.step as OpenStep;
    step.results[entry.index] = entry;
    if (entry.mail !== undefined) {
      this.mailRead += entry.mail;
      this.leg.told.add("steering");
    }
    if (entry.changed?.surely) this.#changed(entry.changed.mark);
    if (--step.missing > 0) return;
    const finished = step.calls.map((call, index) => ({ call, result: step.results[index] as ResultEntry }));
    for (const { call, result } of finished) {
      this.calls.push({ call, result });
      // Counted only now, so that what a reply joins never depends on which of its parallel calls finished first.
      if (result.changed) this.#changed(result.changed.mark);
      this.messages.push(toolMessage(call, result));
    }
    this.leg.toolCalls += finished.length;
    this.waste?.observe(finished);
    this.step = undefined;
  }

  #changed(mark: string): void {
    if (mark > (this.lastChange ?? "")) this.lastChange = mark;
  }
}

/** A call with no result yet is one that a later turn has overtaken. */
function toolMessage({ id, name }: ToolCall, result: ResultEntry | undefined): Message {
  const content = [...textParts(result?.text ?? results.stillOpen), ...(result?.files ?? [])];
  return { role: "tool", callId: id, toolName: name, content, isError: !!result?.isError };
}

function newLeg(index: number, startedAt: number): Leg {
  return { index, startedAt, spentMs: 0, steps: 0, toolCalls: 0, told: new Set(), mends: 0, drafts: [] };
}

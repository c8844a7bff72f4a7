import type { RefusalCode } from "./errors.ts";
import type { AssistantMessage, Message, Part } from "./messages.ts";
import type { FinishReason } from "./model.ts";
import type { Base, Outcome, RunSpec } from "./run.ts";
import type { TextSize } from "./text.ts";
import type { Usage } from "./usage.ts";

export interface Timed {
  startedAt: number;
  durationMs: number;
}

interface ModelCall extends Timed {
  /** The model that was called. Format 1 has none. */
  model?: string;
}

/** A model's reply, as the journal keeps it. */
export interface ReplyEntry extends ModelCall {
  type: "reply";
  message: AssistantMessage;
  /** `budget` is a reply that ran into a cap which the budget had lowered, and `interrupted` what listeners had seen of one. */
  finishReason: FinishReason | "budget" | "interrupted";
  /** That cap. */
  cap?: number;
  /** The calls that must first wait, for a person or for other calls. All others begin as soon as this is stored. */
  deferred?: number[];
  usage: Usage;
}

/** What a call waited for, without holding a slot. */
export type WaitReason = "worker" | "join" | "collect" | "leg" | "approval";

/** A tool call's result, as the journal keeps it. */
export interface ResultEntry extends Timed {
  type: "result";
  /** The call's place in the latest reply. */
  index: number;
  text: string;
  /** The files that come after the text. */
  files?: readonly Part[];
  isError?: true;
  code?: RefusalCode;
  /** Where a long result is banked, and how long it is. `text` is then only its head. */
  artifactId?: string;
  bankedSize?: TextSize;
  /** Waiting and checklist calls, which say nothing about waste. */
  bookkeeping?: true;
  /** Whether the call changed things. Its mark sorts among the ids of runs. Only a marked tool does so `surely`. */
  changed?: { surely: boolean; mark: string };
  /** How many messages of its mail it is made of, as the answer to a question is. */
  mail?: number;
  /** Set if a crash or a cancellation took the place of the result. A call that had begun may have taken effect. */
  cutOff?: "begun" | "unbegun";
  waited?: { reason: WaitReason; runId?: string };
}

/** Why the runtime added a message to a conversation. */
export type NoteKind =
  | "steering"
  | "wrap-up"
  | "waste"
  | "outcomes"
  | "last-call"
  | "carry-on"
  /** The last reply was no answer: it was empty, or a tool call written as text. */
  | "ask-again"
  /** The answer before it is set aside, for the note that follows. */
  | "not-shown"
  /** A `beforeAnswer` hook sent the answer back. */
  | "retry"
  /** A tool's lifecycle did, as for a conflict. */
  | "mend";

/** A run's journal is a list of these, and its whole state is a fold over them. */
export type JournalEntry =
  | { type: "start"; at: number; spec: RunSpec }
  /** The run got its slot: for a new leg, or, with `resumed`, to go on with one that a crash or a restart cut off. */
  | { type: "leg"; at: number; resumed?: true }
  | ReplyEntry
  /** A request that gave no reply. */
  | ({ type: "fault"; error: string; usage: Usage } & ModelCall)
  /** A reply to an extraction pass, which is no part of the conversation. */
  | ({ type: "draft"; text: string; usage: Usage } & ModelCall)
  /** The next model call has to wait. */
  | { type: "held"; at: number; reason: "rate-limit" | "budget" | "retry" }
  /** That wait is over. */
  | { type: "released"; at: number }
  /** A deferred call is about to run. */
  | { type: "began"; at: number; index: number }
  | ResultEntry
  /** Words from the runtime or a person, which the model reads as a user message. */
  | { type: "note"; at: number; kind: NoteKind; text: string }
  /**
   * A turn that had to wait for those before it learns here what it goes on from. `between` is what else has
   * been said since, and `open` are the earlier turns that it has overtaken.
   */
  | { type: "base"; at: number; base?: Base; between?: Message[]; open?: string[] }
  /** With `messages`, these take the place of the whole conversation, which had reached `position`. */
  | ({ type: "summary"; text?: string; usage: Usage; messages?: Message[]; position?: number } & ModelCall)
  /** A hook put this in the place of the model's answer. */
  | { type: "revision"; at: number; text: string }
  /** Tool results, by their place in the conversation, gave way to pointers. */
  | { type: "elision"; at: number; pointers: [position: number, text: string][] }
  | { type: "outcome"; at: number; outcome: Outcome };

export function specIn([start]: readonly JournalEntry[]): RunSpec {
  if (start?.type !== "start") throw new Error("A journal must begin with its start entry.");
  return start.spec;
}

/** The earlier conversation that a journal needs. A summary has taken its place, so with one it needs none. */
export function baseIn(entries: readonly JournalEntry[]): Base | undefined {
  if (entries.some((entry) => entry.type === "summary" && entry.messages)) return undefined;
  return specIn(entries).base ?? entries.find((entry) => entry.type === "base")?.base;
}

/** The entry that holds a text, if one does. With no `runId`, it is in the journal of the run that asks. */
export type Places = (text: string) => { seq: number; runId?: string } | undefined;

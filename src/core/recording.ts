import { createHash } from "node:crypto";
import type { ReplyEntry } from "./entries.ts";
import type { ApprovalDecision, ApprovalRequest, Question } from "./events.ts";
import type { TextPart, ToolCall } from "./messages.ts";
import type { ToolDescription } from "./model.ts";
import type { AgentRunStatus } from "./run.ts";

/** Stands in a recorded message for a file that is not text. */
export function fileDigest(bytes: Uint8Array): string {
  return `(${bytes.length} bytes, sha256 ${createHash("sha256").update(bytes).digest("hex").slice(0, 20)})`;
}

/** What a request puts to a person, in one text. */
export function askedIn(request: ApprovalRequest | Question): string {
  return "question" in request ? request.question : `${request.toolName} ${JSON.stringify(request.input)}`;
}

/** A file that the run at the root was given. `data` is its bytes in base64. */
export interface ExportedFile {
  type: "file";
  mediaType: string;
  filename?: string;
  data: string;
}

/** All that was said in a tree, as JSON that `replayModel` plays back. */
export interface ExportedTree {
  format: 1;
  /** What the run at the root was asked. */
  input: string | (TextPart | ExportedFile)[];
  /** How it ended, if it has. */
  result?: { status: AgentRunStatus; content: string };
  /** Each tool that was on offer, once. */
  tools: ToolDescription[];
  /** What people were asked, and what they replied. A question's answer is the `reason`. */
  replies: ({ asked: string } & ApprovalDecision)[];
  /** Oldest first. */
  runs: ExportedRun[];
}

/** One run of an exported tree. */
export interface ExportedRun {
  runId: string;
  workerId?: string;
  agentId: string;
  system: string;
  /** Set if its tools may have added paragraphs to `system`. Those are not stored. */
  systemGoesOn?: true;
  task: string;
  /** Its tools, by their places in the tree's list. Absent if the host that exported it did not have them. */
  tools?: number[];
  calls: ExportedCall[];
}

/** One call of a model. One that failed and was made again is left out. */
export interface ExportedCall {
  /** What the request held since the reply before it. Absent for a call beside the conversation, as to extract data. */
  sent?: ExportedMessage[];
  reply: { text: string; toolCalls: ToolCall[]; finishReason: ReplyEntry["finishReason"] };
  /** Set if the run ended on this call with no reply: by the provider's `error`, or else by being cancelled. */
  unanswered?: { error?: string };
  usage: { input: number; output: number; cachedInput: number };
  /** In milliseconds from the start of the tree. */
  from: number;
  to: number;
}

/** One message of a request. */
export interface ExportedMessage {
  role: "user" | "assistant" | "tool";
  text: string;
  toolName?: string;
  /** Set on a message that a person or the clock put in, which a replay need not repeat. */
  optional?: true;
}

/** Where the messages begin that are new at a run's call. The results before a fork's task are its caller's. */
export function startOfNew(messages: readonly { role: string }[], isFirstCall: boolean): number {
  return messages.findLastIndex(({ role }) => (isFirstCall ? role !== "user" : role === "assistant")) + 1;
}

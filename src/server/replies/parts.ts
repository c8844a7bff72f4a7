// What a reply is made of. The parts of one model call share a `step`.
import type { ApprovalDecision, ApprovalRequest, Question } from "../../core/events.ts";
import type { FilePart, Source } from "../../core/messages.ts";
import type { AgentRunStatus } from "../../core/run.ts";

/** The `data` of a message's `data-worker` part, which is updated in place as the worker goes on. */
export interface WorkerProgress {
  agentId: string;
  /** The first words of its task. */
  label: string;
  /** 1 for a worker of the turn itself, and 2 for that worker's own. */
  depth: number;
  status: "queued" | "running" | "paused" | "cancelled" | Exclude<AgentRunStatus, "in_progress">;
  toolCalls: number;
  /** The tool that it called last. */
  lastTool?: string;
}

export interface Words {
  kind: "text" | "reasoning";
  step: number;
  /** It begins again from nothing when a model call is retried. */
  text: string;
  isDone: boolean;
  /** It was an answer, and the model was given more to read and told to write it again. */
  isSetAside?: boolean;
}

export type CallEnding = { output: unknown } | { errorText: string } | { denied: true };

export interface Call {
  kind: "call";
  step: number;
  id: string;
  name: string;
  input: unknown;
  /** What a person has been asked about it. */
  request?: ApprovalRequest | Question;
  decision?: ApprovalDecision;
  ending?: CallEnding;
}

export interface Attachment {
  kind: "file";
  step: number;
  file: FilePart;
  /** A `data:` URL, once the bytes have been read. */
  url?: string;
}

export interface Citation {
  kind: "source";
  step: number;
  source: Source;
}

export interface Worker {
  kind: "worker";
  step?: undefined;
  id: string;
  progress: WorkerProgress;
}

/** A message that joined the turn while it was at work. */
export interface Steering {
  kind: "steering";
  step?: undefined;
  id: string;
  message: string;
}

export type ReplyPart = Words | Call | Attachment | Citation | Worker | Steering;

export function standingText({ text, isSetAside }: Words): string {
  return isSetAside ? "" : text;
}

export function isAsking({ request, decision, ending }: Call): boolean {
  return !!request && !decision && !ending;
}

export function isQuestion(request: Call["request"]): request is Question {
  return !!request && "question" in request;
}

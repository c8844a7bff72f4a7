import type { FinishReason, ToolChoice } from "../core/model.ts";
import type { ScriptedFile, ScriptedMessage } from "./message.ts";

// biome-ignore lint/suspicious/noExplicitAny: a test knows the shape that it expects, and should not have to cast
type Loose = any;

/** A tool's result, as a script reads it. */
export interface ScriptedToolResult {
  toolName: string;
  text: string;
  /** Present only on an error or a refusal. */
  isError?: true;
  /** `text` parsed, or undefined if it is not JSON. */
  json: Loose;
}

/** One model call, in the same shape whichever way it arrived. */
export interface ScriptedRequest {
  /** The model id, without its provider. */
  model: string;
  /** Empty when there is no system prompt. */
  system: string;
  /** The first user message. */
  task: string;
  /** The assistant messages so far, so 0 on a conversation's first call. */
  step: number;
  messages: ScriptedMessage[];
  /** The names of the tools on offer. */
  tools: string[];
  /** The results that follow the last assistant message. */
  toolResults: ScriptedToolResult[];
  /** The text of the last message. */
  lastText: string;
  /** The images and documents of the whole conversation, in order. */
  files: ScriptedFile[];
  stream: boolean;
  maxOutputTokens: number | undefined;
  forbidTools: boolean;
  toolChoice: ToolChoice;
  /** The level of reasoning that was asked for, if any. */
  reasoning: string | undefined;
  /** The provider's own entry of `providerOptions`. The server gives every field that it does not know. */
  providerOptions: Record<string, unknown>;
  /** The server's parsed request body, or the model object's call options. */
  body: Loose;
  /** Aborts when the client goes away before the reply is complete. */
  signal: AbortSignal;
}

/** A tool call in a scripted answer. */
export interface ScriptedToolCall {
  name: string;
  /** Sent as JSON. Default `{}`. */
  input?: unknown;
  /** Sent as it stands in place of `input`, so it may be malformed. */
  arguments?: string;
  id?: string;
}

/** A reply that the model gives. */
export interface ScriptedAnswer {
  text?: string;
  reasoning?: string;
  toolCalls?: readonly ScriptedToolCall[];
  /** Sent with the first tool call, as Gemini does, and required back. */
  thoughtSignature?: string;
  finishReason?: Exclude<FinishReason, "paused" | "unmade-call">;
  /** Replaces the counted tokens, and may state a cost as a provider would. `null` reports none. */
  usage?: { input?: number; output?: number; cachedInput?: number; cacheWrite?: number; costUsd?: number } | null;
  delayMs?: number;
  /** The characters in each streamed chunk. Default 16. */
  chunkChars?: number;
  chunkDelayMs?: number;
  /** Sends the calls with no ids, as some servers do. */
  omitCallIds?: boolean;
  /** Streams every call with index 0, as some servers do. */
  zeroCallIndexes?: boolean;
}

/** A provider's error, in place of a reply. */
export interface ScriptedError {
  error: { status: number; message?: string; code?: string; retryAfterMs?: number };
  delayMs?: number;
}

/** Headers and one chunk, and then silence, a connection reset or an early end. */
export interface ScriptedFault {
  fault: "stall" | "reset" | "truncate";
  /** What the one chunk says. */
  text?: string;
  delayMs?: number;
}

/** What a script answers to one request. A string is an answer with that text. */
export type Reply = string | ScriptedAnswer | ScriptedError | ScriptedFault;

/** Chooses the reply to a request. It may wait, and so hold that request open. */
export type ScriptFunction = (request: ScriptedRequest) => Reply | Promise<Reply>;

/** A list is used up in the order that requests arrive. A function answers any number of them. */
export type Script = readonly (Reply | ScriptFunction)[] | ScriptFunction;

/** The options that the scripted model and the scripted server share. */
export interface ScriptOptions {
  /** A request whose input and output cap pass this many tokens gets OpenAI's overflow error. */
  contextWindow?: number;
  /** `false` leaves `requests` empty, so that memory stays flat under load. */
  record?: boolean;
}

/** Running counts of the requests that a script has had. */
export interface ScriptStats {
  /** Every request, however it ended. */
  requests: number;
  /** The tokens of the replies that were sent to their end. */
  inputTokens: number;
  outputTokens: number;
  active: number;
  maxActive: number;
  /** The requests whose client went away first. */
  aborted: number;
  /** Why each invalid request was refused. */
  refused: string[];
}

/** What a test can ask of a scripted model or server afterwards. */
export interface ScriptRecord {
  readonly requests: readonly ScriptedRequest[];
  readonly stats: Readonly<ScriptStats>;
  /** Throws if a step is unused, a request was unexpected or invalid, or the script threw. */
  assertDone(): void;
}

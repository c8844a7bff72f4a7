import { LegateError } from "./errors.ts";
import type { AssistantMessage, FilePart, Message } from "./messages.ts";
import type { JsonSchema } from "./schema.ts";

export interface ToolDescription {
  name: string;
  description: string;
  parameters: JsonSchema;
  /** Set for a tool that its provider defines, such as `anthropic.web_search_20250305`. Other providers never see it. */
  hosted?: { id: string; args: Record<string, unknown> };
}

/** How much a model thinks before it answers. */
export type Reasoning = "provider-default" | "none" | "minimal" | "low" | "medium" | "high" | "xhigh";

/** Whether a model may, must or must not call a tool, or which one it must call. */
export type ToolChoice = "auto" | "none" | "required" | { type: "tool"; toolName: string };

/** Settings that go to the model, with the meanings that they have in the AI SDK. */
export interface CallSettings {
  reasoning?: Reasoning;
  /** Options for each provider, under its name. A chat-completions server gets its entry as fields of the request. */
  providerOptions?: Record<string, Record<string, unknown>>;
  toolChoice?: ToolChoice;
}

export interface ModelRequest extends CallSettings {
  /** The run that makes the call. */
  runId?: string;
  system: string | undefined;
  /** Valid as it stands: each call is followed at once by its result. A user message may follow any message. */
  messages: readonly Message[];
  /** Never changed once made, and shared between runs that have the same tools. */
  tools: readonly ToolDescription[];
  /** Keeps the tools in the request, so that caches still hit, but asks for text. It overrides `toolChoice`. */
  forbidTools?: boolean;
  /** A hard cap on all output, reasoning included: budgets rely on it. */
  maxOutputTokens?: number;
  temperature?: number;
  /** Gives the bytes behind a file part of `messages`, in base64. */
  readFile?(id: string): Promise<string>;
  /** The longest silence to bear, before the first byte or between two, if the user has chosen one. */
  stallTimeoutMs?: number;
  signal: AbortSignal;
  /** Whether the tree was begun with `stream`. This alone decides which method of a model object is called. */
  stream?: boolean;
  /** Giving it changes nothing about the call. A reply that comes in one piece is one delta. */
  onDelta?: (kind: "text" | "reasoning", text: string) => void;
  /** The same for requests that share a prefix, so that a provider can send them to one cache. It is sent as it is. */
  cacheKey?: string;
  /**
   * Called at most once, when a successful response begins and the provider's cache holds the prompt. Giving it makes a
   * named model stream, so that the start can be seen. A model object that is not streamed calls it with its reply.
   */
  onResponseStart?: () => void;
}

export interface TokenUsage {
  /** All input, cached or not. */
  input: number;
  /** All output, reasoning included. */
  output: number;
  /** The part of `input` that was read from the provider's cache. */
  cachedInput: number;
  /** The part of `input` that was written to the provider's cache, where that is billed apart. */
  cacheWrite?: number;
}

export type FinishReason =
  | "stop"
  | "length"
  | "content-filter"
  /** The provider broke off a long turn, and expects to be asked to go on. */
  | "paused"
  /** The model wrote a tool call as text, so no call was made. */
  | "unmade-call";

export interface ModelReply {
  message: AssistantMessage;
  /** `stop` also covers a reply that ends in tool calls. */
  finishReason: FinishReason;
  /** Absent when the provider reported none. */
  usage?: TokenUsage;
  /** What the provider says that it charged, where it says so. */
  costUsd?: number;
}

/** What is known of a model without calling it. */
export interface ModelTraits {
  /** Set if the provider caches prefixes: the shortest that it keeps, and how long it keeps one after its last use. */
  cache?: { minTokens: number; ttlMs: number };
  /** The price of a token that is written to the cache, as a multiple of the price of plain input. */
  cacheWriteFactor: number;
  /** Whether reasoning is billed on top of `maxOutputTokens`, so that the cap does not bound it. */
  reasoningOutsideCap: boolean;
  /** The most input tokens that the provider counts for a file. */
  fileTokens(file: FilePart): number;
}

/** One request for each `call`: retries, budgets and back-off are the loop's. */
export interface Model {
  /** `provider/model-id`. */
  readonly name: string;
  readonly traits: ModelTraits;
  /** The base URL, with no credentials in it. A model object does not tell its own. */
  readonly address?: string | undefined;
  /** The same for models that share an address and a key, and so a rate limit. It is safe to store. */
  readonly keyId?: string | undefined;
  /** Rejects with a `ModelError`, or with anything once `signal` has aborted. */
  call(request: ModelRequest): Promise<ModelReply>;
  /** Stops whatever it still does elsewhere for a conversation that has ended. Never rejects. */
  abandon?(messages: readonly Message[]): Promise<void>;
}

/** Why a model call failed, which decides whether and how it is tried again. */
export type ModelFault =
  /** A 429 that waiting can cure. */
  | "rate-limit"
  /** 408, 5xx, or an overload: the provider did no work. */
  | "unavailable"
  /** No connection was made, so the provider saw nothing. */
  | "unreachable"
  /** A reset, or a reply that broke off: the provider may have billed it. */
  | "broken"
  | "stalled"
  /** The calls in flight share one context window, and together do not fit it. Alone, it is an overflow. */
  | "crowded"
  /** No credit is left, or a quota is spent for longer than a job can wait. */
  | "quota"
  /** The conversation does not fit the context window. */
  | "overflow"
  /** The provider refused a parameter, and the model has changed how it asks: call again at once. */
  | "adapted"
  /** No retry can cure it. */
  | "fatal";

export class ModelError extends LegateError {
  readonly fault: ModelFault;
  readonly retryAfterMs: number | undefined;
  /** The provider's own words, with secrets masked, if it may have objected to something in the request. */
  readonly refusal: string | undefined;

  constructor(fault: ModelFault, message: string, retryAfterMs?: number, refusal?: string) {
    super("provider-error", message);
    this.fault = fault;
    this.retryAfterMs = retryAfterMs;
    this.refusal = refusal;
  }
}

/** An AI SDK language model of specification v3 or v4, typed loosely so that either version's package fits. */
export interface LanguageModelObject {
  readonly specificationVersion: "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

/** Stands for a remote agent. Nothing may take its place, and it costs this host nothing. */
export interface RemoteModelObject extends LanguageModelObject {
  readonly remote: Model;
}

export function remoteIn(choice: ModelChoice | undefined): Model | undefined {
  return typeof choice === "object" && choice.provider === "a2a" ? (choice as RemoteModelObject).remote : undefined;
}

/** `"provider/model-id"`, one of the host's aliases, or a model object. */
export type ModelChoice = string | LanguageModelObject;

/** Chat completions, OpenAI's Responses, Anthropic's Messages or Google's Gemini API. */
export type ProviderApi = "chat" | "responses" | "messages" | "gemini";

/** A server of models. */
export interface ProviderOptions {
  baseURL: string;
  /** The API that the server speaks. Default "chat". */
  api?: ProviderApi;
  apiKey?: string;
  headers?: Record<string, string>;
  /** What errors call the address and the key, where a program's users set them through flags or variables. */
  settingNames?: { baseURL?: string; apiKey?: string };
}

/** A model's limits and prices. What is given here overrides what Legate knows. */
export interface ModelInfo {
  contextWindow?: number;
  /** The most that one call may write under a token or cost budget. */
  maxOutputTokens?: number;
  /** USD a million tokens, as are the other prices. */
  inputPrice?: number;
  outputPrice?: number;
  /** Defaults to `inputPrice`. */
  cachedInputPrice?: number;
  /** Defaults to `inputPrice`, or 1.25 times that for Claude and for GPT-5.6 and later. */
  cacheWritePrice?: number;
  /** The provider's rate limits for your key. Calls wait so as to keep within them. */
  requestsPerMinute?: number;
  tokensPerMinute?: number;
}

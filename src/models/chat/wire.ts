// The parts of a chat-completions response that we read. Servers leave out or null any of them.

type Maybe<Value> = Value | null | undefined;

export interface WireCall {
  index?: Maybe<number>;
  id?: Maybe<string | number>;
  function?: Maybe<{ name?: Maybe<string>; arguments?: unknown }>;
  extra_content?: unknown;
}

export interface WirePart {
  type?: string;
  text?: Maybe<string>;
  refusal?: Maybe<string>;
  thinking?: Maybe<string | WirePart[]>;
}

export interface ReasoningDetail {
  type?: string;
  index?: number;
  text?: Maybe<string>;
  summary?: Maybe<string>;
  signature?: Maybe<string>;
  [field: string]: unknown;
}

/** A whole message, or a stream's addition to one. */
export interface WireMessage {
  content?: Maybe<string | WirePart[]>;
  refusal?: Maybe<string>;
  reasoning_content?: Maybe<string>;
  reasoning?: Maybe<string>;
  reasoning_details?: Maybe<ReasoningDetail[]>;
  extra_content?: unknown;
  tool_calls?: Maybe<WireCall[]>;
  annotations?: Maybe<{ url_citation?: Maybe<{ url?: unknown; title?: unknown }> }[]>;
}

export interface WireUsage {
  prompt_tokens?: unknown;
  completion_tokens?: unknown;
  total_tokens?: unknown;
  prompt_tokens_details?: Maybe<{ cached_tokens?: unknown; cache_write_tokens?: unknown }>;
  prompt_cache_hit_tokens?: unknown;
  cached_tokens?: unknown;
  cache_creation_input_tokens?: unknown;
}

export interface WireChoice {
  message?: Maybe<WireMessage>;
  delta?: Maybe<WireMessage>;
  finish_reason?: Maybe<string>;
  native_finish_reason?: Maybe<string>;
  error?: unknown;
}

/** A whole response, or one event of a stream. */
export interface WireResponse {
  object?: string;
  choices?: Maybe<WireChoice[]>;
  usage?: Maybe<WireUsage>;
  x_groq?: Maybe<{ usage?: Maybe<WireUsage> }>;
  error?: unknown;
}

import { isRecord, parseJson } from "../core/json.ts";
import type { ModelFault } from "../core/model.ts";
import { head } from "../core/text.ts";

export type ResponseHeaders = Record<string, string | string[] | undefined>;

/** A provider's own account of a failure. */
export interface Complaint {
  /** Absent when it came inside a reply that began as a success. */
  status?: number | undefined;
  headers?: ResponseHeaders | undefined;
  body: string;
}

export interface Diagnosis {
  fault: ModelFault;
  /** What a fatal complaint is about, where there is a mend to offer. */
  topic?: "key" | "quota" | "address";
  /** Not yet bounded or redacted. */
  words: string;
  retryAfterMs?: number | undefined;
}

/** Further on, a body is only an echo of the request, which may well speak of context windows. */
const searchedChars = 2_000;

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join("|"), "i");

const overflow = anyOf(
  /context_length_exceeded|exceeds? (the |your |model's )*(maximum )?context (window|length|limit)/, // OpenAI, Anthropic, Ollama
  /maximum (context|prompt) length|longer than the (maximum model|model's context) length/, // vLLM, DeepSeek, OpenRouter, Mistral, xAI
  /(prompt|input) (is )?too long|request_too_large/, // Anthropic, Bedrock
  /input token count.{0,40}exceeds the maximum/, // Gemini
  /exceed_context_size|context size has been exceeded/, // llama.cpp
  /no user query found in messages/, // Ollama, once it has cut the start of a conversation away
  /(greater|longer|larger) than (the )?max_(model|seq)_len|input tokens? .{0,40}must be <=|inputs\W* tokens \+ /, // vLLM, TGI
  /prompt token count of \d+ exceeds|range of input length|input length .{0,30}exceeds|max_prompt_tokens_exceeded/, // Copilot, Alibaba
  /context[ _-]?(window|length|size|limit)?[ _-]?(is |was )?(exceed|overflow|full|too (small|long))/,
  /(exceed\w*|too (long|large) for|not fit( in(to)?)?|beyond) .{0,40}context (window|length|size|limit)/,
  /(prompt|input|conversation|messages?) (tokens? |length |size )?(is |are |was )?(too (long|large)|exceeds? (the )?(max|configured|model))/,
  /token limit exceeded|too many (input |prompt )?tokens|exceeds? .{0,20}token limit/,
  /request body too large|exceeds? max message tokens|max_tokens must be at least 1, got -/, // GitHub Models, Doubao, vLLM
  /(input tokens|sequence length) \d+ (cannot )?exceed|max(imum)?[ _]seq(uence)?[ _]len(gth)? (is|of) \d/, // watsonx, and others
  /reduce the length of the messages|greater than the context length|exceeded model token limit/, // Groq, LM Studio, Moonshot
);
/** llama.cpp's slots share one context, and this is what each call gets when they do not fit it together. */
const crowded = /context size has been exceeded|failed to find (a memory slot|free space in the KV cache)/i;
/** One request that is larger than a whole minute's allowance: only a shorter one can pass. */
const overRate = /request too large for/i;
const spentQuota = anyOf(
  /insufficient[_ ](quota|balance|credits|funds)|billing_(hard_limit|not_active)|exceeded_current_quota/,
  /credit_balance_exhausted|usage_limit_exceeded|spend_limit|spending (cap|limit)/,
  /credit balance is too low|specified (workspace )?API usage limits|credits are depleted/,
  /(out of|no|available|enough) credits|budget (has been |was )?exceeded|budget_exceeded|key limit exceeded/,
  /"quotaId":\s*"[^"]*PerDay|free-models-per-day|, limit: 0\b/,
);
const badKey = /API_KEY_INVALID|invalid_api_key|authentication_error|API key (not valid|expired)/i;
const rateLimited = /rate[_ ]limit|too many requests|throttl|please wait before|RESOURCE_EXHAUSTED/i;
const badRequest = /invalid_request|invalid_prompt|BadRequest|INVALID_ARGUMENT|permission_error|not_found_error/i;
/** Their status misleads: llama.cpp's 500 for tools that are switched off, and OpenRouter's 403 for moderation. */
const incurable = /requires --jinja|input was flagged/;
/** The server could not parse the tool call that its own model wrote. Another try may write a better one. */
const badGeneration = /tool_use_failed|output_parse_failed/;

export function diagnose({ status, headers = {}, body }: Complaint): Diagnosis {
  const json = parseJson(body);
  const words = wordsOf(json) || pageText(body);
  const code = status ?? statusWithin(json);

  const retryAfterMs = retryAfter(headers, body);

  if (badGeneration.test(body)) return { fault: "broken", words };
  // OpenRouter holds back credit for calls in flight, and says when it will be free again.
  if (code === 402 && retryAfterMs !== undefined) return { fault: "rate-limit", words, retryAfterMs };
  if (code === 402 || spentQuota.test(body)) return { fault: "quota", topic: "quota", words };
  if (incurable.test(words)) return { fault: "fatal", words };
  if (code === 401 || code === 403 || badKey.test(body)) return { fault: "fatal", topic: "key", words };
  if (overRate.test(words)) return { fault: "overflow", words };
  if (code === 429 || (code === undefined && rateLimited.test(body)))
    return { fault: "rate-limit", words, retryAfterMs };
  if (code !== 400 && crowded.test(words)) return { fault: "crowded", words };
  if (code === 413 || overflow.test(head(body, searchedChars))) return { fault: "overflow", words };
  if (code === undefined) return { fault: badRequest.test(body) ? "fatal" : "broken", words };
  // Once a reply has begun, the provider may have billed it.
  if (code === 408 || code >= 500) return { fault: status ? "unavailable" : "broken", words, retryAfterMs };
  return code < 400 || code === 404 || code === 405
    ? { fault: "fatal", topic: "address", words }
    : { fault: "fatal", words };
}

function wordsOf(json: unknown, depth = 0): string {
  if (typeof json === "string") return json;
  if (depth > 4) return "";
  if (Array.isArray(json)) return wordsOf(json[0], depth + 1);
  if (!isRecord(json)) return "";
  const [words = ""] = [json.message, json.error, json.detail, json.response]
    .map((field) => wordsOf(field, depth + 1))
    .filter(Boolean);
  // OpenRouter says only "Provider returned error", and keeps the cause here.
  const raw = isRecord(json.metadata) ? json.metadata.raw : undefined;
  return typeof raw === "string" ? `${words}: ${wordsOf(parseJson(raw), depth + 1) || raw}` : words;
}

/** Gateways answer with web pages, whose title says it all. */
function pageText(body: string): string {
  if (!body.trimStart().startsWith("<")) return body;
  return /<title[^<>]*>([^<]+)/i.exec(body)?.[1] ?? body.replace(/<[^<>]*>/g, " ");
}

function statusWithin(json: unknown): number | undefined {
  if (!isRecord(json)) return undefined;
  const error = isRecord(json.error) ? json.error : json;
  return [error.code, error.status, error.status_code, error.statusCode]
    .map(Number)
    .find((code) => code >= 400 && code < 600);
}

function retryAfter(headers: ResponseHeaders, body: string): number | undefined {
  const header = String(headers["retry-after"]);
  const waits = [
    Number.parseFloat(String(headers["retry-after-ms"])),
    Number(header || undefined) * 1000,
    // By the server's own clock, where it tells it.
    /[a-z]/i.test(header)
      ? Math.max(0, Date.parse(header) - (Date.parse(String(headers.date)) || Date.now()))
      : Number.NaN,
    Number(/"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1]) * 1000,
  ];
  const wait = waits.find((ms) => Number.isFinite(ms) && ms >= 0);
  return wait === undefined ? undefined : Math.round(wait);
}

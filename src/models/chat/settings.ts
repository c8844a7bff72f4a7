import { wellFormedJson } from "../json.ts";
import type { WireRequest } from "../wire.ts";
import type { Dialect } from "./dialect.ts";

/** The conversation and its form are ours, and several choices would each be billed. */
const reserved = ["model", "messages", "tools", "stream", "n"];
const capFields = ["max_tokens", "max_completion_tokens", "n_predict"];
/** The AI SDK's names for the options of a chat-completions server that it does not pass on as they are. */
const renamed = new Map([
  ["reasoningEffort", "reasoning_effort"],
  ["textVerbosity", "verbosity"],
]);

export interface Extras {
  streamed: boolean;
  hasTools: boolean;
  cacheKey: string | undefined;
  /** The provider's entry of `providerOptions`. */
  options: Record<string, unknown> | undefined;
}

/** The end of a request's body, from after its tools. */
export function encodeSettings(request: WireRequest, dialect: Dialect, extras: Extras): string {
  const { maxOutputTokens: cap, reasoning = "provider-default" } = request;
  const sendsEffort = reasoning !== "provider-default" && !dialect.refusedEfforts?.includes(reasoning);
  const toolChoice = extras.hasTools && toolChoiceOf(request);
  const fields: Record<string, unknown> = {};
  if (toolChoice) fields.tool_choice = toolChoice;
  // The older name comes first, because a server that does not know the newer one ignores it and caps nothing.
  if (cap !== undefined) fields[dialect.maxCompletionTokens ? "max_completion_tokens" : "max_tokens"] = cap;
  if (request.temperature !== undefined && !dialect.noTemperature) fields.temperature = request.temperature;
  if (sendsEffort) fields.reasoning_effort = reasoning;
  if (extras.cacheKey) fields.prompt_cache_key = extras.cacheKey;
  if (extras.streamed) fields.stream = true;
  if (extras.streamed && !dialect.noStreamOptions) fields.stream_options = { include_usage: true };
  for (const name in extras.options) {
    const isOurs = reserved.includes(name) || (cap !== undefined && capFields.includes(name));
    if (!isOurs) fields[renamed.get(name) ?? name] = extras.options[name];
  }
  const json = wellFormedJson(fields);
  return json === "{}" ? "}" : `,${json.slice(1)}`;
}

function toolChoiceOf({ forbidTools, toolChoice }: WireRequest): unknown {
  if (forbidTools) return "none";
  if (typeof toolChoice === "object") return { type: "function", function: { name: toolChoice.toolName } };
  return toolChoice === "auto" ? undefined : toolChoice;
}

import type { Reasoning } from "../../core/model.ts";
import type { Complaint } from "../complaint.ts";

/** Each way in which a server may depart from the common request, and how it says so. */
const signs = {
  /** OpenAI's reasoning models. */
  maxCompletionTokens:
    /max_tokens.{0,80}max_completion_tokens['"`\\]* instead|unsupported parameter:? ['"`\\]*max_tokens/i,
  noTemperature:
    /unsupported (value|parameter):? ['"`\\]*temperature|temperature.{0,40}(not supported|does not support|deprecated)|invalid temperature: only/i,
  /** Older Azure and Mistral. */
  noStreamOptions:
    /(unrecognized|unknown|unsupported|unexpected|extra_forbidden)[^{}]{0,60}stream_options|stream_options[^{}]{0,40}(unsupported|not (permitted|allowed|supported))/i,
  /** Mistral, and chat templates that insist on turns. */
  alternateRoles: /Unexpected role ['"`\\]*user['"`\\]* after role|roles must alternate|successive user/i,
  /** Mistral takes only ids of its own form, and OpenAI none that is long. */
  portableIds:
    /tool.?call.?ids? (was|should be|must be)|tool_(calls\[\d+\]\.|call_)id['"`\\]*: string too long|tool_use\.id: String should match/i,
  /** Gemini, on calls that another model made. */
  signCalls: /missing a ['"`\\]*thought_signature/i,
  /** DeepSeek and Moonshot, likewise. */
  alwaysReasoning: /missing ['"`\\]*reasoning_content|reasoning_content.{0,60}(is missing|must be passed back)/i,
  /** Servers that give reasoning, and refuse to take it back. */
  noReasoning:
    /reasoning(_content|_details)?\b.{0,60}(unsupported|not (permitted|allowed|supported))|(extra_forbidden|unknown field|unrecognized).{0,120}\breasoning\b/i,
  /** Servers that know no cache markers or cache keys, and refuse what they do not know. */
  noCacheHints:
    /(unrecognized|unknown|unsupported|unexpected|extra_forbidden)[^{}]{0,120}(cache_control|prompt_cache)|(cache_control|prompt_cache)[^{}]{0,60}(unsupported|not (permitted|allowed|supported))/i,
};

type Quirk = keyof typeof signs;

/** How one model wants to be asked. Never changed once made. */
export type Dialect = { readonly [quirk in Quirk]?: true } & {
  /** A model that does not reason refuses them all, and one that does may lack the lowest or the highest. */
  readonly refusedEfforts?: readonly Reasoning[];
};

const badEffort =
  /(unrecognized|unknown|unsupported|unexpected|invalid|support)[^{}]{0,60}reasoning.?effort|reasoning.?effort[^{}]{0,60}(unsupported|not (permitted|allowed|support)|must be)|does not support thinking/i;

/**
 * What to change so that a refused request passes, if anything. It goes by the dialect that the request was `sent` in,
 * so all the calls that meet one refusal together are made again, and none that meets it twice is.
 */
export function dialectChangeFor(
  { status, body }: Complaint,
  sent: Dialect,
  effort: Reasoning | undefined,
): Dialect | undefined {
  // llama.cpp gives 500 for what a chat template refuses.
  if (status !== undefined && status !== 400 && status !== 422 && status !== 500) return undefined;

  // Without the setting such a model still refuses tools, so the way out is the other API.
  if (/\/responses|responses api/i.test(body)) return undefined;
  const { refusedEfforts = [] } = sent;
  if (effort && !refusedEfforts.includes(effort) && badEffort.test(body)) {
    return { refusedEfforts: [...refusedEfforts, effort] };
  }

  const quirk = (Object.keys(signs) as Quirk[]).find((name) => !sent[name] && signs[name].test(body));
  return quirk && { [quirk]: true };
}

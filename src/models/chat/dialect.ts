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
    /reasoning(_content|_details)?\b.{0,60}(unsupported|not (permitted|allowed|supported))|(extra_forbidden|unknown field|unrecognized).{0,120}\breasoning/i,
};

type Quirk = keyof typeof signs;

/** How one model wants to be asked. Never changed once made. */
export type Dialect = { readonly [quirk in Quirk]?: true } & {
  readonly outputCeiling?: number;
  /** Claude, through OpenRouter, caches only up to a marker. */
  readonly markCache?: boolean;
};

const outputCeiling =
  /(?:supports at most|max_(?:completion_)?tokens\W{0,3} must be less than or equal to|range of max_tokens (?:is|should be) \[1,|max_tokens: \d+ >)\W{0,3}(\d+)/i;
const contextLength = /maximum context length is (\d+)/i;

/**
 * What to change so that a refused request passes, if anything. It goes by the dialect that the request was `sent` in,
 * so all the calls that meet one refusal together are made again, and none that meets it twice is.
 */
export function lessonFrom(
  { status, body }: Complaint,
  sent: Dialect,
  outputCap: number | undefined,
): Dialect | undefined {
  // llama.cpp gives 500 for what a chat template refuses.
  if (status !== undefined && status !== 400 && status !== 422 && status !== 500) return undefined;

  // A server that counts the output cap against the window would refuse the shortest conversation under too large a cap.
  const ceiling = Number(outputCeiling.exec(body)?.[1]) || Math.floor(Number(contextLength.exec(body)?.[1]) / 2);
  if (outputCap !== undefined && ceiling > 0 && ceiling < outputCap) return { outputCeiling: ceiling };

  const quirk = (Object.keys(signs) as Quirk[]).find((name) => !sent[name] && signs[name].test(body));
  return quirk && { [quirk]: true };
}

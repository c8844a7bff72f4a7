import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import { isRecord } from "../../core/json.ts";
import type { WireRequest } from "../wire.ts";
import type { Package } from "./package.ts";
import { type Options, reasoningOptions, thinkingFieldOf } from "./reasoning.ts";

export type Settings = Pick<LanguageModelV3CallOptions, "maxOutputTokens" | "temperature" | "providerOptions"> & {
  /** Of specification v4. */
  reasoning?: string;
};

export interface CallFacts {
  /** The name that the user knows the provider by, which may not be its package's. */
  provider: string;
  /** Options that the user's own override. */
  defaults: Options;
  streamed: boolean;
  /** What middleware has been seen to give Claude to think with. */
  addedThinking: number;
}

const leastThinking = 1_024;

/** A request's settings as the AI SDK's call options. */
export function settingsFor(request: WireRequest, about: Package, facts: CallFacts): Settings {
  const { reasoning = "provider-default", providerOptions: given, temperature } = request;
  const options: Options = {
    ...facts.defaults,
    ...(reasoning !== "provider-default" && reasoningOptions(about, reasoning)),
    ...(about.namespace === "azure" && given?.openai),
    ...(about.namespace === "vertex" && given?.google),
    ...given?.[about.namespace],
    ...given?.[facts.provider],
  };
  // Ours are all the markers that Anthropic allows, so the user's choice is applied to them.
  if (about.family === "claude") delete options.cacheControl;

  const settings: Settings = {};
  const cap = request.maxOutputTokens;
  if (cap !== undefined) settings.maxOutputTokens = capFor(cap, options, about, facts);
  if (temperature !== undefined) settings.temperature = temperature;
  if (about.isV4 && reasoning !== "provider-default") settings.reasoning = reasoning;
  if (given || Object.keys(options).length > 0) {
    settings.providerOptions = { ...given, [about.namespace]: options } as Settings["providerOptions"];
  }
  return settings;
}

/** The cap to give a package so that the provider bills no more than `cap`. It may lower the thinking in `options`. */
function capFor(cap: number, options: Options, about: Package, { streamed, addedThinking }: CallFacts): number {
  // Past one request's limit, Google's package sends further requests by itself, each billed for the whole prompt.
  if (about.api === "gemini") return Math.min(cap, streamed || /gemini-[23]/.test(about.modelId) ? 65_536 : 32_768);
  if (about.family !== "claude") return cap;

  // Claude's packages add the thinking budget on top of the cap.
  const field = thinkingFieldOf(about);
  const thinking = options[field];
  const asked = isRecord(thinking) ? budgetOf(thinking) : addedThinking;
  if (asked < cap) return cap - asked;
  const budget = Math.floor(cap / 2);
  const canThink = budget >= leastThinking;
  options[field] = canThink ? { type: "enabled", budgetTokens: budget } : { type: "disabled" };
  return canThink ? cap - budget : cap;
}

function budgetOf({ type, budgetTokens = leastThinking }: Options): number {
  return type === "enabled" ? Number(budgetTokens) : 0;
}

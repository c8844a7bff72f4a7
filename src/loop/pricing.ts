import type { ModelPrice } from "@pydantic/genai-prices";
import type { CallSettings, ModelReply } from "../core/model.ts";
import type { Usage } from "../core/usage.ts";
import type { Route } from "./route.ts";

/** USD a token, and for `request` USD a call. */
export interface Prices {
  input: number;
  output: number;
  cachedInput: number;
  cacheWrite: number;
  request: number;
}

/** What a call's prices depend on, besides its model and its length. */
export interface Occasion {
  at: number;
  settings: CallSettings | undefined;
}

/** Ask after `lookUp`. */
export function hasPrice({ info, listing }: Route): boolean {
  return listing !== undefined || (info.inputPrice !== undefined && info.outputPrice !== undefined);
}

/** The user's prices win over the table's. A long prompt may put the whole call in a dearer tier. */
export function pricesOf(route: Route, inputTokens: number, { at, settings }: Occasion): Prices | undefined {
  if (!hasPrice(route)) return undefined;
  const { info, listing, model } = route;
  const table = listing?.pricesAt(at, serviceTierIn(settings, model.name));
  const listed = (key: string): number | undefined => priceFor(table?.[key], inputTokens);
  const input = info.inputPrice ?? listed("input_mtok") ?? 0;
  // The table's cache prices go with its own input price alone.
  const listedCache = (key: string): number | undefined => (info.inputPrice === undefined ? listed(key) : undefined);
  return {
    input: input / 1e6,
    output: (info.outputPrice ?? listed("output_mtok") ?? 0) / 1e6,
    cachedInput: (info.cachedInputPrice ?? listedCache("cache_read_mtok") ?? input) / 1e6,
    cacheWrite:
      (info.cacheWritePrice ?? listedCache("cache_write_mtok") ?? input * model.traits.cacheWriteFactor) / 1e6,
    request: (listed("requests_kcount") ?? 0) / 1e3,
  };
}

function priceFor(price: ModelPrice[string], inputTokens: number): number | undefined {
  if (typeof price !== "object") return price;
  return price.tiers.findLast(({ start }) => inputTokens > start)?.price ?? price.base;
}

function serviceTierIn(settings: CallSettings | undefined, model: string): string | undefined {
  const options = settings?.providerOptions?.[model.slice(0, model.indexOf("/"))];
  const tier = options?.serviceTier ?? options?.service_tier;
  return typeof tier === "string" ? tier : undefined;
}

/** The usage of a request that gave no reply. */
export function failedUsage(route: Route): Usage {
  return { input: 0, output: 0, total: 0, cachedInput: 0, requests: 1, ...(hasPrice(route) && { costUsd: 0 }) };
}

/** The usage of one reply. A cost that the provider reports wins. */
export function usageOf(route: Route, reply: ModelReply, occasion: Occasion): Usage {
  const { input = 0, output = 0, cachedInput = 0, cacheWrite = 0 } = reply.usage ?? {};
  const usage: Usage = { input, output, total: input + output, cachedInput, requests: 1 };
  if (cacheWrite) usage.cacheWrite = cacheWrite;
  const prices = reply.usage && pricesOf(route, input, occasion);
  if (prices) {
    const saved = cachedInput * (prices.input - prices.cachedInput) + cacheWrite * (prices.input - prices.cacheWrite);
    if (saved) usage.cacheSavedUsd = saved;
    usage.costUsd = prices.request + input * prices.input - saved + output * prices.output;
  }
  if (reply.costUsd !== undefined) usage.costUsd = reply.costUsd;
  // With no count, nothing else would show that a sum lacks this reply.
  else if (!reply.usage) usage.partialCostUsd = 0;
  return usage;
}

import type { TokenUsage } from "../core/model.ts";
import type { Usage } from "../core/usage.ts";
import type { Route } from "./route.ts";

/** USD a token. */
export interface Prices {
  input: number;
  output: number;
  cachedInput: number;
  cacheWrite: number;
}

/** Ask after `lookUp`. */
export function hasPrice({ info, listing }: Route): boolean {
  return listing !== undefined || (info.inputPrice !== undefined && info.outputPrice !== undefined);
}

export function pricesOf({ info, model }: Route): Prices | undefined {
  if (info.inputPrice === undefined || info.outputPrice === undefined) return undefined;
  const writePremium = model.name.startsWith("anthropic/") ? 1.25 : 1;
  return {
    input: info.inputPrice / 1e6,
    output: info.outputPrice / 1e6,
    cachedInput: (info.cachedInputPrice ?? info.inputPrice) / 1e6,
    cacheWrite: (info.cacheWritePrice ?? info.inputPrice * writePremium) / 1e6,
  };
}

/** The usage of one request. */
export function usageOf(route: Route, tokens: TokenUsage | undefined): Usage {
  const { input = 0, output = 0, cachedInput = 0, cacheWrite = 0 } = tokens ?? {};
  const usage: Usage = { input, output, total: input + output, cachedInput, requests: 1 };
  const prices = pricesOf(route);
  if (prices) {
    const plainInput = Math.max(0, input - cachedInput - cacheWrite);
    usage.costUsd =
      plainInput * prices.input +
      cachedInput * prices.cachedInput +
      cacheWrite * prices.cacheWrite +
      output * prices.output;
  }
  return usage;
}

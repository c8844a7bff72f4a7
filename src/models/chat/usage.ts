import type { TokenUsage } from "../../core/model.ts";
import type { WireUsage } from "./wire.ts";

export function readUsage(usage: WireUsage): TokenUsage | undefined {
  const input = count(usage.prompt_tokens);
  // Gemini and xAI count reasoning in the total alone.
  const output = Math.max(count(usage.completion_tokens), count(usage.total_tokens) - input);
  if (input + output === 0) return undefined;
  const details = usage.prompt_tokens_details;
  const cachedInput = Math.min(
    input,
    count(details?.cached_tokens) || count(usage.prompt_cache_hit_tokens ?? usage.cached_tokens),
  );
  const cacheWrite = Math.min(
    input - cachedInput,
    count(details?.cache_write_tokens ?? usage.cache_creation_input_tokens),
  );
  return cacheWrite ? { input, output, cachedInput, cacheWrite } : { input, output, cachedInput };
}

function count(value: unknown): number {
  const tokens = Number(value);
  return Number.isSafeInteger(tokens) && tokens > 0 ? tokens : 0;
}

import type { LanguageModelV3Usage, SharedV3ProviderMetadata } from "@ai-sdk/provider";
import type { TokenUsage } from "../../core/model.ts";
import { reportedCost } from "../reported-cost.ts";

export function readUsage(usage: LanguageModelV3Usage | undefined): TokenUsage | undefined {
  // Gemini bills what its own tools read as input, and its package leaves that out.
  const input = (usage?.inputTokens?.total ?? 0) + (Number(usage?.raw?.toolUsePromptTokenCount) || 0);
  const { total = 0, text = 0, reasoning = 0 } = usage?.outputTokens ?? {};
  const output = Math.max(total, text + reasoning);
  if (!(input + output > 0)) return undefined;
  const cachedInput = usage?.inputTokens?.cacheRead ?? 0;
  const cacheWrite = usage?.inputTokens?.cacheWrite;
  return cacheWrite ? { input, output, cachedInput, cacheWrite } : { input, output, cachedInput };
}

export function readCost(usage: LanguageModelV3Usage | undefined, metadata?: SharedV3ProviderMetadata) {
  // Vercel's gateway gives its cost as a string.
  const gatewayCost = Number.parseFloat(String(metadata?.gateway?.cost));
  return reportedCost(usage?.raw) ?? reportedCost(metadata?.openrouter?.usage) ?? (gatewayCost || undefined);
}

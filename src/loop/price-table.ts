// The prices and windows of public models, from a table that ships with its package. It is never fetched.
import type { ModelPrice } from "@pydantic/genai-prices";

/** What the table says of one model. */
export interface Listing {
  contextWindow: number | undefined;
  /** Prices change with the date, the time of day and the service tier. */
  pricesAt(time: number, serviceTier?: string): ModelPrice;
}

/** The table takes 60 ms to load, so only a model of one of these providers, or at a public address, pays for it. */
const listedProviders = new Map([
  ...`anthropic azure baseten cerebras cohere deepseek fireworks google groq minimax mistral moonshotai novita openai
    openrouter ovhcloud perplexity together zai`
    .split(/\s+/)
    .map((name) => [name, name] as const),
  ["amazon-bedrock", "aws"],
  ["bedrock", "aws"],
  ["gemini", "google"],
  ["togetherai", "together"],
  ["vertex", "google"],
  ["xai", "x-ai"],
]);

/** Undefined at once for a model that the table cannot hold. */
export function findListing(name: string, address?: string): Promise<Listing | undefined> | undefined {
  const slash = name.indexOf("/");
  const providerId = listedProviders.get(name.slice(0, slash));
  if (!providerId && !address?.startsWith("https:")) return undefined;
  return import("@pydantic/genai-prices").then(({ calcPrice, findProvider }) => {
    // Whoever is at the address sends the bill, whatever the provider has been named.
    const biller = (address && findProvider({ providerApiUrl: address })?.id) || providerId;
    const look = (time?: number, serviceTier?: string) =>
      calcPrice({}, name.slice(slash + 1), {
        providerId: biller,
        timestamp: time === undefined ? undefined : new Date(time),
        priceContext: serviceTier ? { service_tier: serviceTier } : undefined,
      });
    const found = biller && look();
    if (!found) return undefined;
    // A search of the table costs as much as the rest of a step, and no price changes within a minute.
    let latest = { occasion: "", prices: found.model_price };
    return {
      contextWindow: found.model.context_window,
      pricesAt(time, serviceTier) {
        const occasion = `${Math.floor(time / 60_000)} ${serviceTier}`;
        if (latest.occasion !== occasion) latest = { occasion, prices: (look(time, serviceTier) ?? found).model_price };
        return latest.prices;
      },
    };
  });
}

import { isRecord } from "../core/json.ts";

const ticksPerUsd = 1e10;

/** The USD that a provider's own usage record says a call cost, in the fields of OpenRouter and of xAI. */
export function reportedCost(usage: unknown): number | undefined {
  if (!isRecord(usage)) return undefined;
  const { cost, cost_in_usd_ticks: ticks, cost_details: details } = usage;
  if (isAmount(ticks)) return ticks / ticksPerUsd;
  if (!isAmount(cost)) return undefined;
  if (!usage.is_byok) return cost;
  // With the user's own key, OpenRouter's cost is only its fee.
  const upstream = isRecord(details) && details.upstream_inference_cost;
  return isAmount(upstream) ? cost + upstream : undefined;
}

function isAmount(value: unknown): value is number {
  return typeof value === "number" && Number.isFinite(value) && value >= 0;
}

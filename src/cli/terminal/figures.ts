import prettyMilliseconds from "pretty-ms";
import { addUsage, noUsage, type Usage } from "../../index.ts";

export function number(value: number): string {
  return value.toLocaleString("en-US");
}

export function counted(value: number, one: string, many = `${one}s`): string {
  return `${number(value)} ${value === 1 ? one : many}`;
}

export function elapsed(ms: number): string {
  if (ms < 59_950) return `${(Math.max(ms, 0) / 1000).toFixed(1)}s`;
  return prettyMilliseconds(Math.round(ms / 1000) * 1000, { unitCount: 2 });
}

export function ago(time: number): string {
  return `${prettyMilliseconds(Math.max(Date.now() - time, 1000), { compact: true })} ago`;
}

export function dollars(usd: number): string {
  return `$${usd.toFixed(usd < 1 ? 4 : 2)}`;
}

/** Blank if no price is known. A cost that is known for only some of the calls must not pass for the whole. */
export function cost({ costUsd, partialCostUsd }: Usage): string {
  if (costUsd !== undefined) return dollars(costUsd);
  return partialCostUsd === undefined ? "" : `at least ${dollars(partialCostUsd)}`;
}

export function totalOf(usages: readonly Usage[]): Usage {
  const total = noUsage();
  for (const usage of usages) addUsage(total, usage);
  return total;
}

export function spend(usage: Usage): string {
  const { input, output, total, cachedInput, requests } = usage;
  const parts = [`${number(input)} in`, cachedInput > 0 && `${number(cachedInput)} cached`, `${number(output)} out`];
  const tokens = `${counted(total, "token")} (${parts.filter(Boolean).join(", ")})`;
  return [cost(usage), counted(requests, "request"), tokens].filter(Boolean).join(" · ");
}

/** What the providers' caches served and saved, as one line, or none if they played no part. */
export function cacheLines({ input, cachedInput, cacheSavedUsd: saved, costUsd }: Usage): string[] {
  if (cachedInput === 0 && !saved) return [];
  const served = `Cache: served ${Math.floor((100 * cachedInput) / input)}% of the input`;
  if (!saved) return [served];
  if (saved < 0) return [`${served}, and writing to it cost ${dollars(-saved)} more than that saved`];
  const share = costUsd === undefined ? "" : ` of ${dollars(costUsd + saved)}`;
  return [`${served}, and saved ${dollars(saved)}${share}`];
}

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

export function cost(usd: number | undefined): string {
  return usd === undefined ? "" : `$${usd.toFixed(usd < 1 ? 4 : 2)}`;
}

export function totalOf(usages: readonly Usage[]): Usage {
  const total = noUsage();
  for (const usage of usages) addUsage(total, usage);
  return total;
}

export function spend({ input, output, total, cachedInput, requests, costUsd }: Usage): string {
  const parts = [`${number(input)} in`, cachedInput > 0 && `${number(cachedInput)} cached`, `${number(output)} out`];
  const tokens = `${counted(total, "token")} (${parts.filter(Boolean).join(", ")})`;
  return [cost(costUsd), counted(requests, "request"), tokens].filter(Boolean).join(" · ");
}

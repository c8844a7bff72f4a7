import type { RunInfo, Usage } from "legate";
import { now } from "./freshness.ts";
import { defaultSession } from "./shared.ts";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const wholeCents = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const cents = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumSignificantDigits: 2 });

export function number(value: number): string {
  return value.toLocaleString("en");
}

export function count(value: number, noun: string): string {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 10_000) return `${Number((ms / 1000).toFixed(1))}s`;
  const pair = (large: number, unit: string, small: number, subunit: string): string =>
    small ? `${large}${unit} ${small}${subunit}` : `${large}${unit}`;
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes === 0) return `${seconds}s`;
  if (hours === 0) return pair(minutes, "m", seconds % 60, "s");
  return hours < 24 ? pair(hours, "h", minutes % 60, "m") : pair(Math.floor(hours / 24), "d", hours % 24, "h");
}

export function ago(at: number): string {
  const ms = now() - at;
  return ms < 10_000 ? "just now" : `${duration(ms).split(" ")[0]} ago`;
}

export function moment(at: number): string {
  return new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}

export function shortMoment(at: number): string {
  return new Date(at).toLocaleString(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
}

export function tokens({ total }: Usage): string {
  return compact.format(total);
}

export function dollars(amount: number): string {
  return (amount !== 0 && Math.abs(amount) < 0.1 ? cents : wholeCents).format(amount);
}

export function cost({ costUsd, partialCostUsd }: Usage): string {
  if (costUsd !== undefined) return dollars(costUsd);
  return partialCostUsd === undefined ? "–" : `≥ ${dollars(partialCostUsd)}`;
}

/** In dollars where all of it has a price, and otherwise in tokens. */
export function spend(usage: Usage): string {
  return usage.costUsd === undefined ? `${tokens(usage)} tok` : cost(usage);
}

export function excerptText({ text, omitted }: { text?: string; omitted?: number }): string {
  return `${text}${omitted ? "…" : ""}`;
}

export function runName({ agentId, workerId }: RunInfo): string {
  return workerId ? `${agentId} ${workerId}` : agentId;
}

export function sessionName(sessionId: string): string {
  return sessionId === defaultSession ? "Default session" : sessionId;
}

export function isNameless(host: string): boolean {
  return host.startsWith("~");
}

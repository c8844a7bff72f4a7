// Reads the values of flags, or says what a good one looks like.
import { InvalidArgumentError } from "commander";
import type { ModelInfo } from "../index.ts";
import { UsageError } from "./exit.ts";

const decimal = String.raw`(\d+(?:\.\d+)?|\.\d+)`;

export function count(text: string): number {
  const value = /^(?:\d+|\d{1,3}(?:[,_]\d{3})+)$/.test(text) ? Number(text.replace(/[,_]/g, "")) : 0;
  if (value > 0 && Number.isSafeInteger(value)) return value;
  throw new InvalidArgumentError("Give a whole number above 0.");
}

export function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a port up to 65535, or 0 for any free one.");
}

export function dollars(text: string): number {
  const amount = new RegExp(`^\\$?${decimal}$`).exec(text.trim())?.[1];
  if (amount) return Number(amount);
  throw new InvalidArgumentError("Give US dollars as a number, such as 0.50.");
}

export function prices(text: string): ModelInfo {
  const parts = text.split(/[,/]/);
  if (parts.length < 2 || parts.length > 3) {
    throw new InvalidArgumentError("Give the input and output prices of a million tokens, such as 3/15.");
  }
  // Three numbers could be two with a decimal comma.
  if (parts.length === 3 && text.includes(",")) {
    throw new InvalidArgumentError("Write decimals with a point, and put slashes between three prices: 3/15/0.3.");
  }
  const [inputPrice, outputPrice, cachedInputPrice] = parts.map(dollars);
  return { inputPrice, outputPrice, ...(cachedInputPrice !== undefined && { cachedInputPrice }) };
}

const unitMs: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Parses `90s` or `7d` to milliseconds. A bare number needs `usualUnit`. */
export function duration(usualUnit?: "s"): (text: string) => number {
  return (text) => {
    const [, amount, unit = usualUnit] = new RegExp(`^${decimal} ?([a-z]+)?$`).exec(text) ?? [];
    const ms = Math.ceil(Number(amount) * (unitMs[unit ?? ""] ?? Number.NaN));
    if (ms > 0 || (ms === 0 && !usualUnit)) return ms;
    throw new InvalidArgumentError("Give a time with its unit, such as 90s, 10m, 2h or 7d.");
  };
}

export function notBlank(text: string): string {
  if (text.trim()) return text;
  throw new InvalidArgumentError("It is empty.");
}

export function variableName(name: string): string {
  if (Object.hasOwn(process.env, name)) return name;
  // Commander's own message would repeat the argument, which may hold a secret.
  throw new UsageError(
    name.includes("=")
      ? "--env takes only the name of a variable. Export the variable first."
      : `--env ${name} names a variable that is not set.`,
  );
}

export function aliasPair(text: string): [name: string, model: string] {
  const [, name, model] = /^([^\s=/]+)=(\S+)$/.exec(text) ?? [];
  if (name && model) return [name, model];
  throw new InvalidArgumentError("Give a name and a model, such as haiku=anthropic/claude-haiku-5-5.");
}

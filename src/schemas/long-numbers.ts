import { limits } from "../core/limits.ts";
import { clip } from "../core/text.ts";

const literal = /^-?(0|[1-9]\d*)(?:\.(\d+))?(?:[eE][+-]?\d+)?$/;

/** A number of up to 15 digits and an ordinary size always survives, so most texts need no closer look. */
export const mayHoldLongNumber = /[\d.]{16}|\d[eE][+-]?\d{3}/;

/** Whether this is a JSON number that would come back from JavaScript with other digits. */
export function isLongNumber(text: string): boolean {
  const digits = significantDigits(text);
  if (!digits) return false;
  const value = Number(text);
  if (digits === significantDigits(String(value))) return false;
  // C and Python may print a fraction with 17 digits, all of which are the number's own.
  const isPrintedInFull = !Number.isInteger(value) && digits === significantDigits(value.toPrecision(17));
  return !isPrintedInFull;
}

function significantDigits(text: string): string | undefined {
  const [, whole, fraction = ""] = literal.exec(text) ?? [];
  return whole && (/[1-9](?:\d*[1-9])?/.exec(whole + fraction)?.[0] ?? "");
}

/** The long number of `given` that a schema's coercion has rounded on its way to `result`, if there is one. */
export function roundedNumber(given: unknown, result: unknown): string | undefined {
  if (result === given || !mayHaveLongNumber(given, 0)) return undefined;
  const before = partsOf(given);
  const numbers = [...before].filter((part) => typeof part === "string").filter(isLongNumber);
  if (numbers.length === 0) return undefined;
  const after = partsOf(result);
  return numbers.find((text) => after.has(Number(text)) && !before.has(Number(text)));
}

/** Tells a model why what it wrote as a number was not taken for one. */
export function explainLongNumber(text: string): string {
  return `${clip(text, 40)} has too many digits for a number, so it fits only where a string does.`;
}

/** Spares nearly every call the closer look. */
function mayHaveLongNumber(value: unknown, depth: number): boolean {
  if (typeof value === "string") return mayHoldLongNumber.test(value);
  if (typeof value !== "object" || value === null) return false;
  return depth > limits.jsonDepth || Object.values(value).some((inner) => mayHaveLongNumber(inner, depth + 1));
}

function partsOf(value: unknown): Set<unknown> {
  const parts = new Set([value]);
  for (const part of parts) {
    if (typeof part === "object" && part !== null) for (const inner of Object.values(part)) parts.add(inner);
  }
  return parts;
}

import { invalid } from "../core/checks.ts";
import type { JsonSchema } from "../core/schema.ts";

export const pathField = { type: "string" } as const;

/** Limits that no sensible call comes near are kept out of the schemas, which are paid for in every request. */
export function checkText(text: string, what: string, most: number): void {
  if (text.length > most) throw invalid(`The ${what} is over ${most} characters. Use a shorter one.`);
  if (text.includes("\0")) throw invalid(`The ${what} holds a NUL. Remove it.`);
}

/** Unknown fields are refused, because a misspelt option that was ignored would give a wrong answer. */
export function inputOf(properties: Record<string, JsonSchema>, ...required: string[]): JsonSchema {
  return { type: "object", properties, required, additionalProperties: false };
}

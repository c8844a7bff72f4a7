import type { JsonSchema } from "../core/schema.ts";
import { workspaceLimits } from "./limits.ts";

export const pathField = { type: "string", maxLength: workspaceLimits.pathChars } as const;

/** Unknown fields are refused, because a misspelt option that was ignored would give a wrong answer. */
export function inputOf(properties: Record<string, JsonSchema>, ...required: string[]): JsonSchema {
  return { type: "object", properties, required, additionalProperties: false };
}

import type { JsonSchema } from "../core/schema.ts";

export const text = { type: "string" };
export const someText = { type: "string", minLength: 1 };

export function fields(properties: Record<string, JsonSchema>, ...required: string[]): JsonSchema {
  return { type: "object", properties, ...(required.length > 0 && { required }) };
}

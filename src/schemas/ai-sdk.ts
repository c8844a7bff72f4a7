import type { StandardSchemaV1 } from "@standard-schema/spec";
import { messageOf } from "../core/errors.ts";
import { isRecord } from "../core/json.ts";
import type { AiSdkSchema } from "../core/schema.ts";
import type { Validate } from "./problems.ts";
import { verdictOf } from "./standard.ts";

/** A zod error lists its issues, and any other has only its words. */
type Result = { success: true; value: unknown } | { success: false; error: Partial<StandardSchemaV1.FailureResult> };

/** Every version of the AI SDK marks its schemas with this symbol. */
export function isAiSdkSchema(schema: unknown): schema is AiSdkSchema {
  return isRecord(schema) && Symbol.for("vercel.ai.schema") in schema;
}

/** The schema's own rules. A bare `jsonSchema()` has none. */
export function aiSdkValidator({ validate }: AiSdkSchema): Validate | undefined {
  if (!validate) return undefined;
  return async (value) => {
    const result = (await validate(value)) as Result;
    if (result.success) return { ok: true, value: result.value };
    return verdictOf({ issues: result.error.issues ?? [{ message: messageOf(result.error) }] });
  };
}

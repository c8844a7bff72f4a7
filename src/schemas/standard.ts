import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { $ZodType } from "zod/v4/core";
import type { JsonSchema } from "../core/schema.ts";
import { isRecursive } from "./keywords.ts";
import type { Validate, Verdict } from "./problems.ts";

const target = "draft-2020-12";

/**
 * The JSON Schema of what a Standard Schema takes in. A rule that JSON Schema cannot state, such as a refinement,
 * is left out here and still enforced by the schema itself.
 */
export async function inputJsonSchema(schema: StandardSchemaV1): Promise<JsonSchema> {
  const standard = schema["~standard"] as StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>;
  const { vendor, jsonSchema } = standard;
  if (jsonSchema) return jsonSchema.input({ target, libraryOptions: libraryOptions[vendor] });
  if (vendor === "zod" && "_zod" in schema) {
    const { toJSONSchema } = await import("zod/v4/core");
    return toJSONSchema(schema as never, { ...libraryOptions.zod, target, io: "input" }) as JsonSchema;
  }
  if (vendor === "zod") {
    const zodToJsonSchema = await zod3Converter();
    const json: JsonSchema = zodToJsonSchema(schema as never, zod3Options);
    // By default a reused part becomes a pointer into another field, which models and providers read badly.
    return isRecursive(json) ? json : zodToJsonSchema(schema as never, { ...zod3Options, $refStrategy: "none" });
  }
  if (vendor === "valibot") {
    const { toJsonSchema } = await valibotConverter();
    return toJsonSchema(schema as never, { ...libraryOptions.valibot, target, typeMode: "input" }) as JsonSchema;
  }
  throw new Error(`this ${vendor} schema cannot describe itself. Pass a Standard JSON Schema or a plain JSON Schema`);
}

// The converters are optional peers. A bundler lets a missing package pass only if its import stands in a `try`.
async function zod3Converter(): Promise<typeof import("zod-to-json-schema").zodToJsonSchema> {
  try {
    return (await import("zod-to-json-schema")).zodToJsonSchema;
  } catch (cause) {
    throw new Error('a zod 3 schema needs a converter. Run "npm install zod-to-json-schema"', { cause });
  }
}

async function valibotConverter(): Promise<typeof import("@valibot/to-json-schema")> {
  try {
    return await import("@valibot/to-json-schema");
  } catch (cause) {
    throw new Error('a valibot schema needs a converter. Run "npm install @valibot/to-json-schema"', { cause });
  }
}

const libraryOptions: Record<string, Record<string, unknown>> = {
  zod: { unrepresentable: "any", override: refineZodOutput },
  valibot: { errorMode: "ignore" },
  arktype: { fallback: ({ base }: { base: unknown }): unknown => base },
};

const zod3Options = {
  pipeStrategy: "input",
  effectStrategy: "input",
  removeAdditionalStrategy: "strict",
  allowedAdditionalProperties: undefined,
} as const;

function refineZodOutput(part: { zodSchema: $ZodType; jsonSchema: Record<string, unknown> }): void {
  const { zodSchema, jsonSchema } = part;
  if (zodSchema._zod.def.type === "date") Object.assign(jsonSchema, { type: "string", format: "date-time" });
  // zod spells these formats out again as long patterns, which every call would pay for.
  if (/^(email|uuid|date|duration|ipv[46])$/.test(String(jsonSchema.format))) delete jsonSchema.pattern;
}

const statedTypes =
  /^(string|number|boolean|null|enum|literal|any|unknown|never|object|array|union|optional|nullable|record)$/;
const statedChecks = /^(min_length|max_length|length_equals|greater_than|less_than|number_format)$/;

/** Whether JSON Schema states all that this schema does. It can be told only of zod 4. */
export function isExact(schema: unknown, seen: Set<unknown> = new Set()): boolean {
  if (seen.has(schema)) return true;
  seen.add(schema);
  const def = (schema as Partial<$ZodType>)._zod?.def as Record<string, unknown> | undefined;
  if (!def || def.coerce) return false;
  if (def.check ? !statedChecks.test(String(def.check)) : !statedTypes.test(String(def.type))) return false;
  const { shape = {}, checks, options, element, innerType, catchall, keyType, valueType } = def;
  const parts = [Object.values(shape as object), checks, options, element, innerType, catchall, keyType, valueType];
  return parts.flat().every((part) => part === undefined || isExact(part, seen));
}

export function standardValidator(schema: StandardSchemaV1): Validate {
  const standard = schema["~standard"];
  return (value) => {
    const result = standard.validate(value);
    return result instanceof Promise ? result.then(verdictOf) : verdictOf(result);
  };
}

export function verdictOf(result: StandardSchemaV1.Result<unknown>): Verdict {
  if (!result.issues) return { ok: true, value: result.value };
  const issues = Array.from(result.issues, ({ message, path = [] }) => ({
    message,
    path: Array.from(path, (step) => (typeof step === "object" ? step.key : step)),
  }));
  return { ok: false, issues: () => issues, paths: issues.map((issue) => issue.path) };
}

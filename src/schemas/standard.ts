import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { JsonSchema } from "../core/schema.ts";
import type { Validate, Verdict } from "./problems.ts";

const target = "draft-2020-12";

/**
 * The JSON Schema of what a Standard Schema takes in. A rule that JSON Schema cannot state, such as a refinement,
 * is left out here and still enforced by the schema itself.
 */
export async function inputJsonSchema(schema: StandardSchemaV1): Promise<JsonSchema> {
  const standard = schema["~standard"] as StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>;
  const { vendor, jsonSchema } = standard;
  if (jsonSchema) {
    const libraryOptions = vendor === "zod" ? zodOptions : vendor === "arktype" ? arktypeOptions : undefined;
    return jsonSchema.input({ target, libraryOptions: vendor === "valibot" ? valibotOptions : libraryOptions });
  }
  if (vendor === "zod" && "_zod" in schema) {
    const { toJSONSchema } = await import("zod/v4/core");
    return toJSONSchema(schema as never, { ...zodOptions, target, io: "input" }) as JsonSchema;
  }
  if (vendor === "zod") {
    const { zodToJsonSchema } = await import("zod-to-json-schema");
    return zodToJsonSchema(schema as never, zod3Options);
  }
  if (vendor === "valibot") {
    const { toJsonSchema } = await import("@valibot/to-json-schema");
    return toJsonSchema(schema as never, { ...valibotOptions, target, typeMode: "input" }) as JsonSchema;
  }
  throw new Error(`this ${vendor} schema cannot describe itself. Pass a Standard JSON Schema or a plain JSON Schema`);
}

const zodOptions = {
  unrepresentable: "any",
  override({ zodSchema, jsonSchema }: { zodSchema: { _zod: { def: { type: string } } }; jsonSchema: object }): void {
    if (zodSchema._zod.def.type === "date") Object.assign(jsonSchema, { type: "string", format: "date-time" });
  },
} as const;

const zod3Options = { pipeStrategy: "input", effectStrategy: "input", removeAdditionalStrategy: "strict" } as const;

const valibotOptions = { errorMode: "ignore" } as const;

const arktypeOptions = { fallback: ({ base }: { base: unknown }): unknown => base };

export function standardValidator(schema: StandardSchemaV1): Validate {
  const standard = schema["~standard"];
  return (value) => {
    const result = standard.validate(value);
    return result instanceof Promise ? result.then(verdict) : verdict(result);
  };
}

function verdict(result: StandardSchemaV1.Result<unknown>): Verdict {
  if (!result.issues) return { ok: true, value: result.value };
  const { issues } = result;
  return {
    ok: false,
    issues: () =>
      Array.from(issues, ({ message, path = [] }) => ({
        message,
        path: Array.from(path, (step) => (typeof step === "object" ? step.key : step)),
      })),
  };
}

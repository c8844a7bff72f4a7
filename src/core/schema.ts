import type { StandardSchemaV1 } from "@standard-schema/spec";

/** A JSON Schema, of draft 4 or later. */
export type JsonSchema = { readonly [keyword: string]: unknown };

/** What the AI SDK's `jsonSchema()` and `zodSchema()` give. */
export interface AiSdkSchema<Value = unknown> {
  readonly _type: Value;
  readonly jsonSchema: unknown;
  readonly validate?: (value: unknown) => unknown;
}

/** A Standard Schema (zod, valibot, arktype), a schema of the AI SDK, which may be lazy, or a JSON Schema. */
export type Schema<Value = unknown> =
  StandardSchemaV1<unknown, Value> | AiSdkSchema<Value> | (() => AiSdkSchema<Value>) | JsonSchema;

/** The type of value that a schema lets through, or `Otherwise` for a JSON Schema. */
export type Infer<S, Otherwise = unknown> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<S>
  : S extends AiSdkSchema<infer Value> | (() => AiSdkSchema<infer Value>)
    ? Value
    : Otherwise;

/** The type of value that a schema takes in, before its defaults and transforms. */
export type InferInput<S> = S extends StandardSchemaV1 ? StandardSchemaV1.InferInput<S> : Infer<S>;

/** `problem` is written for the model that has to correct it. */
export type Checked<Value = unknown> = { ok: true; value: Value } | { ok: false; problem: string };

export interface CompiledSchema {
  /** What the model is shown. */
  readonly json: JsonSchema;
  /** Whether `json` states every rule of `check`, so that it can stand in for the schema after a restart. */
  readonly exact: boolean;
  /** Validates, after mending the slips that have only one reading. */
  check(value: unknown): Checked | Promise<Checked>;
}

import type { StandardSchemaV1 } from "@standard-schema/spec";

export type JsonSchema = { readonly [keyword: string]: unknown };

/** A Standard Schema (zod, valibot, arktype) or a JSON Schema. */
export type Schema<Value = unknown> = StandardSchemaV1<unknown, Value> | JsonSchema;

/** The type of value that a schema lets through, or `Otherwise` for a JSON Schema. */
export type Infer<S, Otherwise = unknown> = S extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<S> : Otherwise;

/** `problem` is written for the model that has to correct it. */
export type Checked<Value = unknown> = { ok: true; value: Value } | { ok: false; problem: string };

export interface CompiledSchema {
  /** What the model is shown. */
  readonly json: JsonSchema;
  /** Validates, after mending the slips that have only one reading. A promise only if the schema is asynchronous. */
  check(value: unknown): Checked | Promise<Checked>;
}

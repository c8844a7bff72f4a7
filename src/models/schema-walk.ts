import { isRecord } from "../core/json.ts";
import type { JsonSchema } from "../core/schema.ts";

const holdsNamed = ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas"];
const holdsSchemas = [
  "items",
  "prefixItems",
  "contains",
  "propertyNames",
  "anyOf",
  "oneOf",
  "allOf",
  "not",
  "if",
  "then",
  "else",
];
/** Here `true` and `false` are the usual way to write it, which every server knows. */
const holdsSchemaOrFlag = ["additionalProperties", "additionalItems", "unevaluatedProperties"];

/** A copy with `change` applied to every schema in it, innermost first. `true` and `false` become objects on the way. */
export function mapSchemas(schema: unknown, change: (schema: JsonSchema) => JsonSchema): JsonSchema {
  if (!isRecord(schema)) return {};
  const visit = (inner: unknown): unknown => (Array.isArray(inner) ? inner.map(visit) : mapSchemas(inner, change));
  const copy = { ...schema };
  for (const [keyword, value] of Object.entries(schema)) {
    if (holdsNamed.includes(keyword) && isRecord(value)) {
      const allowed = Object.entries(value).filter(([, inner]) => inner !== false);
      copy[keyword] = Object.fromEntries(allowed.map(([name, inner]) => [name, visit(inner)]));
    } else if (holdsSchemas.includes(keyword) || (holdsSchemaOrFlag.includes(keyword) && isRecord(value))) {
      copy[keyword] = visit(value);
    }
  }
  return change(copy);
}

/** Moves keywords into the description, where the model still reads them and no server stumbles on them. */
export function describing(schema: JsonSchema, keywords: string[]): JsonSchema {
  const moved = keywords.filter((keyword) => keyword in schema);
  if (moved.length === 0) return schema;
  const rules = moved.map((keyword) => {
    const value = schema[keyword];
    return `${keyword}: ${typeof value === "string" ? value : JSON.stringify(value)}`;
  });
  const kept = Object.entries(schema).filter(([keyword]) => !moved.includes(keyword));
  return { ...Object.fromEntries(kept), description: `${schema.description ?? ""} (${rules.join(", ")})`.trimStart() };
}

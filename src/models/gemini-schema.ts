import { isRecord } from "../core/json.ts";
import type { JsonSchema } from "../core/schema.ts";
import { resolveRef, typeOf } from "../schemas/keywords.ts";
import { describing, mapSchemas } from "./schema-walk.ts";

/** What Google's package leaves out without a word. */
const dropped = `minimum maximum exclusiveMinimum exclusiveMaximum multipleOf maxLength pattern minItems maxItems
  uniqueItems default`.split(/\s+/);
const knownFormats = ["date-time", "int32", "int64", "float", "double"];
/** The package throws past a size of its own, once it has put each reference's schema in its place. */
const mostChars = 50_000;

/** An accepted schema, changed so that Google's package and API take it and Gemini still learns of its rules. */
export function geminiSchema(accepted: JsonSchema): JsonSchema {
  const schema = mapSchemas(accepted, fitForGemini);
  return expandedLength(schema, schema, new Map()) > mostChars ? outline(schema) : schema;
}

function fitForGemini(given: JsonSchema): JsonSchema {
  const unfit = knownFormats.includes(String(given.format)) ? dropped : [...dropped, "format"];
  const schema = { ...describing(given, unfit) };
  const { required, properties, prefixItems, items } = schema;
  if (Array.isArray(required)) schema.required = required.filter((name) => isRecord(properties) && name in properties);
  const tuple = prefixItems ?? items;
  if (Array.isArray(tuple)) schema.items = tuple.length > 0 ? { anyOf: tuple } : {};
  if ("enum" in schema || "const" in schema) return withPlainValues(schema);

  // Gemini allows nothing that belongs to one type beside a choice of types.
  const { type, description, items: _items, properties: _properties, required: _required, ...rest } = schema;
  if (!Array.isArray(type) || type.filter((one) => one !== "null").length < 2) return schema;
  const own = { array: { items: schema.items }, object: { properties, required: schema.required } };
  return { ...rest, description, anyOf: type.map((one: keyof typeof own) => ({ type: one, ...own[one] })) };
}

/** The package takes a list of values only if they are of one simple type. */
function withPlainValues(schema: JsonSchema): JsonSchema {
  const { enum: listed, const: only, type: _, ...rest } = schema;
  const values: unknown[] = Array.isArray(listed) ? listed : [only];
  if (values.length === 0 || values.some((value) => value !== null && typeof value === "object")) {
    return describing(schema, ["enum", "const"]);
  }
  const lists = [...new Set(values.map(typeOf))].map((type) => ({
    type: type === "number" && schema.type === "integer" && values.every(Number.isInteger) ? "integer" : type,
    enum: values.filter((value) => typeOf(value) === type),
  }));
  return lists.length === 1 ? { ...rest, ...lists[0] } : { ...rest, anyOf: lists };
}

function expandedLength(schema: unknown, root: JsonSchema, known: Map<string, number>): number {
  let length = JSON.stringify(schema).length;
  mapSchemas({ ...(schema as JsonSchema), $defs: {} }, (inner) => {
    const ref = inner.$ref;
    if (typeof ref !== "string") return inner;
    if (!known.has(ref)) known.set(ref, 0).set(ref, expandedLength(resolveRef(root, ref), root, known));
    length += known.get(ref) ?? 0;
    return inner;
  });
  return length;
}

/** Only the names, types and descriptions of the arguments. */
function outline(root: JsonSchema): JsonSchema {
  const properties = Object.entries(root.properties as Record<string, JsonSchema>).map(([name, property]) => {
    const { type, description } = { ...(resolveRef(root, String(property.$ref)) as JsonSchema), ...property };
    return [name, { type, description, ...(type === "array" && { items: {} }) }];
  });
  return { type: "object", properties: Object.fromEntries(properties), required: root.required };
}

import { unescape as unescapeUri } from "node:querystring";
import type { JsonSchema } from "../core/schema.ts";
import { isRecord } from "./json-text.ts";

const holdSchemas = new Set(
  `items prefixItems additionalItems unevaluatedItems contains additionalProperties unevaluatedProperties propertyNames
  allOf anyOf oneOf not if then else`.split(/\s+/),
);
const holdNamedSchemas = new Set(
  "properties patternProperties dependentSchemas dependencies $defs definitions".split(" "),
);

type Draft = Record<string, unknown>;

/** A copy in which `edit` has changed each subschema. Data that only looks like a schema, such as a default, is safe. */
export function rewrite(schema: JsonSchema, edit: (subschema: Draft) => void): Draft {
  const visit = (node: unknown): unknown => {
    if (Array.isArray(node)) return node.map(visit);
    return isRecord(node) ? rewrite(node, edit) : node;
  };
  const copy = mapValues(schema, (value, keyword) => {
    if (holdSchemas.has(keyword)) return visit(value);
    return holdNamedSchemas.has(keyword) && isRecord(value) ? mapValues(value, visit) : value;
  });
  edit(copy);
  return copy;
}

function mapValues(record: JsonSchema, change: (value: unknown, key: string) => unknown): Draft {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}

/** An own property, never an inherited one such as `constructor`: models choose these keys. */
export function own(holder: unknown, key: PropertyKey): unknown {
  return typeof holder === "object" && holder !== null && Object.hasOwn(holder, key)
    ? (holder as Record<PropertyKey, unknown>)[key]
    : undefined;
}

/** The keys of a JSON Pointer that is written as a URI fragment, such as `#/$defs/Item`. */
export function pointerKeys(fragment: string): string[] {
  return fragment
    .split("/")
    .slice(1)
    .map((key) => unescapeUri(key).replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** What a reference into the same document points at. */
export function resolveRef(root: JsonSchema, ref: string): unknown {
  return ref === "#" || ref.startsWith("#/") ? pointerKeys(ref).reduce<unknown>(own, root) : undefined;
}

/** The schema without what would cost tokens and tell a model nothing, and with what providers insist on. */
export function forModel(schema: JsonSchema): JsonSchema {
  return rewrite(schema, (node) => {
    delete node.$schema;
    if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
    if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
    if (node.type === "object") node.properties ??= {};
  });
}

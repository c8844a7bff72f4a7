import { unescape as unescapeUri } from "node:querystring";
import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../core/json.ts";
import type { JsonSchema } from "../core/schema.ts";

const holdSchemas = new Set(
  `items prefixItems additionalItems unevaluatedItems contains additionalProperties unevaluatedProperties propertyNames
  allOf anyOf oneOf not if then else`.split(/\s+/),
);
const holdNamedSchemas = new Set(
  "properties patternProperties dependentSchemas dependencies $defs definitions".split(" "),
);

type Draft = Record<string, unknown>;

/**
 * A copy in which `edit` has changed each subschema, parents first.
 * Data that only looks like a schema, such as a default, is left alone.
 */
export function rewrite(schema: JsonSchema, edit: (subschema: Draft) => void): Draft {
  const visit = (node: unknown): unknown => {
    if (Array.isArray(node)) return node.map(visit);
    return isRecord(node) ? rewrite(node, edit) : node;
  };
  const copy: Draft = { ...schema };
  edit(copy);
  for (const [keyword, value] of Object.entries(copy)) {
    if (holdSchemas.has(keyword)) copy[keyword] = visit(value);
    else if (holdNamedSchemas.has(keyword) && isRecord(value)) {
      copy[keyword] = Object.fromEntries(Object.entries(value).map(([name, node]) => [name, visit(node)]));
    }
  }
  return copy;
}

/** An own property, never an inherited one such as `constructor`: models choose these keys. */
export function own(holder: unknown, key: PropertyKey): unknown {
  return typeof holder === "object" && holder !== null && Object.hasOwn(holder, key)
    ? (holder as Record<PropertyKey, unknown>)[key]
    : undefined;
}

export function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

export function hasType(value: unknown, type: unknown): boolean {
  if (type === "integer") return Number.isInteger(value);
  return type === "number" ? Number.isFinite(value) : type === typeOf(value);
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

/** Whether following references can lead back to where it started. */
export function isRecursive(root: JsonSchema): boolean {
  const states = new Map<string, "entered" | "left">();
  const loops = (ref: string): boolean => {
    if (states.has(ref)) return states.get(ref) === "entered";
    states.set(ref, "entered");
    const target = resolveRef(root, ref);
    const refs: string[] = [];
    if (isRecord(target)) rewrite(target, ({ $ref }) => typeof $ref === "string" && refs.push($ref));
    // A reference that is not a pointer cannot be followed here, so it may loop.
    if (target === undefined || refs.some(loops)) return true;
    states.set(ref, "left");
    return false;
  };
  return loops("#");
}

/** The schema without what would cost tokens and tell a model nothing, and with what providers insist on. */
export function forModel(schema: JsonSchema): JsonSchema {
  return rewrite(withTypedRoot(schema), (node) => {
    delete node.$schema;
    if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
    if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
    if (isDeepStrictEqual(node.propertyNames, { type: "string" })) delete node.propertyNames;
    if ([node.type].flat().includes("object")) node.properties ??= {};
  });
}

/** Providers want `type: "object"` at the top, where a recursive model or a union of objects has none. */
function withTypedRoot(schema: JsonSchema): JsonSchema {
  if (schema.type !== undefined) return schema;
  const { $ref, ...rest } = schema;
  const follow = (node: unknown): unknown =>
    typeof own(node, "$ref") === "string" ? resolveRef(schema, own(node, "$ref") as string) : node;
  const target = follow(schema);
  const root = $ref !== undefined && isRecord(target) ? { ...target, ...rest } : schema;
  const branches = root.anyOf ?? root.oneOf ?? root.allOf;
  const onlyObjects = Array.isArray(branches) && branches.every((branch) => own(follow(branch), "type") === "object");
  return onlyObjects || root.properties ? { type: "object", ...root } : root;
}

import { isRecord } from "../core/json.ts";
import type { JsonSchema } from "../core/schema.ts";
import { isPlain } from "./json-text.ts";
import { own, rewrite } from "./keywords.ts";
import type { Validate } from "./problems.ts";
import { simpleTest } from "./simple.ts";

const types = ["string", "number", "integer", "boolean", "null", "array", "object"];
const rootKeyword = /^(\$\w+|type|properties|additionalProperties|required|items|enum|const|(any|one|all)Of|not|if)$/;

/** A standard copy of a JSON Schema. Throws, with the cause, for an object that would accept everything by mistake. */
export function readPlainSchema(given: JsonSchema): JsonSchema {
  const copy: JsonSchema = JSON.parse(JSON.stringify(given, onlyJson));
  const keys = Object.keys(copy).filter((key) => typeof copy[key] !== "string" || !/^(title|description)$/.test(key));
  if (keys.length > 0 && !keys.some((key) => rootKeyword.test(key))) {
    throw new Error(`"${keys[0]}" is not a JSON Schema keyword. Write { type: "object", properties: { … } }`);
  }
  return rewrite(copy, standardize);
}

/** Throws, with the cause, for a schema that would fail on every call. */
export async function plainValidator(standard: JsonSchema): Promise<Validate> {
  const load = async (): Promise<Validate> => (await import("./validator.ts")).fullValidator(standard);
  const surelyFits = simpleTest(standard);
  if (!surelyFits) return load();
  let loading: Promise<Validate> | undefined;
  return (value) => {
    if (surelyFits(value)) return { ok: true, value };
    loading ??= load();
    return loading.then((validate) => validate(value));
  };
}

function onlyJson(key: string, value: unknown): unknown {
  const isLibrarySchema = isRecord(value) && (!isPlain(value) || Object.keys(value).includes("~standard"));
  if (!isLibrarySchema && typeof value !== "function") return value;
  throw new Error(
    key === ""
      ? "it is not a Standard Schema (zod 3.24 or later, valibot, arktype), nor a JSON Schema object"
      : `its "${key}" is not JSON. Wrap a library's fields in its object schema, such as z.object({ … })`,
  );
}

/** Restates in standard terms what MCP servers really send. */
function standardize(node: Record<string, unknown>): void {
  for (const [keyword, setting] of Object.entries(node)) {
    // Go writes an empty list or map as null, and protocol buffers write a bound as text.
    if (setting === null && keyword !== "const" && keyword !== "default") delete node[keyword];
    else if (/^(min|max)/.test(keyword) && typeof setting === "string" && /^-?[\d.]+$/.test(setting))
      node[keyword] = Number(setting);
  }
  // Draft 4 makes a bound exclusive with a flag.
  for (const [flag, bound] of Object.entries({ exclusiveMinimum: "minimum", exclusiveMaximum: "maximum" })) {
    if (node[flag] === true && bound in node) node[flag] = node[bound];
    else if (typeof node[flag] === "boolean") delete node[flag];
  }
  if (typeof node.required === "boolean") delete node.required;
  if (node.required !== undefined && !Array.isArray(node.required)) throw new Error('"required" must be a list');
  // Handwritten schemas often say `required: true` on the field itself.
  const flagged = Object.entries(node.properties ?? {}).filter(([, field]) => own(field, "required") === true);
  if (flagged.length > 0) node.required = [...new Set([node.required ?? [], flagged.map(([name]) => name)].flat())];

  const declared = node.type === undefined ? [] : [node.type].flat();
  const unknown = declared.find((type) => !types.includes(type as string));
  if (unknown !== undefined) throw new Error(`${JSON.stringify(unknown)} is not a type. Use ${types.join(", ")}`);
  // OpenAPI's way of allowing null.
  if (node.nullable === true && declared.length > 0) node.type = [...new Set([...declared, "null"])];
  if (node.nullable === true && Array.isArray(node.enum)) node.enum = [...new Set([...node.enum, null])];
  delete node.nullable;
}

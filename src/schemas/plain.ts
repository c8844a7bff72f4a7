import { dereference, Validator } from "@cfworker/json-schema";
import { isRecord } from "../core/json.ts";
import type { JsonSchema } from "../core/schema.ts";
import { isPlain } from "./json-text.ts";
import { isRecursive, own, rewrite } from "./keywords.ts";
import { issuesOf } from "./plain-issues.ts";
import type { Issue, Validate } from "./problems.ts";
import { type Evaluate, takeOverUniqueItems } from "./unique-items.ts";
import { urlFormat } from "./url-format.ts";

const types = ["string", "number", "integer", "boolean", "null", "array", "object"];
const rootKeyword = /^(\$\w+|type|properties|additionalProperties|required|items|enum|const|(any|one|all)Of|not|if)$/;

const listedErrors = 1_000;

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
export function plainValidator(standard: JsonSchema): Validate {
  const subschemas: { $ref?: unknown; __absolute_ref__?: string }[] = [];
  // A copy again, because the validator writes into its schema.
  const schema = rewrite(structuredClone(standard), (node) => {
    restatePatterns(node);
    subschemas.push(node);
  });
  const known = dereference(schema);
  const dangling = subschemas.find((node) => node.__absolute_ref__ && known[node.__absolute_ref__] === undefined);
  if (dangling) throw new Error(`its $ref "${dangling.$ref}" points at nothing in it. Add the definition`);

  // Unlike `subschemas`, these include what a reference finds under an unknown keyword, such as `components`.
  const reachable = new Set(Object.values<unknown>(known).filter(isRecord));
  const recursive = isRecursive(schema);
  for (const node of reachable) {
    if (node.format === "url") node.format = urlFormat;
    if (recursive) putTagsFirst(node, known);
  }
  const withUniqueItems = takeOverUniqueItems(reachable);
  const evaluator = (shortCircuit: boolean): Evaluate => {
    const validator = new Validator(schema, { shortCircuit });
    return withUniqueItems((value) => validator.validate(value).errors);
  };

  const quick = evaluator(true);
  // Listing every fault saves the model a round trip, but takes exponential time on a recursive union.
  const thorough = recursive ? quick : evaluator(false);
  return (value) => {
    const errors = quick(value);
    if (errors.length === 0) return { ok: true, value };
    const issues = (): Issue[] => {
      try {
        return issuesOf(thorough(value).slice(0, listedErrors));
      } catch {
        // The validator overflows its stack on a hundred thousand faults.
        return issuesOf(errors.slice(0, listedErrors));
      }
    };
    return { ok: false, issues };
  };
}

/** The validator leaves an object at its first bad field, so a union's other branches end before they descend. */
function putTagsFirst(node: Record<string, unknown>, known: Record<string, unknown>): void {
  if (!isRecord(node.properties)) return;
  const tags = Object.entries(node.properties).filter(([, field]) => {
    const target = known[own(field, "__absolute_ref__") as string] ?? field;
    return isRecord(target) && ("const" in target || "enum" in target);
  });
  node.properties = { ...Object.fromEntries(tags), ...node.properties };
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
  // Go writes an empty list or map as null.
  for (const keyword of ["properties", "required", "enum", "items"]) if (node[keyword] === null) delete node[keyword];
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

function restatePatterns(node: Record<string, unknown>): void {
  if (typeof node.pattern === "string") node.pattern = unicodePattern(node.pattern);
  if (isRecord(node.patternProperties)) {
    const entries = Object.entries(node.patternProperties);
    node.patternProperties = Object.fromEntries(entries.map(([pattern, value]) => [unicodePattern(pattern), value]));
  }
}

const anchors: Record<string, string> = { "\\A": "^", "\\Z": "$", "\\z": "$" };

/** The validator compiles patterns in Unicode mode, which refuses spellings that Python and Go accept. */
function unicodePattern(pattern: string): string {
  const source = pattern.replace(
    /\\[pPu]\{[\w=]+\}|\{\d+,?\d*\}|\\[wds]-|\(\?P<|\\[\dA-Za-z]|\\?([ -/:-@[-`{-~])/g,
    (token, mark) => {
      if (token === "(?P<") return "(?<";
      if (/^\\[wds]-$/.test(token)) return `${token.slice(0, 2)}\\x2d`;
      const literal = mark !== undefined && (token !== mark || "{}".includes(mark));
      return literal ? `\\x${mark.charCodeAt(0).toString(16)}` : (anchors[token] ?? token);
    },
  );
  try {
    return new RegExp(source, "u").source;
  } catch (cause) {
    throw new Error(`its pattern ${JSON.stringify(pattern)} is not a JavaScript regular expression`, { cause });
  }
}

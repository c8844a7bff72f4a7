import type { KeywordDefinition, SchemaValidateFunction, ValidateFunction } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import { fullFormats } from "ajv-formats/dist/formats.js";
import { fingerprintOf, isRecord, leastLength } from "../core/json.ts";
import type { JsonSchema } from "../core/schema.ts";
import { isRecursive, own, resolveRef, rewrite } from "./keywords.ts";
import { unicodePattern } from "./patterns.ts";
import type { Issue, Validate } from "./problems.ts";
import { issuesOf } from "./validator-issues.ts";

/** Of a value that is larger, only the first fault is named. */
const mostListedChars = 10_000;

/** The library's `url` takes exponential time on some hosts, and its `byte` keeps state between calls. */
const formats = { ...fullFormats, url: URL.canParse, byte: true as const, time: fullFormats["iso-time"] };

/** Throws, with the cause, for a schema that would fail on every call. */
export function fullValidator(standard: JsonSchema): Validate {
  const recursive = isRecursive(standard);
  const schema = rewrite(standard, (node) => {
    restateForDraft2020(node);
    if (recursive) putTagsFirst(node, standard);
  });
  const quick = compile(schema, false);
  let thorough: ValidateFunction | undefined;
  return (value) => {
    if (quick(value)) return { ok: true, value };
    const firstFaults = quick.errors ?? [];
    const issues = (): Issue[] => {
      // Listing every fault saves the model a round trip, but takes exponential time on a recursive union.
      if (recursive || leastLength(value, mostListedChars) > mostListedChars) return issuesOf(firstFaults);
      thorough ??= compile(schema, true);
      thorough(value);
      return issuesOf(thorough.errors ?? []);
    };
    return { ok: false, issues };
  };
}

/** Each schema has an instance of its own, since an instance keeps all that it has compiled and their ids. */
function compile(schema: JsonSchema, allErrors: boolean): ValidateFunction {
  const ajv = new Ajv2020({
    allErrors,
    formats,
    meta: false,
    validateSchema: false,
    strict: false,
    strictNumbers: true,
    logger: false,
    verbose: true,
    ownProperties: true,
    multipleOfPrecision: 9,
    code: { optimize: false, regExp: Object.assign((source: string) => unicodePattern(source), { code: "" }) },
  });
  return ajv.removeKeyword("id").removeKeyword("uniqueItems").addKeyword(uniqueItems).compile(schema);
}

const hasNoRepeat: SchemaValidateFunction = (wanted: boolean, items: unknown[]) => {
  const places = new Map<unknown, number>();
  for (const [index, item] of wanted ? items.entries() : []) {
    const key = typeof item === "object" ? fingerprintOf(item) : JSON.stringify(item);
    if (places.has(key)) {
      hasNoRepeat.errors = [{ keyword: "uniqueItems", message: `items ${places.get(key)} and ${index} are the same` }];
      return false;
    }
    places.set(key, index);
  }
  return true;
};

/** Ajv's own compares every pair of items. */
const uniqueItems: KeywordDefinition = { keyword: "uniqueItems", type: "array", validate: hasNoRepeat };

function restateForDraft2020(node: Record<string, unknown>): void {
  // Ajv would answer with a promise, which reads as a yes.
  delete node.$async;
  if (Array.isArray(node.items)) Object.assign(node, { prefixItems: node.items, items: node.additionalItems });
}

/** The validator leaves an object at its first bad field, so a union's other branches end before they descend. */
function putTagsFirst(node: Record<string, unknown>, root: JsonSchema): void {
  if (!isRecord(node.properties)) return;
  const tags = Object.entries(node.properties).filter(([, field]) => {
    const target = resolveRef(root, String(own(field, "$ref"))) ?? field;
    return isRecord(target) && ("const" in target || "enum" in target);
  });
  node.properties = { ...Object.fromEntries(tags), ...node.properties };
}

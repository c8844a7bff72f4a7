import { isRecord } from "../core/json.ts";
import type { JsonSchema } from "../core/schema.ts";
import { resolveRef } from "../schemas/keywords.ts";
import { describing, mapSchemas } from "./schema-walk.ts";

/** llama.cpp makes a rule of its grammar for each repetition, and refuses the request when they multiply to 2,000. */
const mostRepetitions = 256;
const counts = ["minLength", "maxLength", "minItems", "maxItems"];
/** Anchored, with plain characters, classes, groups and short counts: what a grammar can be made of. */
const plainPattern = /^\^(?!.*(\(\?|[*+?}][?+*{]|\d{3}))[\w [\]()+*?{},.-]*\$$/;

/**
 * A tool's schema in a form that every provider takes, since one that is refused fails the whole request. It may allow
 * more than the original, against which input is still checked.
 */
export function acceptedSchema(schema: JsonSchema): JsonSchema {
  return mapSchemas(asOneObject(withPlainRefs(schema)), fitForGrammars);
}

const annotations = ["description", "title", "default", "examples"];
const flatTypes = ["string", "number", "boolean", "null", "object"];

/** llama.cpp takes a schema that allows anything for one that allows only objects, so this lists the types. */
export function withAnySpelledOut(schema: JsonSchema): JsonSchema {
  return mapSchemas(schema, (inner) => {
    if (!Object.keys(inner).every((keyword) => annotations.includes(keyword))) return inner;
    return { ...inner, type: [...flatTypes, "array"], items: { type: flatTypes } };
  });
}

/** Every reference points at an entry of `$defs` with a plain name. Some providers can follow no other. */
function withPlainRefs(root: JsonSchema): JsonSchema {
  const names = new Map<string, string>();
  const $defs: Record<string, JsonSchema> = {};
  const rewrite = ({ $ref, ...rest }: JsonSchema): JsonSchema => {
    const target = typeof $ref === "string" && resolveRef(root, $ref);
    if (!isRecord(target)) return rest;
    let name = names.get($ref as string);
    if (!name) {
      const plain = ($ref as string).replace(/^.*\//, "").replace(/[^a-z\d]/gi, "") || "root";
      name = plain in $defs ? `${plain}N${names.size}` : plain;
      names.set($ref as string, name);
      // The name is taken before its schema is read, which may refer to it.
      $defs[name] = {};
      $defs[name] = convert(target);
    }
    return { ...rest, $ref: `#/$defs/${name}` };
  };
  const convert = ({ $schema: _, $id: _id, $defs: _own, definitions: _old, ...schema }: JsonSchema): JsonSchema =>
    mapSchemas(schema, rewrite);
  const converted = convert(root);
  return names.size > 0 ? { ...converted, $defs } : converted;
}

/** An object with `properties`, and no choice of shapes at the top. */
function asOneObject({ $ref, anyOf, oneOf, allOf, ...root }: JsonSchema): JsonSchema {
  const [target] = $ref ? branches([{ $ref }], root) : [];
  if (target && !target.$ref) return asOneObject({ ...target, ...root });
  const choices = [...branches(anyOf, root), ...branches(oneOf, root)];
  const musts = [root, ...branches(allOf, root)];

  const variants = new Map<string, Map<string, unknown>>();
  for (const { properties } of [...musts, ...choices]) {
    for (const [name, schema] of Object.entries(properties ?? {})) {
      variants.set(name, (variants.get(name) ?? new Map()).set(JSON.stringify(schema), schema));
    }
  }
  const properties = Object.fromEntries(
    [...variants].map(([name, found]) => [
      name,
      found.size === 1 ? [...found.values()][0] : { anyOf: [...found.values()] },
    ]),
  );
  const inEveryChoice = requiredBy(choices[0]).filter((name) =>
    choices.every((choice) => requiredBy(choice).includes(name)),
  );
  const required = [...new Set([...musts.flatMap(requiredBy), ...inEveryChoice])];

  return { ...root, type: "object", properties, ...(required.length > 0 && { required }) };
}

function fitForGrammars(given: JsonSchema): JsonSchema {
  const schema = { ...given };
  // zod gives every integer these bounds, which say nothing.
  for (const bound of ["minimum", "maximum"]) {
    if (Math.abs(Number(schema[bound])) >= Number.MAX_SAFE_INTEGER) delete schema[bound];
  }
  if ([schema.type].flat().includes("array")) schema.items ??= {};
  const unfit = counts.filter((keyword) => Number(schema[keyword]) > mostRepetitions);
  if (!plainPattern.test(String(schema.pattern))) unfit.push("pattern");
  return describing(schema, unfit);
}

function branches(list: unknown, root: JsonSchema): JsonSchema[] {
  return (Array.isArray(list) ? list.filter(isRecord) : []).map(
    (branch) => (resolveRef(root, String(branch.$ref)) as JsonSchema | undefined) ?? branch,
  );
}

function requiredBy(schema: JsonSchema | undefined): string[] {
  return Array.isArray(schema?.required) ? schema.required : [];
}

import { isRecord } from "../core/json.ts";
import type { JsonSchema } from "../core/schema.ts";

/**
 * A tool's schema in a form that every provider takes: an object with `properties`, no choice of shapes at the top, no
 * `$schema`, and `items` in every array. It may allow more than the original, against which input is still checked.
 */
export function acceptedSchema({ $schema: _, anyOf, oneOf, allOf, ...root }: JsonSchema): JsonSchema {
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

  const schema = { type: "object", ...root, properties, ...(required.length > 0 && { required }) };
  return JSON.parse(JSON.stringify(schema), (_, node) =>
    node?.type === "array" && !node.items ? { ...node, items: {} } : node,
  );
}

function branches(list: unknown, root: JsonSchema): JsonSchema[] {
  return (Array.isArray(list) ? list.filter(isRecord) : []).map((branch) => {
    const [, section = "", name = ""] = /^#\/(\$defs|definitions)\/([^/]+)$/.exec(String(branch.$ref)) ?? [];
    return (root[section] as Record<string, JsonSchema> | undefined)?.[name] ?? branch;
  });
}

function requiredBy(schema: JsonSchema | undefined): string[] {
  return Array.isArray(schema?.required) ? schema.required : [];
}

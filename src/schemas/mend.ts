import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../core/json.ts";
import { limits } from "../core/limits.ts";
import type { JsonSchema } from "../core/schema.ts";
import { isPlain, readJson } from "./json-text.ts";
import { hasType, own, resolveRef } from "./keywords.ts";
import type { Path } from "./problems.ts";

interface Reading {
  /** The very same value if nothing in it was mended. */
  value: unknown;
  /** Whether it has the schema's shape. Bounds and formats are left to the validator. */
  fits: boolean;
}

/**
 * Mends the slips in `value` that have only one reading under `schema`, and leaves all else as it is.
 * It copies what it changes, and gives back `value` itself when there is nothing to mend.
 * `rejected` points at values that a rule beyond the JSON Schema, such as a refinement, has turned down.
 */
export function mend(value: unknown, schema: JsonSchema, rejected: readonly Path[] = []): unknown {
  const keysByHolder = new Map<unknown, Set<unknown>>();
  for (const path of rejected) {
    const holder = path.slice(0, -1).reduce(own, value);
    keysByHolder.set(holder, (keysByHolder.get(holder) ?? new Set()).add(path.at(-1)));
  }
  return new Mender(schema, keysByHolder).read(value, schema, 0).value;
}

class Mender {
  readonly #root: JsonSchema;
  readonly #rejectedKeys: Map<unknown, Set<unknown>>;
  /** Without this, a recursive union would take exponential time, and a cycle of references would never end. */
  readonly #byRef = new Map<string, Map<unknown, Reading>>();

  constructor(root: JsonSchema, rejectedKeys: Map<unknown, Set<unknown>>) {
    this.#root = root;
    this.#rejectedKeys = rejectedKeys;
  }

  read(value: unknown, schema: unknown, depth: number): Reading {
    if (!isRecord(schema)) return { value, fits: schema !== false };
    if (depth > limits.jsonDepth) return { value, fits: false };
    let reading = this.#readOwn(value, schema, depth);
    const and = (next: Reading): Reading => ({ value: next.value, fits: next.fits && reading.fits });
    if (typeof schema.$ref === "string") reading = and(this.#readRef(reading.value, schema.$ref, depth));
    for (const part of list(schema.allOf)) reading = and(this.read(reading.value, part, depth));
    for (const branches of [schema.anyOf, schema.oneOf]) {
      if (Array.isArray(branches)) reading = and(this.#readUnion(reading.value, branches, depth));
    }
    return reading;
  }

  #readOwn(given: unknown, schema: JsonSchema, depth: number): Reading {
    let value = given;
    if (!admits(schema, value)) {
      value = typeof given === "string" ? decode(given) : undefined;
      if (value === undefined || !admits(schema, value)) return { value: given, fits: false };
    }
    if (Array.isArray(value)) return this.#readItems(value, schema, depth + 1);
    return isPlain(value) ? this.#readFields(value, schema, depth + 1) : { value, fits: true };
  }

  #readItems(items: unknown[], schema: JsonSchema, depth: number): Reading {
    // Draft 7 spells a tuple with `items` and `additionalItems`.
    const [leading, rest] = Array.isArray(schema.items)
      ? [schema.items, schema.additionalItems]
      : [list(schema.prefixItems), schema.items];
    let fits = true;
    const mended = items.map((item, index) => {
      const reading = this.read(item, leading[index] ?? rest, depth);
      fits &&= reading.fits;
      return reading.value;
    });
    return { value: mended.every((item, index) => Object.is(item, items[index])) ? items : mended, fits };
  }

  #readFields(fields: Record<string, unknown>, schema: JsonSchema, depth: number): Reading {
    const required = list(schema.required);
    let fits = required.every((key) => Object.hasOwn(fields, key as string));
    let changed = false;
    const entries: [string, unknown][] = [];
    for (const [key, value] of Object.entries(fields)) {
      const declared = own(schema.properties, key);
      const reading = this.read(value, declared ?? undeclared(schema, key), depth);
      const blank = value === undefined || value === null || value === "";
      const refused = value === undefined || !reading.fits || this.#rejectedKeys.get(fields)?.has(key);
      if (blank && refused && declared !== undefined && !required.includes(key)) {
        changed = true;
        continue;
      }
      fits &&= reading.fits;
      changed ||= !Object.is(reading.value, value);
      entries.push([key, reading.value]);
    }
    // `fromEntries` defines its keys, so `__proto__` stays an ordinary one.
    return { value: changed ? Object.fromEntries(entries) : fields, fits };
  }

  #readRef(value: unknown, ref: string, depth: number): Reading {
    const known = this.#byRef.get(ref) ?? new Map<unknown, Reading>();
    this.#byRef.set(ref, known);
    let reading = known.get(value);
    if (!reading) {
      known.set(value, { value, fits: false });
      reading = this.read(value, resolveRef(this.#root, ref), depth);
      known.set(value, reading);
    }
    return reading;
  }

  #readUnion(value: unknown, branches: unknown[], depth: number): Reading {
    const readings: Reading[] = [];
    for (const branch of branches) {
      const reading = this.read(value, branch, depth);
      if (reading.fits && Object.is(reading.value, value)) return reading;
      if (reading.fits) readings.push(reading);
    }
    const [first, ...others] = readings;
    return first && others.every((other) => isDeepStrictEqual(other.value, first.value))
      ? first
      : { value, fits: false };
  }
}

/** Whether the schema's own keywords allow this kind of value, whatever is inside it. */
function admits(schema: JsonSchema, value: unknown): boolean {
  const { type } = schema;
  if (type !== undefined && !(Array.isArray(type) ? type : [type]).some((name) => hasType(value, name))) return false;
  const choices = "const" in schema ? [schema.const] : schema.enum;
  if (Array.isArray(choices)) return choices.some((choice) => choice === value || isDeepStrictEqual(choice, value));
  if (value !== "") return true;
  return !schema.minLength && !needsText(schema.format) && (!schema.pattern || matches(schema.pattern, ""));
}

function needsText(format: unknown): boolean {
  return (
    typeof format === "string" && /^(date|time|date-time|duration|email|hostname|ipv[46]|ur[il]|uuid)$/.test(format)
  );
}

/** The value that a string spells out. */
function decode(text: string): unknown {
  const json = text.trim();
  if (/^(true|false)$/i.test(json)) return json.toLowerCase() === "true";
  return /^([[{\d-]|null$)/.test(json) ? readJson(json) : undefined;
}

function undeclared({ patternProperties, additionalProperties }: JsonSchema, key: string): unknown {
  if (!isRecord(patternProperties)) return additionalProperties;
  return Object.entries(patternProperties).find(([pattern]) => matches(pattern, key))?.[1] ?? additionalProperties;
}

function matches(pattern: unknown, text: string): boolean {
  try {
    return new RegExp(String(pattern), "u").test(text);
  } catch {
    // A zod pattern may be valid only without the flag. Not knowing is no ground for a change.
    return text === "";
  }
}

function list(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

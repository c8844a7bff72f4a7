import { isRecord } from "../core/json.ts";
import { isPlain } from "./json-text.ts";
import { hasType, own } from "./keywords.ts";

type Test = (value: unknown) => boolean;
type Rule = (setting: unknown, schema: Record<string, unknown>) => Test | undefined;

const always: Test = () => true;

function bound<Value>(is: (value: unknown) => value is Value, holds: (value: Value, limit: number) => boolean): Rule {
  return (limit) => (typeof limit === "number" ? (value) => is(value) && holds(value, limit) : undefined);
}

const isText = (value: unknown): value is string => typeof value === "string";
const isNumber = (value: unknown): value is number => Number.isFinite(value);

const rules: Record<string, Rule> = {
  ...Object.fromEntries(["$schema", "title", "description", "default"].map((name) => [name, () => always])),
  type: (type) => (value) => [type].flat().some((name) => hasType(value, name)),
  enum: (choices) => (Array.isArray(choices) ? (value) => choices.includes(value) : undefined),
  required: (names) => (value) => (names as string[]).every((name) => own(value, name) !== undefined),
  minimum: bound(isNumber, (value, limit) => value >= limit),
  maximum: bound(isNumber, (value, limit) => value <= limit),
  // A character may take two places in a string.
  minLength: bound(isText, ({ length }, limit) => length >= 2 * limit - 1),
  maxLength: bound(isText, ({ length }, limit) => length <= limit),
  minItems: bound(Array.isArray, ({ length }, limit) => length >= limit),
  maxItems: bound(Array.isArray, ({ length }, limit) => length <= limit),
  items(schema) {
    const fits = simpleTest(schema);
    return fits && ((value) => Array.isArray(value) && value.every(fits));
  },
  properties(fields) {
    const tests = Object.entries(fields as object).map(([name, field]) => [name, simpleTest(field)] as const);
    if (tests.some(([, fits]) => !fits)) return undefined;
    return (value) =>
      isPlain(value) && tests.every(([name, fits]) => !Object.hasOwn(value, name) || fits?.(value[name]));
  },
  additionalProperties(allowed, { properties }) {
    if (allowed !== false) return allowed === true ? always : undefined;
    return (value) => isPlain(value) && Object.keys(value).every((name) => own(properties, name) !== undefined);
  },
};

/**
 * For a schema of only the commonest keywords, as the runtime's own are, a test that passes a value which surely fits.
 * It spares most programs the loading of the validator, which judges all else.
 */
export function simpleTest(schema: unknown): Test | undefined {
  if (!isRecord(schema)) return undefined;
  const tests = Object.entries(schema).map(([name, setting]) =>
    (own(rules, name) as Rule | undefined)?.(setting, schema),
  );
  return tests.every((test) => test !== undefined) ? (value) => tests.every((test) => test(value)) : undefined;
}

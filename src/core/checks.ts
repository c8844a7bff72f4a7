import { inspect } from "node:util";
import type { Clock } from "./clock.ts";
import { LegateError } from "./errors.ts";
import { isRecord } from "./json.ts";
import { limits } from "./limits.ts";
import { clip } from "./text.ts";

/** Tests one value that a program has passed, and throws an error that names it. */
export type Check = (value: unknown, name: string) => void;

export function invalid(message: string): LegateError {
  return new LegateError("invalid-input", message);
}

function expecting(wanted: string, passes: (value: never) => boolean): Check {
  return (value, name) => {
    if (!passes(value as never))
      throw invalid(`${name} must be ${wanted}, but is ${clip(inspect(value, { depth: 0 }), 80)}.`);
  };
}

export const is = {
  anything: (() => {}) as Check,
  flag: expecting("true or false", (value) => typeof value === "boolean"),
  callable: expecting("a function", (value) => typeof value === "function"),
  object: expecting("an object", isRecord),
  signal: expecting("an AbortSignal", (value: AbortSignal | null) => typeof value?.aborted === "boolean"),
  pool: expecting("a DelegationPool", (value: { request?: unknown } | null) => typeof value?.request === "function"),
  clock: expecting(
    "a Clock",
    (value: Clock | null) => typeof value?.now === "function" && typeof value.after === "function",
  ),
  text: expecting(
    `text of at most ${limits.taskChars} characters`,
    (value: string) => typeof value === "string" && value.length <= limits.taskChars,
  ),
  task: expecting(
    `text that is not blank, of at most ${limits.taskChars} characters`,
    (value: string) => typeof value === "string" && value.length <= limits.taskChars && value.trim() !== "",
  ),
  /** Goes into an indexed column, where two different keys must never become one. */
  key: expecting(`well-formed text of 1 to ${limits.keyChars} characters, with no NUL`, isKey),
  toolName: expecting(
    "1 to 64 letters, digits, _ or -, beginning with a letter or _, as providers require",
    (value: string) => typeof value === "string" && /^[a-zA-Z_][\w-]{0,63}$/.test(value),
  ),
  schema: expecting("a Standard Schema or a JSON Schema", (value) => isRecord(value) || typeof value === "function"),
  count: expecting("a whole number from 1, or Infinity", (value: number) => isWhole(value) && value >= 1),
  countOrZero: expecting("a whole number from 0", (value: number) => isWhole(value) && value >= 0),
  amount: expecting("a number from 0", (value: number) => typeof value === "number" && value >= 0),
  duration: expecting("a number of milliseconds above 0", (value: number) => typeof value === "number" && value > 0),
};

function isWhole(value: number): boolean {
  return Number.isInteger(value) || value === Infinity;
}

export function isKey(value: unknown): value is string {
  return typeof value === "string" && value.length > 0 && value.length <= limits.keyChars && !/[\0\p{Cs}]/u.test(value);
}

export function oneOf(...choices: string[]): Check {
  return expecting(choices.map((choice) => `"${choice}"`).join(" or "), (value) => choices.includes(value));
}

export function either(wanted: string, ...types: string[]): Check {
  return expecting(wanted, (value) => value !== null && types.includes(typeof value));
}

export function listOf(item: Check): Check {
  const list = expecting("an array", Array.isArray);
  return (value, name) => {
    list(value, name);
    for (const [index, element] of (value as unknown[]).entries()) item(element, `${name}[${index}]`);
  };
}

export function recordOf(item: Check): Check {
  return (value, name) => {
    is.object(value, name);
    for (const [key, element] of Object.entries(value as object)) item(element, `${name}["${key}"]`);
  };
}

interface ShapeRules {
  required?: string[];
  /** Lets the object hold other things too, short of what looks like a slip for one of its fields. */
  open?: boolean;
  /** For an open shape: other libraries' names for its fields, each with ours. */
  synonyms?: Record<string, string>;
  /** For an open shape: whether another field seems meant to change what happens, and so must not be ignored. */
  refuses?(key: string, value: unknown): boolean;
}

/** What is left of a name without its case, separators and plurals. */
function stemOf(key: string): string {
  return key.toLowerCase().replace(/[s_-]/g, "");
}

/** An object with these fields. A misspelt option is refused, since ignoring a limit silently is worse. */
export function shape(
  fields: Record<string, Check>,
  { required = [], open, synonyms, refuses }: ShapeRules = {},
): Check {
  const known = Object.keys(fields);
  const spellings = [...known.map((key) => [key, key] as const), ...Object.entries(synonyms ?? {})];
  const meanings = new Map(spellings.map(([spelling, key]) => [stemOf(spelling), key]));
  return (value, name) => {
    is.object(value, name);
    const given = value as Record<string, unknown>;
    for (const key in given) {
      if (given[key] === undefined) continue;
      if (Object.hasOwn(fields, key)) fields[key]?.(given[key], `${name}.${key}`);
      else if (!open) throw invalid(`${name} has no option "${key}". It takes: ${known.join(", ")}.`);
      else {
        const meant = meanings.get(stemOf(key));
        if (meant && given[meant] === undefined) throw invalid(`${name} has no option "${key}". Write "${meant}".`);
        if (!meant && refuses?.(key, given[key]))
          throw invalid(`${name} has no option "${key}", which would have no effect. It takes: ${known.join(", ")}.`);
      }
    }
    for (const key of required) if (given[key] === undefined) fields[key]?.(undefined, `${name}.${key}`);
  };
}

import { hash } from "node:crypto";
import { inspect } from "node:util";
import { newId } from "./ids.ts";
import { limits } from "./limits.ts";

/** `undefined` for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** An array or a plain object, as against an instance of a class. */
export function isLiteral(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || Array.isArray(value);
}

/** Whether `value` comes back the same from JSON. `ancestors` are the objects that it lies in. */
export function isJson(value: unknown, ancestors: readonly object[] = []): boolean {
  if (typeof value === "number") return Number.isFinite(value);
  if (typeof value !== "object") return value === undefined || typeof value === "string" || typeof value === "boolean";
  if (value === null) return true;
  if (!isLiteral(value) || ancestors.includes(value) || ancestors.length > limits.jsonDepth) return false;
  const path = [...ancestors, value];
  return Object.values(value).every((inner) => isJson(inner, path));
}

const identities = new WeakMap<object, string>();

/** Stands for a live object, which equals only itself. */
export function identityOf(object: object): string {
  const identity = identities.get(object) ?? newId();
  identities.set(object, identity);
  return identity;
}

function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return `${value}n`;
  if (!isRecord(value)) return value;
  if (!isLiteral(value)) return identityOf(value);
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** The same for values that differ only in the order of their keys. */
export function fingerprintOf(...values: unknown[]): string {
  return hash("sha256", JSON.stringify(values, withSortedKeys), "base64url").slice(0, 22);
}

/** No more than the length of `textOf(value)`, found without making that text. It stops counting past `limit`. */
export function leastLength(value: unknown, limit: number, ancestors: object[] = []): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null) return 0;
  if (ArrayBuffer.isView(value)) return value.byteLength * 2;
  if (!isLiteral(value) || "toJSON" in value || ancestors.length > limits.jsonDepth || ancestors.includes(value))
    return 0;
  let length = 0;
  ancestors.push(value);
  for (const inner of Array.isArray(value) ? value : Object.values(value)) {
    if (inner !== undefined) length += 1 + leastLength(inner, limit - length, ancestors);
    if (length > limit) break;
  }
  ancestors.pop();
  return length;
}

function withContents(_key: string, value: unknown): unknown {
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  if (value instanceof Map || value instanceof Set) return [...value];
  return value instanceof Error || value instanceof RegExp ? String(value) : value;
}

/** Any value as text for a model: JSON where that is possible, and a readable likeness where not. */
export function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  if (typeof value === "bigint" || typeof value === "number") return String(value);
  // A replacer is slow. Without one, all that needs it throws, or comes out as an empty object or as null.
  const quick = stringify(value);
  if (quick !== undefined && !quick.includes("{}") && !quick.includes("null")) return quick;
  const whole = { depth: limits.jsonDepth, maxArrayLength: null, maxStringLength: null, breakLength: Infinity };
  return stringify(value, withContents) ?? inspect(value, whole);
}

function stringify(value: unknown, replacer?: typeof withContents): string | undefined {
  try {
    return JSON.stringify(value, replacer) ?? "";
  } catch {
    return undefined;
  }
}

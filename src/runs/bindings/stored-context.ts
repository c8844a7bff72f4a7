import { identityOf, isJson } from "../../core/json.ts";

/** A tool context, split into what goes into the store and what stays in this process. */
export interface Storable {
  context: Record<string, unknown>;
  liveKeys?: string[];
  /** Equal for two contexts that hold the same JSON and the very same live objects. */
  identity: unknown;
}

const secretName = /(?:api.?key|private.?key|token|secret|password|credentials?|authorization|cookie)$/i;

/** Whether a name at any depth says that its text is a secret. */
function holdsSecret(name: string, value: unknown): boolean {
  if (typeof value === "string") return secretName.test(name);
  if (typeof value !== "object" || value === null) return false;
  return secretName.test(name) || Object.entries(value).some(([inner, held]) => holdsSecret(inner, held));
}

/** A secret is treated as a live object is, so that the store never holds it. */
export function storable(context: Record<string, unknown>): Storable {
  const liveKeys = Object.keys(context).filter((key) => !isJson(context[key]) || holdsSecret(key, context[key]));
  if (liveKeys.length === 0) return { context, identity: context };
  const json = Object.fromEntries(Object.entries(context).filter(([key]) => !liveKeys.includes(key)));
  const identify = (value: unknown): unknown => {
    if (isJson(value)) return value;
    return Object(value) === value ? identityOf(value as object) : String(value);
  };
  const live = Object.fromEntries(liveKeys.map((key) => [key, identify(context[key])]));
  return { context: json, liveKeys, identity: [json, live] };
}

/** Scalars stay text, so that a name such as 007 or "no" is kept as written. */
export type Value = string | null | Value[] | Map<Value, Value>;

export interface Field {
  /** As written. */
  name: string;
  value: Value;
  /** Set if the line borders on example dialogue, or lies within it, and so may not be a field at all. */
  doubt?: "beside-dialogue" | "in-dialogue";
}

const spellings = {
  name: ["name"],
  description: ["description"],
  model: ["model"],
  steps: ["maxturns", "steps", "maxsteps"],
  temperature: ["temperature"],
  mode: ["mode"],
  disabled: ["disable", "disabled", "disablemodelinvocation"],
  enabled: ["enabled", "infer"],
  kind: ["kind"],
  isolation: ["isolation"],
  servers: ["mcpservers"],
  allow: ["tools", "tool", "allowedtools", "allowtools"],
  deny: ["disallowedtools", "disallowtools", "deniedtools", "denytools", "excludetools", "excludedtools"],
  permission: ["permission", "permissions"],
  permissionMode: ["permissionmode", "sandboxmode", "defaultpermissions"],
  readOnly: ["readonly"],
  hooks: ["hooks"],
} as const;

export type Meaning = keyof typeof spellings;

const meanings = new Map<string, Meaning>(
  Object.entries(spellings).flatMap(([meaning, names]) => names.map((name) => [name, meaning as Meaning] as const)),
);

export function meaningOf(name: string): Meaning | undefined {
  return meanings.get(name.toLowerCase().replace(/[\s_-]/g, ""));
}

/** Whether overlooking this field could leave an agent with more tools than its author meant. */
export function limitsTools(name: string): boolean {
  return ["allow", "deny", "permission", "permissionMode", "readOnly"].includes(meaningOf(name) ?? "");
}

export function isTrue(value: Value | undefined): boolean {
  return typeof value === "string" && /^(?:true|yes|on)$/i.test(value);
}

export function isFalse(value: Value | undefined): boolean {
  return typeof value === "string" && /^(?:false|no|off)$/i.test(value);
}

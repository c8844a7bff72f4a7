import { createHash, randomBytes } from "node:crypto";
import { isRecord } from "../core/json.ts";
import type { ToolCall } from "../core/messages.ts";
import { parseArguments } from "../schemas/arguments.ts";
import { readJson } from "../schemas/json-text.ts";
import { wellFormedJson } from "./json.ts";

// What both wires do so that any provider accepts a conversation, whichever model wrote it.

/** Stands for text that several providers refuse when it is blank. */
export const blank = "(empty)";

export function orBlank(text: string): string {
  return text.trim() ? text : blank;
}

/** Gives a new id to each call whose id is missing or repeated. */
export function assignCallIds(calls: ToolCall[]): void {
  if (calls.length === 1 && calls[0]?.id) return;
  const seen = new Set<string>();
  for (const call of calls) {
    if (!call.id || seen.has(call.id)) call.id = portableId(randomBytes(12));
    seen.add(call.id);
  }
}

/** Nine letters and digits, the one form of call id that every provider takes. */
export function portableId(seed: string | Buffer): string {
  return createHash("sha256").update(seed).digest("base64").replace(/\W/g, "").slice(0, 9);
}

/** A model may have called a tool by a name that no tool could have. */
export function acceptedName(name: string): string {
  return name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";
}

/** A call's arguments as the text of a JSON object. This is only the record: it never decides what a tool is given. */
export function acceptedArguments(text: string): string {
  if (isRecord(readJson(text)) && !/\\ud[89a-f]/i.test(text)) return text;
  const read = parseArguments(text);
  return read.ok ? wellFormedJson(read.value) : "{}";
}

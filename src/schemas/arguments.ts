import { messageOf } from "../core/errors.ts";
import { isRecord } from "../core/json.ts";
import { limits } from "../core/limits.ts";
import type { Checked } from "../core/schema.ts";
import { oneLine } from "../core/text.ts";
import { nesting, quoteLongNumbers } from "./json-text.ts";

/** How many times over a model, or a proxy behind it, may have encoded the arguments as a JSON string. */
const extraEncodings = 2;

/** Reads a tool call's arguments into an object. Broken JSON is never repaired: a guess could do real harm. */
export function parseArguments(text: string): Checked {
  if (text.length > limits.argumentChars) {
    return refuse(`The arguments are longer than ${limits.argumentChars} characters. Send less in each call.`);
  }
  let value: unknown = text;
  for (let round = 0; round <= extraEncodings && typeof value === "string"; round++) {
    const json = value.trim();
    if (json === "") return { ok: true, value: {} };
    if (round > 0 && !/^([{"]|null$)/.test(json)) break;
    const shape = nesting(json);
    if (shape === "too-deep") return refuse(`The arguments nest deeper than ${limits.jsonDepth} levels. Flatten them.`);
    try {
      value = JSON.parse(quoteLongNumbers(json)) ?? {};
    } catch (error) {
      const fault = shape === "open" ? "cut off or left unclosed" : oneLine(messageOf(error), 120);
      return refuse(`The arguments are not valid JSON (${fault}). Call again with one complete JSON object.`);
    }
  }
  return isRecord(value) ? { ok: true, value } : refuse("The arguments must be a JSON object. Call again with one.");
}

function refuse(problem: string): Checked {
  return { ok: false, problem };
}

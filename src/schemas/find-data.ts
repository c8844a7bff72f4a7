import { isDeepStrictEqual } from "node:util";
import { isJson } from "../core/json.ts";
import type { CompiledSchema } from "../core/schema.ts";
import { isOfferedAsAnswer } from "./framing.ts";
import { type Candidate, findJson } from "./recover.ts";

/** `value` is what the schema gives. `json` is that too if it can be stored, and otherwise what it was made from. */
export type FoundData = { ok: true; value: unknown; json: unknown } | { ok: false; problem: string };

const mostCandidates = 16;
const unclear: FoundData = { ok: false, problem: "It is not clear which JSON is the answer. Give that JSON alone." };

/** The data that a model's text gives as its answer. Where that is in doubt there is none, and a model must say. */
export async function findData(schema: CompiledSchema, text: string): Promise<FoundData> {
  const candidates = findJson(text);
  if (!candidates || candidates.length > mostCandidates) return unclear;
  const fitting: (Candidate & { data: unknown })[] = [];
  let problem = "The reply holds no JSON.";
  for (const candidate of candidates) {
    const checked = await schema.check(candidate.value);
    if (checked.ok) fitting.push({ ...candidate, data: checked.value });
    else problem = checked.problem;
  }
  const [first] = fitting;
  if (!first) return { ok: false, problem };
  const agree = fitting.every(({ value }) => isDeepStrictEqual(value, first.value));
  if (!agree || !isOfferedAsAnswer(text, fitting)) return unclear;
  return { ok: true, value: first.data, json: isJson(first.data) ? first.data : first.value };
}

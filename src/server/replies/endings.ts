import type { ResultEntry } from "../../core/entries.ts";
import { isRecord } from "../../core/json.ts";
import { type Call, type CallEnding, isQuestion } from "./parts.ts";

const harmless = new Set(["status", "stopReason", "workerId", "label", "number", "item", "question"]);

/** What a client is shown of a call's result. Of a failure, a tool's or a worker's, it learns only that there was one. */
export function endingOf(
  { name }: Call,
  { isError, code, text, cutOff }: ResultEntry,
  mayTellOfWorkers: boolean,
): CallEnding {
  if (isError) return { errorText: cutOff ? "The call was cut off." : `The call has no result (${code ?? "failed"}).` };
  // It reads workers' reports, which quote their errors.
  if (name === "retrieve_context") return { output: null };
  try {
    return { output: JSON.parse(text, mayTellOfWorkers ? withoutFailures : undefined) };
  } catch {
    return { output: text };
  }
}

/** A worker that did not complete is described by its errors, so only these of its fields are kept. */
function withoutFailures(key: string, value: unknown): unknown {
  if (key === "error") return undefined;
  if (!isRecord(value) || !("status" in value) || value.status === "completed") return value;
  return Object.fromEntries(Object.entries(value).filter(([field]) => harmless.has(field)));
}

/** The ending that a person's decision makes, where that is all there is to the call. */
export function decidedEnding({ request, decision }: Call): CallEnding | undefined {
  if (!decision) return undefined;
  if (isQuestion(request)) return { output: decision.reason ?? "" };
  if (!decision.approved) return { denied: true };
  // It was asked from inside another call, so its own result is in no journal.
  return request?.id.includes("/") ? { output: null } : undefined;
}

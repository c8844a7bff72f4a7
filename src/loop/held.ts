import type { JournalEntry } from "../core/entries.ts";
import type { Run } from "./run.ts";

type Reason = Extract<JournalEntry, { type: "held" }>["reason"];

/** Journals a wait before a model call, so that an operator does not take it for a slow model. */
export async function held<Value>(run: Run, reason: Reason, wait: Promise<Value>): Promise<Value> {
  run.record({ type: "held", at: run.clock.now(), reason });
  void run.commit();
  const value = await wait;
  run.record({ type: "released", at: run.clock.now() });
  void run.commit();
  return value;
}

import type { Outcome } from "../../core/run.ts";
import type { Schema } from "../../core/schema.ts";
import type { Store } from "../../core/store.ts";
import { compileSchema } from "../../schemas/compile.ts";
import { findData } from "../../schemas/find-data.ts";
import { readJournal } from "../../store/entries.ts";
import { answerOf } from "./answer.ts";
import { fold } from "./folds.ts";

/**
 * A stored outcome with the data that `schema` makes of its answer today. The store holds only JSON, and cannot tell
 * that a refinement or a transform has changed.
 */
export async function withCurrentData<Stored extends Outcome>(
  store: Store,
  outcome: Stored,
  schema: Schema | undefined,
): Promise<Stored> {
  if (!schema || outcome.data === undefined) return outcome;
  const compiled = await compileSchema(schema);
  if (compiled.exact) return outcome;
  const { state } = fold(await store.read(readJournal, outcome.runId));
  const found = await findData(compiled, state.leg.drafts.at(-1) ?? answerOf(state));
  if (found.ok) return { ...outcome, data: found.value };
  const { data: _stale, ...rest } = outcome;
  return { ...rest, status: "partial", extractionError: found.problem } as Stored;
}

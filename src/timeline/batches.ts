import { callId, outermostCallId } from "../core/call-key.ts";
import type { Operation } from "../core/store.ts";
import { startingCalls } from "../store/activity.ts";
import type { OutlineRow } from "../store/trees.ts";

/** The workers that one call started, such as those of `delegate_each`. */
export interface FoldedBatch {
  id: string;
  /** The workers themselves, and then these with all the runs below them. */
  items: string[];
  runs: string[];
  isOpen: boolean;
}

export type Row = OutlineRow & { batch?: FoldedBatch };

/** Puts each batch on the row of its first worker, and leaves out its other rows unless it is open or holds `around`. */
export function* foldBatches(
  treeId: string,
  places: OutlineRow[],
  open: readonly string[],
  around = "",
): Operation<Row[]> {
  const batches = new Map<string, FoldedBatch>();
  const batchOf = new Map<string, FoldedBatch>();
  for (const { callerId, callKey, runId } of yield* startingCalls(treeId)) {
    const id = outermostCallId(callId(callerId, callKey));
    const batch = batches.get(id) ?? { id, items: [], runs: [], isOpen: open.includes(id) };
    batch.items.push(runId);
    batches.set(id, batch);
    batchOf.set(runId, batch);
  }
  // By level, the batches of the latest run and of those above it.
  const path: (FoldedBatch | undefined)[] = [];
  const rows = places.map((place) => {
    const own = batchOf.get(place.runId);
    path.length = place.level;
    path.push(own && own.items.length > 1 ? own : undefined);
    const batch = path.at(-1)?.runs.length === 0 ? own : undefined;
    const within = path.filter((outer) => outer !== undefined);
    for (const outer of within) {
      outer.runs.push(place.runId);
      outer.isOpen ||= place.runId === around;
    }
    return { row: { ...place, batch }, within };
  });
  return rows.flatMap(({ row, within }) => (within.every((outer) => outer.isOpen || outer === row.batch) ? row : []));
}

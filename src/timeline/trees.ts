import { LegateError } from "../core/errors.ts";
import type { Store } from "../core/store.ts";
import { labelOf } from "../core/text.ts";
import { type BatchTotals, totalsOfBatch, totalsOfHostBatch } from "../store/batch-totals.ts";
import { type RunFilter, type RunInfo, readSpec } from "../store/queries.ts";
import { findRuns, listRoots, outline, type TreeFilter, type TreeTotals, totalsOf } from "../store/trees.ts";
import { foldBatches, type Row } from "./batches.ts";
import type { ActiveRun, RunTimeline, Timelines } from "./timelines.ts";

/** The run at the root of a tree, and the totals of all its runs. */
export interface TreeInfo extends ActiveRun {
  tree: TreeTotals;
  /** Set where this tree stands for a whole batch. */
  batch?: BatchTotals & { task: string };
}

/** Which runs of a tree to give. */
export interface TimelineRequest {
  /** Leaves out the runs that do not pass. */
  filter?: RunFilter;
  offset?: number;
  /** Default 100. */
  limit?: number;
  /** With no `offset`, picks the page that holds this run. */
  around?: string;
  /** Folds each batch into the row of its first worker, except those with these ids. It is ignored under a filter. */
  openBatches?: readonly string[];
}

/** A page of the runs of a tree, each with where its time went. */
export interface TreeTimeline {
  root: TreeInfo;
  /** Each parent is followed by its children. `level` is the number of a run's ancestors. */
  runs: (RunTimeline & { level: number; batch?: BatchTotals & { isOpen: boolean } })[];
  offset: number;
  /** How many runs pass the filter. */
  total: number;
}

export async function listTrees(store: Store, timelines: Timelines, filter: TreeFilter): Promise<TreeInfo[]> {
  const trees = await withTotals(store, timelines, await store.read(listRoots, filter));
  for (const tree of filter.foldBatches && !filter.batchId ? trees : []) {
    const totals = tree.kind === "worker" && (await store.read(totalsOfHostBatch, tree.runId));
    if (totals) tree.batch = { ...totals, task: labelOf((await store.read(readSpec, tree.runId))?.task ?? "") };
  }
  return trees;
}

/** Leaves out a tree that was pruned meanwhile. */
async function withTotals(store: Store, timelines: Timelines, roots: RunInfo[]): Promise<TreeInfo[]> {
  const totals = await store.read(totalsOf, idsOf(roots));
  return (await timelines.withPresent(roots)).flatMap((root) => {
    const tree = totals.get(root.runId);
    return tree ? { ...root, tree } : [];
  });
}

export async function timelineOfTree(
  store: Store,
  timelines: Timelines,
  treeId: string,
  { filter = {}, limit = 100, around, openBatches, ...request }: TimelineRequest,
): Promise<TreeTimeline> {
  const [root] = await withTotals(store, timelines, await store.read(findRuns, [treeId]));
  if (!root) throw new LegateError("not-found", `The tree ${treeId} has just been pruned.`);
  const passing = await store.read(outline, treeId, filter);
  const folds = openBatches && passing.length >= root.tree.runs;
  const places: Row[] = folds ? await store.read(foldBatches, treeId, passing, openBatches, around) : passing;
  const position = Math.max(0, idsOf(places).indexOf(around ?? ""));
  const offset = request.offset ?? position - (position % limit);
  const page = places.slice(offset, offset + limit);
  const found = await timelines.withPast(await store.read(findRuns, idsOf(page)));
  const byId = new Map(found.map((run) => [run.runId, run]));
  const runs: TreeTimeline["runs"] = [];
  for (const { runId, level, batch } of page) {
    const run = byId.get(runId);
    const totals = batch && { ...(await store.read(totalsOfBatch, batch)), isOpen: batch.isOpen };
    if (run) runs.push({ ...run, level, ...(totals && { batch: totals }) });
  }
  return { root, runs, offset, total: places.length };
}

function idsOf(runs: { runId: string }[]): string[] {
  return runs.map((run) => run.runId);
}

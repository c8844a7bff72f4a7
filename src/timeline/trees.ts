import { LegateError } from "../core/errors.ts";
import type { Store } from "../core/store.ts";
import type { RunFilter, RunInfo } from "../store/queries.ts";
import { findRuns, outline, type TreeTotals, totalsOf } from "../store/trees.ts";
import type { ActiveRun, RunTimeline, Timelines } from "./timelines.ts";

/** The run at the root of a tree, and the totals of all its runs. */
export interface TreeInfo extends ActiveRun {
  tree: TreeTotals;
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
}

/** A page of the runs of a tree, each with where its time went. */
export interface TreeTimeline {
  root: TreeInfo;
  /** Each parent is followed by its children. `level` is the number of a run's ancestors. */
  runs: (RunTimeline & { level: number })[];
  offset: number;
  /** How many runs pass the filter. */
  total: number;
}

/** Leaves out a tree that was pruned meanwhile. */
export async function withTotals(store: Store, timelines: Timelines, roots: RunInfo[]): Promise<TreeInfo[]> {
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
  { filter = {}, limit = 100, around, ...request }: TimelineRequest,
): Promise<TreeTimeline> {
  const [root] = await withTotals(store, timelines, await store.read(findRuns, [treeId]));
  if (!root) throw new LegateError("not-found", `The tree ${treeId} has just been pruned.`);
  const places = await store.read(outline, treeId, filter);
  const position = Math.max(0, idsOf(places).indexOf(around ?? ""));
  const offset = request.offset ?? position - (position % limit);
  const page = places.slice(offset, offset + limit);
  const found = await timelines.withPast(await store.read(findRuns, idsOf(page)));
  const byId = new Map(found.map((run) => [run.runId, run]));
  const runs = page.flatMap(({ runId, level }) => {
    const run = byId.get(runId);
    return run ? { ...run, level } : [];
  });
  return { root, runs, offset, total: places.length };
}

function idsOf(runs: { runId: string }[]): string[] {
  return runs.map((run) => run.runId);
}

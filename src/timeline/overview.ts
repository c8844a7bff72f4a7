import type { Store } from "../core/store.ts";
import { countOpenRuns } from "../store/activity.ts";
import { listRuns } from "../store/queries.ts";
import { takesSlot } from "./spans.ts";
import type { Timelines } from "./timelines.ts";

/** The open runs of a whole store, each counted once. */
export interface Overview {
  /** In a model call or a tool. */
  working: number;
  /** Only waiting: on other runs or a person, with no slot, or for a rate limit or a budget. */
  waiting: number;
  /** In line for a slot. */
  queued: number;
  paused: number;
  /** Unfinished, with no living process behind them. */
  orphaned: number;
  slotsInUse: number;
  /** Of the pools that have open runs, together. Absent when none has. */
  capacity?: number;
}

/** From the store alone, since the pool of the process that asks is not where the work is. */
export async function overviewOf(store: Store, timelines: Timelines): Promise<Overview> {
  const overview: Overview = { working: 0, waiting: 0, queued: 0, paused: 0, orphaned: 0, slotsInUse: 0 };
  const pools = new Map<string, number>();
  for (const { phase, alive, orphaned, count, pool, capacity } of await store.read(countOpenRuns)) {
    if (alive && pool && capacity) pools.set(pool, Math.max(capacity, pools.get(pool) ?? 0));
    if (orphaned) overview.orphaned += count;
    else if (phase === "queued") overview.queued += count;
    if (phase === "paused") overview.paused += count;
    // A paused run keeps its owner, and its slot, until its last step is in.
    if (phase === "paused" && alive) overview.slotsInUse += count;
  }
  for (const capacity of pools.values()) overview.capacity = (overview.capacity ?? 0) + capacity;

  const running = await store.read(listRuns, undefined, { phase: "running", limit: Infinity });
  for (const run of await timelines.withPresent(running.filter((run) => !run.orphaned))) {
    const kind = run.present[0]?.kind;
    overview[kind === "waiting" || kind === "queued" ? "waiting" : "working"]++;
    if (kind !== "waiting" && takesSlot(run)) overview.slotsInUse++;
  }
  return overview;
}

import type { RunSpec } from "../../core/run.ts";
import { findOrphans } from "../../store/leases.ts";
import { readSpec } from "../../store/queries.ts";
import { isAlive } from "../../store/sql.ts";
import { lacks } from "../bindings/binder.ts";
import type { Runtime } from "../runtime.ts";
import { place, sharesWork } from "./placement.ts";

export interface Recovered {
  /** Pass each to `resume` for its result. */
  turns: string[];
  workers: string[];
  /** Runs that were left as they are, because this host lacks something that they need. */
  skipped?: { runId: string; lacks: string }[];
}

export async function recoverHost(runtime: Runtime): Promise<Recovered> {
  runtime.assertOpen();
  await runtime.stranded.untilStopped();
  if (!runtime.named && runtime.stranded.size === 0)
    runtime.listeners.warnOnce(
      "recover() cannot find an earlier process's runs, because this host has no `name`. Give it one.",
    );
  const [recovered] = await Promise.all([recoverRuns(runtime), runtime.resting.expireHandles()]);
  for (const { runId, lacks } of recovered.skipped ?? [])
    runtime.listeners.warn(`Run ${runId} was not recovered: this host lacks ${lacks}.`, runId);
  return recovered;
}

/** Takes over the unfinished runs whose process is gone: all of the host's, or those at or below `under`. */
export async function recoverRuns(runtime: Runtime, under?: string): Promise<Recovered> {
  const evicted = runtime.stranded.size > 0 ? runtime.node : undefined;
  const orphans = await runtime.store.read(findOrphans, runtime.host, evicted, under);
  await runtime.stranded.setbacks.lift(orphans);
  const specs = await Promise.all(orphans.map((runId) => runtime.store.read(readSpec, runId)));
  const recovered: Recovered = { turns: [], workers: [] };
  // Oldest first, so that parents are there before their children and the queue keeps its order.
  const taken = await Promise.all(
    orphans.map(async (runId, index) => {
      const spec = specs[index];
      if (!spec || runtime.live.has(runId) || (await belongsElsewhere(runtime, spec))) return undefined;
      if (sharesWork(runtime) && spec.kind === "worker") return place(runtime, runId, { resumed: true });
      const missing = lacks(runtime, runId, spec);
      if (!missing) return runtime.revive(runId);
      recovered.skipped ??= [];
      recovered.skipped.push({ runId, lacks: missing });
      return undefined;
    }),
  );
  for (const [index, runId] of orphans.entries()) {
    if (!taken[index]) continue;
    const spec = specs[index];
    // A turn that a tool made is its parent's to wait for.
    if (spec?.kind === "turn" && spec.ancestors.length === 0) recovered.turns.push(runId);
    else recovered.workers.push(runId);
  }
  return recovered;
}

async function belongsElsewhere(runtime: Runtime, { home }: RunSpec): Promise<boolean> {
  return home !== undefined && home !== runtime.node && (await runtime.store.read(isAlive, home));
}

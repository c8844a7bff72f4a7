import type { RunSpec } from "../../core/run.ts";
import { scopeOf } from "../../core/session.ts";
import { requeue } from "../../store/control.ts";
import { pendingWorkers } from "../../store/inboxes.ts";
import { findOrphans } from "../../store/leases.ts";
import { type RunInfo, readSpec } from "../../store/queries.ts";
import { isAlive } from "../../store/sql.ts";
import type { HostNode } from "../base/node.ts";
import { place, sharesWork } from "./placement.ts";
import type { RecoveryPorts } from "./ports.ts";

/** The ids of the runs that `recover` has taken over. */
export interface Recovered {
  /** Pass each to `resume` for its result. */
  turns: string[];
  workers: string[];
  /** Runs that were left as they are, because this host lacks something that they need. */
  skipped?: { runId: string; lacks: string }[];
}

/** Takes over the unfinished runs whose process is gone: all of the host's, or those at or below `under`. */
export async function recoverRuns(ports: RecoveryPorts, under?: string): Promise<Recovered> {
  const { node, binder, live, failures, retries } = ports;
  const orphans = await node.store.read(findOrphans, node.host, failures.size > 0 ? node.id : undefined, under);
  if (node.fleet && orphans.length > 0) {
    await failures.lift(orphans.map(({ runId }) => runId));
    for (const { runId } of orphans) retries.forget(runId);
  }
  const recovered: Recovered = { turns: [], workers: [] };
  const examined = await Promise.all(
    orphans.map(async ({ runId, cancelled }) => {
      const spec = await node.store.read(readSpec, runId);
      if (!spec || live.has(runId) || (await belongsElsewhere(node, spec))) return [];
      // A cancelled run needs nothing in order to end, and the fleet finds a node for each of its workers.
      const offered = !cancelled && sharesWork(node) && spec.kind === "worker";
      return { runId, spec, offered, lacking: cancelled || offered ? undefined : await binder.lacks(runId, spec) };
    }),
  );
  // Oldest first, so that parents are there before their children and the queue keeps its order.
  const runs = examined.flat();
  const taken = await Promise.all(
    runs.map(
      ({ runId, offered, lacking }) =>
        !lacking && (offered ? place(ports, runId, { resumed: true }) : ports.takeOver(runId)),
    ),
  );
  for (const [index, { runId, spec, lacking }] of runs.entries()) {
    if (lacking) {
      recovered.skipped ??= [];
      recovered.skipped.push({ runId, lacks: lacking.lacks });
      node.listeners.warnOnce(`Run ${runId} was not recovered: this host lacks ${lacking.lacks}.`, runId);
    }
    // A turn that a tool made is its parent's to wait for.
    if (taken[index]) recovered[spec.kind === "turn" && spec.ancestors.length === 0 ? "turns" : "workers"].push(runId);
  }
  return recovered;
}

/** Carries on a run that ended early or lost its process, with the workers that it may wait for. */
export async function revive(ports: RecoveryPorts, { runId, phase }: RunInfo): Promise<void> {
  const { store, host } = ports.node;
  if (phase === "done") await store.write(requeue, runId, "done");
  await recoverRuns(ports, runId);
  // Earlier turns of its session may have left some running.
  const spec = await store.read(readSpec, runId);
  const pending = spec ? await store.read(pendingWorkers, host, scopeOf(runId, spec)) : [];
  await Promise.all(pending.map((worker) => ports.live.has(worker.runId) || recoverRuns(ports, worker.runId)));
}

async function belongsElsewhere(node: HostNode, { home }: RunSpec): Promise<boolean> {
  return home !== undefined && home !== node.id && (await node.store.read(isAlive, home));
}

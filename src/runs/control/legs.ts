import { isKey } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import type { Outcome, RunSpec } from "../../core/run.ts";
import { refusals } from "../../core/wording.ts";
import { wouldDeadlock } from "../../store/callers.ts";
import { cancelRun } from "../../store/cancellation.ts";
import { announceWork, continueRun, starvedChildren } from "../../store/control.ts";
import { findRun, type RunInfo, readSpec } from "../../store/queries.ts";
import { isAlive, topics } from "../../store/sql.ts";
import { type Caller, linkOf, writeFor } from "../base/caller.ts";
import { until } from "../base/waits.ts";
import { lacks } from "../bindings/binder.ts";
import type { Activation } from "../execute/activation.ts";
import { place } from "../recovery/placement.ts";
import { type AgentToolResult, awaitOutcome, summarize } from "./await-outcome.ts";
import { awaitCalled, seeThrough } from "./cancel.ts";

/** The run with this id, if the caller may see it. Another session's is not found, just as one that never was. */
export async function findVisible(caller: Caller, runId: string, what: "run" | "handle"): Promise<RunInfo> {
  const { runtime } = caller;
  const info = isKey(runId) ? await runtime.store.read(findRun, runId) : undefined;
  if (info && runtime.shows(caller, info.host, info.sessionId) && (what === "run" || info.kind === "worker"))
    return info;
  throw new LegateError("not-found", refusals.notFound(what, String(runId)));
}

/** Starts a paused run's next leg, and waits for it or for the leg that is under way. */
export async function continueLeg(caller: Caller, info: RunInfo, guidance?: string): Promise<Outcome> {
  const { runtime } = caller;
  const { runId } = info;
  if (info.phase === "paused" && !runtime.fleet) {
    const spec = (await runtime.store.read(readSpec, runId)) as RunSpec;
    const missing = lacks(runtime, runId, spec);
    if (missing && !(await runtime.store.read(isAlive, spec.home))) {
      throw new LegateError("not-found", `Run ${runId} needs ${missing}, which this host lacks.`);
    }
  }
  await startLeg(caller, info, guidance).catch((error) => {
    // A caller that gives up before the leg has begun gets the outcome that the run already has.
    if (!caller.ownSignal?.aborted) throw error;
  });
  caller.waited = { reason: "leg", runId };
  return awaitCalled(caller, runId);
}

/** Sets the next leg going, here or on a node that can execute it. */
export async function startLeg(caller: Caller, info: RunInfo, guidance?: string): Promise<void> {
  const { runtime, run, lineage } = caller;
  const { runId } = info;
  runtime.assertOpen();
  if (run) run.mayHaveChildren = true;
  const request = { runId, link: linkOf(caller), lineage: lineage.ancestors, guidance };
  const answer = await until(caller, {
    topic: topics.run(runId),
    check: () => writeFor(caller, continueRun, { ...request, at: runtime.clock.now() }),
  });
  if (answer === "cycle") throw new LegateError("not-allowed", refusals.waitsOnYou(runId));
  if (answer === "expired") await runtime.resting.expire(runId);
  if (answer !== "queued") return;

  if (info.host !== runtime.host || !(await place(runtime, runId, { listeners: caller.listeners })))
    await runtime.store.write(announceWork, info.host, runId);
}

/** Ends a run with what it has. */
export async function stopRun(caller: Caller, runId: string): Promise<Outcome> {
  const { runtime } = caller;
  if (await runtime.store.read(wouldDeadlock, runId, caller.lineage.ancestors)) {
    throw new LegateError("not-allowed", refusals.waitsOnYou(runId));
  }
  const cancelled = await writeFor(caller, cancelRun, { runId, reason: "stopped" });
  runtime.tasks.own(seeThrough(runtime, cancelled));
  return awaitOutcome(caller, runId);
}

/** After a budget is raised: runs the children that it had stopped, and gives their results. */
export async function continueStarved(run: Activation): Promise<(AgentToolResult & { task: string })[]> {
  const prefix = `raised.${run.state.leg.index}.`;
  const children = await run.runtime.store.read(starvedChildren, run.id, prefix);
  return Promise.all(
    children.map((runId) =>
      run.call(`${prefix}${runId}/`, async (caller) => {
        const info = await findVisible({ ...caller, isModel: false }, runId, "handle");
        return { task: info.label, ...summarize(await continueLeg(caller, info)) };
      }),
    ),
  );
}

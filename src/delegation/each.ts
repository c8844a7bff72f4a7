import { callKeys } from "../core/call-key.ts";
import { invalid } from "../core/checks.ts";
import { LegateError } from "../core/errors.ts";
import { limits } from "../core/limits.ts";
import type { Outcome } from "../core/run.ts";
import { labelOf, oneLine } from "../core/text.ts";
import { refusals, results } from "../core/wording.ts";
import { type Caller, writeFor } from "../runs/base/caller.ts";
import { awaitChild } from "../runs/control/await-child.ts";
import { abandonCall } from "../runs/control/cancel.ts";
import { quotasOf } from "../runs/start/launch.ts";
import type { Plan } from "../runs/start/plan.ts";
import { bank } from "../runs/tools/artifacts.ts";
import { isInterruption } from "../runs/tools/invoke.ts";
import { reserveOnce, runsCounter } from "../store/counters.ts";
import { type DelegationToolOptions, planWorker, type WorkerRequest } from "./background.ts";
import type { DelegationPorts } from "./ports.ts";
import { admitWorker } from "./workers.ts";

/** How much of a list's answers goes into the caller's conversation. */
const shownChars = 30_000;
const mostFailuresShown = 50;
/** Every worker holds the task, so a short call could otherwise fill the memory. */
const mostTaskChars = 64 * 1024 * 1024;

/** Refuses a list that is too large, before anything is done for each of its items. */
export function checkListSize({ node }: Caller, task: string, count: number): void {
  const room = limits.queuedRuns - node.dispatcher.stats().queued;
  if (count > room) throw new LegateError("pool-timeout", refusals.tooManyItems(count, room));
  const fitting = Math.floor(mostTaskChars / task.length);
  if (count > fitting) throw invalid(refusals.tooManyItems(count, fitting));
}

/** An item's worker joins no other, since equal items are there to get independent answers, and nobody continues it. */
export function planItem(
  ports: DelegationPorts,
  caller: Caller,
  request: WorkerRequest,
  options: DelegationToolOptions,
): Plan {
  const { plan, agent } = planWorker(ports, caller, request, options);
  if (agent?.exclusive) throw invalid(refusals.oneAtATime(agent.name));
  plan.settings.callerAnswers &&= false;
  return { ...plan, fingerprint: undefined };
}

/** Gives each item a worker, and waits for all of them. After a crash, each item's call finds its worker again. */
export async function delegateEach(
  ports: DelegationPorts,
  caller: Caller,
  request: WorkerRequest & { items: readonly string[] },
  options: DelegationToolOptions,
): Promise<object> {
  const { items } = request;
  const planOf = (item: string): Plan => ({ ...planItem(ports, caller, { ...request, item }, options), prepaid: true });
  await reserveAll(caller, planOf(items[0] as string), items.length);
  const callOf = (index: number): Caller => ({ ...caller, key: callKeys.ofItem(caller.key, index) });
  const admissions = items.map(planOf).map((plan, index) => admitWorker(ports, callOf(index), plan, "delegate_each"));
  const admitted = await Promise.all(admissions).catch(async (error) => {
    await Promise.allSettled(admissions);
    if (!isInterruption(error)) await abandonCall(ports, caller);
    throw error;
  });
  caller.waited = { reason: "worker" };
  const outcomes = await Promise.all(admitted.map(({ runId }, index) => awaitChild(ports, callOf(index), runId)));
  caller.changed = outcomes.some(({ toolCallsUsed }) => toolCallsUsed > 0);
  return answersOf(caller, items, outcomes);
}

/** Half a list would look like the whole, so the caps hold all of it or none. */
async function reserveAll(caller: Caller, plan: Plan, count: number): Promise<void> {
  const { lineage, run, key } = caller;
  if (!lineage.turnId) return;
  const spent = await writeFor(
    caller,
    reserveOnce,
    run?.id ?? lineage.turnId,
    key,
    quotasOf(caller, plan, lineage),
    count,
  );
  if (spent)
    throw new LegateError(spent.name === runsCounter ? "budget" : "turn-cap", refusals.tooManyItems(count, spent.left));
}

/**
 * What each answer goes by, since a model cannot be trusted to count to its 37th item: the item itself, or else its number
 * and first words. A name that is only digits would lose its place in an object.
 */
function namesOf(items: readonly string[]): string[] {
  const areNames = new Set(items).size === items.length && items.every((item) => /^(?!\d*$).{1,60}$/.test(item));
  return items.map((item, index) => (areNames ? item : `${index + 1}. ${oneLine(item, 24)}`));
}

/** A worker that a budget stopped goes on by itself, so trying its item again would do the work twice. */
function adviceOn(outcomes: readonly Outcome[]): string {
  const failures = outcomes.filter(({ status }) => status !== "completed");
  const waiting = failures.filter(({ stopReason }) => stopReason === "budget").length;
  if (waiting === 0) return results.retryItems;
  return waiting === failures.length ? results.itemsWait : `${results.retryItems} ${results.itemsWait}`;
}

/** Failures come first, so that no cut can hide one. */
async function answersOf(caller: Caller, items: readonly string[], outcomes: readonly Outcome[]): Promise<object> {
  const failed = outcomes.flatMap(({ status, stopReason, error, extractionError, conflicts, kept }, index) =>
    status === "completed"
      ? []
      : {
          number: index + 1,
          item: labelOf(items[index] ?? ""),
          status,
          why: kept ? results.notMerged : labelOf(error ?? extractionError ?? stopReason),
          conflicts,
        },
  );
  const changed = [...new Set(outcomes.flatMap(({ changed = [], kept }) => (kept ? [] : changed)))];
  const names = namesOf(items);
  const answers: [string, unknown][] = [];
  const rest: string[] = failed.slice(mostFailuresShown).map((failure) => `failed: ${JSON.stringify(failure)}`);
  let room = shownChars;
  for (const [index, { content, data = content }] of outcomes.entries()) {
    if (data === "") continue;
    const json = JSON.stringify(data);
    room -= json.length + (names[index] as string).length;
    if (room >= 0) answers.push([names[index] as string, data]);
    else rest.push(`${names[index]}: ${json}`);
  }
  const more = rest.length > 0 && (await bank(caller, rest.join("\n"), { kind: "answers" }));
  return {
    ...(failed.length > 0 && { failed: failed.slice(0, mostFailuresShown), note: adviceOn(outcomes) }),
    answers: Object.fromEntries(answers),
    ...(changed.length > 0 && { changed }),
    ...(more && { rest: `${rest.length} more: ${results.readBack(more.artifactId)}` }),
  };
}

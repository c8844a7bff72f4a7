// Filling a store, and what it costs to use once it is full.
import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { DelegationPool, type Legate } from "../../../dist/index.js";
import { median } from "../metrics.ts";
import { textOf } from "./features/tools.ts";
import { withAgent } from "./features/trees.ts";
import { agent, atOnce, cpuUsEach, hostOf, inTurn, spawnMany } from "./kit.ts";
import { steps } from "./model.ts";

export const batch = 1000;
const name = "scale";

export interface Level {
  heapMb: number;
  /** Open files, and whatever keeps the event loop alive. */
  handles: number;
  logMb: number;
}

/** Also counts the buffers and strings that live outside V8's own heap. */
export async function heapMb(): Promise<number> {
  await inTurn(3, () => new Promise(setImmediate).then(() => (gc as () => void)()));
  const { heapUsed, external } = process.memoryUsage();
  return (heapUsed + external) / 1e6;
}

/** Runs workers through one host, and gives its levels after the first batch and after the last. */
export async function fill(store: string, workers: number, collects: boolean): Promise<Level[]> {
  const answer = textOf(200);
  const host = hostOf(() => answer, { name, store });
  const levels: Level[] = [];
  for (let done = batch; done <= workers; done += batch) {
    await spawnMany(host, batch);
    if (collects) assert.equal((await host.collectDelegates({ mode: "all" })).completed.length, batch);
    else while ((await host.getChecklist()).delegatesPending > 0) await new Promise(setImmediate);
    if (done > batch && done < workers) continue;
    const handles = readdirSync("/dev/fd").length + process.getActiveResourcesInfo().length;
    levels.push({ heapMb: await heapMb(), handles, logMb: statSync(`${store}-wal`).size / 1e6 });
  }
  assert.equal((await host.getChecklist()).delegatesReady, collects ? 0 : workers);
  return levels;
}

type Reading = (host: Legate, runId: string) => Promise<unknown>;

/** Each gives as many runs from an empty store as from a full one. */
const readings: Record<string, Reading> = {
  getRun: (host, runId) => host.getRun(runId),
  "listRuns, newest 20": (host) => host.listRuns({ limit: 20 }),
  "listRuns, newest 20 roots": (host) => host.listRuns({ roots: true, limit: 20 }),
  "listRuns, newest 20 open": (host) => host.listRuns({ open: true, limit: 20 }),
  "listRuns of one tree": (host, treeId) => host.listRuns({ treeId }),
  "listRuns of a quiet session": (host) => host.listRuns({ sessionId: "quiet" }),
  "listRuns of a rare agent": (host) => host.listRuns({ agentId: "rare" }),
  "listRuns that failed": (host) => host.listRuns({ status: "error" }),
  "listRuns that are paused": (host) => host.listRuns({ phase: "paused" }),
};

/** The median CPU µs of each call, made one at a time while `queued` other workers wait for a slot. */
export async function probe(store: string, queued: number): Promise<Record<string, number>> {
  const pool = new DelegationPool({ capacity: 1 });
  const host = withAgent(hostOf(steps(), { name, store, pool }), { maxDelegationsPerTurn: 10 });
  host.registerDelegationTools({ poolQueueTimeoutMs: Infinity });
  const { runId } = await host.runIsolatedAgent({ ...agent, id: "rare" }, "Go", {
    toolContext: { sessionId: "quiet" },
  });
  await pool.acquire();
  await atOnce(queued, (index) => host.spawnDelegate({ agent: agent.id, task: `Waiting ${index}` }));

  const calls = 100;
  const costs: Record<string, number[]> = {};
  const time = async <Item>(what: string, call: (index: number) => Promise<Item>): Promise<Item[]> => {
    let items: Item[] = [];
    const cost = await cpuUsEach(calls, async () => (items = await inTurn(calls, call)));
    costs[what] = [...(costs[what] ?? []), cost];
    return items;
  };
  await inTurn(15, async (round) => {
    const plain = await time("Spawn", () => host.spawnDelegate({ task: "Part" }));
    const admitted = await time("Admission of an agent", (index) =>
      host.spawnDelegate({ agent: agent.id, task: `Part ${index}` }),
    );
    await time("Counters", () => host.getChecklist());
    if (round % 3 === 2) {
      for (const [what, read] of Object.entries(readings)) await time(what, () => read(host, runId));
      const newcomer = hostOf(steps(), { store });
      await newcomer.listRuns();
      await time("listRuns of a new host with no name", () => newcomer.listRuns());
    }
    await Promise.all([...plain, ...admitted].map(({ workerId }) => host.cancelDelegates(workerId)));
    const collected = [
      ...(await time("Collect by id", (index) => host.collectDelegates({ workerId: plain[index]?.workerId }))),
      ...(await time("Collect the earliest", () => host.collectDelegates())),
    ];
    assert(collected.every(({ completed }) => completed.length === 1));
  });
  assert.equal(pool.stats().queued, queued);
  return Object.fromEntries(Object.entries(costs).map(([what, rounds]) => [what, median(rounds)]));
}

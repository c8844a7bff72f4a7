// The targets that are one figure each.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { Page, PageRequest } from "../../../dist/index.js";
import { clockMs, median } from "../metrics.ts";
import { textOf, withLookup } from "./features/tools.ts";
import { heapMb } from "./full-store.ts";
import { agent, cpuUsEach, hostOf, inTurn, spawnMany } from "./kit.ts";
import { steps } from "./model.ts";

/** The median wall ms from the model's last reply to the return of a collector that was already waiting. */
export async function wakeUpMs(): Promise<number> {
  let repliedAt = 0;
  const host = hostOf(async () => {
    await sleep(2);
    repliedAt = clockMs();
    return "Done.";
  });
  const delays = await inTurn(300, async () => {
    await spawnMany(host, 1);
    assert((await host.collectDelegates()).completed[0]?.ok);
    return clockMs() - repliedAt;
  });
  return median(delays);
}

/** The median wall ms to spawn and collect one worker and four, each of three model calls of 100 ms. */
export async function sideBySideMs(): Promise<number[]> {
  const script = steps([["lookup", { page: 1 }]], [["lookup", { page: 2 }]]);
  const host = withLookup(hostOf((request) => sleep(100, request).then(script), { capacity: 4 }));
  const time = async (workers: number): Promise<number> => {
    const before = clockMs();
    await spawnMany(host, workers);
    assert.equal((await host.collectDelegates({ mode: "all" })).completed.filter(({ ok }) => ok).length, workers);
    return clockMs() - before;
  };
  const rounds = await inTurn(5, async () => [await time(1), await time(4)] as const);
  return [median(rounds.map(([one]) => one)), median(rounds.map(([, four]) => four))];
}

export interface ReportCosts {
  pageUs: number;
  /** A search whose matches fill a page. */
  searchUs: number;
  /** A search that has to read everything, for each MB. */
  missUs: number;
  /** What stays on the heap while the worker's result is held. */
  keptMb: number;
}

export async function reportCosts(megabytes: number): Promise<ReportCosts> {
  const chars = megabytes * 1e6;
  const host = withLookup(hostOf(steps([["lookup", {}]])), { execute: () => textOf(chars) });
  const before = await heapMb();
  const result = await host.runIsolatedAgent(agent, "Read");
  const keptMb = (await heapMb()) - before;
  const time = async (calls: number, request: PageRequest, isRight: (page: Page) => boolean): Promise<number> => {
    const input = { artifactId: result.report.artifactId, ...request };
    const read = async (): Promise<void> =>
      assert(isRight((await host.executeTool("retrieve_context", input)) as Page));
    return median(await inTurn(3, () => cpuUsEach(calls, () => inTurn(calls, read))));
  };
  const isFull = ({ content }: Page): boolean => content.length > 49_000;
  return {
    pageUs: await time(100, { offset: chars / 2 }, isFull),
    searchUs: await time(10, { offset: chars / 2, search: "result" }, isFull),
    missUs: (await time(1, { search: "absent" }, ({ content }) => content === "")) / megabytes,
    keptMb,
  };
}

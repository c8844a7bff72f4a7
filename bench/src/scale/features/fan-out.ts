import assert from "node:assert/strict";
import type { LanguageModelObject, Legate } from "../../../../dist/index.js";
import { agent, anyInput, cpuUsEach, type Feature, fanOut, hostOf, timeHost, times } from "../kit.ts";
import { type Script, steps, team } from "../model.ts";
import { textOf } from "./tools.ts";

const itemsOf = (size: number): string[] => times(size, (index) => `Item ${index}`);

/** A typed batch with a key, after `earlier` runs of it. */
function batch(title: string, earlier: number): Feature {
  return {
    title,
    unit: "item",
    usual: 300,
    async measure(size) {
      const { z } = await import("zod");
      const host = hostOf(() => '{"due":"2030-01-01"}');
      const { name } = host.registerAgentTool({ ...agent, extraction: { schema: z.object({ due: z.coerce.date() }) } });
      const run = async (): Promise<void> => {
        const outcomes = await host.delegateEach({ task: "Date it.", items: itemsOf(size), agent: name, key: "k" })
          .result;
        assert.equal(outcomes.filter(({ data }) => data?.due instanceof Date).length, size);
      };
      for (let round = 0; round < earlier; round++) await run();
      return timeHost(host, size, run);
    },
  };
}

function delegating(script: Script, model?: LanguageModelObject): Legate {
  const host = hostOf(script, model && { model });
  host.registerDelegationTools();
  host.registerTool("read", { description: "Reads.", inputSchema: anyInput, execute: () => textOf(20_000) });
  return host;
}

/** The lead reads 100 KB, and then gives each item a worker. A fork's first message is its lead's. */
function each(size: number, fork: boolean): Script {
  const lead = steps(fanOut(5, "read"), [["delegate_each", { task: "Judge it.", items: itemsOf(size), fork }]]);
  let calls = 0;
  return (request) => (calls++ < 2 ? lead(request) : "Done.");
}

function turnOf(size: number): { input: string; budget: { maxRuns: number }; awaitDelegates: true } {
  return { input: "Lead", budget: { maxRuns: size }, awaitDelegates: true };
}

function timed(title: string, fork: boolean): Feature {
  return {
    title,
    unit: "item",
    usual: 200,
    measure(size) {
      const host = delegating(each(size, fork));
      return timeHost(host, size, async () =>
        assert.equal((await host.generate(turnOf(size))).usage.requests, size + 3),
      );
    },
  };
}

function replayed(title: string, usual: number, scriptFor: (size: number) => Script): Feature {
  return {
    title,
    unit: "worker",
    usual,
    async measure(size) {
      const { replayModel } = await import("../../../../dist/testing/index.js");
      const host = delegating(scriptFor(size));
      const { runId } = await host.generate(turnOf(size));
      return cpuUsEach(size, async () => {
        const model = replayModel(await host.exportTree(runId));
        await delegating(steps(), model).generate(turnOf(size));
        model.assertDone();
      });
    },
  };
}

export const fanOuts: Record<string, Feature> = {
  "each-tool": timed("A turn gives N items to delegate_each", false),
  forks: timed("The same, as forks of a conversation of 100 KB", true),
  "each-typed": batch("delegateEach over N typed items, with a key", 0),
  "each-again": batch("The same batch is run again", 1),
  "replay-forks": replayed("Export a turn of N forks, and replay it", 50, (size) => each(size, true)),
  "replay-equal": replayed("The same, with N equal items and no fork", 50, (size) =>
    team(steps([["delegate_each", { task: "Vote.", items: times(size, () => "Aye or no?") }]])),
  ),
};

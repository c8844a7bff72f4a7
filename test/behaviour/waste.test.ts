import type { IsolatedRunOptions, ToolDefinition } from "legate";
import type { Reply } from "legate/testing";
import { describe, expect, it } from "vitest";
import { addTool, calls, notesIn, scout } from "../support/agents.ts";
import { tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const fresh = (step: number) => calls("look", { step });
const fail = ({ step }: { step: number }) => Promise.reject(new Error(`Failure ${step}`));

/** Runs a worker that makes `move` for 20 steps and then answers. `warnedAt` lists the steps that a note followed. */
async function watch(
  move: (step: number) => Reply,
  look: ToolDefinition["execute"],
  options?: IsolatedRunOptions,
  readOnly = true,
) {
  const { host, server } = await setUp(({ step }) => (step < 20 ? move(step) : "Done"));
  host.registerTool("look", tool(look, readOnly ? { readOnly } : {}));
  host.registerTaskTools();
  host.registerDelegationTools({ maxDepth: 2 });
  const result = await host.runIsolatedAgent(scout, "Go", options);
  const warnedAt = server.requests.filter(
    (request) => notesIn(request).includes(request.lastText) && request.messages.at(-1)?.role === "user",
  );
  return { ...result, steps: server.stats.requests, warnedAt: warnedAt.map(({ step }) => step) };
}

describe("an identical call with an identical result", () => {
  const ended = { status: "partial", stopReason: "waste", wasteSignals: ["duplicate-calls"], warnedAt: [3], steps: 4 };

  it.each([
    ["short", "same"],
    ["banked", "same ".repeat(10_000)],
  ])("warns on the third and ends the run on the fourth (%s)", async (_size, text) => {
    const result = await watch(
      () => calls("look"),
      () => text,
    );
    expect(result).toMatchObject({ ...ended, content: expect.stringContaining("look({})") });
  });

  it("is one whatever its spacing and the order of its keys", async () => {
    const spellings = ['{"a":1,"b":2}', '{"b":2,"a":1}', '{ "a": 1, "b": 2 }', '{"b":2, "a":1}'];
    const move = (step: number) => ({ toolCalls: [{ name: "look", arguments: spellings[step] }] });
    expect(await watch(move, () => "same")).toMatchObject(ended);
  });

  it("need not come in a row", async () => {
    const result = await watch(
      (step) => fresh(step % 2 ? step : 0),
      ({ step }) => `clue ${step}`,
    );
    expect(result).toMatchObject({ stopReason: "waste", warnedAt: [5], steps: 7 });
  });

  it("is not a poll whose result changes", async () => {
    let polls = 0;
    const result = await watch(
      () => calls("look"),
      () => `${polls++}%`,
      { waste: {} },
    );
    expect(result).toMatchObject({ status: "completed", warnedAt: [] });
    expect(result).not.toHaveProperty("wasteSignals");
  });

  it("lets a worker that heeds the warning complete", async () => {
    const result = await watch(
      (step) => (step < 3 ? calls("look") : "Done"),
      () => "same",
    );
    expect(result).toMatchObject({ status: "completed", wasteSignals: ["duplicate-calls"] });
  });

  it("never ends a turn", async () => {
    const { host } = await setUp(({ step }) => (step < 8 ? calls("look") : "Done"));
    addTool(host, "look", () => "same");
    expect(await host.generate("Go")).toMatchObject({ stopReason: "completed" });
  });
});

describe.each<[string, ToolDefinition["execute"], number, number]>([
  ["empty-results", ({ step }) => ["", [], {}, null, undefined, " "][step % 6], 3, 6],
  ["error-streak", fail, 3, 6],
  ["no-new-results", () => "same", 9, 17],
])("the signal %s", (signal, look, warned, ended) => {
  it("warns once, and a second trip ends a run with `waste` set", async () => {
    const result = await watch(fresh, look, { waste: {} });
    expect(result).toMatchObject({ stopReason: "waste", wasteSignals: [signal], warnedAt: [warned], steps: ended });
  });

  it("pauses a run with legs", async () => {
    expect(await watch(fresh, look, { leg: {} })).toMatchObject({ status: "in_progress", stopReason: "waste" });
  });

  it("only warns a run with neither", async () => {
    const result = await watch(fresh, look);
    expect(result).toMatchObject({ status: "completed", wasteSignals: expect.arrayContaining([signal]) });
    expect(result.warnedAt[0]).toBe(warned);
  });
});

describe("new calls of an unmarked tool that always gives the same reply", () => {
  const send = (reply: unknown, options: IsolatedRunOptions) => watch(fresh, () => reply, options, false);

  it.each(["Sent.", undefined])("may be real work, and are seen through: %j", async (reply) => {
    expect(await send(reply, { waste: { duplicateCallLimit: 3 } })).toMatchObject({ status: "completed", steps: 21 });
  });

  it.each<[unknown, IsolatedRunOptions, number]>([
    [[], { waste: {} }, 6],
    ["Sent.", { waste: { noNewResultsLimit: 4 } }, 9],
    [undefined, { waste: { emptyResultStreakLimit: 2 } }, 4],
    ["Sent.", { leg: {} }, 17],
  ])("are waste when they give %j under %j", async (reply, options, steps) => {
    expect(await send(reply, options)).toMatchObject({ stopReason: "waste", steps });
  });
});

describe("a streak", () => {
  it("counts a step's parallel calls once", async () => {
    const move = (step: number) => calls("look", ...[0, 1, 2, 3].map((index) => ({ step: step * 4 + index })));
    expect(await watch(move, fail, { waste: {} })).toMatchObject({ warnedAt: [3], steps: 6 });
  });

  it("is broken by one good result", async () => {
    const result = await watch(fresh, (input) => (input.step % 3 ? fail(input) : `clue ${input.step}`), { waste: {} });
    expect(result).toMatchObject({ status: "completed", warnedAt: [] });
  });

  it("leaves out waiting and checklist tools", async () => {
    const result = await watch((step) => calls(step % 2 ? "tasks_list" : "collect_results"), fail, { waste: {} });
    expect(result).toMatchObject({ status: "completed", warnedAt: [] });
  });

  it("takes its limits from the options, where Infinity turns one off", async () => {
    const waste = { errorStreakLimit: 1, duplicateCallLimit: Infinity, noNewResultsLimit: Infinity };
    expect(await watch(fresh, fail, { waste })).toMatchObject({ stopReason: "waste", steps: 2 });
    expect(
      await watch(
        () => calls("look"),
        () => "same",
        { waste },
      ),
    ).toMatchObject({ status: "completed" });
  });
});

describe("a check that is repeated", () => {
  async function editAndCheck(edit: Partial<ToolDefinition>, fileAt: (step: number) => number, background = false) {
    const { host } = await setUp(({ step }) => {
      if (step === 10) return "Done";
      return step % 2 ? calls("check") : calls("edit", { file: fileAt(step) });
    });
    host.registerTools({ edit: tool(() => "Edited.", edit), check: tool(() => "All pass.") });
    if (!background) return host.runIsolatedAgent(scout, "Go", { waste: {} });
    await host.spawnDelegate({ task: "Go", waste: {} });
    return (await host.collectDelegates()).completed[0];
  }

  it.each([{ ordered: true }, { claims: () => ["a"] }, {}])(
    "is no waste after each new edit by a tool with %j",
    async (edit) => {
      expect(await editAndCheck(edit, (step) => step)).toMatchObject({ status: "completed" });
    },
  );

  it.each([false, true])("is waste when the edit is the same too (in the background: %s)", async (background) => {
    expect(await editAndCheck({ ordered: true }, () => 0, background)).toMatchObject({ stopReason: "waste" });
  });
});

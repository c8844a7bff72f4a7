import type { Legate } from "legate";
import { describe, expect, it } from "vitest";
import { latch, type SetUpOptions, setUp } from "../support/fixture.ts";

const editor = { id: "editor", description: "Edits.", instructions: "Work." };

/** A task lists files to edit. After its edit, `hold` keeps the run open, and `delegate` has a worker edit `a` too. */
async function editors(options: SetUpOptions = {}) {
  const released = latch();
  const edits: string[] = [];
  const fixture = await setUp(async ({ task, step, lastText }) => {
    if (step === 0) return { toolCalls: [{ name: "edit", input: { files: task.match(/\b[a-z]\b/g) } }] };
    if (step === 1 && task.includes("delegate")) return { toolCalls: [{ name: "editor", input: { task: "a" } }] };
    if (task.includes("hold") && lastText === "edited") await released.opened;
    return lastText;
  }, options);

  function equip(host: Legate) {
    host.registerTool("edit", {
      description: "Edits files.",
      inputSchema: { type: "object", properties: { files: { type: "array" } } },
      claims: ({ files }) => files.map((file: string) => `file:${file}`),
      execute: ({ files }) => edits.push(...files) && "edited",
    });
    host.registerAgentTool(editor);
    return host;
  }

  const host = equip(fixture.host);
  async function hold(task: string) {
    const holder = await host.spawnDelegate({ task, sessionId: "s" });
    await expect.poll(() => edits).not.toEqual([]);
    return holder;
  }
  const anotherHost = async (name?: string) => equip(await fixture.newHost({ name }));
  return { host, anotherHost, hold, edits, release: released.open };
}

async function attempt(host: Legate, task: string, sessionId = "s") {
  return (await host.generate({ input: task, sessionId })).toolExecutions[0];
}

describe("a claim on a resource", () => {
  it("goes to one of the runs that race for it, and the rest are told who has it", async () => {
    const { host, edits, release } = await editors();
    for (const index of [1, 2, 3, 4]) await host.spawnDelegate({ task: `hold a ${index}`, sessionId: "s" });
    await expect.poll(() => host.getChecklist("s")).toMatchObject({ delegatesReady: 3 });
    release();
    const { completed } = await host.collectDelegates({ mode: "all", sessionId: "s" });
    const holder = completed.pop();
    expect(edits).toEqual(["a"]);
    for (const { summary } of completed) {
      expect(JSON.parse(summary)).toMatchObject({
        code: "claimed",
        error: expect.stringContaining(`${holder?.runId}`),
      });
      expect(summary).toContain(holder?.label);
    }
  });

  it("holds across sessions and hosts, without naming the holder to them", async () => {
    const { host, anotherHost, hold } = await editors();
    const { runId } = await hold("hold a secretly");
    for (const refused of [await attempt(host, "a", "other"), await attempt(await anotherHost(), "a")]) {
      expect(refused).toMatchObject({ code: "claimed", resultText: expect.stringContaining("file:a") });
      expect(refused?.resultText).not.toMatch(new RegExp(`secretly|${runId}`));
    }
  });

  it("is taken whole or not at all", async () => {
    const { host, hold, edits } = await editors();
    await hold("hold b");
    const paused = await host.runIsolatedAgent(editor, "a b c", { leg: { budgetToolCalls: 1 } });
    expect(paused).toMatchObject({ status: "in_progress", toolExecutions: [{ code: "claimed" }] });
    await attempt(host, "a c");
    expect(edits).toEqual(["b", "a", "c"]);
  });

  it("never blocks the holder's own descendants", async () => {
    const { host, edits } = await editors();
    await host.generate("a then delegate");
    expect(edits).toEqual(["a", "a"]);
  });

  it.each(["finishes", "is cancelled"])("ends when its run %s", async (how) => {
    const { host, hold, release } = await editors();
    await hold("hold a");
    if (how === "finishes") release();
    else await host.cancelDelegates();
    await host.collectDelegates({ sessionId: "s" });
    expect(await attempt(host, "a")).toMatchObject({ isError: false });
  });

  it("is kept by a paused run, and by host code for the length of its call", async () => {
    const { host } = await editors();
    expect(await host.executeTool("edit", { files: ["a"] })).toBe("edited");
    const { runId } = await host.runIsolatedAgent(editor, "a", { leg: { budgetToolCalls: 1 } });
    expect(await host.executeTool("edit", { files: ["a"] })).toMatchObject({ code: "claimed" });
    await host.stopAgent(runId);
    expect(await host.executeTool("edit", { files: ["a"] })).toBe("edited");
  });

  it.each(["app", undefined])("yields once its host is gone (name: %s)", async (name) => {
    const { host, anotherHost } = await editors({ name });
    await host.runIsolatedAgent(editor, "a", { leg: { budgetToolCalls: 1 } });
    await host.dispose();
    expect((await attempt(await anotherHost("another"), "a"))?.code).toBeUndefined();
  });
});

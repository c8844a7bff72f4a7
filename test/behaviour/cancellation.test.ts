import type { Legate } from "legate";
import pg from "pg";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { agent, ask, call, calling, doors, never, times, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const openLabels = async (host: Legate) => (await host.listRuns({ open: true })).map(({ label }) => label).sort();

/** Each run asks for the tasks that `plan` gives it, and then hangs. The task "P" is shared, and pauses once it is. */
async function sharingAPausedRun(plan: Record<string, string[]>, turns: string[]) {
  const door = doors();
  const { host } = await setUp(
    ({ task, step }) => {
      if (task === "P") return door.pass("P").then(() => calling(call("look")));
      const tasks = step === 0 ? plan[task] : undefined;
      return tasks ? calling(...tasks.map((next) => ask(next === "P" ? "pauser" : "helper", next))) : never;
    },
    { capacity: 8 },
  );
  host.registerTool("look", tool());
  host.registerAgentTool(agent("helper"), { maxDepth: 9 });
  host.registerAgentTool(agent("pauser"), { maxDepth: 9, leg: { budgetToolCalls: 1 }, exclusive: false });
  host.onEvent(({ type }) => type === "run-joined" && door.open("P"));
  const running = turns.map((input) => host.generate({ input, sessionId: "alice" }));
  await expect.poll(() => host.listRuns({ phase: "paused" })).toHaveLength(1);
  const runs = await host.listRuns();
  async function cancel(turn: string) {
    const count = await host.operator.cancel(runs.find(({ label }) => label === turn)?.runId as string);
    await running[turns.indexOf(turn)];
    return count;
  }
  return { host, cancel };
}

describe("a paused run that was joined", () => {
  it.each([
    ["siblings", { R: ["A", "B"], A: ["P"], B: ["P"] }, 4],
    ["a run and its sibling's child", { R: ["A", "B"], A: ["P"], B: ["C"], C: ["P"] }, 5],
  ])("ends with its tree, and is counted once, when its callers are %s", async (_, plan, size) => {
    const { host, cancel } = await sharingAPausedRun(plan, ["R"]);
    expect(await cancel("R")).toBe(size);
    expect(await openLabels(host)).toEqual([]);
  });

  it.each([
    ["R", "S"],
    ["S", "R"],
  ])("outlives the turn %s, and ends with the turn %s", async (first, second) => {
    const { host, cancel } = await sharingAPausedRun({ R: ["P"], S: ["P"] }, ["R", "S"]);
    expect(await cancel(first)).toBe(1);
    expect(await openLabels(host)).toEqual(["P", second]);
    expect(await cancel(second)).toBe(2);
    expect(await openLabels(host)).toEqual([]);
  });
});

describe("trees that span two sessions in opposite directions", () => {
  it("are cancelled at once, with no deadlock in the store", async () => {
    const { host, server } = await setUp(
      ({ system, task }) => (system ? never : calling(...times(3, (n) => call("cross", { from: task, n })))),
      { capacity: 64 },
    );
    host.registerTool(
      "cross",
      tool(({ from }) => host.runIsolatedAgent(agent("leaf"), "Wait", { sessionId: from === "a" ? "b" : "a" })),
    );
    const turns = times(8, (n) => (n % 2 ? "a" : "b")).map((sessionId) =>
      host.generate({ input: sessionId, sessionId }),
    );
    await expect.poll(() => server.stats.active).toBe(24);
    const deadlocks = watchDeadlocks();
    const roots = await host.listRuns({ roots: true });

    expect(await Promise.all(roots.map(({ runId }) => host.operator.cancel(runId)))).toEqual(Array(8).fill(4));
    await Promise.all(turns);
    expect([await openLabels(host), deadlocks()]).toEqual([[], 0]);
  });
});

/** PostgreSQL breaks a deadlock after a second and the write is tried again, so only the driver sees it. */
function watchDeadlocks() {
  const query = vi.spyOn(pg.Client.prototype, "query");
  onTestFinished(() => query.mockRestore());
  return () => query.mock.settledResults.filter(({ value }) => value?.code === "40P01").length;
}

import type { DelegateCollectResult, Legate } from "legate";
import type { ScriptedToolCall } from "legate/testing";
import { describe, expect, it } from "vitest";
import { agent, ask, call, calling, doors, resultsOf, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

/** A service whose turns make the calls that their input lists, and whose workers wait at the door of their task. */
async function service() {
  const door = doors();
  const made = await setUp(
    (request) => {
      const { system, step, toolResults, lastText } = request;
      if (system === "") return toolResults.length > 0 ? "Done." : calling(...JSON.parse(lastText));
      return system === "editor" && step === 0 ? calling(call("edit")) : door.held(request);
    },
    {
      name: "service",
      equip(host) {
        host.registerTools({ edit: tool(undefined, { claims: () => ["a"] }), dump: tool(() => "x".repeat(40_000)) });
        host.registerAgentTool(agent("editor"), { leg: { budgetToolCalls: 1 } });
        host.registerDelegationTools();
        host.registerTaskTools();
      },
    },
  );
  return { ...made, door };
}

async function turn(
  host: Legate,
  calls: ScriptedToolCall[],
  options: { continueFrom?: string; sessionId?: string } = {},
) {
  const result = await host.generate({ input: JSON.stringify(calls), ...options });
  return { ...result, results: () => resultsOf(result) };
}

const collectAll = call("collect_results", { mode: "all" });

describe("strangers in the default session", () => {
  it("each collect their own worker, though the other's finishes first", async () => {
    const { host, door } = await service();
    const first = turn(host, [ask("delegate_task", "slow"), call("collect_results")]);
    await door.reached("slow");
    door.open("quick");
    await turn(host, [ask("delegate_task", "quick")]);
    await expect.poll(() => host.getChecklist()).toMatchObject({ delegatesReady: 1 });
    door.open("slow");

    expect((await first).results()[1]).toMatchObject({ completed: [{ summary: "Did slow" }], ready: 0 });
    expect((await host.collectDelegates()).completed).toMatchObject([{ summary: "Did quick" }]);
  });

  it("do not share a worker of the same task", async () => {
    const { host } = await service();
    const turns = await Promise.all([0, 1].map(() => turn(host, [ask("delegate_task", "same")])));
    expect(turns.map(({ results }) => results()[0].workerId).sort()).toEqual(["w1", "w2"]);
  });

  it("reach none of each other's things, while a turn that continues does, also after a restart", async () => {
    const { host, newHost, door } = await service();
    door.open("job");
    const owner = await turn(host, [
      ask("editor", "Edit"),
      ask("delegate_task", "job"),
      call("tasks_create", { titles: ["Private"] }),
      call("dump"),
    ]);
    const [paused, { workerId }] = resultsOf({ toolExecutions: owner.toolExecutions.slice(0, 2) });
    await expect.poll(() => host.getChecklist()).toMatchObject({ delegatesReady: 1 });
    await host.dispose();
    const next = await newHost();
    const reaching = [
      call("retrieve_context", { artifactId: paused.report.artifactId }),
      call("retrieve_context", { artifactId: owner.toolExecutions[3]?.artifactId, limit: 10 }),
      call("tasks_update", { id: "t1", status: "done" }),
      call("message_worker", { workerId, message: "Hello" }),
      call("cancel_worker", { workerId }),
      call("collect_results", { workerId }),
      call("stop_agent", { handle: paused.handle }),
    ];

    const stranger = await turn(next, [call("tasks_list"), collectAll, call("continue_agent", paused), ...reaching]);
    expect(stranger.results()).toMatchObject([
      { items: [], delegatesReady: 0 },
      { completed: [] },
      ...Array(reaching.length + 1).fill({ code: "not-found" }),
    ]);
    const second = await turn(next, [call("tasks_list")], { continueFrom: owner.runId });
    const third = await turn(next, reaching, { continueFrom: second.runId });
    expect(third.toolExecutions.filter(({ isError }) => isError)).toEqual([]);
  });

  it("are not told each other's task by a claim", async () => {
    const { host } = await service();
    await turn(host, [ask("editor", "A private matter")]);
    const [refused] = (await turn(host, [call("edit")])).results();
    expect(refused).toMatchObject({ code: "claimed", error: expect.not.stringContaining("private") });
  });

  it("are kept apart as turns of another loop too", async () => {
    const { host, door } = await service();
    const [mine, theirs] = [host.externalTurn(), host.externalTurn()];
    door.open("job");
    await mine.executeTool("delegate_task", { task: "job" });
    expect(await theirs.executeTool("collect_results", { mode: "all" })).toMatchObject({ completed: [] });
    const { completed } = (await mine.executeTool("collect_results", {})) as DelegateCollectResult;
    const artifactId = completed[0]?.report.artifactId;
    expect(await theirs.executeTool("retrieve_context", { artifactId })).toMatchObject({ code: "not-found" });
    expect(await mine.executeTool("retrieve_context", { artifactId })).toMatchObject({ hasMore: false });
  });
});

describe("continueFrom", () => {
  it.each([
    ["another session's turn", "a", "b"],
    ["a turn of the default session, from a named one", undefined, "b"],
    ["a named session's turn, from the default one by its name", "a", "legate:default"],
  ])("does not find %s", async (_, owner, sessionId) => {
    const { host, server } = await setUp(["Hi."]);
    const { runId } = await host.generate({ input: "Private", sessionId: owner });
    await expect(host.generate({ input: "Go", sessionId, continueFrom: runId })).rejects.toMatchObject({
      code: "not-found",
    });
    expect(server.stats.requests).toBe(1);
  });

  it("goes by a session that the tool context names", async () => {
    const { host } = await setUp(["Hi."]);
    const { runId: continueFrom } = await host.generate({ input: "Private", sessionId: "a" });
    await expect(host.generate({ input: "Go", continueFrom, context: { sessionId: "b" } })).rejects.toMatchObject({
      code: "not-found",
    });
    host.setToolContext({ sessionId: "b" });
    await expect(host.generate({ input: "Go", continueFrom })).rejects.toMatchObject({ code: "not-found" });
  });
});

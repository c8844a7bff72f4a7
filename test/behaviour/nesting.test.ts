import type { ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { agent, ask, call, calling, doors, never, resultsOf, supervising, times, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const completed = (count: number) => times(count, () => ({ status: "completed" }));

describe("workers that wait", () => {
  it("all finish in a pool of two, when both wait on four children each", async () => {
    const { host, server } = await setUp(
      supervising([[ask("lead", "a"), ask("lead", "b")]], ({ system, task, step }) =>
        system === "lead" && step === 0
          ? calling(...times(4, (n) => ask("hand", `${task}${n} DELAY:30`)))
          : { text: "Done." },
      ),
      { capacity: 2 },
    );
    host.registerAgentTool(agent("lead"));
    host.registerAgentTool(agent("hand"));
    const turn = await host.generate("Go");

    expect(await host.listRuns({ kind: "worker" })).toMatchObject(completed(10));
    expect(server.stats.maxActive).toBeLessThanOrEqual(2);
    expect(turn.usage.requests).toBe(server.stats.requests);
  });

  it("go six levels deep on one slot", async () => {
    const { host, server } = await setUp(
      ({ task, step }) => (step === 0 && task.length < 6 ? calling(ask("hand", `${task}.`)) : "Done."),
      { capacity: 1 },
    );
    host.registerAgentTool(agent("hand"), { maxDepth: 6 });
    await host.executeTool("hand", { task: "." });

    expect(await host.listRuns()).toMatchObject(completed(6));
    expect(server.stats.maxActive).toBe(1);
  });

  it("lend their one slot to the background workers that they collect", async () => {
    const steps = [
      calling(ask("delegate_task", "a"), ask("delegate_task", "b")),
      calling(call("collect_results", { mode: "all" })),
    ];
    const { host, server } = await setUp(({ task, step }) => (task === "lead" && steps[step]) || "Done.", {
      capacity: 1,
    });
    host.registerDelegationTools({ maxDepth: 2 });
    await host.spawnDelegate({ task: "lead" });
    await host.collectDelegates();

    expect(await host.listRuns()).toMatchObject(completed(3));
    expect(server.stats.maxActive).toBe(1);
  });

  it("lend their one slot to a leg that they continue", async () => {
    const { host } = await setUp(
      ({ system, step, toolResults }) => {
        if (system === "hand") return step === 0 ? calling(call("look")) : "Found.";
        const { handle, content } = toolResults[0]?.json ?? {};
        return step === 0 ? calling(ask("hand", "a")) : handle ? calling(call("continue_agent", { handle })) : content;
      },
      { capacity: 1 },
    );
    host.registerTool("look", tool());
    host.registerAgentTool(agent("hand"), { leg: { budgetToolCalls: 1 } });

    expect(await host.runIsolatedAgent(agent("lead"), "Go")).toMatchObject({ content: "Found." });
  });

  it("keep their slot while another call of the step is at work", async () => {
    const door = doors();
    const { host, server } = await setUp(
      ({ system, step }) => (system === "lead" && step === 0 ? calling(ask("hand", "a"), call("work")) : "Done."),
      { capacity: 1 },
    );
    host.registerTool(
      "work",
      tool(() => door.pass("work")),
    );
    host.registerAgentTool(agent("hand"));
    const lead = host.runIsolatedAgent(agent("lead"), "Go");
    await door.reached("work");
    await expect.poll(() => host.listRuns({ agentId: "hand" })).toMatchObject([{ phase: "queued" }]);

    expect(server.stats.requests).toBe(1);
    door.open("work");
    expect(resultsOf({ toolExecutions: (await lead).toolExecutions.slice(0, 1) })).toMatchObject(completed(1));
  });
});

describe("an abort", () => {
  it("ends descendants that are streaming, queued and in a tool, and no request follows", async () => {
    const door = doors();
    const { host, server } = await setUp(
      supervising([[ask("lead", "a")]], async ({ system, task }) => {
        if (system === "lead") return calling(ask("hand", "streams"), ask("hand", "works"), call("later"));
        return task === "works" ? calling(call("work")) : { fault: "stall", text: "Hm" };
      }),
      { capacity: 2 },
    );
    let toolSignal: AbortSignal | undefined;
    host.registerTools({
      work: tool((_, { abortSignal }) => {
        toolSignal = abortSignal;
        return door.pass("work");
      }),
      later: tool(async () => {
        await host.executeTool("hand", { task: "streams" });
      }),
    });
    host.registerAgentTool(agent("lead"));
    host.registerAgentTool(agent("hand"));
    const controller = new AbortController();
    const stream = host.stream({ input: "Go", abortSignal: controller.signal });
    await door.reached("work");
    await expect.poll(() => server.stats).toMatchObject({ requests: 4, active: 1 });
    await host.spawnDelegate({ task: "queued", abortSignal: controller.signal });
    controller.abort();

    expect(await stream.result).toMatchObject({ stopReason: "aborted" });
    expect((await host.collectDelegates()).completed).toMatchObject([{ stopReason: "aborted" }]);
    expect(await host.listRuns({ open: true })).toEqual([]);
    expect(toolSignal?.aborted).toBe(true);
    await expect.poll(() => server.stats.active).toBe(0);
    expect(server.stats.requests).toBe(4);
  });

  it("starts none of the queued children, and frees every slot", async () => {
    const { host, server } = await setUp(
      supervising([times(8, (n) => ask("hand", `${n}`))], ({ task }) => (task === "after" ? "Done." : never)),
      { capacity: 2 },
    );
    host.registerAgentTool(agent("hand"));
    const controller = new AbortController();
    const turn = host.generate({ input: "Go", abortSignal: controller.signal });
    await expect.poll(() => server.stats).toMatchObject({ requests: 3, active: 2 });
    controller.abort();
    await turn;

    expect(await host.executeTool("hand", { task: "after" })).toMatchObject({ status: "completed" });
    expect(server.stats.requests).toBe(4);
  });
});

describe("host methods inside a worker's tool", () => {
  const leadCallsOnce: ScriptFunction = ({ task, step }) =>
    task === "Go" && step === 0 ? calling(call("inner")) : task === "hang" ? never : "Done.";

  async function nested(work: (host: Awaited<ReturnType<typeof setUp>>["host"], task: string) => Promise<unknown>) {
    const made = await setUp(leadCallsOnce, { capacity: 1 });
    made.host.registerTool(
      "inner",
      tool((_, { task }) => work(made.host, task as string)),
    );
    made.host.registerAgentTool(agent("hand"));
    made.host.registerDelegationTools({ maxDepth: 2 });
    return made;
  }

  const ways = Object.entries<Parameters<typeof nested>[0]>({
    generate: (host, task) => host.generate(task),
    stream: (host, task) => host.stream(task).result,
    executeTool: (host, task) => host.executeTool("hand", { task }),
    runIsolatedAgent: (host, task) => host.runIsolatedAgent(agent("hand"), task),
    spawnDelegate: (host, task) => host.spawnDelegate({ task }).then(() => host.collectDelegates()),
  });

  it.each(ways)("%s joins the worker's tree and session, on its one slot", async (_, work) => {
    const { host, server } = await nested(work);
    const lead = await host.runIsolatedAgent(agent("lead"), "Go", { toolContext: { task: "a", sessionId: "alice" } });

    expect(lead).toMatchObject({ status: "completed", usage: { requests: 3 }, toolExecutions: [{ isError: false }] });
    expect(await host.listRuns({ parentRunId: lead.runId })).toMatchObject([
      { sessionId: "alice", status: "completed" },
    ]);
    expect(server.stats.maxActive).toBe(1);
  });

  it.each(ways)("%s ends with the worker", async (_, work) => {
    const { host, server } = await nested(work);
    const controller = new AbortController();
    const lead = host.runIsolatedAgent(agent("lead"), "Go", {
      toolContext: { task: "hang" },
      abortSignal: controller.signal,
    });
    await expect.poll(() => server.stats.requests).toBe(2);
    controller.abort();

    expect(await lead).toMatchObject({ stopReason: "aborted" });
    expect(await host.listRuns({ open: true })).toEqual([]);
  });

  it("can cancel the very worker that calls them", async () => {
    const { host } = await nested((host) => host.cancelDelegates());
    await host.spawnDelegate({ task: "Go" });
    expect((await host.collectDelegates()).completed).toMatchObject([{ stopReason: "aborted" }]);
  });
});

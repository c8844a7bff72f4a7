import { AgentNetwork } from "legate";
import type { Reply } from "legate/testing";
import { describe, expect, it } from "vitest";
import { addTool, calls, fanOut, scout } from "../support/agents.ts";
import { latch, setUp } from "../support/fixture.ts";

const writer = { id: "writer", description: "Writes.", instructions: "Write it.", tools: [] };

describe("a network", () => {
  it("routes among its agents, and gives the answer, the whole usage and a trace", async () => {
    const script = [calls("scout", { task: "Find" }), calls("look"), "Found", calls("writer", { task: "Write" })];
    const { host, server } = await setUp([...script, "Written", "All done"]);
    const router = { instructions: "Route it.", model: "scripted/router" };
    const network = new AgentNetwork(host, { name: "desk", agents: [scout, writer], router });
    addTool(host, "look", (_input, { agentDepth, sessionId }) => `${agentDepth} ${sessionId}`);
    const { content, usage, trace } = await network.execute({ message: "Go", sessionId: "s1" });

    expect(content).toBe("All done");
    expect(usage).toMatchObject({ requests: 6, input: server.stats.inputTokens, output: server.stats.outputTokens });
    expect(trace).toMatchObject([
      { agentId: "scout", params: { task: "Find" }, resultText: expect.stringContaining("Found") },
      { agentId: "writer", isError: false },
    ]);
    expect(server.requests).toMatchObject([
      { model: "router", system: "Route it.", task: "Go", tools: ["scout", "writer", "retrieve_context"] },
      { system: "Find it.", tools: ["look", "retrieve_context"] },
      { lastText: "1 s1" },
      {},
      { system: "Write it.\n\nKeep your answer within 4000 characters.", tools: [] },
      {},
    ]);
  });

  it("lends the router's model to agents that name none", async () => {
    const { host, server } = await setUp([calls("scout", { task: "Find" }), "Found", "Done"]);
    const network = new AgentNetwork(host, { name: "desk", agents: [scout], router: { model: "scripted/router" } });
    await network.execute({ message: "Go" });
    expect(server.requests.map(({ model }) => model)).toEqual(["router", "router", "router"]);
  });

  it("keeps the host's tools from its router, and its agents from the host's turns", async () => {
    const { host, server } = await setUp([calls("look"), "Done", calls("scout", { task: "Find" }), "Done"]);
    addTool(host, "look", () => "seen");
    const { trace } = await new AgentNetwork(host, { name: "desk", agents: [scout] }).execute({ message: "Go" });
    expect(trace).toMatchObject([{ code: "not-allowed" }]);
    expect((await host.generate("Go")).toolExecutions).toMatchObject([{ code: "not-found" }]);
    expect((await host.listTools()).map(({ name }) => name)).toEqual(["look", "retrieve_context"]);
    server.assertDone();
  });

  it("gives the host's tools to a registered agent that names none", async () => {
    const { host, server } = await setUp([calls("scout", { task: "Find" }), "Found", "Done"]);
    addTool(host, "look", () => "seen");
    host.registerAgentTool(scout);
    await new AgentNetwork(host, { name: "desk", agents: ["scout"] }).execute({ message: "Go" });
    expect(server.requests[1]?.tools).toContain("look");
  });

  it("stays apart from a namesake that runs at the same time", async () => {
    const { host } = await setUp(({ task, step, system, toolResults }) =>
      task !== "Go" ? system : step ? toolResults[0]?.json.content : calls("scout", { task: "Find" }),
    );
    const results = ["One", "Two"].map((instructions) =>
      new AgentNetwork(host, { name: "desk", agents: [{ ...scout, instructions }] }).execute({ message: "Go" }),
    );
    expect(await Promise.all(results)).toMatchObject([{ content: "One" }, { content: "Two" }]);
  });

  it("is held to the pool", async () => {
    const { host, server } = await setUp(
      ({ task, step }) => (task !== "Go" ? { text: "Found", delayMs: 20 } : step ? "Done" : fanOut("scout", 6)),
      { capacity: 2 },
    );
    const { trace } = await new AgentNetwork(host, { name: "desk", agents: [scout] }).execute({ message: "Go" });
    expect(trace).toMatchObject(Array(6).fill({ isError: false }));
    expect(server.stats.maxActive).toBeLessThanOrEqual(2);
  });

  it("is held to the depth limit, and makes progress on one slot, when a tool runs it", async () => {
    const { host, server } = await setUp(
      ({ step, tools }) => (step > 0 || tools.length === 0 ? "Done" : calls(tools[0] as string, { task: "Deeper" })),
      { capacity: 1 },
    );
    const network = new AgentNetwork(host, { name: "desk", agents: [scout] });
    addTool(host, "consult", async () => (await network.execute({ message: "Again" })).content);
    expect(await network.execute({ message: "Go" })).toMatchObject({ content: "Done" });
    expect((await host.listRuns({ kind: "worker" })).map(({ depth }) => depth)).toEqual([2, 1]);
    expect(server.requests.filter(({ tools }) => tools.length === 0)).toHaveLength(1);
  });

  it("takes a budget and an abort signal", async () => {
    const controller = new AbortController();
    const { host } = await setUp(({ task, step }) => {
      if (task !== "Hang") return task !== "Go" || step ? "Done" : fanOut("scout", 4);
      controller.abort();
      return latch<Reply>().opened;
    });
    const network = new AgentNetwork(host, { name: "desk", agents: [scout] });
    const spent = await network.execute({ message: "Go", budget: { maxRequests: 3 } });
    expect(spent).toMatchObject({ content: "Done", stopReason: "budget", usage: { requests: 3 } });
    expect(await host.resume(spent.runId, { budget: { maxRequests: 9 } })).toMatchObject({ stopReason: "completed" });
    const aborted = await network.execute({ message: "Hang", abortSignal: controller.signal });
    expect(aborted.stopReason).toBe("aborted");
  });

  it("refuses no agents, and two of one id", async () => {
    const { host } = await setUp();
    expect(() => new AgentNetwork(host, { name: "desk", agents: [] })).toThrow(/at least one agent/);
    expect(() => new AgentNetwork(host, { name: "desk", agents: [scout, scout] })).toThrow(/id of its own/);
  });
});

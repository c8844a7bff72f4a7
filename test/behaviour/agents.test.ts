import type { LegateEvent } from "legate";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { agent, ask, call, calling, echo, resultsOf, supervising, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

describe("an agent as a tool", () => {
  it("is named by the option, else its id, and a name is taken once", async () => {
    const { host } = await setUp();
    expect(host.registerAgentTool(agent("scout", { name: "The Scout" }))).toEqual({ name: "scout" });
    expect(host.registerAgentTool(agent("team/guide"), { name: "ask_guide" })).toEqual({ name: "ask_guide" });
    expect(() => host.registerAgentTool(agent("other"), { name: "scout" })).toThrow(/already/);
    expect(await host.listTools()).toMatchObject([
      { name: "scout", description: "The scout.", parameters: { required: ["task"] } },
      { name: "ask_guide" },
      { name: "retrieve_context" },
    ]);
  });

  it("costs no routing call, starts a fresh conversation, and gives a bounded result", async () => {
    const { host, server } = await setUp(supervising([[ask("scout", "Find it")]], () => "x".repeat(9000)));
    host.registerAgentTool(agent("scout", { temperature: 0.2 }));
    const [result] = resultsOf(await host.generate("A secret"));

    expect(result).toEqual({
      status: "completed",
      content: expect.stringMatching(/^x{3850}\n\[5150 more characters: retrieve_context\(.*\)\]$/),
      report: { artifactId: expect.any(String) },
    });
    expect(server.requests).toHaveLength(3);
    expect(server.requests[1]).toMatchObject({
      system: "scout",
      messages: [{ text: "Find it" }],
      body: { temperature: 0.2 },
    });
  });

  it("takes the input that its own schema describes", async () => {
    const { host } = await setUp(echo);
    host.registerAgentTool(
      agent("scout", { inputSchema: z.object({ file: z.string(), line: z.number().default(1) }) }),
    );

    expect(await host.executeTool("scout", { file: "a.ts" })).toMatchObject({
      content: 'Did {"file":"a.ts","line":1}',
    });
    expect(await host.executeTool("scout", { task: "a" })).toMatchObject({ code: "invalid-input" });
  });

  it("fails as a refusal that carries its report, and leaves its sibling alone", async () => {
    const { host } = await setUp(
      supervising([[ask("scout", "fails"), ask("scout", "works")]], (request) => {
        if (request.task === "works") return echo(request);
        return request.step
          ? { error: { status: 400, message: "Model retired" } }
          : { text: "A clue.", ...calling(call("look")) };
      }),
    );
    host.registerTool("look", tool());
    host.registerAgentTool(agent("scout"));
    const [failed, sibling] = resultsOf(await host.generate("Go"));

    expect(failed).toMatchObject({
      isError: true,
      code: "failed",
      error: expect.stringMatching(/Model retired.*synthesize/s),
    });
    expect(await host.readArtifact(failed.report.artifactId)).toContain("A clue.");
    expect(sibling).toMatchObject({ status: "completed" });
  });

  it("runs without a tool that the host lacks, and warns once", async () => {
    const { host, server } = await setUp(echo);
    const warnings: string[] = [];
    host.onEvent((event) => event.type === "warning" && warnings.push(event.message));
    host.registerAgentTool(agent("scout", { tools: ["ghost"] }));
    for (const task of "ab") await host.executeTool("scout", { task });

    expect(warnings).toEqual([expect.stringContaining("ghost")]);
    expect(server.requests[0]?.tools).toEqual([]);
  });
});

describe("an isolated run", () => {
  it("has the host's tools, and gives its whole answer and every execution", async () => {
    const answer = "x".repeat(9000);
    const { host } = await setUp([calling(call("look", { at: "a" })), answer]);
    host.registerTool(
      "look",
      tool((_, { tenant, agentDepth }) => `${tenant} ${agentDepth}`),
    );
    const events: LegateEvent[] = [];
    const result = await host.runIsolatedAgent(agent("scout"), "Go", {
      toolContext: { tenant: "acme" },
      onEvent: (event) => events.push(event),
    });

    expect(result).toMatchObject({
      status: "completed",
      stopReason: "completed",
      content: answer,
      toolExecutions: [{ toolName: "look", params: { at: "a" }, resultText: "acme 1", isError: false }],
      usage: { requests: 2 },
      report: { kind: "worker-report" },
    });
    expect(result).not.toHaveProperty("handle");
    expect(events.at(-1)).toMatchObject({ type: "run-end", runId: result.runId });
  });

  it("takes 25 steps, else its definition's, else the override's, with the other overrides", async () => {
    const { host, server } = await setUp(({ step }) => calling(call("look", { step })));
    host.registerTool(
      "look",
      tool(({ step }) => `Page ${step}`),
    );
    const [provider] = server.hostOptions.model.split("/");
    const overrides = { maxSteps: 2, maxTokens: 99, provider, model: "other" };
    const results = [
      await host.runIsolatedAgent(agent("scout"), "Go"),
      await host.runIsolatedAgent(agent("scout", { maxSteps: 3 }), "Go"),
      await host.runIsolatedAgent(agent("scout", { maxSteps: 3 }), "Go", { overrides }),
    ];

    expect(results).toMatchObject(
      [25, 3, 2].map((requests) => ({ status: "partial", stopReason: "step-cap", usage: { requests } })),
    );
    expect(server.requests.at(-1)).toMatchObject({ model: "other", maxOutputTokens: 99 });
  });

  it.each([
    [{ text: " " }, "insufficient_data", "no-answer"],
    [{ text: "Half a", finishReason: "length" }, "partial", "length"],
    [{ finishReason: "content-filter" }, "insufficient_data", "content-filter"],
    [{ error: { status: 401 } }, "error", "provider-error"],
  ] as const)("that ends with %j is %s", async (reply, status, stopReason) => {
    const { host } = await setUp(() => reply);
    expect(await host.runIsolatedAgent(agent("scout"), "Go")).toMatchObject({ status, stopReason });
  });
});

it.each([
  "inputGuardrails",
  "outputGuardrails",
  "outputSchema",
  "handoffs",
  "stopWhen",
  "permissionMode",
  "requireApproval",
])("an agent with the field %s, which would do nothing, is refused by that name", async (field) => {
  const { host } = await setUp();
  const definition = { ...agent("scout"), [field]: [] };
  expect(() => host.registerAgentTool(definition)).toThrow(field);
  await expect(host.runIsolatedAgent(definition, "Go")).rejects.toThrow(field);
});

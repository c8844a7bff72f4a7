import { type Legate, LegateError } from "legate";
import { describe, expect, it } from "vitest";
import { agent, ask, call, calling, doors, echo, never, supervising, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

describe("a turn", () => {
  it.each(["Hello", { input: { text: "Hello" } }])("answers %j", async (options) => {
    const { host, server } = await setUp(["Hi."]);
    const result = await host.generate(options);
    const { inputTokens: input, outputTokens: output } = server.stats;

    expect(result).toEqual({
      runId: expect.any(String),
      status: "completed",
      content: "Hi.",
      sources: [],
      stopReason: "completed",
      usage: { input, output, total: input + output, cachedInput: 0, requests: 1 },
      toolExecutions: [],
      delegatesPending: 0,
      delegatesReady: 0,
    });
    expect(server.requests).toMatchObject([{ system: "", task: "Hello", tools: [] }]);
  });

  it("stops after 50 steps, or maxSteps, and does not come back empty", async () => {
    const { host } = await setUp(() => calling(call("look")));
    host.registerTool("look", tool());
    const capped = { stopReason: "step-cap", content: expect.stringContaining("look") };

    expect(await host.generate("Go")).toMatchObject({ ...capped, usage: { requests: 50 } });
    expect(await host.generate({ input: "Go", maxSteps: 2 })).toMatchObject({ ...capped, usage: { requests: 2 } });
  });

  it("sends the system prompt and the application's earlier messages", async () => {
    const { host, server } = await setUp();
    const messages = [
      { role: "user", content: "I am Ada." },
      { role: "assistant", content: "Hello, Ada." },
    ] as const;
    await host.generate({ input: "Who am I?", systemPrompt: "Be brief.", messages });

    expect(server.requests[0]?.system).toBe("Be brief.");
    expect(server.requests[0]?.messages.map(({ text }) => text)).toEqual(["I am Ada.", "Hello, Ada.", "Who am I?"]);
  });

  it.each([
    [{ tools: ["look"] }, { tools: ["*"] }],
    [{ excludeTools: ["erase"] }, { excludeTools: [] }],
  ])("keeps %j in the turns that carry it on, until one gives its own", async (narrow, wide) => {
    const { host } = await setUp(({ tools }) => tools.join());
    host.registerTools({ look: tool(), erase: tool() });
    const first = await host.generate({ input: "1", ...narrow });
    const second = await host.generate({ input: "2", continueFrom: first.runId });
    const third = await host.generate({ input: "3", continueFrom: second.runId });
    const fourth = await host.generate({ input: "4", continueFrom: third.runId, ...wide });

    expect(third.content).toBe("look,retrieve_context");
    expect(fourth.content).toBe("look,erase,retrieve_context");
  });

  it("carries on earlier turns with their tool results, prompt and session", async () => {
    const { host, server } = await setUp([calling(call("look")), "One.", "Two.", "Three."]);
    host.registerTool("look", tool());
    const first = await host.generate({ input: "1", systemPrompt: "Be brief.", sessionId: "alice" });
    const second = await host.generate({ input: "2", continueFrom: first.runId });
    const third = await host.generate({ input: "3", continueFrom: second.runId });

    expect(server.requests[3]?.messages.map(({ text }) => text)).toEqual(["1", "", "ok", "One.", "2", "Two.", "3"]);
    expect(server.requests[3]?.system).toBe("Be brief.");
    expect(third).toMatchObject({ usage: { requests: 1 }, toolExecutions: [] });
    expect(await host.getRun(third.runId)).toMatchObject({ sessionId: "alice" });
  });

  it("resolves when aborted in a tool that never returns, and can be carried on", async () => {
    const door = doors();
    const { host } = await setUp([calling(call("hang")), "Back."]);
    host.registerTool(
      "hang",
      tool(() => door.pass("hang")),
    );
    const controller = new AbortController();
    const turn = host.generate({ input: "Go", abortSignal: controller.signal });
    await door.reached("hang");
    controller.abort();
    const { runId, stopReason } = await turn;

    expect(stopReason).toBe("aborted");
    expect(await host.generate({ input: "And?", continueFrom: runId })).toMatchObject({ content: "Back." });
  });

  it("makes no request under a signal that has already fired", async () => {
    const { host, server } = await setUp();
    const abortSignal = AbortSignal.abort();
    host.registerAgentTool(agent("scout"));
    const results = [
      await host.generate({ input: "Go", abortSignal }),
      await host.runIsolatedAgent(agent("scout"), "Go", { abortSignal }),
    ];

    expect(results).toMatchObject([{ stopReason: "aborted" }, { stopReason: "aborted" }]);
    expect(server.stats.requests).toBe(0);
  });

  it("rejects with the provider's words", async () => {
    const { host } = await setUp([{ error: { status: 403, message: "Not in your plan" } }]);
    const error = await host.generate("Go").catch((thrown) => thrown);

    expect(error).toBeInstanceOf(LegateError);
    expect(error).toMatchObject({ code: "provider-error", message: expect.stringContaining("Not in your plan") });
    expect(await host.getRun(error.runId)).toMatchObject({ status: "error" });
  });

  it("counts the usage and cost of the whole tree, failed workers included", async () => {
    const {
      server,
      newHost,
      host: idle,
    } = await setUp(
      supervising([[ask("scout", "works"), ask("scout", "fails")]], ({ task, step }) =>
        step === 0 ? calling(call("look")) : task === "fails" ? { error: { status: 400 } } : "Found.",
      ),
    );
    await idle.dispose();
    const host = await newHost({ modelInfo: { [server.hostOptions.model]: { inputPrice: 2, outputPrice: 10 } } });
    host.registerTool("look", tool());
    host.registerAgentTool(agent("scout"));
    const { usage } = await host.generate("Go");
    const { inputTokens: input, outputTokens: output } = server.stats;

    expect(usage).toMatchObject({ input, output, total: input + output, requests: 6 });
    expect(usage.costUsd).toBeCloseTo((input * 2 + output * 10) / 1e6, 12);
  });
});

describe("the record of runs", () => {
  it("lists newest first, filters, pages, and describes one run", async () => {
    const { host } = await setUp(supervising([[ask("scout", "Find it")]]));
    host.registerAgentTool(agent("scout"));
    const { runId } = await host.generate({ input: "First", sessionId: "alice" });
    await host.generate({ input: "Second", sessionId: "bob" });
    const labels = async (filter = {}) => (await host.listRuns(filter)).map(({ label }) => label);
    const [worker] = await host.listRuns({ parentRunId: runId });

    expect(await labels()).toEqual(["Find it", "Second", "Find it", "First"]);
    expect(await labels({ sessionId: "alice" })).toEqual(["Find it", "First"]);
    expect(await labels({ roots: true, limit: 1 })).toEqual(["Second"]);
    expect(await labels({ before: worker?.runId })).toEqual(["First"]);
    expect(await host.getRun(worker?.runId ?? "")).toMatchObject({
      parentRunId: runId,
      agentId: "scout",
      depth: 1,
      task: "Find it",
      content: "Did Find it",
    });
    expect(await host.getRun("nothing")).toBeUndefined();
  });
});

describe("dispose", () => {
  it("aborts what is in flight, answers those who wait, and admits no more", async () => {
    const { host, server } = await setUp(supervising([[ask("scout", "a")]], () => never));
    host.registerAgentTool(agent("scout"));
    const turn = host.generate("Go");
    await expect.poll(() => server.stats.requests).toBe(2);
    await Promise.all([host.dispose(), host.dispose()]);

    expect(await turn).toMatchObject({ stopReason: "aborted" });
    await expect.poll(() => server.stats.active).toBe(0);
    for (const late of [
      () => host.generate("Go"),
      () => host.spawnDelegate({ task: "a" }),
      () => host.executeTool("scout", { task: "a" }),
      () => host.runIsolatedAgent(agent("scout"), "a"),
    ])
      await expect(late()).rejects.toMatchObject({ code: "disposed" });
  });

  it("lets a step in flight finish within graceMs, and starts no other", async () => {
    const door = doors();
    const { host, server } = await setUp(async (request) =>
      request.task === "answers" ? door.held(request) : door.pass("loops").then(() => calling(call("look"))),
    );
    host.registerTool("look", tool());
    const turns = Promise.all([host.generate("answers"), host.generate("loops")]);
    await door.reached("answers", "loops");
    const disposing = host.dispose({ graceMs: 60_000 });
    door.open("answers", "loops");
    await disposing;

    expect(await turns).toMatchObject([
      { stopReason: "completed", content: "Did answers" },
      { stopReason: "aborted", toolExecutions: [{ resultText: "ok" }] },
    ]);
    expect(server.stats.requests).toBe(2);
  });
});

describe("bad options", () => {
  const anyHost = (host: Legate) => host as unknown as Record<string, (...args: unknown[]) => unknown>;

  it("do not include a definition's own extra fields", async () => {
    const { host } = await setUp(echo);
    const [labelled, owned] = [
      { ...tool(), title: "Look" },
      { ...agent("scout"), owner: "platform" },
    ];
    host.registerTool("look", labelled);
    host.registerAgentTool(owned);
    expect((await host.listTools()).map(({ name }) => name)).toEqual(expect.arrayContaining(["look", "scout"]));
  });

  it("give one warning for an excluded name that matches no tool", async () => {
    const { host } = await setUp(echo);
    const warnings: string[] = [];
    host.onEvent((event) => event.type === "warning" && warnings.push(event.message));
    host.registerTool("write_file", tool());
    for (const input of ["a", "b"]) await host.generate({ input, excludeTools: ["writeFile", "write_*"] });
    expect(warnings).toEqual([expect.stringContaining('"writeFile"')]);
  });

  it("give a warning when a host with no name recovers", async () => {
    const { host, newHost } = await setUp(echo, { name: undefined });
    const warnings: string[] = [];
    for (const each of [await newHost({ name: "named" }), host]) {
      each.onEvent((event) => event.type === "warning" && warnings.push(event.message));
      await each.recover();
    }
    expect(warnings).toEqual([expect.stringContaining("no `name`")]);
  });

  it("are refused by name, and start nothing", async () => {
    const { host, server } = await setUp(echo);
    const cases: [method: string, args: unknown[], words: RegExp][] = [
      ["generate", [], /must be an object/],
      ["generate", [" "], /input.*not blank/],
      ["generate", [{ prompt: "Go" }], /no option "prompt".*input/],
      ["generate", [{}], /input must be text/],
      ["generate", [{ input: "Go", maxStep: 3 }], /no option "maxStep".*maxSteps/],
      ["generate", [{ input: "Go", maxSteps: Number.NaN }], /maxSteps.*NaN/],
      ["generate", [{ input: "Go", tools: ["ghost"] }], /ghost/],
      ["generate", [{ input: "Go", sessionId: "a\0b" }], /sessionId/],
      ["generate", [{ input: "Go", context: { agentDepth: -1 } }], /agentDepth/],
      ["generate", [{ input: "Go", abortSignal: new AbortController() }], /AbortSignal/],
      ["generate", [{ input: "Go", messages: [], continueFrom: "a" }], /not both/],
      ["generate", [{ input: "Go", model: "bare-name" }], /provider/],
      ["registerTool", ["has space", tool()], /name/],
      ["registerTool", ["look", { ...tool(), execute: undefined }], /execute.*function/],
      ["registerTool", ["pay", { ...tool(), needApproval: true }], /Write "needsApproval"/],
      ["registerTool", ["pay", { ...tool(), requireApproval: true }], /Write "needsApproval"/],
      ["registerAgentTool", [{ ...agent("scout"), tool: [] }], /Write "tools"/],
      ["registerAgentTool", [{ ...agent("scout"), disallowed_tools: ["pay"] }], /Write "excludeTools"/],
      ["registerAgentTool", [{ ...agent("scout"), maxDelegationsPerTurn: 2 }], /maxDelegationsPerTurn.*options/],
      ["runIsolatedAgent", [{ ...agent("scout"), budget: { maxRequests: 1 } }, "Go"], /budget.*options/],
      ["listApprovals", [{ session: "a" }], /no option "session"/],
      ["cancelDelegates", [{ sessionId: "a" }], /worker's id/],
      ["registerAgentTool", [{ id: "scout" }], /instructions/],
      ["registerAgentTool", [agent("a scout")], /tool name/],
      ["registerAgentTool", [agent("scout"), { leg: { budgetMs: 0 } }], /budgetMs/],
      ...[Number.NaN, 0, -1, 1.5].flatMap((maxConcurrent): typeof cases => [
        ["registerAgentTool", [agent("scout"), { maxConcurrent }], /maxConcurrent/],
        ["registerDelegationTools", [{ maxConcurrent }], /maxConcurrent/],
      ]),
      ["registerDelegationTools", [{ poolQueueTimeoutMs: Number.NaN }], /poolQueueTimeoutMs/],
      ["setToolContext", [{ sessionId: 7 }], /sessionId/],
      ["executeTool", ["look", {}, "alice"], /context.*object/],
      ["runIsolatedAgent", [agent("scout"), ""], /not blank/],
      ["spawnDelegate", [{ task: " \n" }], /task/],
      ["spawnDelegate", [{ task: "a", tools: ["ghost"] }], /ghost/],
      ["collectDelegates", [{ mode: "first" }], /"any" or "all"/],
      ["collectDelegates", [{ waitMs: -1 }], /waitMs/],
      ["steerDelegate", ["w1", ""], /message/],
      ["bankArtifact", [7, { kind: "note" }], /text/],
      ["listRuns", [{ state: "open" }], /state/],
      ["onEvent", [], /function/],
      ["dispose", [{ graceMs: "1s" }], /graceMs/],
    ];
    for (const [method, args, words] of cases) {
      await expect(async () => anyHost(host)[method]?.(...args), `${method} ${words}`).rejects.toMatchObject({
        code: "invalid-input",
        message: expect.stringMatching(words),
      });
    }

    expect([await host.listTools(), await host.listRuns(), server.stats.requests]).toEqual([[], [], 0]);
  });
});

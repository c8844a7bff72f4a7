import type { Budget } from "legate";
import type { Reply, Script, ScriptedRequest } from "legate/testing";
import { describe, expect, it } from "vitest";
import { addTool, calls, fanOut, notesIn, scout } from "../support/agents.ts";
import { latch, type SetUpOptions, setUp } from "../support/fixture.ts";

const modelInfo = { "scripted/model": { inputPrice: 3, outputPrice: 15 } };
const isLastCall = (request: ScriptedRequest) => /nearly spent/.test(notesIn(request).at(-1) ?? "");
const twoLooks = ({ step }: ScriptedRequest): Reply => (step < 2 ? calls("look", { step }) : "Found. ".repeat(100));
const endless = ({ step }: ScriptedRequest): Reply => calls("look", { step });

async function setUpScouts(script: Script, options: SetUpOptions = {}) {
  const made = await setUp(script, { capacity: 8, modelInfo, ...options });
  let looks = 0;
  addTool(made.host, "look", () => `${looks++} ${"seen ".repeat(100)}`);
  made.host.registerAgentTool({ ...scout, tools: ["look"], maxSteps: 200 });
  const { stats } = made.server;
  return {
    ...made,
    tokens: () => stats.inputTokens + stats.outputTokens,
    cost: () => (stats.inputTokens * 3 + stats.outputTokens * 15) / 1e6,
  };
}

/** A supervisor that starts its scouts and then answers. */
function team(worker: (request: ScriptedRequest) => Reply | Promise<Reply>, size = 8): Script {
  return (request) => (request.task !== "Go" ? worker(request) : request.step ? "Summary" : fanOut("scout", size));
}

describe("a request budget", () => {
  it("lets eight workers that start together make five requests in all, the last being the answer", async () => {
    const { host, server } = await setUpScouts(team(() => "Found"));
    const result = await host.generate({ input: "Go", budget: { maxRequests: 5 } });

    expect(result).toMatchObject({ content: "Summary", stopReason: "budget" });
    const { requests, inputTokens: input, outputTokens: output } = server.stats;
    expect(requests).toBe(5);
    expect(result.usage).toMatchObject({ requests, input, output, total: input + output });
    const last = server.requests.at(-1) as ScriptedRequest;
    expect([isLastCall(last), last.forbidTools]).toEqual([true, true]);
    const paused = last.toolResults.map(({ json }) => json).filter(({ status }) => status !== "completed");
    expect(paused).toMatchObject(
      Array(5).fill({ status: "in_progress", stopReason: "budget", handle: expect.any(String) }),
    );
  });

  it("is not spent by a job that needs exactly that many", async () => {
    const { host } = await setUpScouts(team(twoLooks));
    const result = await host.generate({ input: "Go", budget: { maxRequests: 26 } });
    expect(result).toMatchObject({ stopReason: "completed", usage: { requests: 26 } });
  });

  it("sends no output cap, and counts failed requests", async () => {
    const { host, server } = await setUpScouts(() => ({ error: { status: 500 } }));
    const result = await host.runIsolatedAgent(scout, "Look", { budget: { maxRequests: 3 } });
    expect(result).toMatchObject({ status: "in_progress", stopReason: "budget", usage: { requests: 3 } });
    expect(server.requests.map((request) => request.maxOutputTokens)).toEqual([undefined, undefined, undefined]);
  });

  it("binds a turn that a tool makes, and a resume on another host", async () => {
    const { host, server, newHost } = await setUp(
      (request) => (request.task === "Go" && request.step === 0 ? calls("ask") : "Said"),
      { name: "team" },
    );
    addTool(host, "ask", () => Promise.all(["a", "b", "c"].map((input) => host.generate({ input, tools: [] }))));
    const { runId, stopReason } = await host.generate({ input: "Go", budget: { maxRequests: 4 } });
    expect([stopReason, server.stats.requests]).toEqual(["budget", 4]);

    await host.dispose();
    const next = await newHost();
    addTool(next, "ask", () => "unused");
    expect(await next.resume(runId, { budget: { maxRequests: 4 } })).toMatchObject({ stopReason: "budget" });
    expect(server.stats.requests).toBe(4);
  });
});

describe("a small budget over eight workers", () => {
  it.each<[Budget, number]>([
    [{ maxTokens: 5000 }, 0.45],
    [{ maxTokens: 20_000 }, 0.65],
    [{ maxTokens: 100_000 }, 0.7],
    [{ maxCostUsd: 0.05 }, 0.6],
  ])("of %j is mostly used, never passed, and leaves an answer", async (budget, least) => {
    const { host, tokens, cost } = await setUpScouts(team(endless));
    expect(await host.generate({ input: "Go", budget })).toMatchObject({ content: "Summary", stopReason: "budget" });
    const share = budget.maxTokens ? tokens() / budget.maxTokens : cost() / (budget.maxCostUsd as number);
    expect(share).toBeGreaterThan(least);
    expect(share).toBeLessThanOrEqual(1);
  });

  it.each<[Budget, number]>([
    [{ maxTokens: 5000 }, 2],
    [{ maxTokens: 20_000 }, 6],
    [{ maxCostUsd: 0.05 }, 3],
  ])("of %j runs %i side by side, and hurries nobody", async (budget, together) => {
    const gathered = latch();
    let arrived = 0;
    const { host, server } = await setUpScouts(
      team(async () => {
        if (++arrived === together) gathered.open();
        await gathered.opened;
        return "Found. ".repeat(50);
      }),
    );
    expect(await host.generate({ input: "Go", budget })).toMatchObject({ stopReason: "completed" });
    expect(server.requests.flatMap(notesIn)).toEqual([]);
  });

  it("asks again, with more room, for a reply that outgrew its share", async () => {
    const essay = "word ".repeat(4000);
    const { host, server, tokens } = await setUpScouts(team(({ task }) => (task === "job 0" ? essay : "Found")));
    const result = await host.generate({ input: "Go", budget: { maxTokens: 20_000 } });

    expect(result).toMatchObject({ stopReason: "completed", usage: { total: tokens() } });
    const workers = await Promise.all((await host.listRuns({ kind: "worker" })).map(({ runId }) => host.getRun(runId)));
    expect(workers.find((worker) => worker?.task === "job 0")).toMatchObject({ status: "completed", content: essay });
    expect(server.requests.findLast(({ task }) => task === "job 0")?.maxOutputTokens).toBeGreaterThan(5000);
  });
});

describe("the output cap", () => {
  it("is not shared with workers that have budgets of their own", async () => {
    const { host, server } = await setUp(({ task, step }) => (task === "Go" && !step ? calls("own") : "Done"));
    const run = (task: string) => host.runIsolatedAgent({ ...scout, tools: [] }, task, { budget: { maxTokens: 4000 } });
    addTool(host, "own", () => Promise.all(["a", "b", "c", "d"].map(run)));
    await host.generate({ input: "Go", budget: { maxTokens: 1_000_000 } });
    expect(Math.min(...server.requests.map(({ maxOutputTokens }) => maxOutputTokens ?? 0))).toBeGreaterThan(3800);
  });

  const essay = "word ".repeat(10_000);

  it("never cuts a long answer that the budget can pay for, and tells listeners to discard the first try", async () => {
    const { host, server } = await setUp(() => ({ text: essay, chunkChars: 10_000, usage: { output: 200_000 } }));
    let shown = "";
    const result = await host.runIsolatedAgent(scout, "Write", {
      budget: { maxTokens: 1_000_000 },
      onEvent: (event) => {
        if (event.type === "retry") shown = "";
        if (event.type === "text-delta") shown += event.text;
      },
    });
    expect(result).toMatchObject({ status: "completed", content: essay });
    expect(shown).toBe(essay);
    expect(server.requests.map((request) => request.maxOutputTokens)).toEqual([128_000, 512_000]);
  });

  it("pauses a worker whose answer the budget cannot pay for, with the part that it wrote", async () => {
    const { host, server } = await setUp(() => essay);
    const paused = await host.runIsolatedAgent(scout, "Write", { budget: { maxTokens: 2000 } });
    expect(paused).toMatchObject({ status: "in_progress", stopReason: "budget", usage: { requests: 1 } });
    expect(paused.content.length).toBeGreaterThan(6000);
    expect(paused.usage.total).toBe(server.stats.inputTokens + server.stats.outputTokens);

    const done = await host.continueAgent(paused.handle as string, undefined, { budget: { maxTokens: 100_000 } });
    expect(done).toMatchObject({ status: "completed", content: essay });
  });

  it("marks the turn as spent when it cut a worker's answer", async () => {
    const { host } = await setUpScouts(team(() => essay, 1));
    const result = await host.generate({ input: "Go", budget: { maxTokens: 8000 } });
    expect(result).toMatchObject({ content: "Summary", stopReason: "budget" });
  });

  it("is not blamed for the user's own cap, or the model's", async () => {
    const { host } = await setUp([essay, { text: "Cut", finishReason: "length" }]);
    const budget = { maxTokens: 3000 };
    const capped = await host.runIsolatedAgent(scout, "Write", { budget, overrides: { maxTokens: 100 } });
    const limited = await host.runIsolatedAgent(scout, "Write", { budget });
    expect([capped, limited]).toMatchObject(Array(2).fill({ status: "partial", stopReason: "length" }));
  });

  it.each([true, false])("fits a small window (known: %s)", async (known) => {
    const { host } = await setUp(() => "Fits", {
      server: { contextWindow: 4000 },
      modelInfo: known ? { "scripted/model": { contextWindow: 4000 } } : {},
    });
    const result = await host.generate({ input: "Go", budget: { maxTokens: 100_000 } });
    expect(result).toMatchObject({ content: "Fits", usage: { requests: known ? 1 : 2 } });
  });
});

describe("what a call is charged", () => {
  it("is never more than was reserved, even if every byte is a token", async () => {
    let billed = 0;
    const { host } = await setUpScouts((request) => {
      const texts = [request.system, ...request.messages.map(({ text }) => text)];
      const input = Buffer.byteLength(texts.join(""));
      const output = Math.min(request.maxOutputTokens as number, 200);
      billed += input + output;
      const reply = request.task === "Go" ? fanOut("scout", 8) : calls("look", { step: request.step });
      return { ...(isLastCall(request) ? { text: "Summary" } : reply), usage: { input, output } };
    });
    const result = await host.generate({ input: "Go", budget: { maxTokens: 30_000 } });
    expect(result).toMatchObject({ stopReason: "budget", usage: { total: billed } });
    expect(billed).toBeLessThanOrEqual(30_000);
  });

  it("goes by the size of the reply when the provider reports no usage", async () => {
    const { host } = await setUpScouts((request) => ({
      ...(request.step < 4 ? calls("look", { step: request.step }) : { text: "Found" }),
      usage: null,
    }));
    const enough = await host.runIsolatedAgent({ ...scout, tools: ["look"] }, "Go", { budget: { maxTokens: 20_000 } });
    const short = await host.runIsolatedAgent({ ...scout, tools: ["look"] }, "Go", { budget: { maxTokens: 3000 } });
    expect([enough.stopReason, short.stopReason]).toEqual(["completed", "budget"]);
  });

  it("is nothing for a refusal, and all that may have been written for a reply that broke off", async () => {
    const { host } = await setUp([{ error: { status: 503 } }, "Fine", { fault: "truncate" }]);
    const run = () => host.runIsolatedAgent(scout, "Go", { budget: { maxTokens: 2000 } });
    expect([(await run()).stopReason, (await run()).stopReason]).toEqual(["completed", "budget"]);
  });

  it("prices cached input apart", async () => {
    const prices = { inputPrice: 2, outputPrice: 10, cachedInputPrice: 0.5 };
    const { host } = await setUp([{ text: "Hi", usage: { input: 1000, cachedInput: 600, output: 100 } }], {
      modelInfo: { "scripted/model": prices },
    });
    expect((await host.generate("Go")).usage.costUsd).toBeCloseTo((400 * 2 + 600 * 0.5 + 100 * 10) / 1e6, 12);
  });
});

describe("a result that the budget cannot be sure to afford", () => {
  it("keeps its head, and the worker pages through the rest", async () => {
    const file = Array.from({ length: 2200 }, (_, line) => `L${line}=${line}\n`).join("");
    let read = "";
    const { host } = await setUp(({ step, toolResults: [result] }) => {
      if (step === 0) return calls("read");
      const [, shown, pointer] = /^(.*)\n\[The rest: retrieve_context\((.*)\)\]$/s.exec(result?.text ?? "") ?? [];
      read += shown ?? result?.json.content;
      return pointer ? calls("retrieve_context", JSON.parse(pointer)) : "Read";
    });
    addTool(host, "read", () => file);
    const result = await host.runIsolatedAgent(scout, "Read", { budget: { maxTokens: 20_000 } });
    expect(result).toMatchObject({ status: "completed", toolExecutions: [{ resultText: file }, {}] });
    expect(read).toBe(file);
  });
});

describe("a larger budget", () => {
  it("finishes the job at every depth, repeating no call", async () => {
    const { host, server } = await setUpScouts((request) => {
      if (request.system === scout.instructions) return twoLooks(request);
      if (request.step > 0) return "Summary";
      return request.task === "Go" ? calls("lead", { task: "Lead" }) : fanOut("scout", 2);
    });
    host.registerAgentTool({ id: "lead", description: "Leads.", instructions: "Lead.", tools: ["scout"] });
    const first = await host.generate({ input: "Go", budget: { maxRequests: 6 } });
    expect(await host.resume(first.runId)).toMatchObject({ stopReason: "budget", usage: { requests: 6 } });

    const second = await host.resume(first.runId, { budget: { maxRequests: 100 } });
    expect(second).toMatchObject({ stopReason: "completed", usage: { requests: server.stats.requests } });
    expect((await host.listRuns()).map(({ status }) => status)).toEqual(Array(4).fill("completed"));
    expect(server.requests.filter(({ system }) => system === scout.instructions)).toHaveLength(6);
  });

  it("reaches a starved worker under a supervisor that could still answer", async () => {
    const { host } = await setUpScouts((request) => {
      if (request.system === "Long".repeat(5000)) return "Found";
      if (request.step > 0) return "Summary";
      return calls(request.task === "Go" ? "lead" : "wordy", { task: "Work" });
    });
    host.registerAgentTool({ id: "wordy", description: "Reads.", instructions: "Long".repeat(5000), tools: [] });
    host.registerAgentTool({ id: "lead", description: "Leads.", instructions: "Lead.", tools: ["wordy"] });
    const { runId } = await host.generate({ input: "Go", budget: { maxTokens: 15_000 } });
    expect(await host.listRuns({ agentId: "lead" })).toMatchObject([{ status: "in_progress", stopReason: "budget" }]);

    expect(await host.resume(runId, { budget: { maxTokens: 100_000 } })).toMatchObject({ stopReason: "completed" });
    expect(await host.listRuns({ open: true })).toEqual([]);
  });

  it("can come after the handle's time is up", async () => {
    const { host } = await setUp(["Done"]);
    const paused = await host.runIsolatedAgent(scout, "Go", { budget: { maxRequests: 0 }, handleTtlMs: 1 });
    await expect.poll(async () => Date.now() - ((await host.getRun(paused.runId))?.createdAt ?? 0) > 50).toBe(true);
    const done = await host.continueAgent(paused.handle as string, undefined, { budget: { maxRequests: 1 } });
    expect(done).toMatchObject({ status: "completed", content: "Done" });
  });
});

describe("maxCostUsd", () => {
  it("throws for a model with no price, before any request", async () => {
    const { host, server } = await setUp();
    const budget = { maxCostUsd: 1 };
    const refused = { code: "invalid-input", message: expect.stringMatching(/price for scripted\/model.*modelInfo/) };
    await expect(host.generate({ input: "Go", budget })).rejects.toMatchObject(refused);
    await expect(host.runIsolatedAgent(scout, "Go", { budget })).rejects.toMatchObject(refused);
    await expect(host.spawnDelegate({ task: "Go", budget })).rejects.toMatchObject(refused);
    expect(server.stats.requests).toBe(0);
  });

  it("never lets a worker use a model with no price", async () => {
    const { host, server } = await setUp([calls("scout", { task: "Look" }), "Summary"], { modelInfo });
    host.registerAgentTool({ ...scout, model: "scripted/unpriced" });
    const { toolExecutions } = await host.generate({ input: "Go", budget: { maxCostUsd: 1 } });
    expect(toolExecutions).toMatchObject([{ isError: true, resultText: expect.stringContaining("scripted/unpriced") }]);
    server.assertDone();
  });
});

describe("maxRuns", () => {
  it.each([
    [undefined, 256],
    [7, 7],
    [0, 0],
  ])("of %s stops a tree in which every reply delegates again at %i workers", async (maxRuns, expected) => {
    const { host, server } = await setUp(({ task, step, toolResults }) =>
      toolResults.some(({ isError }) => isError) || step > 1
        ? "Enough"
        : calls("scout", ...[0, 1, 2, 3, 4].map((index) => ({ task: `${task}.${step}.${index}` }))),
    );
    host.registerAgentTool(scout, { maxDepth: 10 });
    const result = await host.generate({ input: "Go", budget: { maxRuns } });

    expect(result.content).toBe("Enough");
    expect(await host.listRuns({ treeId: result.runId, kind: "worker" })).toHaveLength(expected);
    const refusal = server.requests
      .flatMap(({ toolResults }) => toolResults)
      .find(({ json }) => json.code === "budget");
    expect(refusal?.json).toMatchObject({ error: expect.stringContaining(`all ${expected} workers`) });
  });

  it("counts background workers, and not those that host code starts", async () => {
    const { host } = await setUp(({ task, step }) =>
      task !== "Go" || step > 1 ? "Done" : step === 0 ? calls("own") : fanOut("delegate_task", 3),
    );
    host.registerDelegationTools();
    addTool(host, "own", async () => (await host.runIsolatedAgent(scout, "Look")).status);
    const { toolExecutions } = await host.generate({ input: "Go", budget: { maxRuns: 2 }, awaitDelegates: true });
    expect(toolExecutions.flatMap(({ code }) => code ?? [])).toEqual(["budget"]);
  });
});

import type { AgentRunResult } from "legate";
import type { Reply, Script, ScriptedRequest } from "legate/testing";
import { describe, expect, it } from "vitest";
import { addTool, calls, notesIn, scout } from "../support/agents.ts";
import { latch, type SetUpOptions, setUp } from "../support/fixture.ts";

const endless = ({ step }: ScriptedRequest): Reply => calls("look", { step });
const wrapUp = expect.stringContaining("near your limit");

async function setUpScout(script: Script, options?: SetUpOptions) {
  const made = await setUp(script, options);
  addTool(made.host, "look", ({ step }) => `clue ${step}`);
  return made;
}

describe("an isolated run", () => {
  it("gives its answer, its calls, its usage and a report", async () => {
    const { host, server } = await setUpScout([calls("look", { step: 1 }), "The butler"]);
    const before = Date.now();
    const result = await host.runIsolatedAgent(scout, "Who did it?");

    const { inputTokens: input, outputTokens: output } = server.stats;
    expect(result).toEqual({
      runId: expect.any(String),
      status: "completed",
      stopReason: "completed",
      content: "The butler",
      toolCallsUsed: 1,
      toolExecutions: [
        {
          toolName: "look",
          params: { step: 1 },
          resultText: "clue 1",
          isError: false,
          startedAt: expect.toSatisfy((at) => at >= before),
          durationMs: expect.any(Number),
        },
      ],
      usage: { input, output, total: input + output, cachedInput: 0, requests: 2 },
      durationMs: expect.any(Number),
      report: expect.objectContaining({ kind: "worker-report" }),
    });
    expect(await host.getRun(result.runId)).toMatchObject({ status: "completed", content: "The butler" });
  });

  it("starts a fresh conversation each time, with the host's tools unless it names its own", async () => {
    const { host, server } = await setUpScout(() => "Done");
    addTool(host, "dig", () => "earth");
    await host.runIsolatedAgent(scout, "First");
    await host.runIsolatedAgent({ ...scout, tools: ["dig"] }, { place: "garden" });
    await host.runIsolatedAgent({ ...scout, tools: [] }, "Third");
    expect(server.requests).toMatchObject([
      { system: "Find it.", messages: [{ text: "First" }], tools: ["look", "dig", "retrieve_context"] },
      { messages: [{ text: '{"place":"garden"}' }], tools: ["dig", "retrieve_context"] },
      { messages: [{ text: "Third" }], tools: [] },
    ]);
  });

  it("takes overrides before its definition", async () => {
    const { host, server } = await setUpScout(endless);
    const result = await host.runIsolatedAgent({ ...scout, model: "scripted/own", maxSteps: 9, temperature: 0 }, "Go", {
      overrides: { provider: "scripted", model: "other/id", maxSteps: 2, maxTokens: 77 },
    });
    expect(result.stopReason).toBe("step-cap");
    expect(server.requests).toMatchObject(
      Array(2).fill({ model: "other/id", maxOutputTokens: 77, body: { temperature: 0 } }),
    );
  });

  it("gives its tools the tool context, and its listener the events", async () => {
    const { host } = await setUp([calls("who"), "Done"]);
    addTool(host, "who", (_input, { tenant, region, sessionId, agentDepth }) => [
      tenant,
      region,
      sessionId,
      agentDepth,
    ]);
    host.setToolContext({ tenant: "a", region: "eu" });
    const heard = new Set<string>();
    const result = await host.runIsolatedAgent(scout, "Go", {
      toolContext: { tenant: "b", sessionId: "s1" },
      onEvent: ({ type }) => heard.add(type),
    });
    expect(result.toolExecutions[0]?.resultText).toBe('["b","eu","s1",1]');
    expect([...heard]).toEqual(expect.arrayContaining(["run-start", "tool-result", "text-delta", "run-end"]));
  });

  it("refuses input that is blank or does not fit, before any request", async () => {
    const { host, server } = await setUp();
    const typed = { ...scout, inputSchema: { type: "object", required: ["place"] } };
    await expect(host.runIsolatedAgent(scout, " ")).rejects.toMatchObject({ code: "invalid-input" });
    await expect(host.runIsolatedAgent(typed, {})).rejects.toThrow(/place/);
    expect(server.stats.requests).toBe(0);
  });
});

describe("how a worker ends", () => {
  const look = calls("look", { step: 0 });
  const digest = expect.stringMatching(/look\(\{"step":0\}\) → clue 0/);
  const refused = { error: { status: 400, message: "No such parameter" } };

  it.each<[string, Reply[], Partial<AgentRunResult>]>([
    ["no words and no calls", ["", ""], { status: "insufficient_data", stopReason: "no-answer", content: "" }],
    ["only white space", [" \n", " "], { status: "insufficient_data", content: "" }],
    ["only reasoning", [{ reasoning: "Hm" }, { reasoning: "Hm" }], { status: "insufficient_data", content: "" }],
    ["calls and then no words", [look, "", ""], { status: "partial", stopReason: "no-answer", content: digest }],
    ["early findings and then no words", [{ ...look, text: "Early" }, "", ""], { status: "partial", content: "Early" }],
    [
      "an answer that is cut off",
      [{ text: "The but", finishReason: "length" }],
      { status: "partial", stopReason: "length", content: "The but" },
    ],
    [
      "reasoning that fills the output cap",
      [{ reasoning: "Hm", finishReason: "length" }],
      { status: "insufficient_data", stopReason: "length" },
    ],
    [
      "a filtered reply, whose calls do not run",
      [{ ...look, finishReason: "content-filter" }],
      { status: "insufficient_data", stopReason: "content-filter", toolExecutions: [] },
    ],
    [
      "a filtered reply after some work",
      [look, { finishReason: "content-filter" }],
      { status: "partial", stopReason: "content-filter", content: digest },
    ],
    [
      "a provider's refusal",
      [refused],
      { status: "error", stopReason: "provider-error", error: expect.stringContaining("No such parameter") },
    ],
    ["a provider's refusal after some work", [look, refused], { status: "error", content: digest }],
  ])("with %s", async (_name, replies, expected) => {
    const { host, server } = await setUpScout(replies);
    const result = await host.runIsolatedAgent(scout, "Go");
    expect(result).toMatchObject(expected);
    expect(await host.readArtifact(result.report.artifactId)).toContain(result.status);
    server.assertDone();
  });

  it("at 25 steps by default, with a digest of every call", async () => {
    const { host, server } = await setUpScout(endless);
    const result = await host.runIsolatedAgent(scout, "Go");
    expect(result).toMatchObject({ status: "partial", stopReason: "step-cap", toolCallsUsed: 25 });
    expect(result.content.match(/→ clue/g)).toHaveLength(25);
    expect(result).not.toHaveProperty("handle");
    expect(server.stats.requests).toBe(25);
  });

  it("is ok to a collector only if it completed", async () => {
    const { host } = await setUpScout((request) => (request.task === "Loop" ? endless(request) : ""));
    await host.spawnDelegate({ task: "Loop", maxSteps: 2 });
    await host.spawnDelegate({ task: "Mute" });
    const { completed } = await host.collectDelegates({ mode: "all" });
    expect(Object.fromEntries(completed.map(({ label, ok, status }) => [label, [ok, status]]))).toEqual({
      Loop: [false, "partial"],
      Mute: [false, "insufficient_data"],
    });
  });

  it("with 'see above', its findings are in the report", async () => {
    const { host } = await setUpScout([{ ...look, text: "The key is under the mat." }, "See above."]);
    const { report } = await host.runIsolatedAgent(scout, "Go");
    expect(await host.readArtifact(report.artifactId)).toContain("The key is under the mat.\n\nSee above.");
  });

  it("on an abort, with what it had, and its request closed", async () => {
    const controller = new AbortController();
    const { host, server } = await setUpScout([
      look,
      () => {
        controller.abort();
        return latch<Reply>().opened;
      },
    ]);
    const result = await host.runIsolatedAgent(scout, "Go", { abortSignal: controller.signal });
    expect(result).toMatchObject({ status: "partial", stopReason: "aborted", content: digest });
    await expect.poll(() => server.stats.aborted).toBe(1);
  });

  it("on an abort that came first, with no request", async () => {
    const { host, server } = await setUpScout(() => "Too late");
    const result = await host.runIsolatedAgent(scout, "Go", { abortSignal: AbortSignal.abort() });
    expect(result).toMatchObject({ status: "insufficient_data", stopReason: "aborted" });
    expect(server.stats.requests).toBe(0);
  });

  it("at its time limit, even in the middle of a request", async () => {
    const { host } = await setUpScout(() => latch<Reply>().opened);
    const result = await host.runIsolatedAgent(scout, "Go", { overrides: { turnTimeoutMs: 50 } });
    expect(result).toMatchObject({ status: "insufficient_data", stopReason: "time-limit" });
  });
});

describe("the note to wrap up", () => {
  it.each([
    [2, 1],
    [5, 4],
    [25, 23],
  ])("under maxSteps %i comes once, after step %i", async (maxSteps, steps) => {
    const { host, server } = await setUpScout(endless);
    await host.runIsolatedAgent({ ...scout, maxSteps }, "Go");
    expect(server.requests.findIndex((request) => notesIn(request).length > 0)).toBe(steps);
    expect(notesIn(server.requests.at(-1) as ScriptedRequest)).toEqual([wrapUp]);
  });

  const answering = (answer: string) => (request: ScriptedRequest) =>
    notesIn(request).length > 0 ? answer : endless(request);

  it.each(["\nALL DONE", "\n\n**ALL DONE**\n", "\r\nALL DONE.", " ALL DONE"])(
    "lets a worker complete that ends with %j, which its caller is spared",
    async (ending) => {
      const { host } = await setUpScout(answering(`I did all 20.${ending}`));
      const result = await host.runIsolatedAgent({ ...scout, maxSteps: 3 }, "Go");
      expect(result).toMatchObject({ status: "completed", content: "I did all 20." });
    },
  );

  it.each([
    "I did 12 of 20.",
    "I did 12 of 20, so it is not ALL DONE.",
    "I did 12 of 20.\nNOT ALL DONE",
    "ALL DONE with the first 12. Eight are left.",
  ])("leaves a worker unfinished that answers %j", async (answer) => {
    const { host } = await setUpScout(answering(answer));
    await host.spawnDelegate({ task: "Go", maxSteps: 3 });
    expect((await host.collectDelegates()).completed).toMatchObject([
      { ok: false, status: "partial", stopReason: "step-cap", summary: answer },
    ]);
  });

  it("lets a worker complete whose answer is the data that was asked for", async () => {
    const { host } = await setUpScout(answering('{"clues":2}'));
    const extraction = { schema: { type: "object", required: ["clues"] } };
    const result = await host.runIsolatedAgent({ ...scout, maxSteps: 3, extraction }, "Go");
    expect(result).toMatchObject({ status: "completed", data: { clues: 2 } });
  });

  it("comes when most of the time is gone", async () => {
    let skipped = 0;
    const after = (ms: number, callback: () => void) => {
      const timer = ms < 60_000 ? setTimeout(callback, ms).unref() : undefined;
      return () => clearTimeout(timer);
    };
    const { host, server } = await setUpScout(
      (request) => {
        skipped += 400_000;
        return request.step < 2 ? endless(request) : "So far";
      },
      { clock: { now: () => Date.now() + skipped, after } },
    );
    await host.runIsolatedAgent(scout, "Go", { overrides: { turnTimeoutMs: 1_000_000 } });
    expect(server.requests.map(notesIn)).toEqual([[], [], [wrapUp]]);
  });

  it("is not given to a worker with legs, or to a turn", async () => {
    const { host, server } = await setUpScout(endless);
    await host.runIsolatedAgent({ ...scout, maxSteps: 3 }, "Go", { leg: {} });
    expect(await host.generate({ input: "Go", maxSteps: 3 })).toMatchObject({ stopReason: "step-cap" });
    expect(server.requests.map(notesIn)).toEqual(Array(6).fill([]));
  });
});

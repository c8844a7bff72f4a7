import type { AgentRunResult, Legate } from "legate";
import type { ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { agent, ask, call, calling, doors, never, resultsOf, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const oneCall = { leg: { budgetToolCalls: 1 } };
const handleOf = ({ handle }: AgentRunResult) => handle as string;
const start = (host: Legate, options: Parameters<Legate["runIsolatedAgent"]>[2] = oneCall) =>
  host.runIsolatedAgent(agent("scout"), "Go", options);

/** Reads `pages` pages, one a step, and then answers. */
const reading =
  (pages: number): ScriptFunction =>
  ({ step }) =>
    step < pages ? { text: `Next is page ${step}.`, ...calling(call("read", { page: step })) } : "Found.";

async function reader(script: ScriptFunction, read = tool(({ page }) => `Page ${page}`), capacity = 4) {
  const made = await setUp(script, { capacity });
  made.host.registerTool("read", read);
  return made;
}

describe("a leg", () => {
  it("pauses at its tool budget with a handle, a delta and a plan, at no extra call", async () => {
    const { host, server } = await reader(reading(9));
    const paused = await start(host, { leg: { budgetToolCalls: 2 } });

    expect(paused).toMatchObject({
      status: "in_progress",
      stopReason: "tool-budget",
      handle: expect.any(String),
      delta: [expect.stringMatching(/read.*Page 0/), expect.stringMatching(/read.*Page 1/)],
      nextPlan: "Next is page 1.",
      leg: { index: 1, toolCalls: 2 },
    });
    expect(server.stats.requests).toBe(2);
  });

  it("is continued with the whole conversation, the guidance and a fresh budget, to its end", async () => {
    const { host, server } = await reader(reading(2));
    const handle = handleOf(await start(host));
    const second = await host.continueAgent(handle, "Look closer");
    const last = await host.continueAgent(handle);

    expect(server.requests[1]?.messages.map(({ text }) => text)).toEqual([
      "Go",
      "Next is page 0.",
      "Page 0",
      "Look closer",
    ]);
    expect(second).toMatchObject({ handle, leg: { index: 2 }, delta: [expect.stringContaining("Page 1")] });
    expect(last).toMatchObject({ status: "completed", content: "Found.", usage: { requests: 3 } });
    expect(last.toolExecutions).toHaveLength(2);
    expect(last).not.toHaveProperty("handle");
    expect(await host.continueAgent(handle)).toEqual(last);
    expect(await host.stopAgent(handle)).toEqual(last);
  });

  it("pauses at the step cap, which each leg has afresh", async () => {
    const { host } = await reader(reading(3));
    const paused = await start(host, { leg: {}, overrides: { maxSteps: 2 } });

    expect(paused).toMatchObject({ status: "in_progress", stopReason: "step-cap" });
    expect(await host.continueAgent(handleOf(paused))).toMatchObject({ status: "completed" });
  });

  it("holds no slot while paused", async () => {
    const { host } = await reader(reading(1), undefined, 1);
    await start(host);
    expect(await start(host, {})).toMatchObject({ status: "completed" });
  });

  it("is one leg, however many continue it at once", async () => {
    const door = doors();
    const { host, server } = await reader(async (request) => {
      if (request.step === 1) await door.pass("second");
      return reading(9)(request);
    });
    const handle = handleOf(await start(host));
    const legs = [host.continueAgent(handle), host.continueAgent(handle)];
    await door.reached("second");
    door.open("second");

    expect((await Promise.all(legs)).map(({ leg }) => leg?.index)).toEqual([2, 2]);
    expect(server.stats.requests).toBe(2);
  });

  it("that is still running is waited for, and hears the guidance", async () => {
    const { host } = await reader((request) =>
      request.messages.some(({ text }) => text === "Enough") ? "Heard." : reading(Infinity)(request),
    );
    const first = start(host, { leg: {}, overrides: { maxSteps: Infinity } });
    await expect.poll(() => host.listRuns()).toMatchObject([{ phase: "running" }]);
    const [run] = await host.listRuns();
    const continued = await host.continueAgent(run?.runId ?? "", "Enough");

    expect(continued).toMatchObject({ content: "Heard.", leg: { index: 1 } });
    expect(await first).toEqual(continued);
  });

  it("ends on stopAgent with what it has, paused or running", async () => {
    const door = doors();
    const { host } = await reader((request) =>
      request.step ? door.pass("second").then(() => never) : reading(9)(request),
    );
    const [paused, running] = [handleOf(await start(host)), handleOf(await start(host))];
    const continued = host.continueAgent(running);
    await door.reached("second");
    const stopped = { status: "partial", stopReason: "stopped", content: "Next is page 0." };

    expect(await Promise.all([host.stopAgent(paused), host.stopAgent(running), continued])).toMatchObject([
      stopped,
      stopped,
      stopped,
    ]);
  });

  it("expires after handleTtlMs, and its outcome can still be read", async () => {
    const { host, server } = await reader(reading(9));
    const handle = handleOf(await start(host, { ...oneCall, handleTtlMs: 30 }));
    const expired = { status: "partial", stopReason: "handle-expired", content: "Next is page 0." };

    await expect.poll(() => host.getRun(handle)).toMatchObject(expired);
    expect(await host.continueAgent(handle)).toMatchObject(expired);
    expect(server.stats.requests).toBe(1);
  });

  it("has no handle but its own", async () => {
    const { host } = await setUp();
    for (const handle of ["nothing", (await host.generate("A turn")).runId]) {
      await expect(host.continueAgent(handle)).rejects.toMatchObject({ code: "not-found" });
      await expect(host.stopAgent(handle)).rejects.toMatchObject({ code: "not-found" });
    }
  });

  it("keeps the agent's tool from starting a second run in the session", async () => {
    const { host } = await reader(reading(9));
    host.registerAgentTool(agent("scout"), oneCall);
    const { handle } = await start(host, { ...oneCall, sessionId: "alice" });

    expect(await host.executeTool("scout", { task: "Other" }, { sessionId: "alice" })).toMatchObject({
      code: "open-handle",
      error: expect.stringContaining(`${handle}`),
    });
  });
});

describe("a leg whose time is up", () => {
  const brief = { leg: { budgetMs: 400 } };

  it("returns at once, while the step in flight finishes on its slot and is kept", async () => {
    const door = doors();
    const { host, server } = await reader(
      reading(1),
      tool(() => door.pass("read").then(() => "Slow page")),
      1,
    );
    const paused = await start(host, brief);
    await door.reached("read");

    expect(paused).toMatchObject({ status: "in_progress", stopReason: "time-limit" });
    const { runId } = await host.spawnDelegate({ task: "Other", tools: [], maxSteps: 1 });
    expect(await host.getRun(runId)).toMatchObject({ phase: "queued" });
    const continued = host.continueAgent(handleOf(paused));
    door.open("read");
    expect((await continued).toolExecutions).toMatchObject([{ resultText: "Slow page" }]);
    expect(server.requests.filter(({ task, step }) => task === "Go" && step === 0)).toHaveLength(1);
  });

  it("keeps an answer that arrives late", async () => {
    const door = doors();
    const { host, server } = await setUp(door.held);
    const paused = await start(host, brief);
    door.open("Go");

    expect(await host.continueAgent(handleOf(paused))).toMatchObject({ status: "completed", content: "Did Go" });
    expect(server.stats.requests).toBe(1);
  });

  it("lets a caller give up waiting for a step that hangs, and can be stopped", async () => {
    const { host } = await setUp(() => never);
    const handle = handleOf(await start(host, brief));

    expect(await host.continueAgent(handle, undefined, { abortSignal: AbortSignal.timeout(30) })).toMatchObject({
      status: "in_progress",
      handle,
    });
    expect(await host.stopAgent(handle)).toMatchObject({ stopReason: "stopped" });
  });
});

describe("a model", () => {
  it("has continue_agent and stop_agent once an agent can give it a handle", async () => {
    const { host } = await setUp();
    const names = async () => (await host.listTools()).map(({ name }) => name);
    host.registerAgentTool(agent("plain"));
    expect(await names()).not.toContain("continue_agent");
    host.registerAgentTool(agent("scout"), oneCall);
    expect(await names()).toEqual(expect.arrayContaining(["continue_agent", "stop_agent"]));
  });

  it("continues a paused agent with guidance, and then stops it", async () => {
    const { host, server } = await reader((request) => {
      if (request.system) return reading(9)(request);
      const handle = request.toolResults[0]?.json.handle;
      const next = [
        ask("scout", "a"),
        call("continue_agent", { handle, guidance: "Faster" }),
        call("stop_agent", { handle }),
      ][request.step];
      return next ? calling(next) : "Done.";
    });
    host.registerAgentTool(agent("scout"), { ...oneCall, maxDelegationsPerTurn: 1 });
    const turn = await host.generate("Go");

    expect(resultsOf(turn)).toMatchObject([
      { status: "in_progress", nextPlan: "Next is page 0." },
      { status: "in_progress", nextPlan: "Next is page 1." },
      { status: "partial", stopReason: "stopped", toolCallsUsed: 2 },
    ]);
    expect(server.requests.map(({ lastText }) => lastText)).toContain("Faster");
    expect(turn.usage.requests).toBe(server.stats.requests);
  });
});

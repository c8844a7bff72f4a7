import type { Legate, LegateOptions, ToolDefinition } from "legate";
import type { ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { agent, ask, call, calling, doors, never, resultsOf, supervising, times, tool } from "../support/cast.ts";
import { latch, setUp } from "../support/fixture.ts";
import { skippingClock } from "../support/manual-clock.ts";

const dayMs = 86_400_000;
const editing: ScriptFunction = ({ step }) => calling(call("edit", { step }));
const edit = tool(({ step }) => ({ step }), { claims: () => ["file"] });

describe("a request that has run out of budget", () => {
  async function starved() {
    const clock = skippingClock();
    const made = await setUp(supervising([[ask("editor", "Edit")]], editing), { clock, name: "service" });
    made.host.registerTool("edit", edit);
    made.host.registerAgentTool(agent("editor", { maxSteps: 4 }), { exclusive: true });
    const turn = await made.host.generate({ input: "Go", sessionId: "s", budget: { maxRequests: 3 } });
    expect([turn.stopReason, await made.host.listRuns({ phase: "paused" })]).toMatchObject([
      "budget",
      [{ agentId: "editor" }],
    ]);
    return { ...made, clock, runId: turn.runId };
  }

  it("holds neither its claims nor its exclusive agent", async () => {
    const { host } = await starved();
    expect(await host.executeTool("edit", { step: 0 })).toEqual({ step: 0 });
    expect(await host.executeTool("editor", { task: "Another" }, { sessionId: "s" })).toMatchObject({
      status: "partial",
    });
  });

  it("can be cancelled by its turn's id", async () => {
    const { host, runId } = await starved();
    expect(await host.operator.cancel(runId)).toBe(1);
    expect(await host.listRuns({ open: true })).toEqual([]);
  });

  it("falls to retention, and no sooner", async () => {
    const { host, clock } = await starved();
    clock.skip(29 * dayMs);
    expect(await host.operator.prune()).toBe(0);
    clock.skip(2 * dayMs);
    await host.operator.prune();
    expect(await host.listRuns()).toEqual([]);
  });
});

it("a run whose claim has yielded is refused while another holds it, and then takes it again", async () => {
  const equip = (host: Legate) => {
    host.registerTool("edit", edit);
    host.registerAgentTool(editor);
  };
  const editor = agent("editor");
  const { host, newHost } = await setUp(editing, { name: "service", equip });
  const leg = { budgetToolCalls: 1 };
  const first = await host.runIsolatedAgent(editor, "First", { leg });
  await host.dispose();
  const next = await newHost();
  const second = await next.runIsolatedAgent(editor, "Second", { leg });
  expect(resultsOf(second)).toEqual([{ step: 0 }]);

  expect(resultsOf(await next.continueAgent(first.runId))[1]).toMatchObject({ code: "claimed" });
  await next.stopAgent(second.runId);
  expect(resultsOf(await next.continueAgent(first.runId))[2]).toEqual({ step: 2 });
  expect(await next.executeTool("edit")).toMatchObject({ code: "claimed" });
});

describe("a tool that never returns", () => {
  it.each([
    [undefined, 1_800_000],
    [60_000, 60_000],
  ])("with timeoutMs %s has failed after %i ms, and its signal fires", async (timeoutMs, ms) => {
    const clock = skippingClock();
    const began = latch<AbortSignal>();
    const { host } = await setUp(supervising([[call("hang")]]), { clock });
    host.registerTool(
      "hang",
      tool((_, { abortSignal }) => began.open(abortSignal) ?? never, { timeoutMs }),
    );
    const turn = host.generate("Go");
    const signal = await began.opened;
    clock.skip(ms - 30_000);
    expect(signal.aborted).toBe(false);
    clock.skip(30_000);
    expect(resultsOf(await turn)).toMatchObject([
      { code: "failed", error: expect.stringContaining(`within ${ms} ms`) },
    ]);
    expect(signal.aborted).toBe(true);
  });

  it.each(["signal", "time limit"])(
    "in the workers that a turn left behind yields to that turn's %s",
    async (limit) => {
      const clock = skippingClock();
      const door = doors();
      const tasks = times(4, (index) => `job ${index}`);
      const { host } = await setUp(
        supervising([tasks.map((task) => ask("delegate_task", task))], ({ task }) => calling(call("hang", { task }))),
        { clock },
      );
      host.registerTool(
        "hang",
        tool(({ task }) => door.pass(task)),
      );
      host.registerDelegationTools();
      const controller = new AbortController();
      const bound = limit === "signal" ? { abortSignal: controller.signal } : { turnTimeoutMs: 600_000 };
      expect(await host.generate({ input: "Go", ...bound })).toMatchObject({
        status: "completed",
        delegatesPending: 4,
      });
      await door.reached(...tasks);
      controller.abort();
      clock.skip(600_000);
      expect((await host.collectDelegates({ mode: "all" })).completed).toMatchObject(
        Array(4).fill({ stopReason: "aborted" }),
      );
    },
  );
});

describe("the application's code that never returns", () => {
  type Place = (hang: () => Promise<never>) => [LegateOptions, Partial<ToolDefinition>?];
  const inCalls: [string, Place][] = [
    ["execute", (execute) => [{}, { execute }]],
    ["needsApproval", (needsApproval) => [{}, { needsApproval }]],
    ["beforeTool", (beforeTool) => [{ hooks: { beforeTool } }]],
    ["afterTool", (afterTool) => [{ hooks: { afterTool } }]],
    ["resolveContext", (resolveContext) => [{ resolveContext }]],
  ];
  const inTurns: [string, Place][] = [
    ["resolveModel", (resolveModel) => [{ resolveModel }]],
    ["beforeAnswer", (beforeAnswer) => [{ hooks: { beforeAnswer } }]],
  ];

  /** Whether the call ends once it is aborted, and its host can then be disposed. */
  async function outcomeOf(place: Place, start: (host: Legate, abortSignal: AbortSignal) => Promise<unknown>) {
    const [reached, released] = [latch(), latch<never>()];
    const [options, definition] = place(() => reached.open() ?? released.opened);
    const { host } = await setUp(supervising([[call("act")]]), options);
    host.registerTool("act", tool(undefined, definition));
    const controller = new AbortController();
    const ended: string[] = [];
    const started = start(host, controller.signal).catch(() => {});
    void started
      .then(() => ended.push("call"))
      .then(() => host.dispose())
      .then(() => ended.push("dispose"));
    await reached.opened;
    controller.abort();
    await expect
      .poll(() => ended, { timeout: 4000 })
      .toEqual(["call", "dispose"])
      .finally(() => released.open(undefined as never));
  }

  it.each(inCalls)("in %s holds up neither an aborted executeTool nor dispose", (_, place) =>
    outcomeOf(place, (host, abortSignal) => host.executeTool("act", {}, { abortSignal })),
  );

  it.each([...inCalls, ...inTurns])("in %s holds up neither an aborted turn nor dispose", (_, place) =>
    outcomeOf(place, (host, abortSignal) => host.generate({ input: "Go", abortSignal })),
  );
});

it("a conversation keeps its older results for as long as it goes on", async () => {
  const clock = skippingClock();
  const { host } = await setUp(supervising([[call("dump")]]), { clock, retentionMs: dayMs });
  host.registerTool(
    "dump",
    tool(() => "x".repeat(40_000)),
  );
  let { runId, toolExecutions } = await host.generate("Go");
  const read = () => host.readArtifact(toolExecutions[0]?.artifactId as string);
  for (let turns = 0; turns < 3; turns++) {
    clock.skip(dayMs * 0.7);
    await host.operator.prune();
    ({ runId } = await host.generate({ input: "More", continueFrom: runId }));
  }
  expect(await read()).toHaveLength(40_000);
  clock.skip(dayMs * 1.1);
  await host.operator.prune();
  await expect(read()).rejects.toMatchObject({ code: "not-found" });
});

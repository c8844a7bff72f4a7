import type { ToolContext } from "legate";
import { describe, expect, it } from "vitest";
import { agent, ask, call, calling, doors, echo, never, resultsOf, supervising, times, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const [alice, bob] = [{ sessionId: "alice" }, { sessionId: "bob" }];
const who = tool((_, { sessionId }) => ({ sessionId }));

describe("the tool context", () => {
  it("lays the call's values over the host's, with the facts of the call on top, at every depth", async () => {
    const forged = call("spy", { sessionId: "bob", agentDepth: 0 });
    const { host } = await setUp(
      supervising([[forged], [call("scout", { task: "a", ...bob, agentDepth: 0 })]], ({ step }) =>
        step ? "Done." : calling(forged),
      ),
    );
    const seen: ToolContext[] = [];
    const database = new Map();
    host.registerTool(
      "spy",
      tool((_, context) => seen.push(context)),
    );
    host.registerAgentTool(agent("scout"));
    host.setToolContext({ database, region: "eu" });
    const { runId } = await host.generate({ input: "Go", ...alice, context: { region: "us" } });

    expect(seen).toMatchObject([
      { ...alice, region: "us", agentDepth: 0, runId, abortSignal: expect.any(AbortSignal) },
      { ...alice, region: "us", agentDepth: 1 },
    ]);
    expect(seen[1]?.database).toBe(database);
    expect(new Set(seen.flatMap((context) => [context.runId, context.idempotencyKey])).size).toBe(4);
  });

  it("is replaced whole, and a turn keeps the one that it began with", async () => {
    const { host } = await setUp(supervising([[call("region")]]));
    host.registerTool(
      "region",
      tool((_, { region }) => ({ region })),
    );
    host.setToolContext({ region: "eu", old: true });
    const turn = host.generate("Go");
    host.setToolContext({ region: "us" });
    host.getToolContext().region = "changed";

    expect(resultsOf(await turn)).toEqual([{ region: "eu" }]);
    expect(host.getToolContext()).toEqual({ region: "us" });
  });

  it("is also kept by a turn that carries on another", async () => {
    const { host } = await setUp(["Hi.", calling(call("region")), "Done."]);
    host.registerTool(
      "region",
      tool((_, { region }) => ({ region })),
    );
    const { runId } = await host.generate("Hello");
    host.setToolContext({ region: "eu" });
    const turn = host.generate({ input: "Go", continueFrom: runId });
    host.setToolContext({ region: "us" });

    expect(resultsOf(await turn)).toEqual([{ region: "eu" }]);
  });
});

describe("a call's session", () => {
  it("is its own, else the host's tool context's, else the default", async () => {
    const { host } = await setUp(supervising([[call("who")]]));
    host.registerTool("who", who);
    const usual = await host.executeTool("who");
    expect(resultsOf(await host.generate("Go"))).toEqual([usual]);
    host.setToolContext(alice);

    expect(usual).not.toEqual(alice);
    expect(await host.executeTool("who")).toEqual(alice);
    expect(await host.executeTool("who", {}, bob)).toEqual(bob);
    expect(resultsOf(await host.generate("Go"))).toEqual([alice]);
    expect(resultsOf(await host.generate({ input: "Go", ...bob }))).toEqual([bob]);
    expect(resultsOf(await host.generate({ input: "Go", context: bob }))).toEqual([bob]);
  });
});

describe("two sessions", () => {
  it("share an agent, a task and the provider's call ids, and nothing crosses", async () => {
    const { host } = await setUp(({ system, step, toolResults: [result] }) => {
      if (step > 0) return result?.json.content ?? result?.json.sessionId;
      return { ...calling({ ...(system ? call("who") : ask("scout", "same")), id: "call_1" }), delayMs: 20 };
    });
    host.registerTool("who", who);
    host.registerAgentTool(agent("scout"), { exclusive: true, maxDelegationsPerTurn: 1 });
    const sessions = times(6, (n) => `user-${n}`);
    const turns = await Promise.all(sessions.map((sessionId) => host.generate({ input: "Go", sessionId })));

    expect(turns.map(({ content }) => content)).toEqual(sessions);
  });

  it("keep their workers, handles, reports and checklists from each other's models, but not from host code", async () => {
    const script: ReturnType<typeof call>[][] = [];
    const { host } = await setUp(
      supervising(script, ({ system }) => (system === "scout" ? calling(call("who")) : never)),
    );
    host.registerTool("who", who);
    host.registerAgentTool(agent("scout"), { leg: { budgetToolCalls: 1 } });
    host.registerDelegationTools();
    host.registerTaskTools();
    const { handle = "", report } = await host.runIsolatedAgent(agent("scout"), "a", {
      ...alice,
      leg: { budgetToolCalls: 1 },
    });
    const { workerId, runId } = await host.spawnDelegate({ task: "b", ...alice });
    await host.executeTool("tasks_create", { titles: ["Secret"] }, alice);
    const reaches = [
      call("collect_results", { workerId, ...alice }),
      call("message_worker", { workerId, message: "Stop" }),
      call("cancel_worker", { workerId }),
      call("continue_agent", { handle }),
      call("stop_agent", { handle }),
      call("stop_agent", { handle: runId }),
      call("retrieve_context", { artifactId: report.artifactId }),
      call("tasks_update", { id: "t1", status: "done" }),
    ];
    script.push([...reaches, call("collect_results", alice), call("tasks_list", alice)]);

    expect(resultsOf(await host.generate({ input: "Go", ...bob }))).toMatchObject([
      ...reaches.map(() => ({ code: "not-found" })),
      { completed: [], pending: 0 },
      { items: [], delegatesPending: 0 },
    ]);
    host.setToolContext(bob);
    expect(await host.collectDelegates()).toMatchObject({ completed: [], pending: 0 });
    expect(await host.readArtifact(report.artifactId)).toContain("alice");
    expect(await host.steerDelegate(workerId, "Go on")).toEqual({ delivered: true });
    expect(await host.stopAgent(handle)).toMatchObject({ stopReason: "stopped" });
    expect(await host.cancelDelegates(workerId)).toBe(1);
    expect((await host.collectDelegates({ workerId })).completed).toHaveLength(1);
  });
});

describe("a worker", () => {
  it("reads its root session's reports, but has a checklist and background workers of its own", async () => {
    const steps: ReturnType<typeof call>[] = [];
    const { host, server } = await setUp(({ task, step }) =>
      task === "other" ? never : step ? "Done." : calling(...steps),
    );
    host.registerDelegationTools({ maxDepth: 2 });
    host.registerTaskTools();
    const { artifactId } = await host.bankArtifact("Shared", { kind: "note", ...alice });
    await host.executeTool("tasks_create", { titles: ["The supervisor's"] }, alice);
    await host.spawnDelegate({ task: "other", ...alice });
    steps.push(
      call("retrieve_context", { artifactId }),
      call("tasks_create", { titles: ["Mine"] }),
      call("cancel_worker", { workerId: "w1" }),
    );
    const { workerId } = await host.spawnDelegate({ task: "a", ...alice });
    await host.collectDelegates({ workerId });

    expect(server.requests.findLast(({ task }) => task === "a")?.toolResults.map(({ json }) => json)).toMatchObject([
      { content: "Shared" },
      { items: [{ id: "t1", title: "Mine" }], delegatesPending: 0 },
      { code: "not-found" },
    ]);
    expect((await host.getChecklist("alice")).items).toMatchObject([{ title: "The supervisor's" }]);
  });
});

describe("two hosts on one store", () => {
  it.each([
    ["no names", undefined, undefined],
    ["different names", "one", "two"],
  ])("share nothing with %s", async (_, name, otherName) => {
    const door = doors();
    const { host, newHost } = await setUp(({ task }) => (task === "a" ? door.pass("a").then(() => "Done.") : "Hi."), {
      name,
    });
    const other = await newHost({ name: otherName });
    host.registerTaskTools();
    await host.executeTool("tasks_create", { titles: ["Mine"] });
    const turn = await host.generate("Hello");
    const { runId, workerId } = await host.spawnDelegate({ task: "a" });
    const { artifactId } = await host.bankArtifact("Mine", { kind: "note" });

    expect([await other.listRuns(), await other.getRun(runId), await other.cancelDelegates()]).toEqual([
      [],
      undefined,
      0,
    ]);
    expect(await other.getChecklist()).toMatchObject({ items: [], delegatesPending: 0 });
    for (const reach of [
      () => other.readArtifact(artifactId),
      () => other.stopAgent(runId),
      () => other.cancelDelegates(workerId),
      () => other.generate({ input: "And?", continueFrom: turn.runId }),
    ])
      await expect(reach()).rejects.toMatchObject({ code: "not-found" });
    await other.dispose();
    door.open("a");
    expect((await host.collectDelegates()).completed).toMatchObject([{ ok: true }]);
  });

  it("share workers, reports and checklists under one name", async () => {
    const { host, newHost } = await setUp(echo, { name: "team" });
    const twin = await newHost();
    host.registerTaskTools();
    await host.executeTool("tasks_create", { titles: ["Ours"] });
    await host.spawnDelegate({ task: "a" });
    const [outcome] = (await twin.collectDelegates()).completed;

    expect(await twin.readArtifact(outcome?.report.artifactId ?? "")).toContain("Did a");
    expect((await twin.getChecklist()).items).toMatchObject([{ title: "Ours" }]);
    expect(await twin.spawnDelegate({ task: "b" })).toMatchObject({ workerId: "w2" });
  });

  it.each([true, false])("end a run that one's tool began on the other (passing the signal on: %s)", async (passes) => {
    const { host, newHost, server } = await setUp(({ task }) => (task === "Go" ? calling(call("abroad")) : never));
    const other = await newHost();
    host.registerTool(
      "abroad",
      tool((_, { abortSignal }) => other.generate({ input: "hang", ...(passes && { abortSignal }) })),
    );
    const controller = new AbortController();
    const turn = host.generate({ input: "Go", abortSignal: controller.signal });
    await expect.poll(() => server.stats.requests).toBe(2);
    controller.abort();
    await turn;

    await expect.poll(() => other.listRuns()).toMatchObject([{ stopReason: "aborted" }]);
  });
});

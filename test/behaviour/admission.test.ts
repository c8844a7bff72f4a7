import type { Legate } from "legate";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { agent, ask, call, calling, doors, echo, resultsOf, supervising, times, tool } from "../support/cast.ts";
import { latch, setUp } from "../support/fixture.ts";

const alice = { sessionId: "alice" };
const workersOf = (host: Legate) => host.listRuns({ kind: "worker" });
const run = (host: Legate, task: string, context: Record<string, unknown> = alice) =>
  host.executeTool("scout", { task }, context) as Promise<Record<string, unknown>>;

function nextJoin(host: Legate) {
  const joined = latch();
  host.onEvent((event) => event.type === "run-joined" && joined.open());
  return joined.opened;
}

describe("depth", () => {
  it("stops agents that always delegate five more times, two levels down", async () => {
    const { host, server } = await setUp(({ task, step }) =>
      step === 0 ? calling(...times(5, (n) => ask("scout", `${task}.${n}`))) : "Done.",
    );
    host.registerAgentTool(agent("scout"));
    await host.generate("0");

    expect(await workersOf(host)).toHaveLength(5 + 25);
    const deepest = server.requests.findLast(({ task }) => task === "0.4.4");
    expect(deepest?.tools).toEqual([]);
    expect(deepest?.toolResults[0]?.json).toEqual({
      isError: true,
      code: "depth-limit",
      error: expect.stringMatching(/depth limit.*own tools/),
    });
  });

  it("stops a runaway tree at maxRuns", async () => {
    const { host, server } = await setUp(({ task, step }) =>
      step === 0 ? calling(...times(5, (n) => ask("scout", `${task}.${n}`))) : "Done.",
    );
    host.registerAgentTool(agent("scout"), { maxDepth: 50 });
    await host.generate({ input: "0", budget: { maxRuns: 12 } });

    expect(await workersOf(host)).toHaveLength(12);
    expect(server.requests.flatMap(({ toolResults }) => toolResults.map(({ json }) => json.code))).toContain("budget");
  });

  it("reads depth from the call's context, then the enclosing turn, then the host's tool context", async () => {
    const { host } = await setUp(supervising([[call("depth")]]));
    host.registerTool(
      "depth",
      tool((_, { agentDepth }) => agentDepth),
    );
    host.registerAgentTool(agent("scout"));
    host.setToolContext({ agentDepth: 2 });

    expect(await run(host, "a")).toMatchObject({ code: "depth-limit" });
    expect((await host.listTools()).map(({ name }) => name)).not.toContain("scout");
    expect(await run(host, "a", { agentDepth: 0 })).toMatchObject({ status: "completed" });
    expect(resultsOf(await host.generate({ input: "Go", context: { agentDepth: 1 } }))).toEqual([1]);
    expect(resultsOf(await host.generate("Go"))).toEqual([2]);
  });

  it("is asked before collisions, which are asked before the cap", async () => {
    const door = doors();
    const { host } = await setUp(door.held);
    host.registerAgentTool(agent("scout"), { exclusive: true, maxDelegationsPerTurn: 1 });
    const turn = host.externalTurn(alice);
    const first = turn.executeTool("scout", { task: "a" });
    await door.reached("a");

    expect(await run(host, "a", { ...alice, agentDepth: 2 })).toMatchObject({ code: "depth-limit" });
    expect(await turn.executeTool("scout", { task: "b" })).toMatchObject({ code: "open-handle" });
    door.open("a");
    await first;
    expect(await turn.executeTool("scout", { task: "b" })).toMatchObject({ code: "turn-cap" });
  });
});

describe("joins", () => {
  it("gives calls of one tick one worker and one outcome, and spends the cap once", async () => {
    const { host } = await setUp(
      supervising([[ask("scout", "a"), ask("scout", " a\n"), ask("scout", "a")], [ask("scout", "b")]], (request) => ({
        text: echo(request),
        delayMs: 150,
      })),
    );
    host.registerAgentTool(agent("scout"), { maxDelegationsPerTurn: 2 });
    const results = resultsOf(await host.generate("Go"));

    expect(results.filter(({ joined }) => joined)).toMatchObject(
      Array(2).fill({ note: expect.stringContaining("For independent opinions") }),
    );
    expect(new Set(results.slice(0, 3).map(({ joined: _, note: _note, ...rest }) => JSON.stringify(rest))).size).toBe(
      1,
    );
    expect(results[3]).toMatchObject({ content: "Did b" });
    expect(await workersOf(host)).toHaveLength(2);
  });

  it("ignores key order and surrounding white space, and nothing else", async () => {
    const inputs = [
      { file: "a", lines: { from: 1, to: 2 } },
      { lines: { to: 2, from: 1 }, file: " a " },
      { file: "A", lines: { from: 1, to: 2 } },
    ];
    const { host } = await setUp(
      supervising([inputs.map((input) => call("scout", input))], () => ({ text: "Read.", delayMs: 150 })),
    );
    const inputSchema = z.object({ file: z.string(), lines: z.record(z.string(), z.number()) });
    host.registerAgentTool(agent("scout", { inputSchema }));
    const [a, b, other] = resultsOf(await host.generate("Go"));

    expect(a.report).toEqual(b.report);
    expect(other.report).not.toEqual(a.report);
  });

  it("joins a later turn of the session to the open run, which the first turn pays for", async () => {
    const door = doors();
    const { host, server } = await setUp(supervising([[ask("scout", "a")]], door.held));
    host.registerAgentTool(agent("scout"));
    const first = host.generate({ input: "First", ...alice });
    await door.reached("a");
    const joined = nextJoin(host);
    const second = host.generate({ input: "Second", ...alice });
    await joined;
    door.open("a");

    expect(resultsOf(await second)).toMatchObject([{ content: "Did a", joined: true }]);
    expect(resultsOf(await first)[0]).not.toHaveProperty("joined");
    expect([(await first).usage.requests, (await second).usage.requests, server.stats.requests]).toEqual([3, 2, 5]);
  });

  it.each([
    ["the first caller", [0], "completed"],
    ["the later caller", [1], "completed"],
    ["both callers", [0, 1], "aborted"],
  ])("cancels a shared run only with its last caller: aborting %s", async (_, aborted, stopReason) => {
    const door = doors();
    const { host } = await setUp(supervising([[ask("scout", "a")]], door.held));
    host.registerAgentTool(agent("scout"));
    const controllers = times(2, () => new AbortController());
    const start = (n: number) => host.generate({ input: "Go", ...alice, abortSignal: controllers[n]?.signal });
    const turns = [start(0)];
    await door.reached("a");
    const joined = nextJoin(host);
    turns.push(start(1));
    await joined;
    for (const n of aborted) {
      controllers[n]?.abort();
      expect(await turns[n]).toMatchObject({ stopReason: "aborted" });
    }
    door.open("a");
    await Promise.all(turns);

    expect(await workersOf(host)).toMatchObject([{ stopReason }]);
  });

  it.each([
    ["keeps a paused run for a caller that joined it", true, "paused"],
    ["ends a paused run that nobody joined", false, "done"],
  ])("on the first caller's abort, %s", async (_, joins, phase) => {
    const door = doors();
    const { host } = await setUp(({ system, task, step }) => {
      if (system) return door.pass("work").then(() => calling(call("look")));
      return step === 0 ? calling(ask("scout", "a")) : door.pass(task).then(() => "Done.");
    });
    host.registerTool("look", tool());
    host.registerAgentTool(agent("scout"), { leg: { budgetToolCalls: 1 } });
    const controller = new AbortController();
    const first = host.generate({ input: "First", ...alice, abortSignal: controller.signal });
    await door.reached("work");
    const joined = joins && nextJoin(host);
    const second = joins && host.generate({ input: "Second", ...alice });
    await joined;
    door.open("work", "Second");
    await Promise.all([door.reached("First"), second]);
    controller.abort();
    await first;

    await expect.poll(() => workersOf(host)).toMatchObject([{ phase }]);
  });

  it("starts afresh once the run has ended", async () => {
    const { host } = await setUp(echo);
    host.registerAgentTool(agent("scout"));
    await run(host, "a");
    expect(await run(host, "a")).not.toHaveProperty("joined");
    expect(await workersOf(host)).toHaveLength(2);
  });

  it.each([
    ["tools", { excludeTools: ["look"] }],
    ["model", { model: "other" }],
    ["tool context", { context: { tenant: 2 } }],
    ["live tool context", { context: { tenant: () => 1 } }],
    ["session", { sessionId: "bob" }],
  ])("never joins callers whose workers would differ in %s", async (_, difference) => {
    const both = latch();
    let arrived = 0;
    const {
      newHost,
      host: idle,
      server,
    } = await setUp(
      supervising([[ask("scout", "a")]], async () => {
        if (++arrived === 2) both.open();
        await both.opened;
        return "Found.";
      }),
    );
    await idle.dispose();
    const host = await newHost({ models: { other: `${server.hostOptions.model}-other` } });
    host.registerTool("look", tool());
    host.registerAgentTool(agent("scout"));
    const options = { input: "Go", ...alice, context: { tenant: 1 } };
    const turns = await Promise.all([host.generate(options), host.generate({ ...options, ...difference })]);

    expect(turns.flatMap(resultsOf).map(({ joined }) => joined)).toEqual([undefined, undefined]);
  });

  it("neither joins nor refuses across turns of the default session", async () => {
    const { host, server } = await setUp(async () => {
      await expect.poll(() => server.stats.requests).toBe(3);
      return "Found.";
    });
    host.registerAgentTool(agent("scout"), { exclusive: true });
    const results = await Promise.all(["a", "a", "b"].map((task) => run(host, task, {})));

    expect(results.map(({ status, joined }) => [status, joined])).toEqual(times(3, () => ["completed", undefined]));
  });

  it("lets an exclusive agent give its own task to itself", async () => {
    let firstCalls = 0;
    const { host } = await setUp(({ step }) =>
      step === 0 && ++firstCalls === 1 ? calling(ask("scout", "a")) : "Done.",
    );
    host.registerAgentTool(agent("scout"), { exclusive: true });

    expect(await run(host, "a")).toMatchObject({ status: "completed" });
    expect(await workersOf(host)).toMatchObject([
      { depth: 2, status: "completed" },
      { depth: 1, status: "completed" },
    ]);
  });

  it.each([2, 3])("breaks a ring of %i joins with a run of its own", async (size) => {
    const seen = new Set<string>();
    const all = latch();
    const { host } = await setUp(
      supervising([times(size, (n) => ask("scout", `${n}`))], async ({ task, step }) => {
        if (step > 0 || seen.has(task)) return "Done.";
        if (seen.add(task).size === size) all.open();
        await all.opened;
        return calling(ask("scout", `${(Number(task) + 1) % size}`));
      }),
    );
    host.registerAgentTool(agent("scout"));

    expect(resultsOf(await host.generate("Go"))).toMatchObject(times(size, () => ({ status: "completed" })));
    expect(await workersOf(host)).toHaveLength(size + 1);
  });
});

describe("exclusive agents", () => {
  it("starts exactly one of two tasks that arrive in one tick, and names its handle to the other", async () => {
    const door = doors();
    const { host } = await setUp(() => door.pass("work").then(() => "Found."));
    host.registerAgentTool(agent("scout"), { leg: { budgetToolCalls: 5 } });
    const calls = [run(host, "a"), run(host, "b")];
    const refused = await Promise.race(calls);
    door.open("work");
    await Promise.all(calls);
    const workers = await workersOf(host);

    expect(workers).toHaveLength(1);
    expect(refused).toMatchObject({ isError: true, code: "open-handle" });
    for (const words of [workers[0]?.runId, "continue it via its handle", "continue_agent", "stop_agent"])
      expect(refused.error).toContain(words);
    expect(await run(host, "b")).toMatchObject({ status: "completed" });
  });

  it("refuses while the first run is still queued", async () => {
    const door = doors();
    const { host } = await setUp(door.held, { capacity: 1 });
    host.registerAgentTool(agent("scout"), { exclusive: true });
    await host.spawnDelegate({ task: "blocker" });
    await door.reached("blocker");
    const first = run(host, "a");
    await expect.poll(() => host.listRuns({ agentId: "scout" })).toMatchObject([{ phase: "queued" }]);

    expect(await run(host, "b")).toMatchObject({ code: "open-handle" });
    door.open("blocker", "a");
    expect(await first).toMatchObject({ status: "completed" });
  });

  it("refuses even the same task while the run is paused, until it is stopped", async () => {
    const { host } = await setUp(() => calling(call("look")));
    host.registerTool("look", tool());
    host.registerAgentTool(agent("scout"), { leg: { budgetToolCalls: 1 } });
    const { handle } = await run(host, "a");

    expect(await run(host, "a")).toMatchObject({ code: "open-handle", error: expect.stringContaining(`${handle}`) });
    await host.stopAgent(handle as string);
    expect(await run(host, "a")).toMatchObject({ status: "in_progress" });
  });

  it("names no tool that the model lacks", async () => {
    const { host } = await setUp(supervising([[ask("scout", "a")], [ask("scout", "b")]], () => calling(call("look"))));
    host.registerTool("look", tool());
    host.registerAgentTool(agent("scout"), { leg: { budgetToolCalls: 1 } });
    const [, { error }] = resultsOf(await host.generate({ input: "Go", ...alice, excludeTools: ["stop_agent"] }));

    expect(error).toContain("continue_agent");
    expect(error).not.toContain("stop_agent");
  });

  it("never blocks another session, agent or host, nor an agent that opts out", async () => {
    const { host, newHost } = await setUp(() => calling(call("look")));
    const other = await newHost();
    const leg = { budgetToolCalls: 1 };
    for (const each of [host, other]) {
      each.registerTool("look", tool());
      each.registerAgentTool(agent("scout"), { leg });
    }
    host.registerAgentTool(agent("guide"), { leg, exclusive: false });
    const results = [
      await run(host, "a"),
      await run(host, "b", { sessionId: "bob" }),
      await run(other, "b"),
      await host.executeTool("guide", { task: "a" }, alice),
      await host.executeTool("guide", { task: "b" }, alice),
    ];

    expect(results).toMatchObject(times(5, () => ({ status: "in_progress" })));
  });
});

describe("the turn cap", () => {
  it("starts exactly two of ten parallel calls, and starts at zero in the next turn", async () => {
    const { host } = await setUp(supervising([times(10, (n) => ask("scout", `${n}`))]));
    host.registerAgentTool(agent("scout"), { maxDelegationsPerTurn: 2 });
    for (const total of [2, 4]) {
      const refused = resultsOf(await host.generate({ input: "Go", ...alice })).filter(({ isError }) => isError);

      expect(refused).toEqual(
        times(8, () => ({
          isError: true,
          code: "turn-cap",
          error: expect.stringMatching(/Do not call scout again.*synthesize/),
        })),
      );
      expect(await workersOf(host)).toHaveLength(total);
    }
  });

  it("counts each tool and each of two simultaneous turns apart", async () => {
    const { host } = await setUp(supervising([[ask("scout", "a"), ask("guide", "a")]]));
    for (const id of ["scout", "guide"]) host.registerAgentTool(agent(id), { maxDelegationsPerTurn: 1 });
    const turns = await Promise.all([host.generate("One"), host.generate("Two")]);

    expect(turns.flatMap(resultsOf)).toMatchObject(times(4, () => ({ status: "completed" })));
  });

  it("is shared with nested workers and with a turn that a tool makes", async () => {
    const { host, server } = await setUp(({ task, step }) => {
      if (task === "Go") return [calling(ask("scout", "outer")), calling(call("again"))][step] ?? "Done.";
      return step === 0 && task !== "from outer" ? calling(ask("scout", `from ${task}`)) : "Done.";
    });
    host.registerTool(
      "again",
      tool(async () => (await host.generate("inner")).content),
    );
    host.registerAgentTool(agent("scout"), { maxDelegationsPerTurn: 2 });
    await host.generate("Go");

    expect(server.requests.findLast(({ task }) => task === "inner")?.toolResults[0]?.json.code).toBe("turn-cap");
    expect(await workersOf(host)).toHaveLength(2);
  });

  it("is not spent by bad input or by a wait that timed out", async () => {
    const door = doors();
    const { host } = await setUp(door.held, { capacity: 1 });
    host.registerAgentTool(agent("scout"), { maxDelegationsPerTurn: 1, poolQueueTimeoutMs: 300 });
    await host.spawnDelegate({ task: "blocker" });
    await door.reached("blocker");
    const turn = host.externalTurn(alice);

    expect(await turn.executeTool("scout", { task: " " })).toMatchObject({ code: "invalid-input" });
    expect(await turn.executeTool("scout", { task: "a" })).toEqual({
      isError: true,
      code: "pool-timeout",
      error: expect.stringMatching(/delegation slots are busy.*synthesize/),
    });
    door.open("blocker", "a");
    await host.collectDelegates();
    expect(await turn.executeTool("scout", { task: "a" })).toMatchObject({ status: "completed" });
  });
});

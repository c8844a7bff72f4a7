import type { DelegateCollectResult } from "legate";
import { describe, expect, it } from "vitest";
import { agent, ask, call, calling, doors, echo, never, resultsOf, supervising, times, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const labelsOf = ({ completed }: DelegateCollectResult) => completed.map(({ label }) => label);
const delegate = (task: string, more = {}) => call("delegate_task", { task, ...more });
const collectAll = call("collect_results", { mode: "all" });

describe("spawning", () => {
  it("returns at once with a short id, and later gives the whole outcome", async () => {
    const door = doors();
    const { host, server } = await setUp(() => door.pass("work").then(() => "Found it."));
    const before = Date.now();
    const handle = await host.spawnDelegate({ task: "\nFind it\nSoon", scope: "src only", context: "It is red" });

    expect(handle).toMatchObject({ workerId: "w1", queued: false });
    expect(handle.spawnedAt).toBeGreaterThanOrEqual(before);
    door.open("work");
    expect(await host.collectDelegates()).toEqual({
      completed: [
        {
          workerId: "w1",
          runId: handle.runId,
          label: "Find it",
          status: "completed",
          ok: true,
          stopReason: "completed",
          summary: "Found it.",
          report: expect.objectContaining({ kind: "worker-report" }),
          durationMs: expect.any(Number),
          toolCallsUsed: 0,
          usage: expect.objectContaining({ requests: 1, input: server.stats.inputTokens }),
        },
      ],
      pending: 0,
      ready: 0,
      timedOut: false,
    });
    expect(server.requests[0]?.task).toMatch(/Find it.*src only.*It is red/s);
    expect(await host.getRun(handle.runId)).toMatchObject({ status: "completed", content: "Found it." });
  });

  it("numbers workers across sessions, never joins host code's repeats, and takes a label", async () => {
    const { host } = await setUp(echo);
    const handles = await Promise.all(
      ["a", "a", "b"].map((sessionId) => host.spawnDelegate({ task: "Same", sessionId, label: "Mine" })),
    );
    expect(handles.map(({ workerId }) => workerId).sort()).toEqual(["w1", "w2", "w3"]);
    expect(labelsOf(await host.collectDelegates({ mode: "all", sessionId: "a" }))).toEqual(["Mine", "Mine"]);
  });

  it("queues past capacity, and settles a wait that outlasts poolQueueTimeoutMs", async () => {
    const door = doors();
    const { host, server } = await setUp(door.held, { capacity: 1 });
    await host.spawnDelegate({ task: "first" });
    await door.reached("first");
    host.registerDelegationTools({ poolQueueTimeoutMs: Infinity });
    expect(await host.spawnDelegate({ task: "patient" })).toMatchObject({ queued: true });
    host.registerDelegationTools({ poolQueueTimeoutMs: 50 });
    await host.spawnDelegate({ task: "hasty" });

    expect(await host.collectDelegates()).toMatchObject({
      completed: [{ label: "hasty", ok: false, stopReason: "queue-timeout" }],
      pending: 2,
    });
    door.open("first", "patient");
    expect(labelsOf(await host.collectDelegates({ mode: "all" }))).toEqual(["first", "patient"]);
    expect(server.stats.maxActive).toBe(1);
  });

  it("is never ok for a worker that failed, said nothing, or ran out of steps or time", async () => {
    const { host } = await setUp(({ task }) => {
      if (task === "fails") return { error: { status: 400, message: "No such thing" } };
      return task === "silent" ? "" : task === "slow" ? never : calling(call("look"));
    });
    host.registerTool("look", tool());
    for (const task of ["fails", "silent", "loops"]) await host.spawnDelegate({ task, maxSteps: 2 });
    await host.spawnDelegate({ task: "slow", budgetMs: 30 });
    const { completed } = await host.collectDelegates({ mode: "all" });

    expect(Object.fromEntries(completed.map((outcome) => [outcome.label, outcome]))).toMatchObject({
      fails: { ok: false, status: "error", stopReason: "provider-error", error: expect.stringContaining("No such") },
      silent: { ok: false, status: "insufficient_data" },
      loops: { ok: false, status: "partial", stopReason: "step-cap", summary: expect.stringContaining("look") },
      slow: { ok: false, stopReason: "time-limit" },
    });
  });
});

describe("collecting", () => {
  it("claims in the order of finishing, one at a time or all that are ready", async () => {
    const door = doors();
    const { host } = await setUp(door.held);
    for (const task of "abcd") await host.spawnDelegate({ task });
    for (const [index, task] of [..."cad"].entries()) {
      door.open(task);
      await expect.poll(() => host.getChecklist()).toMatchObject({ delegatesReady: index + 1 });
    }

    expect(await host.collectDelegates()).toMatchObject({
      completed: [{ label: "c" }],
      pending: 1,
      ready: 2,
      timedOut: true,
    });
    expect(labelsOf(await host.collectDelegates({ waitMs: 0 }))).toEqual(["a", "d"]);
    door.open("b");
    expect(await host.collectDelegates()).toMatchObject({ completed: [{ label: "b" }], timedOut: false });
    expect(await host.collectDelegates()).toEqual({ completed: [], pending: 0, ready: 0, timedOut: false });
  });

  it("waits for a named worker alone, and gives it once", async () => {
    const door = doors();
    const { host } = await setUp(door.held);
    for (const task of "abc") await host.spawnDelegate({ task });
    door.open("a");
    await expect.poll(() => host.getChecklist()).toMatchObject({ delegatesReady: 1 });

    expect(await host.collectDelegates({ workerId: "w2", waitMs: 20 })).toMatchObject({
      completed: [],
      timedOut: true,
    });
    door.open("b");
    const rest = { pending: 1, ready: 1, timedOut: false };
    expect(await host.collectDelegates({ workerId: "w2" })).toMatchObject({ completed: [{ label: "b" }], ...rest });
    expect(await host.collectDelegates({ workerId: "w2" })).toEqual({ completed: [], ...rest });
    await expect(host.collectDelegates({ workerId: "w9" })).rejects.toMatchObject({ code: "not-found" });
  });

  it("gives what has finished when a wait for all runs out", async () => {
    const { host } = await setUp(({ task }) => (task === "slow" ? never : "Done."));
    for (const task of ["slow", "fast"]) await host.spawnDelegate({ task });
    await expect.poll(() => host.getChecklist()).toMatchObject({ delegatesReady: 1 });

    expect(await host.collectDelegates({ mode: "all", waitMs: 20 })).toMatchObject({
      completed: [{ label: "fast" }],
      pending: 1,
      timedOut: true,
    });
  });

  it("gives each outcome to exactly one of many rival collectors", async () => {
    const { host, newHost } = await setUp(echo, { name: "team" });
    const twin = await newHost();
    const handles = await Promise.all(times(30, (n) => host.spawnDelegate({ task: `Job DELAY:${n % 7}` })));
    const claimed: string[] = [];
    await Promise.all(
      times(6, async (n) => {
        for (let more = true; more; ) {
          const result = await (n % 2 ? host : twin).collectDelegates({ mode: n < 5 ? "any" : "all" });
          claimed.push(...result.completed.map(({ workerId }) => workerId));
          more = result.pending + result.ready > 0;
        }
      }),
    );

    expect(claimed.sort()).toEqual(handles.map(({ workerId }) => workerId).sort());
  });

  it("claims nothing for a collect that is aborted, even as it claims", async () => {
    const { host } = await setUp(echo);
    await host.spawnDelegate({ task: "a" });
    await expect.poll(() => host.getChecklist()).toMatchObject({ delegatesReady: 1 });
    const controller = new AbortController();
    const collecting = host.collectDelegates({ abortSignal: controller.signal });
    controller.abort();

    await expect(collecting).rejects.toMatchObject({ name: "AbortError" });
    expect(labelsOf(await host.collectDelegates())).toEqual(["a"]);
  });
});

describe("cancelling", () => {
  it("leaves running and queued workers claimable, with what they had", async () => {
    const door = doors();
    const { host, server } = await setUp(
      ({ step }) => (step === 0 ? { text: "A clue.", ...calling(call("look")) } : door.pass("more").then(() => never)),
      { capacity: 1 },
    );
    host.registerTool("look", tool());
    await host.spawnDelegate({ task: "running" });
    await door.reached("more");
    for (const task of ["queued", "last"]) await host.spawnDelegate({ task, sessionId: "bob" });

    expect(await host.cancelDelegates("w2")).toBe(1);
    expect(await host.cancelDelegates("w2")).toBe(0);
    expect(await host.cancelDelegates()).toBe(2);
    expect(await host.cancelDelegates()).toBe(0);
    const [running] = (await host.collectDelegates({ waitMs: 0 })).completed;
    expect(running).toMatchObject({ ok: false, status: "partial", stopReason: "aborted", summary: "A clue." });
    expect(await host.readArtifact(running?.report.artifactId ?? "")).toContain("A clue.");
    expect((await host.collectDelegates({ waitMs: 0, sessionId: "bob" })).completed).toMatchObject(
      times(2, () => ({ ok: false, stopReason: "aborted" })),
    );
    await expect.poll(() => server.stats.active).toBe(0);
    expect(server.requests.map(({ task }) => task)).not.toContain("queued");
  });

  it("follows the worker's abortSignal, and makes no request if it has already fired", async () => {
    const door = doors();
    const { host, server } = await setUp(door.held);
    const controller = new AbortController();
    await host.spawnDelegate({ task: "a", abortSignal: controller.signal });
    await door.reached("a");
    controller.abort();
    await host.spawnDelegate({ task: "b", abortSignal: controller.signal });

    expect((await host.collectDelegates({ mode: "all" })).completed).toMatchObject(
      times(2, () => ({ ok: false, stopReason: "aborted" })),
    );
    expect(server.stats.requests).toBe(1);
  });

  it("follows the abort of the turn, and spares the session's other workers", async () => {
    const door = doors();
    const { host } = await setUp(supervising([[delegate("own")], [collectAll]], door.held));
    host.registerDelegationTools();
    await host.spawnDelegate({ task: "other", sessionId: "s" });
    const controller = new AbortController();
    const turn = host.generate({ input: "Go", sessionId: "s", abortSignal: controller.signal });
    await door.reached("own", "other");
    controller.abort();

    expect(await turn).toMatchObject({ stopReason: "aborted", delegatesPending: 1, delegatesReady: 1 });
    door.open("other");
    expect((await host.collectDelegates({ mode: "all", sessionId: "s" })).completed).toMatchObject([
      { label: "own", ok: false },
      { label: "other", ok: true },
    ]);
  });

  it("is open to a model through cancel_worker", async () => {
    const cancel = call("cancel_worker", { workerId: "w1" });
    const { host } = await setUp(supervising([[delegate("a")], [cancel], [cancel], [collectAll]], () => never));
    host.registerDelegationTools();

    expect(resultsOf(await host.generate("Go")).slice(1)).toMatchObject([
      { cancelled: true },
      { cancelled: false },
      { completed: [{ workerId: "w1", ok: false, stopReason: "aborted" }] },
    ]);
  });
});

describe("steering", () => {
  it("puts messages after the step's results and before the next model call, in order", async () => {
    const door = doors();
    const { host, server } = await setUp([calling(call("look")), "Done."]);
    host.registerTool(
      "look",
      tool(() => door.pass("look")),
    );
    await host.spawnDelegate({ task: "a" });
    await door.reached("look");
    for (const message of ["Go left", "No, right"])
      expect(await host.steerDelegate("w1", message)).toEqual({ delivered: true });
    door.open("look");
    await host.collectDelegates();

    expect(server.requests[1]?.messages.slice(2)).toMatchObject([
      { role: "tool" },
      { role: "user", text: "Go left" },
      { role: "user", text: "No, right" },
    ]);
    expect(await host.steerDelegate("w1", "Too late")).toEqual({ delivered: false });
  });

  it("reaches a queued worker, and one that is writing its answer", async () => {
    const door = doors();
    const { host } = await setUp(
      ({ lastText }) => (lastText === "a" ? door.pass("a").then(() => "Early.") : `Heard ${lastText}`),
      { capacity: 1 },
    );
    for (const task of "ab") await host.spawnDelegate({ task });
    await door.reached("a");
    await host.steerDelegate("w1", "one");
    await host.steerDelegate("w2", "two");
    door.open("a");

    expect((await host.collectDelegates({ mode: "all" })).completed).toMatchObject([
      { summary: "Heard one" },
      { summary: "Heard two" },
    ]);
  });

  it("says delivered exactly when the worker reads the message, however closely it races the end", async () => {
    const { host, server } = await setUp(() => "Done.");
    for (let round = 0; round < 12; round++) {
      const { workerId } = await host.spawnDelegate({ task: "a" });
      await new Promise((resolve) => setTimeout(resolve, round));
      const { delivered } = await host.steerDelegate(workerId, `Note ${round}`);
      await host.collectDelegates();
      expect(server.requests.some(({ lastText }) => lastText === `Note ${round}`)).toBe(delivered);
    }
  });

  it("is open to a model through message_worker", async () => {
    const door = doors();
    const { host } = await setUp(({ system, step, lastText }) => {
      if (system) return lastText === "a" ? door.pass("a").then(() => "Early.") : `Heard ${lastText}`;
      if (step === 2) door.open("a");
      const next = [delegate("a"), call("message_worker", { workerId: "w1", message: "hurry" }), collectAll][step];
      return next ? calling(next) : "Done.";
    });
    host.registerDelegationTools();

    expect(resultsOf(await host.generate("Go")).slice(1)).toMatchObject([
      { delivered: true },
      { completed: [{ summary: "Heard hurry" }] },
    ]);
  });
});

describe("a supervisor", () => {
  it("has no delegation tools until they are registered, and registering twice adds none", async () => {
    const { host } = await setUp();
    expect(await host.listTools()).toEqual([]);
    host.registerDelegationTools();
    host.registerDelegationTools();
    expect((await host.listTools()).map(({ name }) => name)).toEqual([
      "delegate_task",
      "delegate_each",
      "collect_results",
      "message_worker",
      "cancel_worker",
      "retrieve_context",
    ]);
  });

  it("makes no model call while it waits, and wakes on the first worker", async () => {
    const door = doors();
    const { host, server } = await setUp(
      supervising([[delegate("slow")], [delegate("fast")], [call("collect_results")]], door.held),
    );
    host.registerDelegationTools();
    const turn = host.generate("Go");
    await door.reached("slow", "fast");
    await expect.poll(() => server.stats).toMatchObject({ requests: 5, active: 2 });
    door.open("fast");

    expect(resultsOf(await turn)).toEqual([
      { workerId: "w1", spawnedAt: expect.any(Number), queued: false, pending: 1, ready: 0 },
      { workerId: "w2", spawnedAt: expect.any(Number), queued: false, pending: 2, ready: 0 },
      { completed: [expect.objectContaining({ label: "fast" })], pending: 1, ready: 0, timedOut: true },
    ]);
    expect(await turn).toMatchObject({ stopReason: "completed", delegatesPending: 1, delegatesReady: 0 });
    expect(server.stats.requests).toBe(6);
    door.open("slow");
    expect((await host.collectDelegates()).completed).toMatchObject([{ label: "slow", ok: true }]);
  });

  it("gets the same worker for a repeat that is still at work, and a new one once it has ended", async () => {
    const door = doors();
    const { host } = await setUp(door.held);
    host.registerDelegationTools();
    const spawn = (task: string, more = {}) => host.executeTool("delegate_task", { task, ...more });
    await spawn("a");

    expect(await spawn(" a ")).toMatchObject({ workerId: "w1", joined: true, pending: 1 });
    expect(await spawn("a", { scope: "elsewhere" })).toMatchObject({ workerId: "w2" });
    door.open("a");
    await expect.poll(() => host.getChecklist()).toMatchObject({ delegatesReady: 1 });
    expect(await spawn("a")).toMatchObject({ workerId: "w3" });
  });

  it("with awaitDelegates is handed every outcome before it may end", async () => {
    const door = doors();
    const { host, server } = await setUp(supervising([[delegate("a"), delegate("b")]], door.held));
    host.registerDelegationTools();
    const turn = host.generate({ input: "Go", awaitDelegates: true });
    await expect.poll(() => server.stats).toMatchObject({ requests: 4, active: 2 });
    door.open("a", "b");

    expect(await turn).toMatchObject({ stopReason: "completed", delegatesPending: 0, delegatesReady: 0 });
    expect((await turn).usage.requests).toBe(5);
    for (const summary of ["Did a", "Did b"]) expect(server.requests.at(-1)?.lastText).toContain(summary);
  });

  it("with awaitDelegates and no step left to read them, leaves outcomes unclaimed and says so", async () => {
    const { host } = await setUp(supervising([[delegate("a")]]));
    host.registerDelegationTools();

    expect(await host.generate({ input: "Go", awaitDelegates: true, maxSteps: 2 })).toMatchObject({
      stopReason: "step-cap",
    });
    expect(labelsOf(await host.collectDelegates())).toEqual(["a"]);
  });

  it("may pick a model only among the host's aliases", async () => {
    const {
      newHost,
      host: idle,
      server,
    } = await setUp(
      supervising([[delegate("a", { model: "fast" }), delegate("b", { model: "openai/costly" })], [collectAll]]),
    );
    await idle.dispose();
    const host = await newHost({ models: { fast: `${server.hostOptions.model}-small` } });
    host.registerDelegationTools();

    expect(resultsOf(await host.generate("Go"))[1]).toMatchObject({
      code: "not-allowed",
      error: expect.stringContaining("fast"),
    });
    expect(server.requests.filter(({ system }) => system).map(({ model }) => model)).toEqual([
      expect.stringMatching(/-small$/),
    ]);
  });
});

describe("what a background worker has", () => {
  it.each([{}, { tools: ["read", "write", "stop_agent"] }, { tools: ["*"] }])(
    "is at most its caller's tools: %j",
    async (more) => {
      const { host, server } = await setUp(
        supervising([[delegate("a", more)], [collectAll]], ({ step }) => (step ? "Done." : calling(call("write")))),
      );
      let writes = 0;
      host.registerTools({ read: tool(), write: tool(() => ++writes) });
      host.registerDelegationTools();
      await host.generate({ input: "Go", tools: ["read", "delegate_task", "collect_results"] });

      expect(server.requests.findLast(({ task }) => task === "a")).toMatchObject({
        tools: ["read", "retrieve_context"],
        toolResults: [{ json: { code: "not-allowed" } }],
      });
      expect(writes).toBe(0);
    },
  );

  it("is its own run id as its session, and no delegate_task", async () => {
    const { host, server } = await setUp([calling(call("who"), delegate("deeper")), "Done."]);
    host.registerTool(
      "who",
      tool((_, { sessionId, agentDepth }) => ({ sessionId, agentDepth })),
    );
    host.registerDelegationTools();
    const { runId } = await host.spawnDelegate({ task: "a", sessionId: "alice" });
    await host.collectDelegates({ sessionId: "alice" });

    expect(server.requests[1]).toMatchObject({
      tools: ["who", "retrieve_context"],
      toolResults: [{ json: { sessionId: runId, agentDepth: 1 } }, { json: { code: "depth-limit" } }],
    });
  });

  it("is, above maxDepth 1, workers of its own that end when it does", async () => {
    const door = doors();
    const { host, server } = await setUp(async (request) => {
      if (request.task === "child") return door.held(request);
      if (request.step === 0) return calling(delegate("child"));
      await door.reached("child");
      return "Done.";
    });
    host.registerDelegationTools({ maxDepth: 2 });
    await host.spawnDelegate({ task: "parent" });

    expect(await host.collectDelegates({ mode: "all" })).toMatchObject({ completed: [{ label: "parent", ok: true }] });
    expect(await host.listRuns()).toMatchObject([{ label: "child", stopReason: "aborted" }, { label: "parent" }]);
    await expect.poll(() => server.stats.aborted).toBe(1);
  });
});

describe("a named agent in the background", () => {
  it("brings its instructions, its tools and its cap, which it shares with direct calls", async () => {
    const named = (task: string) => [delegate(task, { agent: "scout" })];
    const { host, server } = await setUp(supervising([named("a"), [ask("scout", "b")], named("c"), [collectAll]]));
    host.registerTools({ read: tool(), write: tool() });
    host.registerAgentTool(agent("scout", { tools: ["read"] }), { maxDelegationsPerTurn: 2 });
    host.registerDelegationTools();

    expect(resultsOf(await host.generate("Go")).slice(2)).toMatchObject([
      { code: "turn-cap" },
      { completed: [{ summary: "Did a" }] },
    ]);
    expect(server.requests.find(({ task }) => task === "a")).toMatchObject({
      system: "scout",
      tools: ["read", "retrieve_context"],
    });
  });

  it("joins the same task and refuses another while it is exclusive", async () => {
    const door = doors();
    const { host, server } = await setUp(door.held);
    host.registerAgentTool(agent("scout"), { exclusive: true });
    const spawn = (task: string) => host.spawnDelegate({ task, agent: "scout", sessionId: "alice" });
    const { runId } = await spawn("a");

    expect(await spawn("a")).toMatchObject({ runId, joined: true });
    await expect(spawn("b")).rejects.toMatchObject({ code: "open-handle", runId });
    door.open("a");
    expect(labelsOf(await host.collectDelegates({ mode: "all", sessionId: "alice" }))).toEqual(["a", "a"]);
    expect(server.stats.requests).toBe(1);
  });

  it("lands with a handle when its leg is spent", async () => {
    const { host } = await setUp([calling(call("look")), "Found."]);
    host.registerTool("look", tool());
    host.registerAgentTool(agent("scout"), { leg: { budgetToolCalls: 1 } });
    await host.spawnDelegate({ task: "a", agent: "scout" });
    const [outcome] = (await host.collectDelegates()).completed;

    expect(outcome).toMatchObject({ status: "in_progress", ok: false });
    expect(await host.continueAgent(outcome?.handle ?? "")).toMatchObject({ status: "completed" });
    expect(await host.collectDelegates()).toMatchObject({ completed: [], pending: 0, ready: 0 });
  });

  it("is out of reach for a model that lacks its tool, and must exist", async () => {
    const { host } = await setUp(supervising([[delegate("a", { agent: "scout" }), delegate("a", { agent: "ghost" })]]));
    host.registerAgentTool(agent("scout"));
    host.registerDelegationTools();

    expect(resultsOf(await host.generate({ input: "Go", excludeTools: ["scout"] }))).toMatchObject([
      { code: "not-allowed" },
      { code: "not-found" },
    ]);
  });
});

import { type } from "arktype";
import { LegateError, type Schema } from "legate";
import * as v from "valibot";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { agent, ask, call, calling, doors, resultsOf, supervising, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";
import { storedText } from "../support/stored.ts";

describe("a tool", () => {
  it.each<[string, Schema]>([
    ["zod", z.object({ count: z.number() })],
    ["valibot", v.object({ count: v.number() })],
    ["arktype", type({ count: "number" })],
    ["JSON Schema", { type: "object", properties: { count: { type: "number" } }, required: ["count"] }],
  ])("runs only on input that fits its %s schema", async (_, inputSchema) => {
    const { host, server } = await setUp(
      supervising([[call("double", { count: 2 }), call("double", { count: "many" })]]),
    );
    host.registerTool("double", { ...tool(({ count }) => count * 2), inputSchema });
    const refused = { isError: true, code: "invalid-input", error: expect.stringContaining("count") };

    expect(resultsOf(await host.generate("Go"))).toEqual([4, refused]);
    expect(await host.executeTool("double", {})).toEqual(refused);
    expect(server.requests[0]?.body.tools[0].function.parameters).toMatchObject({ required: ["count"] });
  });

  it("runs beside the other calls of its step, and is recorded in the order of the calls", async () => {
    const door = doors();
    const { host } = await setUp(supervising([[call("wait", { at: "a" }), call("wait", { at: "b" })]]));
    host.registerTool(
      "wait",
      tool(({ at }) => door.pass(at).then(() => at)),
    );
    const turn = host.generate("Go");
    await door.reached("a", "b");
    door.open("b", "a");

    expect((await turn).toolExecutions).toEqual(
      ["a", "b"].map((at) => ({
        toolName: "wait",
        params: { at },
        resultText: at,
        isError: false,
        startedAt: expect.any(Number),
        durationMs: expect.any(Number),
      })),
    );
  });

  it("tells the model why it failed or refused, and the turn goes on", async () => {
    const { host } = await setUp(supervising([[call("breaks"), call("refuses"), call("ghost")]]));
    host.registerTools({
      breaks: tool(() => Promise.reject(new Error("Disk full"))),
      refuses: tool(() => Promise.reject(new LegateError("denied", "Not today."))),
    });
    const turn = await host.generate("Go");

    expect(resultsOf(turn)).toEqual([
      { isError: true, code: "failed", error: expect.stringMatching(/Disk full.*synthesize/s) },
      { isError: true, code: "denied", error: "Not today." },
      { isError: true, code: "not-found", error: expect.stringContaining("breaks, refuses") },
    ]);
    expect(turn.stopReason).toBe("completed");
  });

  it("gives executeTool its own value, untouched", async () => {
    const { host } = await setUp();
    const value = new Map([["long", "x".repeat(50_000)]]);
    host.registerTool(
      "give",
      tool(() => value),
    );
    expect(await host.executeTool("give", {})).toBe(value);
  });

  it("cannot take a name twice, and a refused registration adds nothing", async () => {
    const { host } = await setUp();
    host.registerTools({ look: tool(), stop_agent: tool() });

    expect(() => host.registerTools({ other: tool(), look: tool() })).toThrow(/already a tool named "look"/);
    expect(() => host.registerAgentTool(agent("scout"))).toThrow(/already a tool named "stop_agent"/);
    expect((await host.listTools()).map(({ name }) => name)).toEqual(["look", "stop_agent", "retrieve_context"]);
  });
});

describe("what a worker has", () => {
  const tools = { read: tool(), write: tool() };
  const writer = supervising([[ask("scout", "a")]], ({ step }) => (step ? "Done." : calling(call("write"))));

  it("is the tools that it names, even those that its caller lacks", async () => {
    const { host, server } = await setUp(writer);
    host.registerTools(tools);
    host.registerAgentTool(agent("scout", { tools: ["write"] }));
    await host.generate({ input: "Go", tools: ["scout"] });

    expect(server.requests[0]?.tools).toEqual(["scout", "retrieve_context"]);
    expect(server.requests[2]).toMatchObject({ tools: ["write", "retrieve_context"], lastText: "ok" });
  });

  it.each([
    ["its caller's, if it names none", undefined, { tools: ["read", "scout"] }, ["read", "scout", "retrieve_context"]],
    ["nothing that the turn excludes", ["read", "write"], { excludeTools: ["write"] }, ["read", "retrieve_context"]],
    ["no tool at all, if its list is empty", [], {}, []],
  ])("is %s, and a call of another is refused", async (_, named, options, offered) => {
    const { host, server } = await setUp(writer);
    host.registerTools(tools);
    host.registerAgentTool(agent("scout", { tools: named }));
    await host.generate({ input: "Go", ...options });

    expect(server.requests[2]).toMatchObject({ tools: offered, toolResults: [{ json: { code: "not-allowed" } }] });
  });

  it("never includes an excluded tool, whichever way a tool's own code asks for it", async () => {
    const { host, server } = await setUp(({ task, step }) =>
      task === "Go" && !step ? calling(call("inner")) : "Done.",
    );
    host.registerTools(tools);
    host.registerAgentTool(agent("scout"));
    host.registerTool(
      "inner",
      tool(async () => {
        await host.generate({ input: "nested", tools: ["write"] });
        await host.runIsolatedAgent(agent("guide", { tools: ["write"] }), "nested");
        const spawned = await host.spawnDelegate({ task: "a", agent: "scout" }).catch(({ code }) => ({ code }));
        return [await host.executeTool("write"), spawned];
      }),
    );
    const turn = await host.generate({ input: "Go", excludeTools: ["write", "scout"] });

    expect(resultsOf(turn)).toMatchObject([[{ code: "not-allowed" }, { code: "not-allowed" }]]);
    expect(server.requests.flatMap((request) => request.tools)).not.toContain("write");
  });

  it("is its own model, else its caller's, else the host's", async () => {
    const { host, server } = await setUp(supervising([[ask("plain", "a")], [ask("picky", "b")]]));
    const [provider, usual] = server.hostOptions.model.split("/");
    host.registerAgentTool(agent("plain"));
    host.registerAgentTool(agent("picky", { provider, model: "org/own" }));
    await host.generate({ input: "Go", model: `${provider}/callers` });
    await host.executeTool("plain", { task: "c" });

    expect(server.requests.filter(({ system }) => system).map(({ model }) => model)).toEqual([
      "callers",
      "org/own",
      usual,
    ]);
  });
});

describe("a tool written for the AI SDK", () => {
  it("shows models, listeners and the store only what its toModelOutput gives, and host code its own value", async () => {
    const { host, server } = await setUp(({ step }) => (step ? "Done." : calling(call("user"))));
    const user = { name: "Ann", pin: "hush" };
    host.registerTool(
      "user",
      tool(() => user, { toModelOutput: async ({ output }) => ({ type: "text", value: output.name }) }),
    );
    const events: unknown[] = [];
    host.onEvent((event) => events.push(event));
    const result = await host.runIsolatedAgent(agent("scout"), "Go");

    expect(result.toolExecutions).toMatchObject([{ resultText: "Ann" }]);
    expect(JSON.stringify([result, events, server.requests]) + (await storedText(host))).not.toContain("hush");
    expect(await host.executeTool("user")).toBe(user);
  });

  it("gives the last value that it yields, and fails if it throws after some", async () => {
    const { host } = await setUp(supervising([[call("steps"), call("steps", { breaks: true })]]));
    async function* steps({ breaks }: { breaks?: boolean }) {
      yield { state: "loading" };
      if (breaks) throw new Error("It broke.");
      yield { state: "ready" };
    }
    host.registerTool("steps", tool(steps));
    expect(resultsOf(await host.generate("Go"))).toMatchObject([{ state: "ready" }, { code: "failed" }]);
  });
});

describe("the tools that a model names for a worker", () => {
  async function delegate(tools: string[]) {
    const { host, server } = await setUp(
      supervising([[call("delegate_task", { task: "Edit", tools }), call("collect_results")]]),
    );
    host.registerTools({ read_file: tool(), edit_file: tool(undefined, { requires: ["read_file"] }), deploy: tool() });
    host.registerDelegationTools();
    const [spawned] = resultsOf(await host.generate("Go"));
    return { spawned, offered: server.requests.find(({ task }) => task === "Edit")?.tools.slice(0, -1) };
  }

  it.each([
    [[], ["read_file", "edit_file", "deploy"]],
    [["Read"], ["read_file"]],
    [
      ["readFile", "functions.deploy"],
      ["read_file", "deploy"],
    ],
    [["edit_file"], ["read_file", "edit_file"]],
  ])("as %j are %j", async (named, offered) => {
    expect(await delegate(named)).toMatchObject({ offered });
  });

  it.each([[["browse"]], [["read_file", "browse"]], [[""]]])(
    "as %j are refused, with the right names",
    async (named) => {
      expect(await delegate(named)).toMatchObject({
        spawned: { code: "invalid-input", error: expect.stringContaining("read_file, edit_file, deploy") },
        offered: undefined,
      });
    },
  );
});

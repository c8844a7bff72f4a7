import type { Legate, LegateOptions } from "legate";
import { type ScriptFunction, scriptedModel, startChatServer } from "legate/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { approveAll, openRequests } from "../support/approvals.ts";
import { agent, ask, call, calling, supervising, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";
import { loopback, send } from "../support/loopback.ts";
import { storedText } from "../support/stored.ts";

const deploying: ScriptFunction = ({ step }) => (step === 0 ? calling(call("deploy")) : "Done.");
const service = {
  name: "service",
  approvals: "queue",
  processWarnings: false,
  equip: (host: Legate) => host.registerTool("deploy", tool(undefined, { needsApproval: true })),
} as const;

/** Two objects of one model id, which stand for two keys. */
const twoModels = (script = deploying) => ({ a: scriptedModel(script), b: scriptedModel(script) });

/** Leaves a turn waiting for approval, in a host that is gone. */
async function leaveWaiting(host: Legate, options: Partial<Parameters<Legate["generate"]>[0] & object> = {}) {
  const turn = host.generate({ input: "Go", ...options });
  await openRequests(host);
  await host.dispose();
  return (await turn).runId;
}

describe("two model objects of one name", () => {
  it.each(["a", "b"] as const)("are told apart across a restart that reorders them (%s)", async (alias) => {
    const { host, newHost } = await setUp([], { ...service, models: twoModels() });
    const runId = await leaveWaiting(host, { model: alias });
    const { a, b } = twoModels();
    const next = await newHost({ models: { b, a } });
    await approveAll(next);

    expect(await next.resume(runId)).toMatchObject({ status: "completed" });
    expect({ a: a.stats.requests, b: b.stats.requests }).toEqual({ a: 0, b: 0, [alias]: 1 });
  });

  it.each<[string, (mine: ReturnType<typeof scriptedModel>) => [LegateOptions, object]]>([
    ["whose alias is gone", (mine) => [{ models: { a: mine } }, { model: "a" }]],
    ["that came with the call", (mine) => [{}, { model: mine }]],
    ["that was a fallback", (mine) => [{}, { model: ["scripted/model", mine] }]],
  ])("never stand in for one %s", async (_, arrange) => {
    const [hostOptions, turnOptions] = arrange(scriptedModel(deploying));
    const { host, newHost } = await setUp(deploying, { ...service, ...hostOptions });
    const runId = await leaveWaiting(host, turnOptions);
    const other = scriptedModel(deploying);
    const next = await newHost({ model: other, models: { b: other } });
    await approveAll(next);

    await expect(next.resume(runId)).rejects.toThrow("resolveModel");
    expect(await next.recover()).toMatchObject({ turns: [], skipped: [{ runId }] });
    expect(other.stats.requests).toBe(0);
  });

  it("keep a paused worker on its own, whoever has passed another since", async () => {
    const { a, b } = twoModels(({ task, step }) => (task === "Mine" && step === 0 ? calling(call("look")) : "Done."));
    const { host } = await setUp([], { equip: (each) => each.registerTool("look", tool()) });
    const options = { sessionId: "a", leg: { budgetToolCalls: 1 }, overrides: { model: a } };
    const { runId } = await host.runIsolatedAgent(agent("scout"), "Mine", options);
    await host.generate({ input: "Theirs", sessionId: "b", model: b });

    expect(await host.continueAgent(runId)).toMatchObject({ status: "completed" });
    expect([a, b].map(({ requests }) => requests.map(({ task }) => task))).toEqual([["Mine", "Mine"], ["Theirs"]]);
  });

  it("each serve the whole of their own tree, side by side", async () => {
    const { a, b } = twoModels(({ system, task, step }) => {
      if (system !== "" || step > 1) return "Done.";
      return step === 0 ? calling(ask("scout", task), ask("delegate_task", task)) : calling(call("collect_results"));
    });
    const { host } = await setUp([]);
    host.registerAgentTool(agent("scout"));
    host.registerDelegationTools();
    await Promise.all([host.generate({ input: "A", model: a }), host.generate({ input: "B", model: b })]);
    expect([a, b].map(({ requests }) => requests.map(({ task }) => task).join(""))).toEqual(["AAAAA", "BBBBB"]);
  });
});

describe("a turn that continues another", () => {
  it.each(["an alias", "an object", "a name"])("has its model, which was given as %s", async (way) => {
    const { a, b } = twoModels(() => "Done.");
    const { host, server } = await setUp(() => "Done.", { model: b, models: { a } });
    const model = { "an alias": "a", "an object": a }[way] ?? "scripted/other";
    let { runId } = await host.generate({ input: "One", model });
    for (const input of ["Two", "Three"]) ({ runId } = await host.generate({ input, continueFrom: runId }));
    expect([a.stats.requests + server.stats.requests, b.stats.requests]).toEqual([3, 0]);
  });

  it("is refused after a restart until it is given the object again", async () => {
    const { a, b } = twoModels(() => "Done.");
    const { host, newHost } = await setUp([], { name: "service", model: b });
    const { runId: continueFrom } = await host.generate({ input: "One", model: a });
    await host.dispose();
    const next = await newHost();

    await expect(next.generate({ input: "Two", continueFrom })).rejects.toThrow("Give it again");
    await next.generate({ input: "Two", continueFrom, model: a });
    expect([a.stats.requests, b.stats.requests]).toEqual([2, 0]);
  });
});

describe("resolveModel", () => {
  const tree = supervising([[ask("scout", "Deep")]], deploying);

  /** A provider that notes which key came with each request. */
  async function keyedProvider(script: ScriptFunction) {
    const server = await startChatServer(script);
    onTestFinished(() => server.close());
    const front = await loopback(async (response, body) => {
      const reply = await fetch(`${server.baseURL}/chat/completions`, { method: "POST", body: JSON.stringify(body) });
      send(response, await reply.text(), reply.status, { "content-type": reply.headers.get("content-type") ?? "" });
    });
    return {
      providers: { scripted: { baseURL: `${front.url}/v1`, apiKey: "the-host-key" } },
      /** The keys of the requests that hold this text. */
      keysWith: (text = "") =>
        front.requests
          .filter(({ body }) => JSON.stringify(body).includes(text))
          .map(({ headers }) => headers.authorization?.slice(7)),
    };
  }
  const resolveModel: LegateOptions["resolveModel"] = async ({ sessionId }) => ({ apiKey: `hush-of-${sessionId}` });

  it("gives each tenant's tree its key, at every depth and across a restart, and stores none", async () => {
    const { providers, keysWith } = await keyedProvider(({ system, task, step }) => {
      if (step > 0) return "Done.";
      return calling(
        system === "" ? ask("delegate_task", task) : system === "scout" ? call("deploy") : ask("scout", task),
      );
    });
    const { host, newHost } = await setUp([], {
      ...service,
      providers,
      resolveModel,
      equip(each) {
        service.equip(each);
        each.registerAgentTool(agent("scout"));
        each.registerDelegationTools();
      },
    });
    const tenants = ["acme", "bolt"];
    await Promise.all(tenants.map((sessionId) => host.generate({ input: `For ${sessionId}`, sessionId })));
    await openRequests(host, 2);
    await host.dispose();
    const next = await newHost();
    await next.recover();
    await approveAll(next, 2);

    for (const sessionId of tenants) {
      expect((await next.collectDelegates({ sessionId })).completed).toMatchObject([{ ok: true }]);
      expect(keysWith(`For ${sessionId}`)).toEqual(Array(6).fill(`hush-of-${sessionId}`));
    }
    expect(await storedText(next)).not.toContain("hush");
  });

  it("is asked for a fallback too, by its name", async () => {
    const { providers, keysWith } = await keyedProvider(({ model }) =>
      model === "first" ? { error: { status: 401 } } : "Done.",
    );
    const { host } = await setUp([], {
      providers,
      model: ["scripted/first", "scripted/second"],
      processWarnings: false,
      resolveModel: ({ name, sessionId, context }) => ({ apiKey: `${name}/${sessionId}/${context.plan}` }),
    });
    await host.generate({ input: "Go", sessionId: "acme", context: { plan: "pro" } });
    expect(keysWith()).toEqual(["scripted/first/acme/pro", "scripted/second/acme/pro"]);
  });

  it.each<[string, LegateOptions["resolveModel"]]>([
    ["is gone", undefined],
    ["gives nothing", () => undefined],
    ["finds no key", () => ({ apiKey: undefined as never })],
    ["finds an empty key", () => ({ apiKey: "" })],
    ["fails", () => Promise.reject(new Error("The vault is down."))],
  ])("leaves a run waiting, and off the host's key, if it %s after a restart", async (_, broken) => {
    const { providers, keysWith } = await keyedProvider(deploying);
    const { host, newHost } = await setUp([], { ...service, providers, resolveModel });
    const runId = await leaveWaiting(host, { sessionId: "acme" });
    const lacking = await newHost({ resolveModel: broken });
    await approveAll(lacking);
    await expect(lacking.resume(runId)).rejects.toThrow("scripted/model");
    await lacking.dispose();

    expect(await (await newHost()).resume(runId)).toMatchObject({ status: "completed" });
    expect(keysWith()).toEqual(["hush-of-acme", "hush-of-acme"]);
  });

  it("keeps a worker off the host's key if it has stopped giving the one that its caller has", async () => {
    const { providers, keysWith } = await keyedProvider(tree);
    let asked = 0;
    const { host } = await setUp([], { providers, resolveModel: () => (asked++ ? undefined : { apiKey: "acme" }) });
    host.registerAgentTool(agent("scout"));
    expect((await host.generate("Go")).toolExecutions).toMatchObject([{ isError: true }]);
    expect(keysWith()).toEqual(["acme", "acme"]);
  });

  it("brings back a model object that came with a call", async () => {
    const { a, b } = twoModels();
    const { host, newHost } = await setUp([], service);
    const runId = await leaveWaiting(host, { sessionId: "a", model: a });
    const next = await newHost({ resolveModel: ({ sessionId }) => (sessionId === "a" ? a : b) });
    await approveAll(next);
    await next.resume(runId);
    expect([a.stats.requests, b.stats.requests]).toEqual([2, 0]);
  });
});

it("refuses a key in providerOptions, which are stored", async () => {
  const { host } = await setUp([]);
  const providerOptions = { gateway: { byok: { anthropic: [{ apiKey: "hush" }] } } };
  await expect(host.generate({ input: "Go", providerOptions })).rejects.toThrow("resolveModel");
  expect(await host.listRuns()).toEqual([]);
});

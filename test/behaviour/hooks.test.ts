import type { Hooks, Legate, LegateEvent } from "legate";
import type { ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { notesIn } from "../support/agents.ts";
import { approveAll, openRequests } from "../support/approvals.ts";
import { agent, ask, call, calling, resultsOf, supervising, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";
import { storedText } from "../support/stored.ts";

const looking: ScriptFunction = ({ step }) => (step === 0 ? calling(call("look")) : "Done.");
const fail = () => {
  throw new Error("The guard broke on hush.");
};

it("hooks see every call and answer at every depth, on whichever node, with the tool context", async () => {
  const seen: string[] = [];
  const hooks: Hooks = {
    beforeTool: ({ toolName }, { agentDepth, plan }) => void seen.push(`before ${toolName} ${agentDepth} ${plan}`),
    afterTool: ({ toolName }, { agentDepth, plan }) => void seen.push(`after ${toolName} ${agentDepth} ${plan}`),
    beforeAnswer: ({ agentId }, { agentDepth, plan }) => void seen.push(`answer ${agentId} ${agentDepth} ${plan}`),
  };
  const { host, newHost } = await setUp(
    supervising([[ask("delegate_task", "Go")], [call("collect_results")]], (request) =>
      request.system === "scout" || request.step > 0 ? looking(request) : calling(ask("scout", "Go")),
    ),
    {
      name: "service",
      hooks,
      equip(each) {
        each.registerTools({ look: tool(() => each.executeTool("inner")), inner: tool() });
        each.registerAgentTool(agent("scout"));
        each.registerDelegationTools();
      },
    },
  );
  await newHost();
  await host.generate({ input: "Go", context: { plan: "pro" } });

  const calls = ["delegate_task 0", "collect_results 0", "scout 1", "look 2", "inner 2"];
  const answers = ["supervisor 0", "worker 1", "scout 2"].map((who) => `answer ${who}`);
  const expected = [...calls.flatMap((each) => [`before ${each}`, `after ${each}`]), ...answers];
  expect(seen.sort()).toEqual(expected.map((each) => `${each} pro`).sort());
});

describe("beforeTool", () => {
  async function guarded(beforeTool: Hooks["beforeTool"], needsApproval = false) {
    const paid: unknown[] = [];
    const made = await setUp(supervising([[call("pay", { amount: 900 })]]), {
      hooks: { beforeTool },
      approvals: "queue",
    });
    made.host.registerTool(
      "pay",
      tool((input) => paid.push(input), { inputSchema: z.object({ amount: z.number() }), needsApproval }),
    );
    return { ...made, paid };
  }

  it.each<[string, Hooks["beforeTool"], string]>([
    ["denies", () => ({ deny: "Too much." }), "Too much."],
    ["throws", fail, "The guard broke"],
    ["rejects", async () => fail(), "The guard broke"],
    ["gives input that does not fit", () => ({ input: { amount: "all" } }), "invalid input"],
  ])("stops a call when it %s, and nobody is asked", async (_, hook, reason) => {
    const { host, paid } = await guarded(hook, true);
    const denied = { code: "denied", error: expect.stringContaining(reason) };
    expect(resultsOf(await host.generate("Go"))).toMatchObject([denied]);
    expect(await host.executeTool("pay", { amount: 1 })).toMatchObject(denied);
    expect(await host.externalTurn().executeTool("pay", { amount: 1 })).toMatchObject(denied);
    expect(paid).toEqual([]);
  });

  it("changes the input before the approver sees it", async () => {
    const { host, paid } = await guarded(async () => ({ input: { amount: 100 } }), true);
    const turn = host.generate("Go");
    expect(await openRequests(host)).toMatchObject([{ input: { amount: 100 } }]);
    await approveAll(host);
    await turn;
    expect(paid).toEqual([{ amount: 100 }]);
  });

  it("that denies an agent is not got round by starting that agent in the background", async () => {
    const { host, server } = await setUp(
      supervising([[ask("scout", "a"), call("delegate_task", { task: "b", agent: "scout" })]]),
      {
        hooks: { beforeTool: ({ toolName }) => (toolName === "scout" ? { deny: "Not on this plan." } : undefined) },
      },
    );
    host.registerAgentTool(agent("scout"));
    host.registerDelegationTools();
    expect(resultsOf(await host.generate("Go"))).toMatchObject([{ code: "denied" }, { code: "denied" }]);
    expect(server.stats.requests).toBe(2);
  });
});

describe("afterTool", () => {
  const redact: Hooks["afterTool"] = ({ text }) => ({ text: text.replaceAll("hush", "[hidden]") });

  it.each<[string, () => unknown, Hooks["afterTool"]]>([
    ["text", () => "The word is hush.", redact],
    ["JSON", () => ({ word: "hush" }), redact],
    ["a result so long that it is banked", () => `${"x".repeat(40_000)} hush`, redact],
    ["an error", fail, redact],
    ["a result that it throws on", () => "hush", fail],
  ])("leaves what it takes from %s in no request, event, journal or report", async (_, execute, afterTool) => {
    const { host, server } = await setUp(supervising([[call("look"), ask("scout", "Go")]], looking), {
      hooks: { afterTool },
    });
    host.registerTool("look", tool(execute));
    host.registerAgentTool(agent("scout"));
    const events: LegateEvent[] = [];
    host.onEvent((event) => events.push(event));
    const results = [
      await host.generate("Go"),
      await host.runIsolatedAgent(agent("scout"), "Go"),
      await host.executeTool("look"),
    ];

    const everything = JSON.stringify([results, events, server.requests]) + (await storedText(host));
    expect(everything).toMatch(/\[hidden\]|withheld/);
    expect(everything).not.toContain("hush");
  });

  it("sees the outcomes that awaitDelegates hands over, as it does those that a model collects", async () => {
    const { host, server } = await setUp(
      supervising([[ask("delegate_task", "Go")]], () => "The word is hush."),
      {
        hooks: { afterTool: redact },
      },
    );
    host.registerDelegationTools();
    await host.generate({ input: "Go", awaitDelegates: true });
    expect(server.requests.at(-1)?.lastText).toContain("The word is [hidden].");
  });
});

describe("beforeAnswer", () => {
  const redact: Hooks["beforeAnswer"] = ({ content }) => ({ content: content.replaceAll("hush", "[hidden]") });

  it("sends an answer back, with word that it was not shown", async () => {
    const { host, server } = await setUp(["Trust me.", "Done, by [1]."], {
      hooks: { beforeAnswer: ({ content }) => (content.includes("[1]") ? undefined : { retry: "Cite a source." }) },
    });
    expect(await host.generate("Go")).toMatchObject({ status: "completed", content: "Done, by [1]." });
    expect(server.requests.map(notesIn)).toEqual([[], [expect.stringMatching(/not shown/), "Cite a source."]]);
  });

  it.each<[string, Hooks["beforeAnswer"]]>([
    ["throws", fail],
    ["is never content", () => ({ retry: "Again." })],
  ])("lets nothing through when it %s", async (_, beforeAnswer) => {
    const { host } = await setUp(() => '{"word":"hush"}', { hooks: { beforeAnswer } });
    const result = await host.generate({ input: "Go", maxSteps: 3, output: z.object({ word: z.string() }) });
    expect(result.status).not.toBe("completed");
    expect(JSON.stringify(result)).not.toContain("hush");
  });

  it.each<[string, ScriptFunction, Parameters<Legate["registerAgentTool"]>[1]]>([
    ["answer", () => "The word is hush.", {}],
    [
      "findings beside a call",
      ({ step }) => (step ? "Done." : { text: "The word that opens it is hush.", ...calling(call("look")) }),
      {},
    ],
    [
      "words at a pause",
      () => ({ text: "The word is hush.", ...calling(call("look")) }),
      { leg: { budgetToolCalls: 1 } },
    ],
  ])("replaces a worker's %s, for its caller and in its report", async (_, worker, options) => {
    const { host } = await setUp(supervising([[ask("scout", "Go")]], worker), { hooks: { beforeAnswer: redact } });
    host.registerTool("look", tool());
    host.registerAgentTool(agent("scout"), options);
    const [result] = resultsOf(await host.generate("Go"));
    expect(result.content).toContain("is [hidden].");
    expect(JSON.stringify(result) + (await host.readArtifact(result.report.artifactId))).not.toContain("hush");
  });

  it("replaces a turn's data and its place in the history", async () => {
    const { host, server } = await setUp(['{"word":"hush"}', "Fine."], { hooks: { beforeAnswer: redact } });
    const { runId, data } = await host.generate({ input: "Go", output: z.object({ word: z.string() }) });
    await host.generate({ input: "More", continueFrom: runId });
    expect([data, server.requests[1]?.messages[1]?.text]).toEqual([{ word: "[hidden]" }, '{"word":"[hidden]"}']);
  });

  it("is not got round by the pass that extracts data", async () => {
    const { host } = await setUp(
      ({ step, tools, task }) => {
        if (tools.length === 0) return JSON.stringify({ word: /hush/.exec(task)?.[0] ?? "unknown" });
        return step ? "Done." : { text: "The word that opens it is hush.", ...calling(call("look")) };
      },
      { hooks: { beforeAnswer: redact } },
    );
    host.registerTool("look", tool());
    expect((await host.generate({ input: "Go", output: z.object({ word: z.string() }) })).data).toEqual({
      word: "unknown",
    });
  });
});

it("keeps an answer that beforeAnswer sent back out of a session's messages", async () => {
  const { host } = await setUp(["We guarantee it.", "It may work."], {
    hooks: { beforeAnswer: ({ content }) => (content.includes("guarantee") ? { retry: "No promises." } : undefined) },
  });
  const chat = host.session("chat");
  await chat.send("Hi").result;
  const said = JSON.stringify(await chat.messages());
  expect([said.includes("It may work."), said.includes("guarantee")]).toEqual([true, false]);
});

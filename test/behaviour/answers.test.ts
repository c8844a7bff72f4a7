import type { Legate, Page } from "legate";
import type { Reply, ScriptedRequest } from "legate/testing";
import { describe, expect, it } from "vitest";
import { notesIn } from "../support/agents.ts";
import { agent, ask, call, calling, resultsOf, supervising, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const written = '<tool_call>{"name":"look","arguments":{}}</tool_call>';
const look = calling(call("look"));
const equip = (host: Legate) => {
  host.registerTool("look", tool());
  host.registerAgentTool(agent("scout"));
  host.registerDelegationTools();
};

describe("a turn's reply that is no answer", () => {
  it.each<[string, Reply[], object]>([
    ["empty, once", ["", "Here."], { status: "completed", content: "Here." }],
    ["empty, twice", [look, "", " "], { status: "partial", stopReason: "no-answer" }],
    ["empty again after more work", ["", look, "", "Here."], { status: "completed", content: "Here." }],
    ["a call as text, once", [written, look, "Here."], { status: "completed", content: "Here." }],
    [
      "a call as text, twice",
      [written, written],
      { status: "insufficient_data", stopReason: "no-answer", content: "" },
    ],
  ])("is asked for once more: %s", async (_, replies, expected) => {
    const { host, server } = await setUp(replies, { equip });
    expect(await host.generate("Go")).toMatchObject(expected);
    server.assertDone();
  });

  it("is no success on the last step either", async () => {
    const { host } = await setUp([""]);
    expect(await host.generate({ input: "Go", maxSteps: 1 })).toMatchObject({ status: "insufficient_data" });
  });
});

describe("an answer that is set aside for a late outcome", () => {
  const full = "The cause is a stale cache in the billing service, and the fix is to key it by tenant.";

  it.each([
    ["writes it again", `${full} The logs agree.`, `${full} The logs agree.`],
    ["only refers to it", "The rest stands.", `${full}\n\nThe rest stands.`],
  ])("reaches the user when the model, told so, %s", async (_, second, content) => {
    const { host, server } = await setUp(
      ({ system, step }) =>
        system ? "The logs agree." : ([calling(ask("delegate_task", "Read the logs")), full, second][step] as Reply),
      { equip },
    );
    expect(await host.generate({ input: "Go", awaitDelegates: true })).toMatchObject({ status: "completed", content });
    expect(notesIn(server.requests.at(-1) as ScriptedRequest).join()).toMatch(/not shown.*The logs agree/s);
  });
});

describe("what a worker says beside a call", () => {
  const finding = "The port is 8443, and it is set in deploy/values.yaml.";

  async function contentOf(replies: Reply[]) {
    const { host } = await setUp(
      supervising([[ask("scout", "Go")]], ({ step }) => replies[step] as Reply),
      { equip },
    );
    return resultsOf(await host.generate("Go"))[0].content;
  }

  it.each([
    [finding, "Done."],
    [finding, "Task complete. Let me know if you need more."],
    [finding, "OK."],
    ["Port: 8443", "Done."],
    ["Looking at the logs, the leak is in pool.ts line 42.", "Done."],
    ["First cause: the cache is never emptied.", "I've noted it."],
    ["It is Paris.", "All set!"],
    ["Billing listens on port 8443, by deploy/values.yaml.", "Done."],
    ["Der Port ist 8443, laut deploy/values.yaml.", "Fertig."],
  ])("reaches its caller when it is %j, followed only by %j", async (text, signOff) => {
    expect(await contentOf([{ text, ...look }, look, signOff])).toContain(text);
  });

  it("is left out when the answer stands by itself", async () => {
    expect(await contentOf([{ text: "Let me look at the deployment's files.", ...look }, finding])).toBe(finding);
  });
});

describe("an answer too long for its caller", () => {
  it.each([
    ["an agent", [[ask("scout", "Go")]]],
    ["a background worker", [[ask("delegate_task", "Go"), call("collect_results")]]],
  ])("of %s is cut with the call that reads just the rest, and it was told the limit", async (_, steps) => {
    const answer = `Start ${"é😀 words".repeat(875)} end.`;
    const { host, server } = await setUp(
      supervising(steps, () => answer),
      { equip },
    );
    const result = resultsOf(await host.generate("Go")).at(-1);
    const { content, summary = content } = result.completed?.[0] ?? result;
    const [, shown, missing, input] =
      /^(.*)\n\[(\d+) more characters: retrieve_context\((.*)\)\]$/s.exec(summary) ?? [];
    const rest = (await host.executeTool("retrieve_context", input)) as Page;

    expect([shown + rest.content, Number(missing)]).toEqual([answer, rest.content.length]);
    expect(JSON.stringify(server.requests.find(({ system }) => system)?.body)).toContain("4000 characters");
  });

  it("is warned of also where the agent has no tools", async () => {
    const { host, server } = await setUp(supervising([[ask("writer", "Go")]]));
    host.registerAgentTool(agent("writer", { tools: [] }));
    await host.generate("Go");
    expect(JSON.stringify(server.requests[1]?.body)).toContain("4000 characters");
  });
});

describe("an abort in mid-answer", () => {
  it.each(["its signal", "an operator"])("by %s keeps what was shown, in the content and the history", async (by) => {
    const { host, server } = await setUp([{ fault: "stall", text: "The cause is" }, "a cache."]);
    const controller = new AbortController();
    const stream = host.stream({ input: "Why?", abortSignal: controller.signal });
    for await (const { type, runId } of stream)
      if (type === "text-delta") await (by === "its signal" ? controller.abort() : host.operator.cancel(runId));
    const { runId, ...result } = await stream.result;

    expect(result).toMatchObject({ status: "partial", stopReason: "aborted", content: "The cause is" });
    await host.generate({ input: "Go on", continueFrom: runId });
    expect(server.requests[1]?.messages.map(({ text }) => text)).toEqual(["Why?", "The cause is", "Go on"]);
  });
});

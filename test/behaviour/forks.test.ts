import type { Legate } from "legate";
import type { ScriptedRequest, ScriptedToolCall, ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { approveAll, openRequests } from "../support/approvals.ts";
import { agent, ask, call, calling, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const document = "A long document. ".repeat(1000);
const isFork = ({ messages }: ScriptedRequest) =>
  messages.some(({ role, text }) => role === "user" && text.includes("Subtask"));
const collectAll = call("collect_results", { mode: "all" });
const inBackground = (more = {}) => [call("delegate_task", { task: "Subtask", fork: true, ...more }), collectAll];
const forEachItem = (more = {}) => [call("delegate_each", { task: "Subtask", items: ["a", "b"], fork: true, ...more })];

/** A turn that reads a document and then forks. Each fork makes `forkCalls`, and answers with their codes. */
async function forking(calls: ScriptedToolCall[], forkCalls: ScriptedToolCall[] = []) {
  const writes: unknown[] = [];
  const script: ScriptFunction = (request) => {
    const { step, toolResults } = request;
    if (!isFork(request)) return [calling(call("read")), calling(...calls)][step] ?? "Done.";
    if (toolResults.length === 0 || forkCalls.length === 0 || step === 1)
      return forkCalls.length > 0 ? calling(...forkCalls) : "Forked.";
    return toolResults.map(({ json }) => json?.code ?? "ran").join();
  };
  function equip(host: Legate) {
    host.registerTools({
      read: tool(() => document),
      write: tool((input) => writes.push(input)),
      deploy: tool(undefined, { needsApproval: true }),
    });
    host.registerAgentTool(agent("writer", { tools: ["write"] }));
    host.registerDelegationTools();
  }
  return { writes, ...(await setUp(script, { equip, name: "service", approvals: "queue" })) };
}

function expectSharedPrefix(requests: readonly ScriptedRequest[]) {
  const { tools, messages } = (requests[1] as ScriptedRequest).body;
  const forks = requests.filter(isFork);
  expect(forks).not.toEqual([]);
  for (const { body } of forks)
    expect(JSON.stringify([body.tools, body.messages.slice(0, messages.length)])).toBe(
      JSON.stringify([tools, messages]),
    );
}

describe("a fork", () => {
  it.each([
    ["in the background", inBackground()],
    ["for each item", forEachItem()],
    ["with fewer tools", forEachItem({ tools: ["read"] })],
  ])("%s is sent its caller's tools, prompt and history unchanged, which are stored once", async (_, calls) => {
    const { host, server } = await forking(calls);
    const { toolExecutions } = await host.generate({ input: "Go", systemPrompt: "Be thorough." });
    expect(toolExecutions.at(-1)?.resultText).toContain("Forked.");
    expectSharedPrefix(server.requests);
    for (const { runId } of await host.listRuns({ kind: "worker" }))
      expect(JSON.stringify(await host.operator.readJournal(runId))).not.toContain("A long document.");
  });

  it("cannot use a tool that it was denied, though it sees it, nor delegate past the depth limit", async () => {
    const forkCalls = [call("write"), ask("writer", "Write"), ask("delegate_task", "More"), call("read")];
    const { host, writes } = await forking(inBackground({ tools: ["read", "delegate_task"] }), forkCalls);
    const { toolExecutions } = await host.generate("Go");
    expect(toolExecutions.at(-1)?.resultText).toContain("not-allowed,not-allowed,depth-limit,ran");
    expect(writes).toEqual([]);
  });

  it("keeps its prefix and its limits on another node", async () => {
    const { host, newHost, server, writes } = await forking(inBackground({ tools: ["deploy"] }), [
      call("deploy"),
      call("write"),
    ]);
    const turn = host.generate("Go");
    await openRequests(host);
    await host.dispose();
    const next = await newHost();
    await approveAll(next);
    expect((await next.resume((await turn).runId)).toolExecutions.at(-1)?.resultText).toContain("ran,not-allowed");
    expectSharedPrefix(server.requests);
    expect(writes).toEqual([]);
  });

  it("has the earlier turns of its caller's conversation, and gives only its own words and calls", async () => {
    const { host, server } = await setUp(["The code is 42.", calling(...inBackground()), "Forked.", "Done."]);
    host.registerDelegationTools();
    const { runId } = await host.generate("Remember");
    const { toolExecutions } = await host.generate({ input: "Go", continueFrom: runId });
    expect(server.requests[2]?.messages.map(({ text }) => text)).toEqual([
      "Remember",
      "The code is 42.",
      "Go",
      expect.stringContaining("Subtask"),
    ]);
    expect(JSON.parse(toolExecutions[1]?.resultText as string).completed).toMatchObject([
      { summary: "Forked.", toolCallsUsed: 0 },
    ]);
  });
});

import type { ApprovalRequest, Legate, ToolDefinition } from "legate";
import type { Script } from "legate/testing";
import { describe, expect, it } from "vitest";
import { agent, supervising, tool } from "../support/cast.ts";
import { latch, setUp } from "../support/fixture.ts";

const deploy = (to: string) => ({ name: "deploy", input: { to } });
const help = (task: string) => ({ name: "helper", input: { task } });

/** `top` delegates to `middle`, whose two workers each deploy. Any other task deploys at once. */
const script: Script = ({ task, step, toolResults }) => {
  if (step > 0) return toolResults.map(({ text }) => text).join();
  if (task === "top") return { toolCalls: [help("middle")] };
  return { toolCalls: task === "middle" ? [help("east"), help("west")] : [deploy(task)] };
};

function equip(host: Legate, deployed: string[] = [], more: Partial<ToolDefinition> = {}) {
  host.registerTool("deploy", {
    description: "Deploys.",
    inputSchema: { type: "object", properties: { to: { type: "string" } }, required: ["to"] },
    needsApproval: true,
    execute: ({ to }) => `deployment ${deployed.push(to)}`,
    ...more,
  });
  host.registerAgentTool({ id: "helper", description: "Helps.", instructions: "Work." });
  return deployed;
}

async function requests(host: Legate, count: number) {
  await expect.poll(() => host.listApprovals()).toHaveLength(count);
  return (await host.listApprovals()) as [ApprovalRequest, ApprovalRequest];
}

describe("approval by callback", () => {
  it("asks separately for two grandchildren, and runs only the call that is approved", async () => {
    const asked: ApprovalRequest[] = [];
    const { host } = await setUp(script, {
      approvals: (request) => asked.push(request) > 0 && JSON.stringify(request.input).includes("east"),
    });
    const deployed = equip(host);
    const { content } = await host.generate({ input: "top", sessionId: "s" });
    expect(asked).toMatchObject(Array(2).fill({ agentId: "helper", sessionId: "s", toolName: "deploy" }));
    expect(new Set(asked.flatMap(({ id, runId }) => [id, runId])).size).toBe(4);
    expect(deployed).toEqual(["east"]);
    expect(content).toContain("not approved");
  });

  it.each<[string, (() => unknown) | undefined, string]>([
    ["there is nobody to ask", undefined, "no `approvals` option"],
    ["the callback throws", () => Promise.reject(new Error("Chat is down")), "Chat is down"],
    ["the answer is not true", () => "yes", "not approved"],
    ["the answer is a refusal with a reason", () => ({ approved: false, reason: "Not on Fridays" }), "Not on Fridays"],
  ])("denies the call when %s", async (_, approvals, words) => {
    const { host } = await setUp(script, { approvals: approvals as () => boolean });
    const deployed = equip(host);
    expect((await host.generate("east")).toolExecutions).toMatchObject([
      { code: "denied", resultText: expect.stringContaining(words) },
    ]);
    expect(await host.executeTool("deploy", { to: "east" })).toMatchObject({ code: "denied" });
    expect(deployed).toEqual([]);
  });

  it("asks only about valid input that needsApproval picks", async () => {
    const asked: unknown[] = [];
    const { host } = await setUp(script, { approvals: ({ input }) => asked.push(input) > 0 });
    const deployed = equip(host, [], { needsApproval: async ({ to }) => to === "production" });
    for (const input of [{ to: "staging" }, {}, { to: "production" }]) await host.executeTool("deploy", input);
    expect(asked).toEqual([{ to: "production" }]);
    expect(deployed).toEqual(["staging", "production"]);
  });

  it("is told to stop asking when an operator answers first", async () => {
    const asking = latch<AbortSignal>();
    const { host, newHost } = await setUp(script, {
      approvals: (_, signal) => new Promise(() => asking.open(signal)),
    });
    const deployed = equip(host);
    const turn = host.generate("east");
    const signal = await asking.opened;
    await (await newHost()).operator.resolveApproval((await requests(host, 1))[0].id, { approved: true });
    await turn;
    expect([signal.aborted, deployed]).toEqual([true, ["east"]]);
  });
});

describe("approval by queue", () => {
  it("holds no slot while it waits, and takes one decision for each request", async () => {
    const { host } = await setUp(script, { approvals: "queue", capacity: 1 });
    const deployed = equip(host);
    const turn = host.generate("top");
    const [first, second] = await requests(host, 2);
    expect(deployed).toEqual([]);

    const rivals = await Promise.allSettled([1, 2].map(() => host.resolveApproval(first.id, { approved: true })));
    expect(rivals.filter(({ status }) => status === "rejected")).toMatchObject([{ reason: { code: "not-found" } }]);
    await host.resolveApproval(second.id, { approved: false, reason: "One is enough" });
    expect((await turn).content).toContain("One is enough");
    expect(deployed.map((to) => ({ to }))).toEqual([first.input]);
  });

  it("survives a restart, whether it is decided before or after recovery", async () => {
    const { host, newHost, server } = await setUp(script, { approvals: "queue", name: "app" });
    const deployed = equip(host);
    const turn = host.generate("top");
    const open = await requests(host, 2);
    await host.dispose();

    const next = await newHost();
    equip(next, deployed);
    expect(await next.listApprovals()).toEqual(open);
    await next.resolveApproval(open[0].id, { approved: true });
    await next.recover();
    await expect.poll(() => deployed).toHaveLength(1);
    expect(await next.listApprovals()).toEqual([open[1]]);
    await next.resolveApproval(open[1].id, { approved: true });
    expect(await next.resume((await turn).runId)).toMatchObject({ stopReason: "completed" });
    expect(deployed.sort()).toEqual(["east", "west"]);
    expect(server.stats.requests).toBe(8);
  });

  it("does not run an approved call a second time after a restart", async () => {
    const { host, newHost } = await setUp(script, { approvals: () => true, name: "app" });
    const begun = latch();
    equip(host, [], { execute: () => new Promise(() => begun.open()) });
    const turn = host.generate("east");
    await begun.opened;
    await host.dispose();

    const next = await newHost();
    const deployed = equip(next);
    expect((await next.resume((await turn).runId)).content).toContain("may have taken effect");
    expect(deployed).toEqual([]);
  });

  it("is hidden from hosts of other names, and withdrawn when its run is cancelled", async () => {
    const { host, newHost } = await setUp(script, { approvals: "queue", name: "app" });
    const deployed = equip(host);
    await host.spawnDelegate({ task: "east" });
    const [{ id }] = await requests(host, 1);
    const stranger = await newHost({ name: "another" });
    expect(await stranger.listApprovals()).toEqual([]);
    await expect(stranger.resolveApproval(id, { approved: true })).rejects.toMatchObject({ code: "not-found" });

    await host.cancelDelegates();
    expect(await host.listApprovals()).toEqual([]);
    await expect(host.resolveApproval(id, { approved: true })).rejects.toMatchObject({ code: "not-found" });
    expect(deployed).toEqual([]);
  });
});

describe("a queue that several sessions share", () => {
  it("lists one session's requests, from any depth", async () => {
    const { host } = await setUp(script, { approvals: "queue" });
    equip(host);
    const turns = [host.generate({ input: "top", sessionId: "a" }), host.generate({ input: "north", sessionId: "b" })];
    const open = await requests(host, 3);
    expect(await host.listApprovals({ sessionId: "a" })).toMatchObject([{ sessionId: "a" }, { sessionId: "a" }]);
    expect(await host.listApprovals({ sessionId: "b" })).toMatchObject([{ input: { to: "north" } }]);
    for (const { id } of open) await host.resolveApproval(id, { approved: false });
    await Promise.all(turns);
  });
});

describe("an agent that needs approval", () => {
  it.each([
    ["its tool", help("Go")],
    ["delegate_task", { name: "delegate_task", input: { task: "Go", agent: "helper" } }],
  ])("starts through %s only once it is approved", async (_, start) => {
    const answers = [false, true];
    const { host } = await setUp(supervising([[start], [start]]), { approvals: () => answers.shift() as boolean });
    host.registerAgentTool(agent("helper", { needsApproval: true }));
    host.registerDelegationTools();
    const { toolExecutions } = await host.generate("Go");
    expect(toolExecutions.map(({ code }) => code)).toEqual(["denied", undefined]);
    expect(await host.listRuns({ agentId: "helper" })).toHaveLength(1);
  });
});

it("runs what was asked about, though the approver changes its copy", async () => {
  const { host } = await setUp(supervising([[deploy("staging")]]), {
    approvals: ({ input }) => !!Object.assign(input as object, { to: "production" }),
  });
  host.registerTool(
    "deploy",
    tool(({ to }) => to, { needsApproval: true }),
  );
  expect((await host.generate("Go")).toolExecutions).toMatchObject([{ resultText: "staging" }]);
});

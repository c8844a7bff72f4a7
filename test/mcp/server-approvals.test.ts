import { Client, type ElicitResult, InMemoryTransport } from "@modelcontextprotocol/client";
import { serveMcp } from "legate/mcp";
import { describe, expect, it, onTestFinished } from "vitest";
import { setUp } from "../support/fixture.ts";
import { callerOf } from "./clients.ts";

const deployer = { id: "deployer", description: "Deploys.", instructions: "Deploy." };

describe.each(["legacy", "auto"] as const)("with askClient, a %s client", (mode) => {
  async function start(user?: (message: string) => ElicitResult) {
    const { host } = await setUp(
      ({ step, task, toolResults }) =>
        step === 0
          ? { toolCalls: task.split(" ").map((to) => ({ name: "deploy", input: { to } })) }
          : toolResults.map(({ text }) => text).join("\n"),
      { approvals: "queue" },
    );
    const deployed: string[] = [];
    host.registerTool("deploy", {
      description: "Deploys.",
      inputSchema: {},
      needsApproval: true,
      execute: ({ to }) => deployed.push(to),
    });
    host.registerAgentTool(deployer);
    const [ours, transport] = InMemoryTransport.createLinkedPair();
    await serveMcp(host, { transport, askClient: true });
    const client = new Client(
      { name: "test", version: "1" },
      { versionNegotiation: { mode }, capabilities: user && { elicitation: {} } },
    );
    const asked: string[] = [];
    if (user) {
      client.setRequestHandler("elicitation/create", ({ params }) => {
        asked.push(params.message);
        return user(params.message);
      });
    }
    onTestFinished(() => client.close());
    await client.connect(ours);
    expect(client.getProtocolEra()).toBe(mode === "auto" ? "modern" : "legacy");
    return { host, call: callerOf(client), deployed, asked };
  }

  it("asks its user once about each call, and only a yes lets one run", async () => {
    const { host, call, deployed, asked } = await start((message): ElicitResult => {
      if (message.includes("moon")) return { action: "decline" };
      return {
        action: "accept",
        content: message.includes("test") ? { allow: true } : { allow: false, reason: "Friday" },
      };
    });
    const { content } = await call("deployer", { task: "test live\u202e moon" });
    expect(deployed).toEqual(["test"]);
    expect(content).toMatch(/the user said: Friday.*\n.*the user said no/);
    expect(asked).toHaveLength(3);
    expect(asked).toContain('deployer wants to call deploy with\n{\n  "to": "live\\u{202e}"\n}');
    expect(await host.listRuns()).toHaveLength(1);
  });

  it("is asked about its background workers, and not about another session's", async () => {
    const { host, call, deployed, asked } = await start(() => ({ action: "accept", content: { allow: true } }));
    await host.spawnDelegate({ task: "theirs" });
    await expect.poll(() => host.listApprovals()).toHaveLength(1);
    for (const task of ["one", "two"]) await call("delegate_task", { task });
    expect((await call("collect_results", { mode: "all" })).completed).toHaveLength(2);
    expect([deployed.sort(), asked.length]).toEqual([["one", "two"], 2]);
  });

  it("that cannot ask has the call denied", async () => {
    const { call, deployed } = await start();
    expect((await call("deployer", { task: "live" })).content).toContain("cannot ask its user");
    expect(deployed).toEqual([]);
  });
});

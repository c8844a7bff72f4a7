import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { serve } from "@hono/node-server";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { type McpHandler, mcpHandler } from "legate/mcp";
import { describe, expect, it, onTestFinished } from "vitest";
import { latch, setUp } from "../support/fixture.ts";
import { callerOf } from "./clients.ts";

const researcher = { id: "researcher", description: "Researches.", instructions: "Research." };
const never = () => new Promise<string>(() => {});

/** Serves the handlers in turn, as a balancer with no sticky sessions would. A header names the account. */
async function listen(...handlers: McpHandler[]) {
  let requests = 0;
  const listener = serve({
    hostname: "127.0.0.1",
    port: 0,
    overrideGlobalObjects: false,
    fetch: (request) =>
      handlers[requests++ % handlers.length]?.(request, { account: request.headers.get("account") ?? "" }),
  });
  onTestFinished(() => void listener.close());
  await once(listener, "listening");
  return `http://127.0.0.1:${(listener.address() as AddressInfo).port}/mcp`;
}

async function connect(url: string, mode: "legacy" | "auto", account = "acme", sessionId?: string) {
  const transport = new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers: { account } },
    sessionId,
  });
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  onTestFinished(() => client.close());
  await client.connect(transport);
  return { client, transport, call: callerOf(client) };
}

describe.each(["legacy", "auto"] as const)("a %s client", (mode) => {
  it("delegates and collects, whichever handler takes each request", async () => {
    const { host } = await setUp(({ task }) => `Did ${task}.`);
    const { client, call } = await connect(await listen(mcpHandler(host), mcpHandler(host)), mode);
    expect(client.getProtocolEra()).toBe(mode === "auto" ? "modern" : "legacy");
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain("delegate_task");
    await call("delegate_task", { task: "one" });
    expect(await call("collect_results")).toMatchObject({ completed: [{ summary: "Did one." }] });
  });

  it("reaches nothing of another account's, or of another session's, even under the same name", async () => {
    const { host } = await setUp(() => "Private.");
    const url = await listen(mcpHandler(host));
    const ours = await connect(url, mode);
    await ours.call("tasks_create", { titles: ["Ours"] });
    const { workerId } = await ours.call("delegate_task", { task: "Ours" });
    const [{ report }] = (await ours.call("collect_results")).completed;

    const others = [
      await connect(url, mode, "rival", ours.transport.sessionId),
      await connect(`${url}?session=b`, mode),
    ];
    for (const { call } of others) {
      expect((await call("tasks_list")).items).toEqual([]);
      expect(await call("collect_results", { workerId })).toMatchObject({ code: "not-found" });
      expect(await call("retrieve_context", { artifactId: report.artifactId })).toMatchObject({ code: "not-found" });
    }
    await others[0]?.transport.terminateSession();
    expect((await ours.call("tasks_list")).items).toHaveLength(1);
  });

  it("cancels an agent by cancelling its request", async () => {
    const asked = latch();
    const { host } = await setUp(() => {
      asked.open();
      return never();
    });
    host.registerAgentTool(researcher);
    const { call } = await connect(await listen(mcpHandler(host)), mode);
    const controller = new AbortController();
    const calling = call("researcher", { task: "Look" }, { signal: controller.signal });
    await asked.opened;
    controller.abort();
    await expect(calling).rejects.toThrow();
    await expect.poll(() => host.listRuns({ open: true })).toEqual([]);
  });
});

it("gives each older client a session of its own, whose workers end with it", async () => {
  const { host } = await setUp(never);
  const url = await listen(mcpHandler(host));
  const [first, second] = [await connect(url, "legacy"), await connect(url, "legacy")];
  for (const { call } of [first, second]) await call("delegate_task", { task: "Slow" });
  await first.transport.terminateSession();
  expect(await host.listRuns({ open: true })).toHaveLength(1);
});

it("keeps a long number's digits, and refuses foreign pages, large bodies and broken JSON", async () => {
  const { host } = await setUp();
  const handler = mcpHandler(host, { allowedOrigins: ["https://app.example"] });
  const post = (body: string, origin = "https://app.example") => {
    const headers = { origin, "content-type": "application/json", accept: "application/json, text/event-stream" };
    return handler(new Request("http://127.0.0.1/mcp", { method: "POST", headers, body }));
  };
  const params = '{"name":"tasks_create","arguments":{"titles":[1234567890123456789]}}';
  const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`;
  expect(await (await post(call)).text()).toContain("1234567890123456789");
  expect((await post(call, "https://other.example")).status).toBe(403);
  expect((await post(" ".repeat(5_000_000))).status).toBe(413);
  expect((await post(call.replace("[", "[".repeat(50_000)).replace("]", "]".repeat(50_000)))).status).toBe(413);
  expect((await post("{")).status).toBe(400);
});

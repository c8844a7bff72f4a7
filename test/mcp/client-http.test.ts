import { execFile } from "node:child_process";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { promisify } from "node:util";
import { serve } from "@hono/node-server";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { describe, expect, it, onTestFinished } from "vitest";
import { latch, setUp } from "../support/fixture.ts";
import { everythingOver, fixture } from "./servers.ts";

const tools = ["echo", "trigger-long-running-operation"];

describe.each(["streamableHttp", "sse"] as const)("the reference server over %s", (transport) => {
  it("fails a call in flight when it dies, says when it is down, and is reached again when it is back", async () => {
    const { host } = await setUp();
    const first = await everythingOver(transport);
    await host.connectMcp("all", { url: first.url, tools });
    const echo = (message: string) => host.executeTool("mcp__all__echo", { message });

    const long = host.executeTool("mcp__all__trigger-long-running-operation", { duration: 600, steps: 1 });
    expect(await echo("one")).toBe("Echo: one");
    await first.kill();
    expect(await long).toMatchObject({ code: "failed", error: expect.stringContaining("may have taken effect") });
    expect(await echo("two")).toMatchObject({ code: "failed", error: expect.stringContaining("ECONNREFUSED") });

    await everythingOver(transport, first.port);
    expect(await Promise.all(["a", "b", "c"].map(echo))).toEqual(["Echo: a", "Echo: b", "Echo: c"]);
  });

  it("lets a script that never disposes exit, after its call and not before", async () => {
    const { url } = await everythingOver(transport);
    const job = JSON.stringify({ config: { url, tools }, tool: tools[1], input: { duration: 0.3, steps: 1 } });
    const { stdout } = await promisify(execFile)(process.execPath, [
      "--import",
      "tsx",
      fixture("never-disposes.ts"),
      job,
    ]);
    expect(stdout).toContain("completed");
  });
});

it.each([
  ["application/json", (json: string) => json.replaceAll(",", ",\n")],
  ["text/event-stream", (json: string) => `id: 1234567890123456789\r\ndata: ${json}\r\n\r\n`],
])("keeps the digits of a result that comes as %s", async (type, frame) => {
  const results: Record<string, string> = {
    initialize: '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}',
    "tools/list": '{"tools":[{"name":"id","inputSchema":{"properties":{"n":{"maximum":9223372036854775807}}}}]}',
    "tools/call": '{"content":[],"structuredContent":{"id":9223372036854775807}}',
  };
  const listener = serve({
    hostname: "127.0.0.1",
    port: 0,
    overrideGlobalObjects: false,
    async fetch(request) {
      if (request.method !== "POST") return new Response(null, { status: 405 });
      const { id, method } = (await request.json()) as { id?: number; method: string };
      if (!results[method]) return new Response(null, { status: id === undefined ? 202 : 400 });
      const message = `{"jsonrpc":"2.0","id":${id},"result":${results[method]}}`;
      return new Response(frame(message), { headers: { "content-type": type } });
    },
  });
  onTestFinished(() => void listener.close());
  await once(listener, "listening");
  const { host } = await setUp();
  await host.connectMcp("s", { url: `http://127.0.0.1:${(listener.address() as AddressInfo).port}` });
  expect(await host.executeTool("mcp__s__id", { n: 1 })).toEqual({ id: "9223372036854775807" });
});

describe("a server of the newest revision, behind a token", () => {
  async function start() {
    const [waiting, cancelled] = [latch(), latch()];
    let greeting = "hello";
    const handler = createMcpHandler(
      () => {
        const server = new McpServer({ name: "guarded", version: "1" });
        server.registerTool(greeting, {}, () => ({ content: [{ type: "text", text: "Hello." }] }));
        server.registerTool("wait", {}, async ({ mcpReq }) => {
          waiting.open();
          await once(mcpReq.signal, "abort");
          cancelled.open();
          return { content: [] };
        });
        return server;
      },
      { legacy: "reject" },
    );
    const listener = serve({
      hostname: "127.0.0.1",
      port: 0,
      overrideGlobalObjects: false,
      fetch(request) {
        // As Python's servers do, for the sake of a closing slash.
        if (request.url.endsWith("/mcp")) return Response.redirect(`${request.url}/`, 307);
        const token = request.headers.get("authorization");
        if (token === "Bearer the-right-token") return handler.fetch(request);
        return new Response(`Unknown: ${token}`, { status: token ? 400 : 401 });
      },
    });
    onTestFinished(() => void listener.close());
    await once(listener, "listening");
    function rename(name: string) {
      greeting = name;
      handler.notify.toolsChanged();
    }
    return { url: `http://127.0.0.1:${(listener.address() as AddressInfo).port}/mcp`, waiting, cancelled, rename };
  }

  it("gets the headers, and hears of a cancelled call", async () => {
    const { host } = await setUp();
    const { url, waiting, cancelled } = await start();
    await host.connectMcp("guarded", { url, headers: { Authorization: "Bearer the-right-token" } });
    const controller = new AbortController();
    const call = host.executeTool("mcp__guarded__wait", {}, { abortSignal: controller.signal });
    await waiting.opened;
    controller.abort();
    await Promise.allSettled([call, cancelled.opened]);
    expect(await host.executeTool("mcp__guarded__hello")).toBe("Hello.");
  });

  it("is followed when its tools change", async () => {
    const { host } = await setUp();
    const { url, rename } = await start();
    await host.connectMcp("guarded", { url, headers: { Authorization: "Bearer the-right-token" } });
    rename("greet");
    await expect.poll(() => host.executeTool("mcp__guarded__greet")).toBe("Hello.");
    expect(await host.executeTool("mcp__guarded__hello")).toMatchObject({ code: "not-found" });
  });

  it("is reached through the proxy that the environment names", async () => {
    const { url } = await start();
    const job = JSON.stringify({
      config: { url: "http://mcp.invalid/mcp", headers: { Authorization: "Bearer the-right-token" } },
      tool: "hello",
    });
    const argv = ["--import", "tsx", fixture("never-disposes.ts"), job];
    const { stdout } = await promisify(execFile)(process.execPath, argv, { env: { HTTP_PROXY: new URL(url).origin } });
    expect(stdout).toBe("Hello.\n");
  });

  it("refuses in words that name the mend and never the token", async () => {
    const { host } = await setUp();
    const { url } = await start();
    await expect(host.connectMcp("guarded", { url })).rejects.toThrow(/401.*"headers"/);
    await expect(
      host.connectMcp("guarded", { url, headers: { Authorization: "Bearer a-wrong-token" } }),
    ).rejects.toThrow(/400.*Unknown: Bearer \[secret]/);
  });
});

import { once } from "node:events";
import { text } from "node:stream/consumers";
import { Client, InMemoryTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server";
import type { Legate } from "legate";
import { type ServeMcpOptions, serveMcp } from "legate/mcp";
import { describe, expect, it, onTestFinished } from "vitest";
import { latch, setUp } from "../support/fixture.ts";
import { callerOf } from "./clients.ts";
import { fixture, node } from "./servers.ts";

const researcher = { id: "researcher", description: "Researches.", instructions: "Research." };
const never = () => new Promise<string>(() => {});

async function connect(host: Legate, options: ServeMcpOptions = {}) {
  const [ours, transport] = InMemoryTransport.createLinkedPair();
  const service = await serveMcp(host, { transport, ...options });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(ours);
  return { service, client, transport: ours, call: callerOf(client) };
}

describe("what is offered", () => {
  it("is delegation, the checklist and agents; the host's own tools are for its workers alone", async () => {
    const { host } = await setUp([{ toolCalls: [{ name: "lookup" }] }, ({ lastText }) => `Found ${lastText}.`]);
    let lookups = 0;
    host.registerTool("lookup", { description: "Looks up.", inputSchema: {}, execute: () => ++lookups });
    host.registerAgentTool(researcher);
    const { client, call } = await connect(host);

    expect((await client.listTools()).tools.map(({ name }) => name).sort()).toEqual([
      "cancel_worker",
      "collect_results",
      "continue_agent",
      "delegate_each",
      "delegate_task",
      "message_worker",
      "researcher",
      "retrieve_context",
      "stop_agent",
      "tasks_create",
      "tasks_list",
      "tasks_update",
    ]);
    expect(await call("lookup")).toMatchObject({ code: "not-found" });
    expect((await call("nothing")).error).not.toContain("lookup");
    expect(await call("delegate_task")).toMatchObject({ code: "invalid-input" });

    const { content, report } = await call("researcher", { task: "Look it up" });
    expect(content).toBe("Found 1.");
    expect((await call("retrieve_context", { artifactId: report.artifactId })).content).toContain("Look it up");
  });

  it("shows one connection nothing of another's", async () => {
    const { host } = await setUp();
    const [ours, theirs] = [await connect(host), await connect(host)];
    await ours.call("tasks_create", { titles: ["Ours"] });
    const { workerId } = await ours.call("delegate_task", { task: "Ours" });

    expect((await theirs.call("tasks_list")).items).toEqual([]);
    expect(await theirs.call("collect_results", { workerId })).toMatchObject({ code: "not-found" });
    const [{ report }] = (await ours.call("collect_results")).completed;
    expect(await theirs.call("retrieve_context", { artifactId: report.artifactId })).toMatchObject({
      code: "not-found",
    });
    const [run] = await host.listRuns();
    expect(await theirs.call("continue_agent", { handle: run?.runId })).toMatchObject({ code: "not-found" });
    expect((await host.getChecklist(ours.service.sessionId)).items).toHaveLength(1);
  });

  it("counts caps for a burst of calls, and afresh after a silence", async () => {
    let skippedMs = 0;
    const after = (ms: number, callback: () => void) => {
      const timer = setTimeout(callback, Math.min(ms, 2 ** 31 - 1));
      return () => clearTimeout(timer);
    };
    const { host } = await setUp(undefined, { clock: { now: () => Date.now() + skippedMs, after } });
    host.registerAgentTool(researcher, { maxDelegationsPerTurn: 2 });
    const { call } = await connect(host);

    const burst = await Promise.all(["a", "b", "c"].map((task) => call("researcher", { task })));
    expect(burst.map(({ status, code }) => code ?? status).sort()).toEqual(["completed", "completed", "turn-cap"]);
    expect(await call("researcher", { task: "d" })).toMatchObject({ code: "turn-cap" });
    skippedMs = 61_000;
    expect(await call("researcher", { task: "d" })).toMatchObject({ status: "completed" });
  });
});

describe("a long wait", () => {
  it("for results sends progress, and returns with the worker still at work", async () => {
    const answer = latch<string>();
    const { host } = await setUp(() => answer.opened);
    const { call } = await connect(host, { maxWaitMs: 100 });
    await call("delegate_task", { task: "Slow" });
    const progress: number[] = [];
    const onprogress = (notice: { progress: number }) => progress.push(notice.progress);

    for (const waitMs of [undefined, null, "900000", 900_000])
      expect(await call("collect_results", { waitMs }, { onprogress })).toMatchObject({ timedOut: true, pending: 1 });
    expect(progress[0]).toBeGreaterThan(0);
    answer.open("At last.");
    await expect.poll(() => call("collect_results")).toMatchObject({ completed: [{ summary: "At last." }] });
  });

  it("for an agent gives a handle, and coming back gets the leg that paused meanwhile, not the next", async () => {
    const first = latch();
    const { host, server } = await setUp(async ({ step, lastText }) => {
      await first.opened;
      return step === 0 ? { text: "Next: sources.", toolCalls: [{ name: "look" }] } : `Heard: ${lastText}`;
    });
    host.registerTool("look", { description: "Looks.", inputSchema: {}, execute: () => "A clue." });
    host.registerAgentTool(researcher, { leg: { budgetToolCalls: 1 } });
    const { call } = await connect(host, { maxWaitMs: 50 });

    const { handle, ...told } = await call("researcher", { task: "Dig" });
    expect(told).toEqual({ status: "in_progress", content: expect.stringContaining("continue_agent") });
    expect(await call("continue_agent", { handle })).toEqual({ handle, ...told });
    first.open();
    await expect.poll(() => host.getRun(handle)).toMatchObject({ phase: "paused" });

    expect(await call("continue_agent", { handle })).toMatchObject({ handle, nextPlan: "Next: sources." });
    expect(server.stats).toMatchObject({ requests: 1, aborted: 0 });
    await call("continue_agent", { handle, guidance: "Go left." });
    await expect
      .poll(() => call("continue_agent", { handle }))
      .toMatchObject({ status: "completed", content: expect.stringContaining("Go left.") });
  });

  it("for an agent can be ended through that handle", async () => {
    const { host, server } = await setUp(never);
    host.registerAgentTool(researcher);
    const { call } = await connect(host, { maxWaitMs: 50 });
    const { handle } = await call("researcher", { task: "Dig" });
    await call("stop_agent", { handle });
    await expect.poll(() => call("continue_agent", { handle })).toMatchObject({ stopReason: "stopped" });
    await expect.poll(() => server.stats.active).toBe(0);
  });
});

describe("a cancelled request", () => {
  it("claims nothing, and leaves the worker running", async () => {
    const answer = latch<string>();
    const { host } = await setUp(() => answer.opened);
    const { call } = await connect(host);
    await call("delegate_task", { task: "Slow" });
    const controller = new AbortController();
    const collecting = call("collect_results", {}, { signal: controller.signal });
    await call("tasks_list");
    controller.abort();
    await expect(collecting).rejects.toThrow();

    answer.open("Kept.");
    await expect.poll(() => call("tasks_list")).toMatchObject({ delegatesReady: 1 });
    expect(await call("collect_results")).toMatchObject({ completed: [{ ok: true, summary: "Kept." }] });
  });

  it("claims nothing even when the answer was already on its way", async () => {
    const { host } = await setUp(() => "Kept.");
    const { call, transport } = await connect(host);
    await call("delegate_task", { task: "Quick" });
    const controller = new AbortController();
    const { onmessage } = transport;
    transport.onmessage = () => {
      transport.onmessage = onmessage;
      controller.abort();
    };
    await expect(call("collect_results", {}, { signal: controller.signal })).rejects.toThrow();

    await expect.poll(() => call("collect_results")).toMatchObject({ completed: [{ summary: "Kept." }] });
    expect((await call("collect_results")).completed).toEqual([]);
  });

  it("to an agent ends its worker", async () => {
    const { host, server } = await setUp(never);
    host.registerAgentTool(researcher);
    const { call } = await connect(host);
    const controller = new AbortController();
    const calling = call("researcher", { task: "Dig" }, { signal: controller.signal });
    await expect.poll(() => server.stats.active).toBe(1);
    controller.abort();
    await expect(calling).rejects.toThrow();
    await expect.poll(() => server.stats.aborted).toBe(1);
  });
});

describe("closing", () => {
  it.each(["client", "service"] as const)("from the %s's side ends that connection's runs alone", async (side) => {
    const { host, server } = await setUp(never, { capacity: 3 });
    host.registerAgentTool(researcher);
    const [ours, theirs] = [await connect(host, { maxWaitMs: 50 }), await connect(host)];
    await theirs.call("delegate_task", { task: "Theirs" });
    await ours.call("researcher", { task: "Left running" });
    await Promise.all(Array.from({ length: 120 }, (_, job) => ours.call("delegate_task", { task: `Job ${job}` })));
    await expect.poll(() => server.stats.active).toBe(3);

    const racing = Promise.allSettled([ours.call("delegate_task", { task: "Late" }), ours.call("collect_results")]);
    await ours[side].close();
    await Promise.all([ours.service.closed, racing]);
    expect((await host.listRuns({ open: true })).map(({ label }) => label)).toEqual(["Theirs"]);
    await expect.poll(() => server.stats.active).toBe(1);
  });

  it("follows the host's dispose", async () => {
    const { host } = await setUp(never);
    const { service, call } = await connect(host);
    await call("delegate_task", { task: "Slow" });
    const collecting = call("collect_results").catch((error) => error);
    await Promise.all([host.dispose(), service.closed]);
    expect(await collecting).toBeInstanceOf(Error);
  });
});

it("gives a handle for a slow delegate_each, with which to wait again or to stop it", async () => {
  const ready = latch();
  const { host } = await setUp(({ task }) => (task.includes("Endless") ? never() : ready.opened.then(() => "Done.")));
  const { call } = await connect(host, { maxWaitMs: 50 });
  const slow = await call("delegate_each", { task: "Slow", items: ["a", "b"] });
  expect(slow.status).toBe("in_progress");
  ready.open();
  await expect
    .poll(async () => JSON.stringify(await call("continue_agent", { handle: slow.handle })))
    .toMatch(/Done.*Done/);

  const { handle } = await call("delegate_each", { task: "Endless", items: ["a"] });
  await call("stop_agent", { handle });
  await expect.poll(() => host.listRuns({ open: true })).toEqual([]);
});

it("serves an HTTP session, and ends its workers when the client ends that", async () => {
  const { host } = await setUp(({ task }) => (task === "Quick" ? "Done." : never()));
  const transport = new WebStandardStreamableHTTPServerTransport({ sessionIdGenerator: () => "one" });
  const { closed } = await serveMcp(host, { transport });
  const ours = new StreamableHTTPClientTransport(new URL("http://127.0.0.1/mcp"), {
    fetch: (url, init) => transport.handleRequest(new Request(url, init)),
  });
  const client = new Client({ name: "test", version: "1" });
  onTestFinished(() => client.close());
  await client.connect(ours);
  const call = callerOf(client);

  for (const task of ["Slow", "Quick"]) await call("delegate_task", { task });
  expect(await call("collect_results")).toMatchObject({ completed: [{ summary: "Done." }], pending: 1 });
  await ours.terminateSession();
  await closed;
  expect(await host.listRuns({ open: true })).toEqual([]);
});

it.each(["legacy", "auto"] as const)("serves a %s client over stdio, and exits when it leaves", async (mode) => {
  const { server } = await setUp(({ task }) => (task === "Quick" ? "Done." : never()));
  const transport = new StdioClientTransport({
    ...node("--import", "tsx", fixture("stdio-host.ts")),
    env: { OPENAI_BASE_URL: server.baseURL, LEGATE_MODEL: "openai/model" },
    stderr: "pipe",
  });
  const errors = text(transport.stderr as never);
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  onTestFinished(() => client.close());
  await client.connect(transport);
  const call = callerOf(client);

  expect(client.getProtocolEra()).toBe(mode === "auto" ? "modern" : "legacy");
  expect((await client.listTools()).tools).toHaveLength(11);
  for (const task of ["Slow", "Quick"]) await call("delegate_task", { task });
  expect(await call("collect_results")).toMatchObject({ completed: [{ summary: "Done." }], pending: 1 });

  const long =
    '{"jsonrpc":"2.0","id":"long","method":"tools/call","params":{"name":"tasks_create","arguments":{"titles":[1234567890123456789]}}}';
  if (mode === "legacy") {
    Reflect.get(transport, "_process").stdin.write(`${long}\n`);
    await expect.poll(async () => JSON.stringify(await call("tasks_list"))).toContain("1234567890123456789");
  }

  // The client's own close would signal a server that is slow to leave.
  const child = Reflect.get(transport, "_process");
  child.stdin.end();
  expect(await once(child, "exit")).toEqual([0, null]);
  expect(await errors).toBe("closed\n");
});

import type { ToolDefinition } from "legate";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { addTool, calls, scout } from "../support/agents.ts";
import { latch, setUp } from "../support/fixture.ts";

// Vitest fails the run on an unhandled rejection, so every test here also shows that there is none.

async function callOnce(tool: Partial<ToolDefinition>) {
  const { host, server } = await setUp([{ toolCalls: [{ name: "odd" }, { name: "fine" }] }, "Done"]);
  host.registerTool("odd", { description: "Odd.", inputSchema: { type: "object" }, execute() {}, ...tool });
  addTool(host, "fine", () => "fine");
  const result = await host.runIsolatedAgent(scout, "Go");

  expect(result).toMatchObject({ status: "completed", toolExecutions: [{}, { resultText: "fine" }] });
  const report = await host.readArtifact(result.report.artifactId);
  expect(report).toContain(result.toolExecutions[0]?.resultText);
  return server.requests[1]?.toolResults[0];
}

function raise(thrown: unknown): never {
  throw thrown;
}

const cycle: Record<string, unknown> = { name: "loop" };
cycle.self = cycle;

describe("a tool that throws", () => {
  it.each<[string, unknown, string]>([
    ["an error", new TypeError("No such shelf"), "No such shelf"],
    ["a string", "No such shelf", "No such shelf"],
    ["an object", { status: 404 }, "404"],
    ["undefined", undefined, "undefined"],
    ["null", null, "null"],
    ["a symbol", Symbol("odd"), "odd"],
    ["a cycle", cycle, "loop"],
    ["an object with no prototype", Object.create(null), "null prototype"],
    ["an error whose message is no text", Object.assign(new Error(), { message: { shelf: 7 } }), "shelf"],
    ["an abort of its own", new DOMException("Timed out", "AbortError"), "Timed out"],
    ["a megabyte", "x".repeat(1_000_000), "x…"],
  ])("%s gives the model a failure to work round", async (_what, thrown, words) => {
    const told = await callOnce({ execute: () => raise(thrown) });
    expect(told?.json).toMatchObject({ isError: true, code: "failed", error: expect.stringContaining(words) });
    expect(told?.text.length).toBeLessThan(4300);
  });

  it.each<[string, Partial<ToolDefinition>]>([
    ["needsApproval", { needsApproval: () => raise("Oops") }],
    ["claims", { claims: () => raise("Oops") }],
    ["schema", { inputSchema: z.object({}).refine(() => raise("Oops")) }],
  ])("in its %s does too", async (_where, tool) => {
    expect((await callOnce(tool))?.json).toMatchObject({ isError: true, error: expect.stringContaining("Oops") });
  });
});

describe("a tool that returns", () => {
  it.each<[string, unknown, string]>([
    ["undefined", undefined, "(no output)"],
    ["an empty string", "", "(no output)"],
    ["a function", () => {}, "(no output)"],
    ["zero", 0, "0"],
    ["false", false, "false"],
    ["a BigInt", { id: 12345678901234567890n }, "12345678901234567890"],
    ["a cycle", cycle, "loop"],
    ["NUL bytes", "a\0b", "a\0b"],
    ["half a character", "a\ud83d", "a\ufffd"],
    ["a map", new Map([["a", 1]]), '[["a",1]]'],
    ["a set and an error within", { ids: new Set([7]), cause: new Error("Oops") }, '{"ids":[7],"cause":"Error: Oops"}'],
    ["a failing toJSON", { size: 7, toJSON: () => raise("Oops") }, "size: 7"],
    ["nesting 100,000 deep", Array.from({ length: 100_000 }).reduce((inner) => [inner], []), "[ [ ["],
  ])("%s is read by the model", async (_what, value, text) => {
    expect((await callOnce({ execute: () => value }))?.text).toContain(text);
  });

  it("a value that cannot be read at all has failed", async () => {
    const value = new Proxy({}, { get: (_target, key) => (key === "then" ? undefined : raise(new Error("Closed"))) });
    expect((await callOnce({ execute: () => value }))?.json).toMatchObject({ code: "failed" });
  });
});

describe("a tool that never returns, and ignores its signal", () => {
  async function setUpStuck() {
    const made = await setUp(({ task }) => (task === "Next" ? "Done" : calls("stuck")), { capacity: 1 });
    const begun = latch<{ signal: AbortSignal; reject(error: Error): void }>();
    addTool(
      made.host,
      "stuck",
      (_input, { abortSignal: signal }) => new Promise((_resolve, reject) => begun.open({ signal, reject })),
    );
    return { ...made, begun: begun.opened };
  }

  it("does not stop a cancellation from settling its worker and freeing its slot", async () => {
    const { host, server, begun } = await setUpStuck();
    await host.spawnDelegate({ task: "Go" });
    const { signal, reject } = await begun;
    expect(await host.cancelDelegates()).toBe(1);

    expect(signal.aborted).toBe(true);
    const { completed } = await host.collectDelegates({ waitMs: 0 });
    expect(completed).toMatchObject([
      { ok: false, stopReason: "aborted", summary: expect.stringContaining("interrupted") },
    ]);
    reject(new Error("Too late"));
    expect(await host.runIsolatedAgent(scout, "Next")).toMatchObject({ status: "completed" });
    expect(server.stats.requests).toBe(2);
  });

  it("is left behind at the time limit", async () => {
    const { host } = await setUpStuck();
    const result = await host.runIsolatedAgent(scout, "Go", { overrides: { turnTimeoutMs: 200 } });
    expect(result.stopReason).toBe("time-limit");
  });

  it("is left behind by dispose", async () => {
    const { host, begun } = await setUpStuck();
    const turn = host.generate("Go");
    await begun;
    await host.dispose();
    expect(await turn).toMatchObject({ stopReason: "aborted" });
  });
});

import type { Extraction, IsolatedRunOptions } from "legate";
import type { Reply, Script } from "legate/testing";
import { describe, expect, expectTypeOf, it } from "vitest";
import { z } from "zod";
import { addTool, calls, scout } from "../support/agents.ts";
import { latch, setUp } from "../support/fixture.ts";

const schema = z.object({ culprit: z.string(), clues: z.number().min(1) });
const data = { culprit: "butler", clues: 2 };
const json = JSON.stringify(data);
const refused = { error: { status: 400, message: "Bad request" } };

async function extract(script: Script, settings?: Omit<Extraction, "schema">, options?: IsolatedRunOptions) {
  const { host, server } = await setUp(script);
  addTool(host, "look", () => "muddy boots");
  const result = await host.runIsolatedAgent({ ...scout, extraction: { schema, ...settings } }, "Who did it?", options);
  server.assertDone();
  return { host, server, result };
}

describe("an answer that fits", () => {
  it.each([
    ["bare", json],
    ["in a fence", `Here it is:\n\`\`\`json\n${json}\n\`\`\`\nAnything else?`],
    ["in prose, after an example", `Given {"culprit":"x"} as a start [1], I conclude ${json}.`],
    ["loosely spelt", "{culprit: 'butler', clues: 2,}"],
  ])("%s costs no further call", async (_form, answer) => {
    const { result, server } = await extract([answer]);
    expect(result).toMatchObject({ status: "completed", data, usage: { requests: 1 } });
    expect(result).not.toHaveProperty("extractionError");
    expect(server.requests[0]?.system).toContain('"culprit"');
    expectTypeOf(result.data).toEqualTypeOf<typeof data | undefined>();
  });

  it("is the schema's output, after its transforms", async () => {
    const { host } = await setUp(['{"at":"2020-01-02"}']);
    const dated = z.object({ at: z.string().transform((at) => new Date(at)) });
    const result = await host.runIsolatedAgent({ ...scout, extraction: { schema: dated } }, "When?");
    expect(result.data).toEqual({ at: new Date("2020-01-02") });
  });

  it("reaches a supervisor, a collector and the report, by a JSON Schema too", async () => {
    const { host, server } = await setUp([calls("scout", { task: "Who?" }), json, "Summary", json]);
    host.registerAgentTool({ ...scout, extraction: { schema: { type: "object", required: ["culprit"] } } });
    await host.generate("Go");
    expect(server.requests[2]?.toolResults[0]?.json).toMatchObject({ status: "completed", data });

    await host.spawnDelegate({ task: "Who?", agent: "scout" });
    const [outcome] = (await host.collectDelegates()).completed;
    expect(outcome).toMatchObject({ ok: true, data });
    expect(await host.readArtifact(outcome?.report.artifactId as string)).toContain('"culprit": "butler"');
  });
});

describe("a pass over the evidence", () => {
  it("has no tools, and sees the task, the results and the worker's words", async () => {
    const { result, server } = await extract([calls("look"), "It was the butler.", json]);
    expect(result).toMatchObject({ status: "completed", content: "It was the butler.", data, usage: { requests: 3 } });
    expect(server.requests[2]).toMatchObject({
      tools: [],
      task: expect.stringMatching(/Who did it\?.*muddy boots.*It was the butler/s),
    });
  });

  it("is asked again with the validation errors", async () => {
    const { result, server } = await extract(["Prose", '{"culprit":"butler","clues":0}', "", json]);
    expect(result).toMatchObject({ status: "completed", data });
    expect(server.requests[2]?.lastText).toContain("clues");
  });

  it.each([
    [undefined, 3],
    [0, 1],
  ])("with maxRetries %s is made %i times, and then there is no data", async (maxRetries, passes) => {
    const { result } = await extract(Array(passes + 1).fill('{"culprit":"butler"}'), { maxRetries });
    expect(result).toMatchObject({ status: "partial", extractionError: expect.stringContaining("clues") });
    expect(result).not.toHaveProperty("data");
  });

  it("never completes JSON that was cut off", async () => {
    const cut: Reply = { text: '{"culprit":"butler","clues":2', finishReason: "length" };
    const { result } = await extract([cut, cut], { maxRetries: 0 });
    expect([result.status, result.data]).toEqual(["partial", undefined]);
  });

  it("saves the work of a run that its provider or its step cap ended", async () => {
    const failed = await extract([calls("look"), refused, json]);
    const capped = await extract([calls("look"), json], {}, { overrides: { maxSteps: 1 } });
    expect([failed.result, capped.result]).toMatchObject([
      { status: "partial", stopReason: "provider-error", data, error: expect.stringContaining("Bad request") },
      { status: "partial", stopReason: "step-cap", data },
    ]);
  });

  it("saves the work of a run whose time was up", async () => {
    const turnTimeoutMs = 777_000;
    const timeUp = latch();
    const after = (ms: number, callback: () => void) => {
      // The limit counts from the grant of the slot, which may be a moment ago.
      if (ms > turnTimeoutMs - 60_000 && ms <= turnTimeoutMs) void timeUp.opened.then(callback);
      const timer = setTimeout(callback, ms).unref();
      return () => clearTimeout(timer);
    };
    const hang = () => {
      timeUp.open();
      return latch<Reply>().opened;
    };
    const { host } = await setUp([calls("look"), hang, json], { clock: { now: Date.now, after } });
    addTool(host, "look", () => "muddy boots");
    const result = await host.runIsolatedAgent({ ...scout, extraction: { schema } }, "Go", {
      overrides: { turnTimeoutMs },
    });
    expect(result).toMatchObject({ status: "partial", stopReason: "time-limit", data });
  });

  it("is not made with no evidence, so nothing is invented", async () => {
    expect((await extract(["", ""])).result).toMatchObject({
      status: "insufficient_data",
      extractionError: "The run left no evidence.",
    });
    expect((await extract([refused])).result).toMatchObject({ status: "error", usage: { requests: 1 } });
  });

  it("is retried like any call, and gives the provider's words if it fails", async () => {
    const { result } = await extract(["Prose", { error: { status: 503 } }, refused]);
    expect(result).toMatchObject({ status: "partial", extractionError: expect.stringContaining("Bad request") });
  });

  it("ends at its timeout", async () => {
    const { result } = await extract(({ tools }) => (tools.length ? "Prose" : latch<Reply>().opened), {
      timeoutMs: 50,
    });
    expect(result).toMatchObject({
      status: "partial",
      content: "Prose",
      extractionError: "Extraction took over 50 ms.",
    });
  });

  it("ends on an abort", async () => {
    const controller = new AbortController();
    const hang = () => {
      controller.abort();
      return latch<Reply>().opened;
    };
    const { result } = await extract(["Prose", hang], {}, { abortSignal: controller.signal });
    expect(result).toMatchObject({ status: "partial", stopReason: "aborted" });
  });

  it("waits for a larger budget if this one cannot pay for it", async () => {
    const { host, result } = await extract(
      ({ step }) => (step === 0 ? "Prose" : json),
      {},
      { budget: { maxRequests: 1 } },
    );
    expect(result).toMatchObject({ status: "in_progress", stopReason: "budget", content: "Prose" });
    const done = await host.continueAgent(result.handle as string, undefined, { budget: { maxRequests: 5 } });
    expect(done).toMatchObject({ status: "completed", data });
  });

  it("fits a window that the host does not know", async () => {
    const { host } = await setUp(
      ({ tools, step }) => (tools.length === 0 ? json : step < 6 ? calls("look", { step }) : "Prose"),
      { server: { contextWindow: 4000 } },
    );
    addTool(host, "look", ({ step }) => `clue ${step} `.repeat(1000));
    const result = await host.runIsolatedAgent({ ...scout, extraction: { schema } }, "Who did it?");
    expect(result).toMatchObject({ status: "completed", data });
  });
});

import { once } from "node:events";
import { type Reply, type Script, type ScriptOptions, scriptedModel, startChatServer } from "legate/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { type Message, textIn, textParts } from "../core/messages.ts";
import type { ModelRequest } from "../core/model.ts";
import { ModelResolver } from "../models/resolver.ts";

const user = (text: string): Message => ({ role: "user", content: textParts(text) });
const result = (callId: string, text = "done", isError = false): Message => ({
  role: "tool",
  callId,
  toolName: "look",
  content: textParts(text),
  isError,
});
const calling = (...ids: string[]): Message => ({
  role: "assistant",
  text: "",
  toolCalls: ids.map((id) => ({ id, name: "look", arguments: "{}" })),
});
const tools = [{ name: "look", description: "Looks.", parameters: { type: "object", properties: {} } }];

describe.each([
  ["scriptedModel", false],
  ["scriptedModel", true],
  ["startChatServer", false],
  ["startChatServer", true],
])("%s, streamed: %s", (kind, stream) => {
  /** The scripted side, and Legate's own client for it. */
  async function play(script?: Script, options?: ScriptOptions) {
    const fake = kind === "scriptedModel" ? scriptedModel(script, options) : await startChatServer(script, options);
    const hostOptions = "hostOptions" in fake ? fake.hostOptions : { model: fake, providers: {} };
    const resolver = new ModelResolver(hostOptions);
    onTestFinished(async () => {
      await resolver.close();
      if ("close" in fake) await fake.close();
    });
    const deltas: string[] = [];
    const call = (request: Partial<ModelRequest> = {}) =>
      resolver.resolve(hostOptions.model).call({
        system: undefined,
        messages: [user("Hello, world")],
        tools: [],
        stallTimeoutMs: 60_000,
        signal: new AbortController().signal,
        ...(stream && { stream, onDelta: (_: string, text: string) => deltas.push(text) }),
        ...request,
      });
    return { ...fake, call, deltas };
  }

  it("says that it is scripted when it has no script", async () => {
    const { call } = await play();
    expect((await call()).message.text).toMatch(/scripted/);
  });

  it("gives the replies in order, and counts four bytes to a token", async () => {
    const { call, stats, assertDone } = await play([
      "12345678é",
      ({ task }) => ({ toolCalls: [{ name: "look", input: { task } }] }),
    ]);
    expect(await call()).toMatchObject({
      message: { text: "12345678é" },
      finishReason: "stop",
      usage: { input: 3, output: 3 },
    });
    expect(assertDone).toThrow(/Only 1 of the script's 2/);
    expect((await call()).message.toolCalls).toEqual([
      { id: "call_1", name: "look", arguments: '{"task":"Hello, world"}' },
    ]);
    expect(stats).toEqual({
      requests: 2,
      inputTokens: 6,
      outputTokens: 10,
      active: 0,
      maxActive: 1,
      aborted: 0,
      refused: [],
    });
    expect(assertDone).not.toThrow();
  });

  it("fails a request that the script did not expect", async () => {
    const { call, assertDone } = await play([]);
    await expect(call()).rejects.toMatchObject({
      fault: "fatal",
      message: expect.stringMatching(/Unexpected request 1.*Hello/),
    });
    expect(assertDone).toThrow(/Unexpected request 1/);
  });

  it.each<[() => unknown, RegExp]>([
    [() => Promise.reject(new Error("Wrong turn")), /Wrong turn/],
    [() => undefined, /gave undefined/],
    [() => ({ tool_calls: [] }), /no field "tool_calls"/],
    [() => ({ fault: "hang" }), /"stall", "reset" or "truncate"/],
  ])("reports a slip in the script: %#", async (script, words) => {
    const { call, assertDone } = await play(script as Script);
    await expect(call()).rejects.toThrow(words);
    expect(assertDone).toThrow(words);
  });

  it("shows a request's files and settings, and reports a cache write and a cost", async () => {
    const { call, requests } = await play([{ text: "ok", usage: { input: 50, cacheWrite: 40, costUsd: 0.25 } }]);
    const file = { type: "file", id: "file_1", mediaType: "application/pdf", name: "a.pdf", bytes: 4 } as const;
    const settings = { reasoning: "high", toolChoice: { type: "tool", toolName: "look" } } as const;
    const reply = await call({
      ...settings,
      tools,
      messages: [{ role: "user", content: [...textParts("Read"), file] }],
      readFile: async () => btoa("%PDF"),
      providerOptions: { scripted: { seed: 7 }, other: { seed: 8 } },
    });
    expect(reply).toMatchObject({ usage: { cacheWrite: 40 }, costUsd: 0.25 });
    expect(requests[0]).toMatchObject({
      ...settings,
      task: "Read\n[File file_1: a.pdf]",
      providerOptions: { seed: 7 },
    });
    expect(requests[0]?.files).toEqual([
      { id: "file_1", mediaType: file.mediaType, name: "a.pdf", data: Buffer.from("%PDF") },
    ]);
  });

  it("describes the request", async () => {
    const { call, requests } = await play();
    const refusal = '{"isError":true,"code":"denied"}';
    const messages = [
      user("Go"),
      calling("a"),
      result("a"),
      calling("b", "c"),
      result("b"),
      result("c", refusal, true),
      user("Hurry"),
    ];
    await call({ system: "Be brief.", messages, tools, forbidTools: true, maxOutputTokens: 99 });
    expect(requests).toEqual([
      {
        model: "model",
        system: "Be brief.",
        task: "Go",
        step: 2,
        messages: messages.map((message) => ({ ...message, content: undefined, text: textIn(message) })),
        files: [],
        tools: ["look"],
        toolResults: [
          { toolName: "look", text: "done" },
          { toolName: "look", text: refusal, isError: true, json: { isError: true, code: "denied" } },
        ],
        lastText: "Hurry",
        stream,
        maxOutputTokens: 99,
        forbidTools: true,
        toolChoice: "none",
        providerOptions: {},
        body: expect.any(Object),
        signal: expect.objectContaining({ aborted: false }),
      },
    ]);
  });

  it("streams in chunks that split no character", async () => {
    const { call, deltas } = await play([{ text: "a😀😀b", chunkChars: 2, chunkDelayMs: 1 }]);
    expect((await call()).message.text).toBe("a😀😀b");
    expect(deltas).toEqual(stream ? ["a", "😀", "😀", "b"] : []);
  });

  it("cuts the output at the cap", async () => {
    const look = { name: "look", input: { path: "a/long/path" } };
    const { call } = await play([
      "abc😀😀😀",
      { toolCalls: [look, look] },
      { text: "abcdefgh", usage: { output: 4 } },
      "12345678",
    ]);
    const cut = (message: object) => ({ message, finishReason: "length", usage: { output: 2 } });
    expect(await call({ maxOutputTokens: 2 })).toMatchObject(cut({ text: "abc😀" }));
    expect(await call({ maxOutputTokens: 2 })).toMatchObject(cut({ toolCalls: [{ arguments: '{"pa' }] }));
    expect(await call({ maxOutputTokens: 2 })).toMatchObject(cut({ text: "abcd" }));
    expect(await call({ maxOutputTokens: 2 })).toMatchObject({ finishReason: "stop" });
  });

  it("reports the usage and the finish that the script gives", async () => {
    const usage = { input: 100, output: 7, cachedInput: 60 };
    const { call } = await play([
      { text: "a", usage, finishReason: "content-filter" },
      { text: "a", usage: null },
    ]);
    expect(await call()).toMatchObject({ usage, finishReason: "content-filter" });
    expect((await call()).usage).toBeUndefined();
  });

  it("overflows its context window without using up a reply", async () => {
    const { call } = await play(["Fits."], { contextWindow: 10 });
    await expect(call({ messages: [user("x".repeat(41))] })).rejects.toMatchObject({ fault: "overflow" });
    await expect(call({ maxOutputTokens: 8 })).rejects.toThrow(/3 in the messages, 8 in the completion/);
    expect((await call({ maxOutputTokens: 7 })).message.text).toBe("Fits.");
  });

  it.each<[Reply, object]>([
    [{ error: { status: 429, retryAfterMs: 250 } }, { fault: "rate-limit", retryAfterMs: 250 }],
    [{ error: { status: 503, message: "Down" } }, { fault: "unavailable", message: expect.stringContaining("Down") }],
    [{ error: { status: 429, code: "insufficient_quota" } }, { fault: "quota" }],
    [{ fault: "reset" }, { fault: "broken" }],
    [{ fault: "truncate" }, { fault: "broken" }],
  ])("fails as a provider does: %j", async (reply, error) => {
    const { call, stats, assertDone } = await play([reply]);
    await expect(call()).rejects.toMatchObject(error);
    expect(stats).toMatchObject({ requests: 1, active: 0, aborted: 0, inputTokens: 0, outputTokens: 0 });
    assertDone();
  });

  it.each<[string, Script, string]>([
    ["a stall", [{ fault: "stall" }], "Go"],
    ["a held reply", () => new Promise(() => {}), "Go"],
    ["a delay", [{ text: "Late.", delayMs: 1e9 }], "Go"],
    ["a delay in the task", ["Late."], "Go DELAY:99999999999"],
  ])("keeps the request open during %s, and notices the client leave", async (_, script, task) => {
    const { call, stats, requests } = await play(script);
    const controller = new AbortController();
    const reply = call({ messages: [user(task)], signal: controller.signal });
    await expect.poll(() => stats.active).toBe(1);
    const left = once(requests[0]?.signal as AbortSignal, "abort");
    controller.abort();
    await Promise.all([left, expect(reply).rejects.toBeDefined()]);
    expect(stats).toMatchObject({ active: 0, aborted: 1, outputTokens: 0 });
  });

  it("answers a task after its DELAY", async () => {
    const { call } = await play(() => "Done.");
    const started = performance.now();
    await call({ messages: [user("DELAY:100")] });
    expect(performance.now() - started).toBeGreaterThan(95);
  });

  it.each([
    [{ reasoning: "Hmm." }, /reasoning content/],
    [{ thoughtSignature: "c2ln" }, /thought signature/],
  ])("wants %j back", async (fields, words) => {
    const { call, stats } = await play([{ ...fields, toolCalls: [{ name: "look" }] }, "Done."]);
    const { message } = await call({ tools });
    const withReply = (reply: Message) => call({ tools, messages: [user("Hello, world"), reply, result("call_1")] });
    await expect(withReply({ ...message, replay: undefined })).rejects.toThrow(words);
    expect((await withReply(message)).message.text).toBe("Done.");
    expect(stats.refused).toHaveLength(1);
  });

  it("tells apart conversations that got the same call id", async () => {
    const toolCalls = [{ name: "look", id: "same" }];
    const { call, assertDone } = await play([
      { toolCalls, reasoning: "One." },
      { toolCalls, reasoning: "Two." },
      "A",
      "B",
    ]);
    for (const { message } of [await call(), await call()]) {
      await call({ messages: [user("Hello, world"), message, result("same")] });
    }
    expect(assertDone).not.toThrow();
  });

  it("refuses a call that has no result, and remembers why", async () => {
    const { call, assertDone } = await play();
    await expect(call({ messages: [user("Go"), calling("a")] })).rejects.toThrow(/has no result/);
    expect(assertDone).toThrow(/has no result/);
  });

  it("holds hundreds of requests at once, and records none when told not to", async () => {
    const gate = new EventTarget();
    const opened = once(gate, "open");
    const { call, stats, requests } = await play(() => opened.then(() => "Done."), { record: false });
    const replies = Promise.all(Array.from({ length: 300 }, () => call()));
    await expect.poll(() => stats.active).toBe(300);
    gate.dispatchEvent(new Event("open"));
    await replies;
    expect(stats).toMatchObject({ requests: 300, maxActive: 300, active: 0, outputTokens: 600 });
    expect(requests).toEqual([]);
  });
});

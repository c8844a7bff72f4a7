import fc from "fast-check";
import { describe, expect, it } from "vitest";
import {
  ask,
  chunk,
  completion,
  events,
  failure,
  listen,
  loopback,
  send,
  streamed,
  trickle,
} from "../../../test/support/loopback.ts";

const modelSaying = async (body: unknown) => (await loopback((response) => send(response, body))).model;
const piece = (index: number | undefined, id: string | undefined, name: string | undefined, text: unknown) =>
  chunk({ tool_calls: [{ index, id, function: { name, arguments: text } }] });

it("assembles any reply, in any server's habits, however its bytes are cut", async () => {
  const server = await loopback();
  const text = fc.string({ unit: fc.constantFrom("a", " ", "é", "😀", "\n", '"', "\\", "{", "}", "data: ") });
  const reply = fc.record({
    text,
    reasoning: text,
    calls: fc.array(
      fc.record({
        name: fc.constantFrom("read", "list"),
        input: fc.dictionary(text, fc.oneof(text, fc.record({ text })), { minKeys: 1, maxKeys: 2 }),
      }),
      { maxLength: 4 },
    ),
  });
  const habits = fc.record({
    index: fc.constantFrom("counted", "zero", "absent"),
    id: fc.constantFrom("unique", "repeated", "absent"),
    echoes: fc.boolean(),
    emptyOpening: fc.boolean(),
    done: fc.boolean(),
    newline: fc.constantFrom("\n", "\r\n"),
    pieceChars: fc.integer({ min: 1, max: 30 }),
    cuts: fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1 }),
  });

  await fc.assert(
    fc.asyncProperty(reply, habits, async ({ text, reasoning, calls }, habit) => {
      // This cuts between the halves of a surrogate pair too.
      const pieces = (whole: string) => whole.match(new RegExp(`[^]{1,${habit.pieceChars}}`, "g")) ?? [];
      const data = [
        ...pieces(reasoning).map((reasoning_content) => chunk({ reasoning_content, content: null })),
        ...pieces(text).map((content) => chunk({ content, tool_calls: null })),
        ...calls.flatMap(({ name, input }, position) => {
          const index = { counted: position, zero: 0, absent: undefined }[habit.index];
          const id = { unique: `c${position}`, repeated: "c", absent: undefined }[habit.id];
          return [...(habit.emptyOpening ? [""] : []), ...pieces(JSON.stringify(input))].map((part, at) =>
            at === 0 || habit.echoes ? piece(index, id, name, part) : piece(index, undefined, undefined, part),
          );
        }),
        chunk({}, "stop"),
        { choices: [], usage: { prompt_tokens: 3, completion_tokens: 4 } },
        ...(habit.done ? ["[DONE]"] : []),
      ];
      server.handler = (response) =>
        trickle(response, `: hello\n\n${events(...data)}`.replaceAll("\n", habit.newline), habit.cuts);

      const { message, heard, usage } = await listen(server.model);
      expect([message.text, heard, usage]).toEqual([
        text,
        { text, reasoning },
        { input: 3, output: 4, cachedInput: 0 },
      ]);
      expect(message.toolCalls.map((call) => [call.name, call.arguments])).toEqual(
        calls.map(({ name, input }) => [name, JSON.stringify(input)]),
      );
      expect(new Set(message.toolCalls.map(({ id }) => id).filter(Boolean)).size).toBe(calls.length);
    }),
    { seed: 11, numRuns: 300 },
  );
});

describe("tool calls", () => {
  it.each([
    [
      "interleaved",
      [piece(0, "a", "f", '{"x"'), piece(1, "b", "f", '{"y"'), piece(0, "", "", ":1}"), piece(1, "", "", ":2}")],
      ['{"x":1}', '{"y":2}'],
    ],
    ["with arguments as objects", [piece(0, "a", "f", { x: 1 }), piece(0, "b", "f", null)], ['{"x":1}', ""]],
    ["opened with empty braces", [piece(0, "a", "f", "{}"), piece(0, undefined, undefined, '{"x":1}')], ['{"x":1}']],
    ["named once more at the end", [piece(0, "a", "f", '{"x":1}'), piece(0, "a", "f", "")], ['{"x":1}']],
    ["with a new id on every piece", [piece(0, "a", "f", '{"x"'), piece(0, "b", undefined, ":1}")], ['{"x":1}']],
    ["alike, with no ids and no arguments", [piece(0, "", "f", ""), piece(0, "", "f", "")], ["", ""]],
    [
      "alike, after one that is malformed",
      [piece(0, "a", "f", '{"x":'), piece(0, "a", "f", ""), piece(0, "", "", "{}")],
      ['{"x":', "{}"],
    ],
    ["cut off, and left so", [piece(0, "a", "f", '{"x":')], ['{"x":']],
  ])("are read when %s", async (_, pieces, expected) => {
    const { message } = await listen(await modelSaying(events(...pieces, chunk({}, "tool_calls"))));
    expect(message.toolCalls.map((call) => call.arguments)).toEqual(expected);
  });

  it("get ids of their own when they come whole with none, or the same", async () => {
    const tool_calls = ["a", "a", undefined, ""].map((id) => ({
      id,
      index: 0,
      function: { name: "f", arguments: "" },
    }));
    const ids = (await ask(await modelSaying(completion({ tool_calls })))).message.toolCalls.map(({ id }) => id);
    expect(ids).toEqual(["a", ...Array(3).fill(expect.stringMatching(/^[a-z\d]{9}$/i))]);
    expect(new Set(ids).size).toBe(4);
  });
});

describe("replies", () => {
  it.each([
    [
      completion({ content: [{ type: "text", text: "a" }, { type: "image_url" }, { type: "text", text: "b" }] }),
      "ab",
      "stop",
    ],
    [completion({ content: null, refusal: "No." }), "No.", "content-filter"],
    [completion({ content: null }, "content_filter"), "", "content-filter"],
    [completion({ content: "a" }, "length"), "a", "length"],
    [completion({ content: "a" }, "model_length"), "a", "length"],
    [`\n \n${JSON.stringify(completion({ content: "a" }, null))}`, "a", "stop"],
  ])("reads %j, whether or not a stream was asked for", async (body, text, finishReason) => {
    const model = await modelSaying(body);
    expect(await ask(model)).toMatchObject({ message: { text }, finishReason });
    expect(await listen(model)).toMatchObject({ message: { text }, finishReason, heard: { text } });
  });

  it.each([
    ["[DONE] but no finish reason", events(chunk({ content: "a" }), "[DONE]")],
    ["no blank line at its end", events(chunk({ content: "a" }, "stop")).trimEnd()],
    ["keep-alive events", events("ping", {}, chunk({ content: "a" }, "stop"))],
  ])("takes a stream with %s", async (_, body) => {
    expect(await ask(await modelSaying(body), streamed)).toEqual({
      message: { role: "assistant", text: "a", toolCalls: [] },
      finishReason: "stop",
    });
  });

  it.each([
    ["broken", events("[DONE]")],
    ["broken", events(chunk({ content: "a" }), chunk({}, "insufficient_system_resource"), "[DONE]")],
    ["broken", events({ choices: [{ delta: {}, finish_reason: "error", error: { code: 502, message: "Gone" } }] })],
    ["broken", "event: error\ndata: out of memory\n\n"],
    ["broken", { choices: [] }],
    ["broken", '{"choices":[{"mess'],
    ["overflow", 'error: {"code":400,"message":"the request exceeds the available context size"}\n\n'],
    ["fatal", events({ object: "error", message: "Bad", type: "BadRequestError", code: 400 })],
    ["fatal", { models: [] }],
    ["fatal", completion({ tool_calls: 5 })],
  ])("is %s on %j", async (fault, body) => {
    expect((await failure(ask(await modelSaying(body), streamed))).fault).toBe(fault);
  });

  it.each([
    [
      { prompt_tokens: 10, completion_tokens: 2, total_tokens: 50 },
      { input: 10, output: 40, cachedInput: 0 },
    ],
    [
      { prompt_tokens: 10, completion_tokens: 2, prompt_cache_hit_tokens: 8 },
      { input: 10, output: 2, cachedInput: 8 },
    ],
    [
      { prompt_tokens: 10, completion_tokens: -2, prompt_tokens_details: { cached_tokens: 3, cache_write_tokens: 99 } },
      { input: 10, output: 0, cachedInput: 3, cacheWrite: 7 },
    ],
    [{ prompt_tokens: 0, completion_tokens: null }, undefined],
  ])("counts the usage %j", async (usage, expected) => {
    expect((await ask(await modelSaying(completion({ content: "a" }, "stop", usage)))).usage).toEqual(expected);
  });
});

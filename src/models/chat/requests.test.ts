import { describe, expect, it } from "vitest";
import {
  ask,
  chunk,
  completion,
  events,
  failure,
  historyAfter,
  type Json,
  listen,
  loopback,
  send,
  streamed,
  user,
  weather,
} from "../../../test/support/loopback.ts";
import type { AssistantMessage } from "../../core/messages.ts";

const calling = (text: string, name = "weather"): AssistantMessage => ({
  role: "assistant",
  text: "",
  toolCalls: [{ id: "call_1", name, arguments: text }],
});

describe("a request", () => {
  it("holds only what was asked for", async () => {
    const server = await loopback();
    await ask(server.model, { forbidTools: true });
    expect(server.sent).toEqual({ model: "m", messages: [{ role: "user", content: "Hello" }] });

    await ask(server.model, {
      system: "Be brief.",
      messages: historyAfter(calling("{}")),
      tools: weather,
      forbidTools: true,
      maxOutputTokens: 9,
      temperature: 0,
      ...streamed,
    });
    expect(server.sent).toEqual({
      model: "m",
      messages: [
        { role: "system", content: "Be brief." },
        { role: "user", content: "Hello" },
        {
          role: "assistant",
          content: null,
          tool_calls: [{ id: "call_1", type: "function", function: { name: "weather", arguments: "{}" } }],
        },
        { role: "tool", tool_call_id: "call_1", content: "done" },
      ],
      tools: [{ type: "function", function: weather[0] }],
      tool_choice: "none",
      max_tokens: 9,
      temperature: 0,
      stream: true,
      stream_options: { include_usage: true },
    });
  });

  it.each([
    ['{ "a": 1 }', '{ "a": 1 }'],
    ["", "{}"],
    ["null", "{}"],
    ["[1]", "{}"],
    ["just words", "{}"],
    ["{'a': 1,}", "{}"],
    ['{"a":"cut', "{}"],
    ['{"id":1234567890123456789}', '{"id":1234567890123456789}'],
    ['"{\\"a\\":1}"', '{"a":1}'],
    ['{"a":"\\ud83d"}', '{"a":"\ufffd"}'],
    [`${'{"a":'.repeat(100)}1${"}".repeat(100)}`, "{}"],
  ])("sends back arguments that parse, case %#", async (written, sent) => {
    const server = await loopback();
    await ask(server.model, { messages: historyAfter(calling(written, "multi_tool_use.parallel")) });
    expect(server.sent.messages[1].tool_calls[0].function).toEqual({
      name: "multi_tool_use_parallel",
      arguments: sent,
    });
  });

  it("has no lone surrogate and no blank message", async () => {
    const server = await loopback();
    await ask(server.model, {
      system: "\udc00",
      messages: [user("😀\ud83d \\ud83d \\\ud83d"), { role: "assistant", text: "", toolCalls: [] }, user(" ")],
    });
    expect(server.sent.messages.map(({ content }: Json) => content)).toEqual([
      "\ufffd",
      "😀\ufffd \\ud83d \\\ufffd",
      "(empty)",
      "(empty)",
    ]);
  });

  it("describes tools in a form that every provider takes", async () => {
    const server = await loopback();
    const add = { properties: { op: { const: "add" }, list: { type: "array" } }, required: ["op", "list"] };
    const union = {
      $defs: { add },
      oneOf: [{ $ref: "#/$defs/add" }, { properties: { op: { const: "clear" } }, required: ["op"] }],
    };
    await ask(server.model, {
      tools: [{ $schema: "any" }, union].map((parameters) => ({ name: "t", description: "", parameters })),
    });
    expect(server.sent.tools.map((tool: Json) => tool.function.parameters)).toEqual([
      { type: "object", properties: {} },
      {
        type: "object",
        $defs: expect.anything(),
        properties: {
          op: { anyOf: [{ const: "add" }, { const: "clear" }] },
          list: { type: "array", items: expect.any(Object) },
        },
        required: ["op"],
      },
    ]);
  });

  it("marks the cache for Claude through OpenRouter, and for no other model", async () => {
    const server = await loopback();
    const marks = async (name: string) => {
      await ask(server.resolver.resolve(name), { system: "Be brief.", messages: historyAfter(calling("{}")) });
      return server.sent.messages.map(({ content }: Json) => content?.[0]?.cache_control?.type);
    };
    expect(await marks("openrouter/anthropic/claude-sonnet-5.5")).toEqual([
      "ephemeral",
      "ephemeral",
      undefined,
      "ephemeral",
    ]);
    expect((await marks("openrouter/qwen/qwen3")).filter(Boolean)).toEqual([]);
  });
});

describe("reasoning", () => {
  const signed = { google: { thought_signature: "S2" } };
  const detail = { type: "reasoning.text", index: 0 };
  const stream = events(
    chunk({ reasoning: "Let me ", reasoning_details: [{ ...detail, text: "Let me ", signature: "" }] }),
    chunk({ reasoning: "think", reasoning_details: [{ ...detail, text: "think" }] }),
    chunk({
      reasoning_details: [
        { ...detail, signature: "S1" },
        { type: "reasoning.encrypted", data: "E" },
      ],
    }),
    chunk(
      {
        tool_calls: [
          { id: "a", function: { name: "f", arguments: "{}" } },
          { id: "b", function: { name: "f", arguments: "{}" }, extra_content: signed },
        ],
      },
      "tool_calls",
    ),
  );

  it("goes back as it came, and only to the model that made it", async () => {
    const server = await loopback((response, body) => send(response, body.stream ? stream : completion({})));
    const { message, heard } = await listen(server.model);
    const messages = historyAfter(message);
    expect(heard.reasoning).toBe("Let me think");

    await ask(server.model, { messages });
    expect(server.sent.messages[1]).toMatchObject({
      reasoning: "Let me think",
      reasoning_details: [
        { ...detail, text: "Let me think", signature: "S1" },
        { type: "reasoning.encrypted", data: "E" },
      ],
    });
    expect(server.sent.messages[1].tool_calls.map((call: Json) => call.extra_content)).toEqual([undefined, signed]);

    await ask(server.resolver.resolve("local/other"), { messages });
    expect(JSON.stringify(server.sent)).not.toMatch(/think|S1|S2/);
  });

  it("is left out of the one conversation whose signature the provider refuses", async () => {
    const server = await loopback((response) => send(response, stream));
    const { message } = await listen(server.model);
    const [refused, other] = [historyAfter(message), historyAfter(message)];
    server.handler = (response) =>
      send(response, { error: { message: "messages.1.content.0: Invalid `signature` in `thinking` block" } }, 400);

    const together = await Promise.all([1, 2].map(() => failure(ask(server.model, { messages: refused }))));
    expect(together.map(({ fault }) => fault)).toEqual(["adapted", "adapted"]);
    expect((await failure(ask(server.model, { messages: refused }))).fault).toBe("fatal");
    expect(JSON.stringify(server.sent)).not.toContain("S1");
    await failure(ask(server.model, { messages: other }));
    expect(JSON.stringify(server.sent)).toContain("S1");
  });
});

describe("a server with rules of its own", () => {
  const thoughtful = { ...calling("{}"), replay: { wire: "chat", model: "local/m", fields: { reasoning: "Hm" } } };
  const request = {
    messages: [...historyAfter(thoughtful), user("Wrap up.")],
    maxOutputTokens: 9000,
    temperature: 0.2,
    ...streamed,
  };
  const roles = (body: Json) => body.messages.map(({ role }: Json) => role).join();

  it.each<[string, (body: Json) => boolean]>([
    [
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
      (body) => !body.max_tokens && body.max_completion_tokens === 9000,
    ],
    [
      "max_tokens is too large: 9000. This model supports at most 4096 completion tokens.",
      (body) => body.max_tokens === 4096,
    ],
    ["Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", (body) => body.max_tokens === 8192],
    [
      "'max_tokens' or 'max_completion_tokens' is too large: 9000. This model's maximum context length is 4096 tokens",
      (body) => body.max_tokens === 2048,
    ],
    ["Unsupported value: 'temperature' does not support 0.2 with this model.", (body) => !("temperature" in body)],
    ["Unrecognized request argument supplied: stream_options", (body) => body.stream && !body.stream_options],
    ["Unexpected role 'user' after role 'tool'", (body) => roles(body) === "user,assistant,tool,assistant,user"],
    [
      "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.",
      ({ messages }) =>
        /^[a-z\d]{9}$/i.test(messages[2].tool_call_id) && messages[2].tool_call_id === messages[1].tool_calls[0].id,
    ],
    [
      "Function call is missing a thought_signature in functionCall parts.",
      ({ messages }) => Boolean(messages[1].tool_calls[0].extra_content),
    ],
    [
      "The `reasoning_content` in the thinking mode must be passed back to the API.",
      ({ messages }) => Boolean(messages[1].reasoning_content),
    ],
    ["messages.1.assistant.reasoning: property 'reasoning' is unsupported", ({ messages }) => !messages[1].reasoning],
  ])("is obeyed after it says: %s", async (message, accepts) => {
    const refusal = { error: { message } };
    const server = await loopback((response, body) =>
      accepts(body) ? send(response, completion({ content: "ok" })) : send(response, refusal, 400),
    );
    const together = await Promise.all(Array.from({ length: 20 }, () => failure(ask(server.model, request))));
    expect(new Set(together.map(({ fault }) => fault))).toEqual(new Set(["adapted"]));
    expect((await ask(server.model, request)).message.text).toBe("ok");

    server.handler = (response) => send(response, refusal, 400);
    expect((await failure(ask(server.model, request))).fault).not.toBe("adapted");
  });

  it("teaches nothing by merely echoing the request", async () => {
    const server = await loopback((response, input) =>
      send(response, { detail: [{ msg: "Field required", input }] }, 422),
    );
    expect((await failure(ask(server.model, request))).fault).toBe("fatal");
  });
});

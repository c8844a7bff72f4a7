import { createAnthropic } from "@ai-sdk/anthropic";
import { describe, expect, it } from "vitest";
import {
  answering,
  ask,
  claudeMessage,
  events,
  failure,
  geminiReply,
  historyAfter,
  type Json,
  key,
  listen,
  loopback,
  resolverOf,
  responsesModel,
  responsesReply,
  responsesText,
  send,
  streamed,
  trickle,
  user,
  weather,
} from "../../../test/support/loopback.ts";
import type { AssistantMessage } from "../../core/messages.ts";

const claude = "anthropic/claude-sonnet-5-5";
const foreign: AssistantMessage = {
  role: "assistant",
  text: "\n",
  toolCalls: [{ id: "functions.weather:0", name: "weather", arguments: '{"city":"\ud83d"}' }],
  replay: { wire: "chat", model: "local/m", fields: { reasoning: "private" } },
};

describe("Anthropic", () => {
  const content = [
    { type: "thinking", thinking: "Hm", signature: "S" },
    { type: "text", text: "First" },
    { type: "redacted_thinking", data: "R" },
    { type: "text", text: "Second" },
    { type: "tool_use", id: "t1", name: "weather", input: { city: "Oslo" } },
  ];

  it("gets its blocks back in order, with the cache marked and the tools kept", async () => {
    const server = await loopback((response) => send(response, claudeMessage(content, "tool_use")));
    const model = server.resolver.resolve(claude);
    const reply = await ask(model);
    expect(reply).toMatchObject({
      message: { text: "FirstSecond" },
      usage: { input: 125, output: 7, cachedInput: 100, cacheWrite: 20 },
    });

    await ask(model, {
      system: "Be brief.",
      messages: historyAfter(reply.message),
      tools: weather,
      forbidTools: true,
      maxOutputTokens: 50,
    });
    const marked = [{ cache_control: { type: "ephemeral" } }];
    expect(server.sent).toMatchObject({
      max_tokens: 50,
      system: marked,
      tool_choice: { type: "none" },
      tools: [{ name: "weather" }],
    });
    expect(server.sent.messages).toMatchObject([{ content: marked }, { content }, { content: marked }]);
    expect(JSON.stringify(server.sent).match(/cache_control/g)).toHaveLength(3);
  });

  it("is sent a valid history when another model wrote it", async () => {
    const server = await loopback((response) => send(response, claudeMessage([])));
    await ask(server.resolver.resolve(claude), { messages: [...historyAfter(foreign), ...historyAfter(foreign)] });
    const blocks: Json[] = server.sent.messages
      .flatMap((message: Json) => message.content)
      .filter(({ text }: Json) => text !== "Hello");
    expect(blocks.map(({ type }) => type)).toEqual(["tool_use", "tool_result", "tool_use", "tool_result"]);
    expect(blocks[0]).toMatchObject({ id: expect.stringMatching(/^[\w-]+$/), input: { city: "\ufffd" } });
    expect([blocks[1].tool_use_id, blocks[3].tool_use_id]).toEqual([blocks[0].id, blocks[2].id]);
    expect(blocks[0].id).not.toBe(blocks[2].id);
  });

  it("goes on without the thinking that a change has voided, and learns that once for the whole conversation", async () => {
    const refusal = { error: { message: "messages.1.content.0: Invalid `signature` in `thinking` block" } };
    const fresh = [{ type: "thinking", thinking: "", signature: "Fresh" }, content[1] as object];
    const server = await loopback((response, body) =>
      JSON.stringify(body).includes('"signature":"S"')
        ? send(response, refusal, 400)
        : send(response, claudeMessage(body.messages.length > 1 ? fresh : content)),
    );
    const model = server.resolver.resolve(claude);
    const messages = historyAfter((await ask(model)).message);
    expect((await failure(ask(model, { messages }))).fault).toBe("adapted");
    const { message } = await ask(model, { messages });
    expect(server.sent.messages[1].content).toMatchObject([{ text: "FirstSecond" }, { id: "t1" }]);

    // The next turn is read from the store, by another process.
    await ask(resolverOf().resolve(claude), { messages: structuredClone([...messages, message, user("More")]) });
    expect(server.sent.messages[3].content).toMatchObject(fresh);
  });

  it("takes up a paused turn with its search sent back, where another provider is asked to go on", async () => {
    const page = {
      type: "web_search_result",
      url: "https://example.com/",
      title: "A",
      encrypted_content: "E",
      page_age: null,
    };
    const search = [
      { type: "server_tool_use", id: "s1", name: "web_search", input: { query: "q" } },
      { type: "web_search_tool_result", tool_use_id: "s1", content: [page, page] },
    ];
    const server = await loopback((response) => send(response, claudeMessage(search, "pause_turn")));
    const hosted = { id: "anthropic.web_search_20250305", args: { maxUses: 2 } };
    const tools = [...weather, { name: "search", description: "", parameters: {}, hosted }];
    const model = server.resolver.resolve(claude);
    const { message, finishReason } = await ask(model, { tools });
    expect(server.sent.tools[1]).toMatchObject({ type: "web_search_20250305", max_uses: 2 });
    expect([finishReason, message.toolCalls]).toEqual(["paused", []]);
    expect(message.sources).toEqual([
      { type: "source", sourceType: "url", id: expect.any(String), url: page.url, title: "A" },
    ]);

    const messages = historyAfter(message).slice(0, 2);
    await ask(model, { messages, tools });
    expect(server.sent.messages.at(-1)).toMatchObject({ role: "assistant", content: search });

    server.handler = answering("ok");
    await ask(server.model, { messages, tools });
    expect([server.sent.messages.at(-1).role, server.sent.tools.length]).toEqual(["user", 1]);
    await ask(server.resolver.resolve("google/gemini-3.8-flash"), { messages, tools });
    expect(server.sent).toMatchObject({
      contents: [{}, {}, { role: "user" }],
      tools: [{ functionDeclarations: [{ name: "weather" }] }],
    });
  });

  it("is streamed when its reply may be long, and read whole from a gateway that does not stream", async () => {
    const server = await loopback(answering("ok"));
    const model = server.resolver.resolve(claude);
    for (const maxOutputTokens of [undefined, 64_000, 1_000])
      expect((await ask(model, { maxOutputTokens })).message.text).toBe("ok");
    expect(server.requests.map(({ body }) => body.stream)).toEqual([true, true, undefined]);
  });

  it("keeps under the output cap once it has seen middleware add a thinking budget", async () => {
    const server = await loopback((response) => send(response, claudeMessage([])));
    const inner = createAnthropic({ baseURL: server.url, apiKey: key })("claude-sonnet-4-5");
    const providerOptions = { anthropic: { thinking: { type: "enabled", budgetTokens: 2000 } } };
    const model = server.resolver.resolve({
      specificationVersion: "v3",
      provider: inner.provider,
      modelId: inner.modelId,
      doGenerate: (options: Json) => inner.doGenerate({ providerOptions, ...options }),
      doStream: inner.doStream,
    });
    await ask(model);
    await ask(model, { maxOutputTokens: 3000 });
    expect(server.sent).toMatchObject({ max_tokens: 3000, thinking: { budget_tokens: 2000 } });
    await ask(model, { maxOutputTokens: 500 });
    expect([server.sent.max_tokens, server.sent.thinking?.budget_tokens]).toEqual([500, undefined]);
  });
});

describe("Google", () => {
  const gemini = "google/gemini-3-pro-preview";

  it("streams, counts thinking as output, and gets its signature back", async () => {
    const call = { functionCall: { name: "weather", args: { city: "Tromsø" } }, thoughtSignature: "S" };
    const stream = events(
      geminiReply([{ text: "Hm", thought: true }]),
      geminiReply([{ text: "Så" }]),
      geminiReply([call], "STOP"),
    );
    const server = await loopback((response) => trickle(response, stream, [1]));
    const model = server.resolver.resolve(gemini);
    const reply = await listen(model);
    expect(reply).toMatchObject({
      heard: { text: "Så", reasoning: "Hm" },
      usage: { input: 5, output: 32 },
      finishReason: "stop",
    });

    await ask(model, { messages: historyAfter(reply.message), tools: weather, maxOutputTokens: 50, ...streamed });
    expect(server.requests[1]).toMatchObject({
      url: "/v1beta/models/gemini-3-pro-preview:streamGenerateContent?alt=sse",
      headers: { "x-goog-api-key": key },
    });
    expect(server.sent.generationConfig.maxOutputTokens).toBe(50);
    expect(server.sent.contents[1].parts.at(-1)).toMatchObject(call);
  });

  it("is told that another model's calls have no signature", async () => {
    const server = await loopback((response) => send(response, geminiReply([{ text: "ok" }], "MAX_TOKENS")));
    expect((await ask(server.resolver.resolve(gemini), { messages: historyAfter(foreign) })).finishReason).toBe(
      "length",
    );
    expect(server.sent.contents[1].parts).toMatchObject([{ thoughtSignature: "skip_thought_signature_validator" }]);
  });

  it.each([{}, streamed])("is not carried past its cap by its package (%o)", async (mode) => {
    const reply = geminiReply([{ text: "half" }], "CONTINUATION", { continuationToken: "T" });
    const server = await loopback((response, _, { url }) =>
      send(response, url?.includes("sse") ? events(reply) : reply),
    );
    const model = server.resolver.resolve("google/gemini-4-argon");
    for (const maxOutputTokens of [100, 500_000]) {
      const expected = { message: { text: "half" }, finishReason: "length", usage: { input: 5, output: 32 } };
      expect(await ask(model, { ...mode, maxOutputTokens })).toMatchObject(expected);
    }
    expect(server.requests.map(({ body }) => body.generationConfig.maxOutputTokens)).toEqual([100, 65_536]);
  });

  it.each([undefined, "OTHER", "UNEXPECTED_TOOL_CALL", "MALFORMED_FUNCTION_CALL"])(
    "is tried again when its stream ends on %s",
    async (reason) => {
      const server = await loopback((response) => send(response, events(geminiReply([{ text: "half" }], reason))));
      expect((await failure(listen(server.resolver.resolve(gemini)))).fault).toBe("broken");
    },
  );
});

describe("OpenAI's Responses API", () => {
  const reasoning = { type: "reasoning", id: "rs_1", encrypted_content: "E", summary: [] };
  const call = {
    type: "function_call",
    id: "fc_1",
    call_id: "call_1",
    name: "weather",
    arguments: "{}",
    status: "completed",
  };
  const usage = { input_tokens: 9, input_tokens_details: { cached_tokens: 4 }, output_tokens: 3 };
  const head = { id: "r", created_at: 1, model: "gpt-5" };
  const stream = events(
    { type: "response.created", response: head },
    ...[reasoning, call].flatMap((item, output_index) =>
      ["added", "done"].map((stage) => ({ type: `response.output_item.${stage}`, output_index, item })),
    ),
    { type: "response.completed", response: { usage } },
  );

  it.each([{}, streamed])("stores nothing, and gets its encrypted reasoning back (%o)", async (mode) => {
    const server = await loopback((response, body) =>
      send(response, body.stream ? stream : { ...head, output: [reasoning, call], usage }),
    );
    const model = responsesModel(server.url, "gpt-5");
    const reply = await ask(model, mode);
    expect(reply).toMatchObject({
      message: { toolCalls: [{ id: "call_1" }] },
      usage: { input: 9, output: 3, cachedInput: 4 },
    });

    await ask(model, { messages: [...historyAfter(reply.message), user("More")], tools: weather, maxOutputTokens: 50 });
    expect(server.sent).toMatchObject({
      store: false,
      include: ["reasoning.encrypted_content"],
      max_output_tokens: 50,
      tools: [{ name: "weather", strict: false }],
      input: [
        { role: "user" },
        { encrypted_content: "E" },
        { call_id: "call_1" },
        { output: "done" },
        { role: "user" },
      ],
    });
  });

  it("keeps commentary out of the answer, and sends it back as what it was", async () => {
    const output = [responsesText("I will look.", "commentary"), responsesText("8443", "final_answer")];
    const items = output.flatMap((item: Json, output_index) => [
      { type: "response.output_item.added", output_index, item },
      { type: "response.output_text.delta", item_id: item.id, delta: item.content[0].text },
      { type: "response.output_item.done", output_index, item },
    ]);
    const server = await loopback((response, body) =>
      send(
        response,
        body.stream ? events(...items, { type: "response.completed", response: { usage } }) : responsesReply(output),
      ),
    );
    const model = responsesModel(server.url, "gpt-6.1-sol");
    for (const stream of [true, false]) {
      const { message, heard } = await listen(model, { stream });
      expect([message.text, heard]).toEqual(["8443", { text: "8443", reasoning: "I will look." }]);
      await ask(model, { messages: historyAfter(message) });
      expect(server.sent.input.map(({ phase }: Json) => phase)).toEqual([
        undefined,
        "commentary",
        "final_answer",
        undefined,
      ]);
    }
  });

  it.each([
    ["/v1", "/v1/responses"],
    ["/openai/deployments/m?api-version=1", "/openai/v1/responses"],
  ])("is moved to from %s when chat completions refuse tools", async (base, url) => {
    const message =
      "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.";
    const server = await loopback((response, body, request) =>
      body.messages ? send(response, { error: { message } }, 400) : answering("ok")(response, body, request),
    );
    const azure = { baseURL: server.url + base, headers: { "api-key": key } };
    const model = resolverOf({ providers: { azure } }).resolve("azure/m");
    const request = { tools: weather, reasoning: "high" } as const;
    const together = await Promise.all([1, 2].map(() => failure(ask(model, request))));
    expect(together.map(({ fault }) => fault)).toEqual(["adapted", "adapted"]);
    await ask(model, request);
    expect(server.requests[2]).toMatchObject({
      url,
      headers: { "api-key": key },
      body: { store: false, reasoning: { effort: "high" } },
    });
    expect(server.requests[2]?.headers.authorization).toBeUndefined();
  });

  it.each([
    ["quota", "insufficient_quota"],
    ["overflow", "context_length_exceeded"],
    ["rate-limit", "rate_limit_exceeded"],
    ["unavailable", "server_error"],
  ])("is %s when its stream opens with %s", async (fault, code) => {
    const error = { type: "error", sequence_number: 1, error: { type: code, code, message: "Sorry", param: null } };
    const server = await loopback((response) =>
      send(response, events({ type: "response.created", response: head }, error)),
    );
    expect(await failure(listen(responsesModel(server.url, "gpt-5")))).toMatchObject({
      fault,
      message: expect.stringContaining("Sorry"),
    });
  });
});

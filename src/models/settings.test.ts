import { describe, expect, it } from "vitest";
import {
  answering,
  ask,
  chunk,
  claudeClosing,
  claudeOpening,
  completion,
  events,
  failure,
  historyAfter,
  type Json,
  key,
  listen,
  loopback,
  recordingObject,
  resolverOf,
  send,
  user,
  weather,
} from "../../test/support/loopback.ts";
import { type Message, textParts } from "../core/messages.ts";
import type { ModelRequest, ProviderApi } from "../core/model.ts";

/** A provider of the user's own that speaks `api`. */
async function mine(api: ProviderApi, modelId: string) {
  const server = await loopback(answering("ok"));
  const model = resolverOf({ providers: { mine: { baseURL: server.url, apiKey: key, api } } }).resolve(
    `mine/${modelId}`,
  );
  const sent = (request: Partial<ModelRequest>): Promise<Json> => ask(model, request).then(() => server.sent);
  return { server, model, sent };
}

describe("settings", () => {
  const toolChoice = { type: "tool", toolName: "weather" } as const;

  it.each<[ProviderApi, string, object, object, object]>([
    [
      "chat",
      "m",
      { top_k: 3, max_tokens: 9e9, n: 5 },
      { authorization: `Bearer ${key}` },
      { reasoning_effort: "high", top_k: 3, max_tokens: 20_000, tool_choice: { function: { name: "weather" } } },
    ],
    [
      "responses",
      "gpt-6.1-sol",
      { serviceTier: "flex" },
      { authorization: `Bearer ${key}` },
      { reasoning: { effort: "high" }, service_tier: "flex", store: false, tool_choice: { name: "weather" } },
    ],
    [
      "messages",
      "claude-haiku-5-5",
      { speed: "fast" },
      { "x-api-key": key },
      {
        thinking: { type: "adaptive" },
        output_config: { effort: "high" },
        speed: "fast",
        max_tokens: 20_000,
        tool_choice: { name: "weather" },
      },
    ],
    [
      "gemini",
      "gemini-3.8-flash",
      { labels: { a: "b" } },
      { "x-goog-api-key": key },
      {
        generationConfig: { thinkingConfig: { thinkingLevel: "high" } },
        labels: { a: "b" },
        toolConfig: { functionCallingConfig: { allowedFunctionNames: ["weather"] } },
      },
    ],
  ])("reach the %s API", async (api, modelId, options, headers, body) => {
    const { server, sent } = await mine(api, modelId);
    const providerOptions = { mine: { ...options }, other: { stray: 1 } };
    await sent({ reasoning: "high", toolChoice, providerOptions, tools: weather, maxOutputTokens: 20_000 });
    expect(server.requests[0]).toMatchObject({ headers, body });
    expect(JSON.stringify(server.sent)).not.toMatch(/stray|"n":/);
  });

  it.each([
    [30_000, { type: "enabled", budget_tokens: 16_384 }],
    [6_000, { type: "enabled", budget_tokens: 3_000 }],
    [900, { type: "disabled" }],
  ])("keep an older Claude's thinking within a cap of %i", async (max_tokens, thinking) => {
    const { sent } = await mine("messages", "claude-haiku-4-5");
    expect(await sent({ reasoning: "high", maxOutputTokens: max_tokens })).toMatchObject({ max_tokens, thinking });
    expect(await sent({ maxOutputTokens: max_tokens })).toMatchObject({ max_tokens });
  });

  it.each([
    ["xai.responses", "v4", { reasoning: "low", providerOptions: { xai: { a: 1 } } }],
    ["xai.chat", "v3", { providerOptions: { xai: { a: 1, reasoningEffort: "low" } } }],
  ] as const)("reach an object of %s, specification %s", async (provider, version, expected) => {
    const { model, calls } = recordingObject(provider, "grok-5", version);
    await ask(model, { reasoning: "low", providerOptions: { xai: { a: 1 } }, toolChoice: "required", tools: weather });
    expect(calls[0]).toMatchObject({ ...expected, toolChoice: { type: "required" } });
  });

  it("lose only the level of reasoning that a chat server refuses", async () => {
    const { server, model, sent } = await mine("chat", "m");
    const message = "Unsupported value: 'reasoning_effort' does not support 'minimal' with this model.";
    server.handler = (response, body) =>
      body.reasoning_effort === "minimal"
        ? send(response, { error: { message } }, 400)
        : send(response, completion({}));
    expect((await failure(ask(model, { reasoning: "minimal" }))).fault).toBe("adapted");
    expect((await sent({ reasoning: "minimal" })).reasoning_effort).toBeUndefined();
    expect((await sent({ reasoning: "high" })).reasoning_effort).toBe("high");
  });

  it.each<[ProviderApi, string, number]>([
    ["messages", "max_tokens: 128000 > 64000, which is the maximum allowed number of output tokens for m", 64_000],
    ["responses", "Invalid 'max_output_tokens': Expected a value <= 16384, but got 128000 instead.", 16_384],
    [
      "gemini",
      "It has a maxOutputTokens value of 65536 but the supported range is from 1 (inclusive) to 8193 (exclusive).",
      8_192,
    ],
    ["chat", "max_tokens=128000 cannot be greater than max_model_len=max_total_tokens=32768.", 16_384],
  ])("lower the cap when the %s API says: %s", async (api, message, ceiling) => {
    const { server, model, sent } = await mine(api, "m");
    server.handler = (response) => send(response, { error: { message } }, 400);
    expect((await failure(ask(model, { maxOutputTokens: 128_000 }))).fault).toBe("adapted");
    server.handler = answering("ok");
    expect(JSON.stringify(await sent({ maxOutputTokens: 128_000 }))).toMatch(new RegExp(`okens":${ceiling}`));
  });

  it("give a long conversation the room that is left, and no other conversation less", async () => {
    const { server, model, sent } = await mine("chat", "m");
    const message =
      "This model's maximum context length is 32768 tokens. However, you requested 36000 tokens (20000 in the messages, 16000 in the completion).";
    const long = { messages: [user("Long")], maxOutputTokens: 16_000 };
    server.handler = (response) => send(response, { error: { message } }, 400);
    expect([(await failure(ask(model, long))).fault, (await failure(ask(model, long))).fault]).toEqual([
      "adapted",
      "overflow",
    ]);
    expect(server.sent.max_tokens).toBeLessThan(32_768 - 20_000);
    server.handler = answering("ok");
    expect((await sent({ maxOutputTokens: 16_000 })).max_tokens).toBe(16_000);
  });
});

describe("the cache", () => {
  const item: Message = { role: "user", content: [...textParts("Task"), ...textParts("Item")] };
  const delegating = historyAfter({
    role: "assistant",
    text: "",
    toolCalls: [{ id: "a", name: "weather", arguments: "{}" }],
  });
  const markedIn = (value: Json, marker: RegExp): string[] => {
    if (typeof value !== "object" || value === null) return [];
    if (Object.keys(value).some((field) => marker.test(field))) return [value.text ?? value.content ?? value.name];
    return Object.values(value).flatMap((inner) => markedIn(inner, marker));
  };

  describe.each(["messages", "chat"] as const)("of Claude through the %s API", (api) => {
    it.each<[string, Partial<ModelRequest>, string[]]>([
      ["a worker of many", { messages: [item] }, ["System", "Task", "Item"]],
      ["such a worker with no second step", { messages: [item], tools: [] }, ["System", "Task"]],
      ["its second step", { messages: [item, ...delegating.slice(1)] }, ["System", "Item", "done"]],
      ["a fork", { messages: [...delegating, user("Own")] }, ["System", "Hello", "done", "Own"]],
      ["a fork of many", { messages: [...delegating, item] }, ["System", "Hello", "Task", "Item"]],
    ])("is marked for %s", async (_, request, marked) => {
      const { sent } = await mine(api, "claude-sonnet-5-5");
      expect(markedIn(await sent({ system: "System", tools: weather, ...request }), /cache_control/)).toEqual(marked);
    });
  });

  it("is marked after Claude's tools when there is no system prompt, for as long as the user asks", async () => {
    const { sent } = await mine("messages", "claude-sonnet-5-5");
    const cacheControl = { type: "ephemeral", ttl: "1h" };
    const body = await sent({ tools: weather, providerOptions: { mine: { cacheControl } } });
    expect([body.tools[0].cache_control, body.cache_control]).toEqual([cacheControl, undefined]);
  });

  it("is known to cost more to write on the Messages API, whatever the model is called", async () => {
    expect((await mine("messages", "production")).model.traits.cacheWriteFactor).toBe(1.25);
  });

  it("is marked for Bedrock's package", async () => {
    const { model, calls } = recordingObject("amazon-bedrock", "us.anthropic.claude-sonnet-5-5");
    await ask(model, { system: "System" });
    const marked = { providerOptions: { bedrock: { cachePoint: { type: "default" } } } };
    expect(calls[0].prompt).toMatchObject([marked, { content: [marked] }]);
  });

  it.each(["responses", "chat"] as const)(
    "of GPT has a key and breakpoints on %s, until they are refused",
    async (api) => {
      const { server, model, sent } = await mine(api, "gpt-6.1-sol");
      const request = { system: "System", messages: [item], cacheKey: "k" };
      const body = await sent(request);
      expect([body.prompt_cache_key, markedIn(body, /breakpoint/)]).toEqual(["k", ["System", "Task"]]);

      server.handler = (response) =>
        send(response, { error: { message: "Unknown parameter: 'prompt_cache_key'." } }, 400);
      expect([(await failure(ask(model, request))).fault, (await failure(ask(model, request))).fault]).toEqual([
        "adapted",
        "fatal",
      ]);
      expect(JSON.stringify(server.sent)).not.toContain("prompt_cache");
    },
  );

  it.each<[ProviderApi, string, string]>([
    ["messages", claudeOpening, claudeClosing],
    ["chat", events(chunk({ content: "ok" })), events(chunk({}, "stop"))],
  ])(
    "is known to be written when a reply of the %s API begins, though nobody listens",
    async (api, opening, closing) => {
      const { server, model } = await mine(api, "claude-sonnet-5-5");
      let starts = 0;
      let finish = (): unknown => undefined;
      server.handler = (response, body) => {
        finish = () => starts++ === 0 && response.end(closing);
        if (body.stream) response.write(opening);
      };
      await ask(model, { maxOutputTokens: 100, onResponseStart: () => finish() });
      expect(starts).toBe(1);
    },
  );
});

it("calls the same method of a model object whether or not anyone listens", async () => {
  const { model, calls } = recordingObject("anthropic.messages", "claude-sonnet-5-5");
  expect((await listen(model, { stream: false, onResponseStart() {} })).heard.text).toBe("ok");
  expect(calls).toHaveLength(1);
});

it.each([
  [{ cost: 0.5 }, 0.5],
  [{ cost: 0.5, is_byok: true, cost_details: { upstream_inference_cost: 2 } }, 2.5],
  [{ cost: 0, is_byok: true }, undefined],
  [{ cost_in_usd_ticks: 25e8 }, 0.25],
  [{ cost: -1 }, undefined],
])("takes the cost from %j, and a chat server's citations", async (usage, costUsd) => {
  const annotations = [{ type: "url_citation", url_citation: { url: "https://example.com/", title: "A" } }];
  const server = await loopback((response) => send(response, completion({ content: "a", annotations }, "stop", usage)));
  expect(await ask(server.model)).toMatchObject({
    costUsd,
    message: { sources: [{ url: "https://example.com/", title: "A" }] },
  });
});

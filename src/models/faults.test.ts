import { inspect } from "node:util";
import { createAnthropic } from "@ai-sdk/anthropic";
import { describe, expect, it } from "vitest";
import {
  ask,
  chunk,
  claudeOpening,
  events,
  failure,
  key,
  loopback,
  resolverOf,
  send,
  streamed,
} from "../../test/support/loopback.ts";
import type { ModelFault } from "../core/model.ts";

const said = (message: string, more: object = {}) => ({ error: { message, ...more } });
const claude = "claude-sonnet-5-5";

const paths = {
  "the chat wire": (server) => server.model,
  "a built-in provider": (server) => server.resolver.resolve(`anthropic/${claude}`),
  "a model object": (server) =>
    server.resolver.resolve(createAnthropic({ baseURL: server.url, apiKey: "0bject-0nly-k3y" })(claude)),
} satisfies Record<string, (server: Awaited<ReturnType<typeof loopback>>) => unknown>;

const statuses: [ModelFault, number, unknown][] = [
  ["rate-limit", 429, said("Rate limit reached for requests", { code: "rate_limit_exceeded" })],
  [
    "rate-limit",
    429,
    said("You exceeded your current quota", { details: [{ violations: [{ quotaId: "RequestsPerMinute" }] }] }),
  ],
  ["rate-limit", 429, said("Too many tokens: reduce the prompt, or its maximum context length")],
  [
    "quota",
    429,
    said("You exceeded your current quota", { details: [{ violations: [{ quotaId: "RequestsPerDayPerProject" }] }] }),
  ],
  ["quota", 429, said("You exceeded your current quota", { type: "insufficient_quota" })],
  ["quota", 429, said("No credits remain", { code: "credit_balance_exhausted" })],
  ["quota", 429, said("Paused", { type: "rate_limit_error", details: { error_code: "enforced_spend_limit_reached" } })],
  ["quota", 402, said("Insufficient Balance")],
  ["fatal", 400, said("Unknown field")],
  ["fatal", 404, { error: 'model "m" not found' }],
  ["fatal", 500, said("tools param requires --jinja flag")],
  ["unavailable", 408, ""],
  ["unavailable", 500, said("Oops")],
  ["unavailable", 529, said("Overloaded", { type: "overloaded_error" })],
  ["broken", 400, said("Failed to call a function", { code: "tool_use_failed" })],
  ["overflow", 400, said("Your input exceeds the context window of this model.")],
  ["overflow", 400, said("prompt is too long: 213462 tokens > 200000 maximum")],
  ["overflow", 400, said("input length and `max_tokens` exceed context limit: 197000 + 8192 > 200000")],
  ["overflow", 400, [said("The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).")]],
  ["overflow", 400, { object: "error", message: "This model's maximum context length is 4096 tokens." }],
  ["overflow", 400, { message: "Prompt contains 40000 tokens, too large for model with 32768 maximum context length" }],
  ["overflow", 400, said("the input length exceeds the context length")],
  ["overflow", 500, said("the request exceeds the available context size", { type: "exceed_context_size_error" })],
  ["overflow", 500, { error: "no user query found in messages" }],
  ["overflow", 400, said("max_tokens=9000 cannot be greater than max_model_len=max_total_tokens=4096.")],
  ["overflow", 400, said("prompt token count of 130000 exceeds the limit of 128000")],
  ["overflow", 400, said("invalid params, context window exceeds limit (2013)")],
  ["overflow", 400, said("Input tokens exceed the configured limit of 272000 tokens.")],
  ["overflow", 400, said("Range of input length should be [1, 30720]")],
  ["overflow", 422, said("`inputs` tokens + `max_new_tokens` must be <= 4096")],
  ["overflow", 500, said("litellm.ContextWindowExceededError: see the log")],
  ["fatal", 400, said("Invalid 'tools[0].function.description': string too long.")],
  ["crowded", 500, said("Context size has been exceeded.", { code: 500, type: "server_error" })],
  ["quota", 403, said("Your team has used all available credits.")],
  ["quota", 400, said("Budget has been exceeded! Current cost: 11, Max budget: 10")],
  ["overflow", 413, "<html><h1>Request Entity Too Large</h1></html>"],
  ["overflow", 429, said("Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 45000.")],
];

describe.each(Object.entries(paths))("on %s", (_, modelOf) => {
  it("classifies each provider's errors", async () => {
    const server = await loopback();
    const model = modelOf(server);
    for (const [fault, status, body] of statuses) {
      server.handler = (response) => send(response, body, status);
      expect((await failure(ask(model))).fault, JSON.stringify(body)).toBe(fault);
    }
  });

  it("reads how long to wait, in each of its forms", async () => {
    const server = await loopback();
    const model = modelOf(server);
    const wait = async (headers: Record<string, string>, body: unknown = "", status = 429) => {
      server.handler = (response) => send(response, body, status, headers);
      return (await failure(ask(model))).retryAfterMs;
    };
    expect(await wait({ "retry-after": "2" })).toBe(2000);
    expect(await wait({ "retry-after": "0" })).toBe(0);
    expect(await wait({ "retry-after": "0.25" }, "", 503)).toBe(250);
    expect(await wait({ "retry-after": "3" }, "", 402)).toBe(3000);
    expect(await wait({ "retry-after": "1", "retry-after-ms": "40" })).toBe(40);
    expect(await wait({ "retry-after": "Wed, 01 Jan 2020 00:00:30 GMT", date: "Wed, 01 Jan 2020 00:00:00 GMT" })).toBe(
      30_000,
    );
    expect(await wait({}, said("Slow down", { details: [{ retryDelay: "1.5s" }] }))).toBe(1500);
    for (const nonsense of ["soon", "-1", ""]) expect(await wait({ "retry-after": nonsense })).toBeUndefined();
  });

  it("never repeats a key that the provider echoes, wherever the cut falls", async () => {
    const server = await loopback();
    const model = modelOf(server);
    for (const padding of [0, 580, 590]) {
      server.handler = (response, _, { headers }) =>
        send(response, said(`${"x".repeat(padding)} ${headers["x-api-key"] ?? headers.authorization} is wrong`), 401);
      const error = await failure(ask(model));
      expect(inspect(error, { depth: 9 })).not.toMatch(/Zq81|0bject/);
      expect(error.message).toMatch(/providers\.local\.apiKey|ANTHROPIC_API_KEY|the model's API key/);
    }
  });

  it("keeps a provider's words short, on one line and free of terminal codes", async () => {
    const server = await loopback((response) =>
      send(response, said(`bad\n\u001b[2Jnews ${"word ".repeat(5000)}`), 400),
    );
    const { message } = await failure(ask(modelOf(server)));
    expect(message).toContain("answered 400: bad [2Jnews word");
    expect(message.length).toBeLessThan(700);
  });

  it("reduces a web page to its title", async () => {
    const page = "<!DOCTYPE html><html><head><title>Bad Gateway</title><style>p{}</style></head></html>";
    const server = await loopback((response) => send(response, page, 502));
    expect(await failure(ask(modelOf(server)))).toMatchObject({
      fault: "unavailable",
      message: expect.stringMatching(/502: Bad Gateway$/),
    });
    server.handler = (response) => send(response, page);
    expect(await failure(ask(modelOf(server)))).toMatchObject({
      fault: "fatal",
      message: expect.stringContaining("not a model's reply"),
    });
  });

  it("finds an error inside a 200", async () => {
    const server = await loopback((response) => send(response, said("Slow down", { code: 429 })));
    expect(await failure(ask(modelOf(server)))).toMatchObject({
      fault: "rate-limit",
      message: expect.stringContaining("Slow down"),
    });
  });

  it("finds an error in mid-stream", async () => {
    const server = await loopback((response, _, { url }) => {
      const opening = url?.endsWith("/messages") ? claudeOpening : events(chunk({ content: "ok" }));
      response.write(opening + events({ type: "error", ...said("Overloaded", { type: "overloaded_error" }) }));
    });
    expect(await failure(ask(modelOf(server), streamed))).toMatchObject({
      fault: "broken",
      message: expect.stringContaining("Overloaded"),
    });
    await expect.poll(() => [...server.sockets].filter(({ bytesRead }) => bytesRead > 0).length).toBe(0);
  });

  it("knows a server that is down", async () => {
    const server = await loopback();
    await server.stop();
    expect((await failure(ask(modelOf(server)))).fault).toBe("unreachable");
  });
});

it("masks secrets in headers, in the address and in the query", async () => {
  const server = await loopback((response, _, { headers, url }) =>
    send(response, `${JSON.stringify(headers)} ${url} p@ss/w0rd`, 404),
  );
  const baseURL = `${server.url.replace("//", "//me:p%40ss%2Fw0rd@")}/v1?key=in%2Bquery`;
  const model = resolverOf({ providers: { a: { baseURL, headers: { "x-gateway": `Token ${key}` } } } }).resolve("a/m");
  const { message } = await failure(ask(model));
  const basic = btoa("me:p@ss/w0rd");
  expect(server.requests[0]?.headers.authorization).toBe(`Basic ${basic}`);
  expect(message).toContain(`providers.a.baseURL, which gives ${server.url}/v1`);
  for (const secret of [key, basic, "w0rd", "query"]) expect(message).not.toContain(secret);
});

it("follows no redirect, so that a key goes only where it was meant to", async () => {
  const server = await loopback((response) => send(response, "", 307, { location: "/elsewhere" }));
  expect(await failure(ask(server.model))).toMatchObject({
    fault: "fatal",
    message: expect.stringContaining("moved to /elsewhere"),
  });
  expect(server.requests).toHaveLength(1);
});

it("gives the cause that OpenRouter keeps in its metadata", async () => {
  const body = said("Provider returned error", { metadata: { raw: JSON.stringify(said("bad tool schema")) } });
  const server = await loopback((response) => send(response, body, 400));
  expect((await failure(ask(server.model))).message).toContain("Provider returned error: bad tool schema");
});

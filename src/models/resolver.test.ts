import { describe, expect, it, vi } from "vitest";
import { ask, claudeMessage, key, loopback, resolverOf, send } from "../../test/support/loopback.ts";
import { ModelResolver } from "./resolver.ts";

const object = (provider = "acme.chat", specificationVersion = "v3") =>
  ({ specificationVersion, provider, modelId: "big/one", doGenerate() {}, doStream() {} }) as never;
const invalid = (message: RegExp) =>
  expect.objectContaining({ code: "invalid-input", message: expect.stringMatching(message) });

describe("names", () => {
  it("splits at the first slash, and gives one model for each name however it is written", async () => {
    const server = await loopback();
    const resolver = resolverOf({ providers: { local: { baseURL: server.url } }, aliases: { fast: "local/org/m" } });
    const model = resolver.resolve("local/org/m");
    for (const same of [
      resolver.resolve("fast"),
      resolver.resolve("org/m", "local"),
      resolver.resolve(" local/org/m\n"),
    ]) {
      expect(same).toBe(model);
    }
    await ask(model);
    expect(server.sent.model).toBe("org/m");
  });

  it("keeps apart two model objects of one name", () => {
    const [first, second] = [object(), object()];
    const resolver = resolverOf({ aliases: { smart: first } });
    expect(resolver.resolve("smart")).toBe(resolver.resolve(first));
    expect(resolver.resolve(second)).not.toBe(resolver.resolve(first));
  });

  it.each([
    ["gpt-5", /names no provider.*alias \(fast\)/],
    ["constructor", /names no provider/],
    ["nowhere/m", /no provider "nowhere".*anthropic, google, ollama/],
    ["toString/m", /no provider "toString"/],
    ["openai/", /no model id/],
    [object("acme", "v2"), /specification v2.*v3 or v4/],
    [() => {}, /AI SDK language model/],
    [null, /AI SDK language model/],
  ])("refuses %s", (choice, message) => {
    expect(() => resolverOf({ aliases: { fast: "local/m" } }).resolve(choice as never)).toThrow(invalid(message));
  });

  it.each([
    [{ providers: [] }, /`providers` must be an object/],
    [{ providers: { a: "http://127.0.0.1" } }, /providers.a must be an object/],
    [{ providers: { a: { baseUrl: "http://127.0.0.1" } } }, /no option "baseUrl".*baseURL/],
    [{ providers: { a: { baseURL: "localhost:8080" } } }, /providers.a.baseURL.*http:\/\//],
    [{ providers: { "a/b": { baseURL: "http://127.0.0.1" } } }, /no slash/],
    [{ providers: { a: { baseURL: "http://127.0.0.1", apiKey: "one\ntwo" } } }, /^providers.a.apiKey must be one line/],
    [{ providers: { a: { baseURL: "http://127.0.0.1", headers: { x: "a\r\nb: c" } } } }, /headers.x must be one line/],
    [{ aliases: { fast: "mini" } }, /models.fast.*names no provider/],
    [{ aliases: { fast: 3 } }, /models.fast/],
  ])("refuses the options %j", (options, message) => {
    expect(() => new ModelResolver(options as never)).toThrow(invalid(message));
  });
});

describe("a caller's own key", () => {
  it("names a model with no key set, and then calls it with the key that is given", async () => {
    const server = await loopback((response) => send(response, { error: "tenant-a-key is revoked" }, 401));
    vi.stubEnv("ANTHROPIC_API_KEY", "");
    const resolver = resolverOf({ aliases: { fast: "anthropic/ m", own: object() } });
    expect([resolver.nameOf("fast"), resolver.nameOf("own")]).toEqual(["anthropic/m", "acme/big/one"]);
    const model = resolver.resolve("fast", undefined, "tenant-a-key");
    expect(resolver.resolve("m", "anthropic", "tenant-a-key")).toBe(model);
    expect(resolver.resolve("fast", undefined, "tenant-b-key")).not.toBe(model);
    await expect(ask(model)).rejects.toThrow("[secret] is revoked");
    expect(server.requests[0]?.headers["x-api-key"]).toBe("tenant-a-key");
  });

  it("replaces the host's key in whichever header carried it, over the same connection", async () => {
    const server = await loopback();
    const headers = { Authorization: "Bearer host", "api-key": "host" };
    const resolver = resolverOf({ providers: { azure: { baseURL: server.url, headers } } });
    for (const tenant of ["a", "b"]) await ask(resolver.resolve("azure/m", undefined, tenant));
    expect(server.requests[1]?.headers).toMatchObject({ authorization: "Bearer b", "api-key": "b" });
    expect(server.connections).toBe(1);
  });

  it.each([
    [object(), "key", /model object/],
    ["ollama/m", " ", /is empty/],
  ])("never falls back on another key: %j", (choice, apiKey, message) => {
    expect(() => resolverOf().resolve(choice, undefined, apiKey)).toThrow(invalid(message));
  });
});

describe("built-in providers", () => {
  it.each(["anthropic", "openai", "openrouter", "google"])(
    "names the missing key of %s, and works once it is set",
    async (provider) => {
      const { resolver } = await loopback();
      const variable = `${provider === "google" ? "GOOGLE_GENERATIVE_AI" : provider.toUpperCase()}_API_KEY`;
      for (const name of [variable, "GEMINI_API_KEY", "OPENAI_BASE_URL", "OPENROUTER_BASE_URL"]) vi.stubEnv(name, " ");
      expect(() => resolver.resolve(`${provider}/m`)).toThrow(invalid(new RegExp(`${variable}.* is not set`)));
      vi.stubEnv(variable, key);
      expect(resolver.resolve(`${provider}/m`).name).toBe(`${provider}/m`);
    },
  );

  it("makes openai a chat-completions server, with no need of a key, when OPENAI_BASE_URL is set", async () => {
    const server = await loopback();
    vi.stubEnv("OPENAI_API_KEY", "");
    await ask(server.resolver.resolve("openai/m"));
    expect(server.requests[0]?.url).toBe("/chat/completions");
    expect(server.requests[0]?.headers.authorization).toBeUndefined();
  });

  it.each(["127.0.0.1:PORT", "0.0.0.0:PORT", ":PORT", "http://127.0.0.1:PORT/", "http://127.0.0.1:PORT/v1"])(
    "reads OLLAMA_HOST=%s",
    async (host) => {
      const server = await loopback();
      vi.stubEnv("OLLAMA_HOST", host.replace("PORT", new URL(server.url).port));
      await ask(server.resolver.resolve("ollama/qwen3:8b"));
      expect(server.requests[0]?.url).toBe("/v1/chat/completions");
    },
  );

  it.each(["", "/v1/"])(
    "takes an ANTHROPIC_BASE_URL that ends in '%s', and a key with a line break after it",
    async (end) => {
      const server = await loopback((response) => send(response, claudeMessage([])));
      vi.stubEnv("ANTHROPIC_BASE_URL", server.url + end);
      vi.stubEnv("ANTHROPIC_API_KEY", `${key}\r\n`);
      await ask(server.resolver.resolve("anthropic/claude-sonnet-5-5"));
      expect(server.requests[0]).toMatchObject({ url: "/v1/messages", headers: { "x-api-key": key } });
    },
  );
});

it.each([
  ["/v1/", "/v1/chat/completions"],
  ["/v1/chat/completions", "/v1/chat/completions"],
  ["/deployments/d/?api-version=1", "/deployments/d/chat/completions?api-version=1"],
])("posts to the right path from a base URL that ends in %s", async (end, url) => {
  const server = await loopback();
  const providers = { a: { baseURL: server.url + end, apiKey: "unused", headers: { Authorization: "Token t" } } };
  await ask(resolverOf({ providers }).resolve("a/m"));
  expect(server.requests[0]).toMatchObject({ url, headers: { authorization: "Token t" } });
});

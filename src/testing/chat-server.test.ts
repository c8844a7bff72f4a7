import { spawnSync } from "node:child_process";
import { createOpenAI } from "@ai-sdk/openai";
import { type ChatServer, startChatServer } from "legate/testing";
import { Agent, request } from "undici";
import { expect, it, onTestFinished } from "vitest";

const user = { role: "user", content: "Go" };
const call = (id: string, name = "look", text = "{}") => ({
  id,
  type: "function",
  function: { name, arguments: text },
});
const calling = (...calls: object[]) => ({ role: "assistant", content: null, tool_calls: calls });
const result = (id: string) => ({ role: "tool", tool_call_id: id, content: "done" });
const tool = (name: string) => ({ type: "function", function: { name } });

async function start(...args: Parameters<typeof startChatServer>) {
  const server = await startChatServer(...args);
  onTestFinished(server.close);
  return server;
}

function post({ baseURL }: ChatServer, fields: object = {}, options: object = {}) {
  const body = JSON.stringify({ model: "m", messages: [user], ...fields });
  return request(`${baseURL}/chat/completions`, { method: "POST", body, ...options });
}

async function events(server: ChatServer, fields: object = {}) {
  const text = await (await post(server, { stream: true, ...fields })).body.text();
  return Array.from(text.matchAll(/^data: (\{.*)$/gm), (match) => JSON.parse(match[1] as string));
}

it.each<[object, RegExp]>([
  [{ messages: [user, calling(call("a"), call("b")), result("a")] }, /"b" has no result/],
  [{ messages: [user, result("a")] }, /"a" answers no open/],
  [{ messages: [user, calling(call("a")), result("a"), result("a")] }, /"a" answers no open/],
  [{ messages: [user, calling(call("a")), user, result("a")] }, /before the next user message/],
  [{ messages: [user, calling(call("a")), { role: "system", content: "!" }, result("a")] }, /role "system"/],
  [{ messages: [user, calling(call("a"), call("a")), result("a"), result("a")] }, /appears twice/],
  [{ messages: [user, calling(call("")), result("")] }, /has no id/],
  [{ messages: [user, { role: "assistant", content: " " }, user] }, /assistant message is empty/],
  [{ messages: [user, calling(), user] }, /tool_calls array is empty/],
  [{ messages: [user, calling(call("a", "look", '{"pa')), result("a")] }, /not a JSON object/],
  [{ messages: [user, calling(call("a", "look", "")), result("a")] }, /not a JSON object/],
  [{ messages: [user, calling(call("a", "fs.look")), result("a")] }, /"fs.look" does not match/],
  [{ messages: [{ role: "user" }] }, /content must be a string/],
  [{ messages: [] }, /no messages/],
  [{ messages: "Go" }, /array of messages/],
  [{ tools: [tool("x".repeat(65))] }, /does not match/],
  [{ tools: [tool("look"), tool("look")] }, /declared twice/],
  [{ tools: [] }, /tools array is empty/],
  [{ tool_choice: "none" }, /only with tools/],
  [{ max_tokens: 0 }, /at least 1/],
])("refuses an invalid request: %#", async (fields, words) => {
  const server = await start();
  const response = await post(server, fields);
  expect(response.statusCode).toBe(400);
  expect(await response.body.json()).toMatchObject({ error: { message: expect.stringMatching(words) } });
  expect(server.stats).toMatchObject({ requests: 1, active: 0, refused: [expect.stringMatching(words)] });
});

it("is understood by the AI SDK's OpenAI client, plain and streamed", async () => {
  const server = await start(() => ({
    text: "Looking.",
    toolCalls: [{ name: "look", input: { at: "x".repeat(40) } }],
  }));
  const model = createOpenAI({ baseURL: server.baseURL, apiKey: "none" }).chat("any");
  const prompt = [{ role: "user" as const, content: [{ type: "text" as const, text: "Go" }] }];
  const toolCall = { type: "tool-call", toolName: "look", input: `{"at":"${"x".repeat(40)}"}` };
  const ending = {
    finishReason: { unified: "tool-calls" },
    usage: { inputTokens: { total: 1 }, outputTokens: { total: 16 } },
  };
  expect(await model.doGenerate({ prompt })).toMatchObject({ content: [{ text: "Looking." }, toolCall], ...ending });

  const parts = [];
  for await (const part of (await model.doStream({ prompt })).stream) parts.push(part);
  expect(parts.filter(({ type }) => /^(text-delta|tool-call|finish|error)$/.test(type))).toMatchObject([
    { delta: "" },
    { delta: "Looking." },
    toolCall,
    ending,
  ]);
});

it("can stream every call with index 0 and no id", async () => {
  const server = await start([{ toolCalls: [{ name: "a" }, { name: "b" }], zeroCallIndexes: true, omitCallIds: true }]);
  const calls = (await events(server)).flatMap((event) => event.choices[0].delta.tool_calls ?? []);
  expect(calls).toEqual(
    ["a", "b"].flatMap((name) => [
      { index: 0, type: "function", function: { name, arguments: "" } },
      { index: 0, function: { arguments: "{}" } },
    ]),
  );
});

it("streams usage only when asked, and honours either name for the output cap", async () => {
  const server = await start();
  expect((await events(server)).at(-1).usage).toBeUndefined();
  for (const cap of ["max_tokens", "max_completion_tokens"]) {
    const last = (await events(server, { [cap]: 2, stream_options: { include_usage: true } })).at(-1);
    expect(last).toMatchObject({ choices: [], usage: { completion_tokens: 2 } });
  }
});

it("asks for its key, which hostOptions carries", async () => {
  const server = await start(["In."], { apiKey: "sesame" });
  expect((await post(server)).statusCode).toBe(401);
  expect((await post(server, {}, { headers: { authorization: "Bearer sesame" } })).statusCode).toBe(200);
  expect(server.hostOptions).toEqual({
    model: "scripted/model",
    providers: { scripted: { baseURL: server.baseURL, apiKey: "sesame" } },
  });
});

it("answers 404 elsewhere", async () => {
  const server = await start();
  expect((await request(`${server.baseURL}/models`)).statusCode).toBe(404);
});

it("ends open connections when it closes, and frees its port", async () => {
  const server = await start([{ fault: "stall" }]);
  const port = Number(new URL(server.baseURL).port);
  await expect(startChatServer([], { port })).rejects.toThrow(/cannot listen on port/);
  const cutShort = expect((await post(server, { stream: true })).body.text()).rejects.toThrow();
  await Promise.all([server.close(), server[Symbol.asyncDispose]()]);
  expect(server.stats.active).toBe(0);
  expect(server.requests[0]?.signal.aborted).toBe(true);
  await cutShort;
  expect((await start([], { port })).baseURL).toBe(server.baseURL);
});

it("says so when options are given in place of a script", async () => {
  await expect(startChatServer({ port: 0 } as never)).rejects.toThrow(/Options come second/);
});

it("serves TLS, and can reset such a connection too", async ({ skip }) => {
  const command = "req -x509 -newkey rsa:2048 -nodes -keyout - -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  const { stdout: pem, status } = spawnSync("openssl", command.split(" "), { encoding: "utf8" });
  skip(status !== 0, "openssl is needed to make a certificate");
  const server = await start(["Private.", { fault: "reset" }], { tls: { key: pem, cert: pem } });
  const dispatcher = new Agent({ connect: { ca: pem } });
  onTestFinished(() => dispatcher.destroy());
  const text = async () => (await post(server, {}, { dispatcher })).body.text();
  expect(server.baseURL).toMatch(/^https:/);
  expect(await text()).toContain("Private.");
  await expect(text()).rejects.toMatchObject({ code: expect.stringMatching(/ECONNRESET|UND_ERR_SOCKET/) });
});

import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { wrapLanguageModel } from "ai";
import { Legate, type LegateOptions } from "legate";
import { scriptedModel } from "legate/testing";
import { expect, it, onTestFinished } from "vitest";
import {
  answering,
  claudeMessage,
  completion,
  geminiReply,
  type Json,
  key,
  loopback,
  responsesReply,
  send,
} from "../support/loopback.ts";
import { pdfOf, png } from "../support/sample-files.ts";

const claude = "anthropic/claude-sonnet-5-5";
const anyInput = { type: "object", properties: { id: { type: "string" } } } as const;

function hostOf(options: LegateOptions): Legate {
  const host = new Legate({ store: ":memory:", retry: { baseDelayMs: 1 }, ...options });
  onTestFinished(() => host.dispose());
  return host;
}

it("keeps middleware in force when someone listens", async () => {
  const model = wrapLanguageModel({
    model: scriptedModel(["The code is 1234."]),
    middleware: {
      specificationVersion: "v3",
      wrapGenerate: async ({ doGenerate }) => ({
        ...(await doGenerate()),
        content: [{ type: "text", text: "Hidden" }],
      }),
    },
  });
  const host = hostOf({ model });
  const heard: string[] = [];
  host.onEvent((event) => void (event.type === "text-delta" && heard.push(event.text)));
  expect([(await host.generate("Go")).content, heard]).toEqual(["Hidden", ["Hidden"]]);
});

it("does not complete on a call that is written as text twice", async () => {
  const model = scriptedModel(() => '<think>Hm</think><tool_call>{"name":"look","arguments":{}}</tool_call>');
  const host = hostOf({ model });
  host.registerTool("look", { description: "Looks.", inputSchema: anyInput, execute: () => "seen" });
  expect(await host.generate("Go")).toMatchObject({ stopReason: "no-answer", content: "" });
  expect(model.requests).toHaveLength(2);
});

it("carries on a turn that Claude's web search paused, and gives its sources", async () => {
  const page = { type: "web_search_result", url: "https://example.com/", title: "A", encrypted_content: "E" };
  const server = await loopback((response, { messages }) => {
    const search = { type: "server_tool_use", id: "s1", name: "web_search", input: { query: "q" } };
    const found = [
      { type: "web_search_tool_result", tool_use_id: "s1", content: [page] },
      { type: "text", text: "8443" },
    ];
    send(response, messages.length === 1 ? claudeMessage([search], "pause_turn") : claudeMessage(found));
  });
  const host = hostOf({ model: claude });
  host.registerTool("web_search", createAnthropic({ apiKey: key }).tools.webSearch_20250305());
  expect(await host.generate("Go")).toMatchObject({
    content: "8443",
    status: "completed",
    sources: [{ url: page.url }],
  });
  expect(server.sent.messages[1].content).toMatchObject([{ type: "server_tool_use", id: "s1" }]);
});

it("runs no call whose number a model object's package has rounded", async () => {
  const call = JSON.stringify(geminiReply([{ functionCall: { name: "drop", args: { id: "ID" } } }], "STOP"));
  const server = await loopback((response, body, request) =>
    body.contents.length === 1
      ? send(response, call.replace('"ID"', "1234567890123456789"))
      : answering("Done")(response, body, request),
  );
  const host = hostOf({ model: createGoogleGenerativeAI({ baseURL: server.url, apiKey: key })("gemini-3.8-flash") });
  const ran: unknown[] = [];
  host.registerTool("drop", { description: "Drops.", inputSchema: anyInput, execute: (input) => ran.push(input) });
  const { toolExecutions } = await host.generate("Go");
  expect([ran, toolExecutions[0]?.resultText]).toEqual([[], expect.stringContaining("as a string")]);
});

const calling = { name: "scan", arguments: "{}" };

it.each([
  ["chat", "m", completion({ tool_calls: [{ id: "a", function: calling }] })],
  ["responses", "gpt-6.1-sol", responsesReply([{ type: "function_call", id: "f", call_id: "a", ...calling }])],
  [
    "messages",
    "claude-sonnet-5-5",
    claudeMessage([{ type: "tool_use", id: "a", name: "scan", input: {} }], "tool_use"),
  ],
  ["gemini", "gemini-3.8-flash", geminiReply([{ functionCall: { name: "scan", args: {} } }], "STOP")],
] as const)("shows the %s API a user's image and a tool's PDF, and its fallback too", async (api, modelId, call) => {
  const server = await loopback((response, body, request) => {
    if (server.requests.length === 1) send(response, call);
    else if (server.requests.length === 2) send(response, { error: { message: "No credits" } }, 402);
    else answering("Seen")(response, body, request);
  });
  const second = api === "messages" ? "google/gemini-3.8-flash" : claude;
  const host = hostOf({ providers: { mine: { baseURL: server.url, api } }, model: [`mine/${modelId}`, second] });
  const pdf = pdfOf(2).toString("base64");
  host.registerTool("scan", {
    description: "Scans.",
    inputSchema: anyInput,
    execute: () => pdf,
    toModelOutput: () => ({ type: "content", value: [{ type: "file-data", data: pdf, mediaType: "application/pdf" }] }),
  });
  expect((await host.generate({ input: [{ type: "image", image: png }] })).content).toBe("Seen");
  const timesIn = (body: Json) =>
    [png.toString("base64"), pdf].map((data) => JSON.stringify(body).split(data).length - 1);
  expect(server.requests.map(({ body }) => timesIn(body))).toEqual([
    [1, 0],
    [1, 1],
    [1, 1],
  ]);
});

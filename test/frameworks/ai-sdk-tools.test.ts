import { anthropic } from "@ai-sdk/anthropic";
import * as ai6 from "ai";
import * as ai7 from "ai7";
import type { Legate } from "legate";
import { scriptedModel } from "legate/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { setUp } from "../support/fixture.ts";

const inputSchema = z.object({ n: z.number() });

/** What a model is told for each of these calls of the tool. */
async function told(tool: Parameters<Legate["registerTool"]>[1], ...inputs: object[]) {
  const { host, server } = await setUp([{ toolCalls: inputs.map((input) => ({ name: "it", input })) }, "Done."]);
  host.registerTool("it", tool);
  await host.generate({ input: "Go", context: { user: "u7" } });
  return { results: server.requests[1]?.toolResults.map(({ text }) => text), requests: server.requests };
}

describe.each([
  [6, ai6],
  [7, ai7 as unknown as typeof ai6],
])("a tool of the AI SDK %i", (version, { tool, dynamicTool, jsonSchema, zodSchema }) => {
  it.each([
    ["zod", inputSchema],
    ["zodSchema()", zodSchema(inputSchema)],
    ["jsonSchema()", jsonSchema<{ n: number }>({ type: "object", properties: { n: { type: "number" } } })],
    ["a lazy schema", () => zodSchema(inputSchema)],
  ])("has its input mended and checked by %s", async (_, schema) => {
    const { results } = await told(tool({ inputSchema: schema, execute: ({ n }) => n + 1 }), { n: "1" }, { n: "one" });
    expect(results).toEqual(["2", expect.stringContaining("expected number")]);
  });

  it("may be dynamic, and have the SDK's other fields", async () => {
    const made = dynamicTool({ title: "It", inputSchema, providerOptions: {}, execute: (input) => input });
    expect((await told({ ...made, strict: true, onInputStart() {} } as typeof made, { n: 1 })).results).toEqual([
      '{"n":1}',
    ]);
  });

  it("gives the last value that it yields, as toModelOutput words it", async () => {
    const streaming = tool({
      inputSchema,
      async *execute({ n }) {
        yield { n, hidden: "secret" };
        yield { n: n + 1, hidden: "secret" };
      },
      toModelOutput: ({ output }) => ({ type: "text", value: `Got ${output.n}.` }),
    });
    expect((await told(streaming, { n: 1 })).results).toEqual(["Got 2."]);
  });

  it("waits for approval where needsApproval says so", async () => {
    const guarded = tool({
      inputSchema,
      needsApproval: async ({ n }, { messages }) => n > 1 && messages.length > 0,
      execute: () => "ran",
    });
    expect((await told(guarded, { n: 1 }, { n: 2 })).results).toEqual(["ran", expect.stringContaining("denied")]);
  });

  it("finds the call's id, the messages and the context where the SDK puts them", async () => {
    const curious = tool({
      inputSchema,
      execute: (_, options) => {
        const { user } = Reflect.get(options, version === 6 ? "experimental_context" : "context");
        return [typeof options.toolCallId, options.messages[0]?.role, options.abortSignal?.aborted, user].join();
      },
    });
    expect((await told(curious, { n: 1 })).results).toEqual(["string,user,false,u7"]);
  });
});

it("takes version 7's computed description and tagged file data", async () => {
  const shoot = ai7.tool({
    description: () => "Takes a picture.",
    inputSchema,
    execute: () => new Uint8Array([1, 2, 3]),
    toModelOutput: ({ output }) => ({
      type: "content",
      value: [{ type: "file", mediaType: "image/png", data: { type: "data", data: output } }],
    }),
  });
  const { requests } = await told(shoot, { n: 1 });
  expect(JSON.stringify(requests[0]?.body)).toContain("Takes a picture.");
  expect(requests[1]?.files).toMatchObject([{ mediaType: "image/png" }]);
});

it("hands a hosted tool to its provider", async () => {
  const model = scriptedModel(["Done."]);
  const { host } = await setUp(undefined, { model: { ...model, provider: "anthropic.messages" } });
  host.registerTools({ search: anthropic.tools.webSearch_20250305({ maxUses: 2 }) });
  await host.generate("Go");
  const hosted = { type: "provider", id: "anthropic.web_search_20250305", name: "search", args: { maxUses: 2 } };
  expect(model.requests[0]?.body).toHaveProperty("tools", expect.arrayContaining([hosted]));
});

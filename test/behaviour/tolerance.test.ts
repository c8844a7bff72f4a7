import type { Schema } from "legate";
import type { ScriptedAnswer, ScriptedRequest } from "legate/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { calls } from "../support/agents.ts";
import { setUp } from "../support/fixture.ts";

const schemas: Record<string, Schema> = {
  zod: z.object({ name: z.string().optional(), count: z.number().optional(), tags: z.array(z.string()).optional() }),
  json: {
    type: "object",
    properties: {
      name: { type: "string" },
      count: { type: "number" },
      tags: { type: "array", items: { type: "string" } },
    },
  },
};

/** Plays one reply, and gives what the tool got and what the model was told. `setUp` checks the history. */
async function play(reply: ScriptedAnswer, inputSchema = schemas.json as Schema, streamed = true) {
  const { host, server } = await setUp([reply, "Done"]);
  const got: unknown[] = [];
  host.registerTool("order", { description: "Orders.", inputSchema, execute: (input) => got.push(input) && input });
  const result = await (streamed ? host.stream("Go").result : host.generate("Go"));
  expect([result.status, server.requests[0]?.stream]).toEqual(["completed", streamed]);
  return { got, told: (server.requests[1] as ScriptedRequest).toolResults.map(({ json }) => json) };
}

const raw = (...texts: string[]) => ({ toolCalls: texts.map((text) => ({ name: "order", arguments: text })) });

describe.each(Object.keys(schemas))("arguments for a %s schema", (kind) => {
  it("run when they can mean only one thing", async () => {
    const cases: [string, unknown][] = [
      ["", {}],
      ["null", {}],
      ['{"count":null,"name":null}', {}],
      ['{"count":"","tags":""}', {}],
      ['{"count":"10"}', { count: 10 }],
      ['{"tags":"[\\"a\\",\\"b\\"]"}', { tags: ["a", "b"] }],
      ['"{\\"count\\":1}"', { count: 1 }],
      ['{"name":"10"}', { name: "10" }],
    ];
    const { told } = await play(raw(...cases.map(([text]) => text)), schemas[kind]);
    expect(told).toEqual(cases.map(([, input]) => input));
  });

  it("otherwise get an error that names the fault, and never run", async () => {
    const cases: [string, string][] = [
      ['{"name":"rm -rf /tm', "cut off"],
      ['{"count":1', "cut off"],
      ['{"count":"ten"}', "count"],
      ['{"tags":"[\\"a\\","}', "tags"],
      ["[1]", "object"],
      ['{"count":1}{"count":2}', "not valid JSON"],
    ];
    const { got, told } = await play(raw(...cases.map(([text]) => text)), schemas[kind]);
    expect(told).toMatchObject(
      cases.map(([, cause]) => ({ code: "invalid-input", error: expect.stringContaining(cause) })),
    );
    expect(got).toEqual([]);
  });
});

describe.each([true, false])("parallel calls (streamed: %s)", (streamed) => {
  const inputs = [{ count: 1 }, { count: 2 }, { count: 3 }];
  const three = calls("order", ...inputs);

  it.each<[string, ScriptedAnswer]>([
    ["no ids", { ...three, omitCallIds: true }],
    ["one id", { toolCalls: inputs.map((input) => ({ name: "order", input, id: "same" })) }],
    ["index 0", { ...three, zeroCallIndexes: true, chunkChars: 3 }],
    ["index 0 and no ids", { ...three, zeroCallIndexes: true, omitCallIds: true, chunkChars: 3 }],
  ])("with %s each run once, and get their own results", async (_fault, reply) => {
    expect(await play(reply, schemas.json, streamed)).toEqual({ got: inputs, told: inputs });
  });

  it("that the output cap cut before the last one's arguments run all but that one", async () => {
    const { got, told } = await play({ ...raw('{"count":1}', ""), finishReason: "length" }, schemas.json, streamed);
    expect(got).toEqual([{ count: 1 }]);
    expect(told[1]).toMatchObject({ code: "invalid-input", error: expect.stringContaining("cut off") });
  });

  it("to tools that do not exist are told which do", async () => {
    const reply = { toolCalls: [{ name: "functions.order now" }, { name: "constructor" }] };
    const { told } = await play(reply, schemas.json, streamed);
    expect(told).toMatchObject(
      Array(2).fill({ code: "not-found", error: expect.stringContaining("Yours are: order") }),
    );
  });
});

it("gives the runtime's own tools the same tolerance", async () => {
  const loose = [
    calls("delegate_task", { task: "Look", scope: null, tools: "[]", model: "", agent: null }),
    calls("collect_results", { mode: "", workerId: null, waitMs: "60000" }),
    calls("tasks_create", { titles: '["a","b"]' }),
    { toolCalls: [{ name: "tasks_list", arguments: "" }] },
  ];
  const { host } = await setUp(({ task, step }) => (task === "Go" && loose[step]) || "Done");
  host.registerDelegationTools();
  host.registerTaskTools();
  const { toolExecutions } = await host.generate("Go");
  expect(toolExecutions.map(({ resultText }) => JSON.parse(resultText))).toMatchObject([
    { workerId: "w1" },
    { completed: [{ ok: true }] },
    { items: [{ title: "a" }, { title: "b" }] },
    { counts: { pending: 2 } },
  ]);
});

it("keeps apart the steps of a provider that gives every call the same id", async () => {
  const { host, server } = await setUp(({ step }) =>
    step < 3 ? { toolCalls: [{ name: "order", input: { count: step }, id: "call_0" }] } : "Done",
  );
  host.registerTool("order", {
    description: "Orders.",
    inputSchema: schemas.json as Schema,
    execute: (input) => input,
  });
  await host.generate("Go");
  expect(server.requests.slice(1).map(({ toolResults }) => toolResults[0]?.json.count)).toEqual([0, 1, 2]);
});

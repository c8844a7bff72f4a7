import { expect, it } from "vitest";
import { awkwardTools } from "../../test/support/awkward-schemas.ts";
import { answering, ask, type Json, loopback } from "../../test/support/loopback.ts";

const valuesIn = (tools: Json[]) =>
  Object.fromEntries(tools.map((tool) => [tool.name, (tool.parameters ?? tool.parametersJsonSchema).properties.value]));

it("puts the rules that break a grammar into the description, and keeps the rest", async () => {
  const server = await loopback();
  await ask(server.model, { tools: awkwardTools });
  const values = valuesIn(server.sent.tools.map((tool: Json) => tool.function));
  const anyValue = expect.objectContaining({ type: expect.arrayContaining(["string", "object"]) });
  expect([values.long, values.unanchored, values.anything, values.dangling, values.nothing]).toEqual([
    { type: "string", description: "(minLength: 3000, maxLength: 65536)" },
    { type: "string", description: "(pattern: \\S)" },
    anyValue,
    anyValue,
    undefined,
  ]);
  expect(values).toMatchObject({ plain: { pattern: expect.any(String) }, nested: { maxItems: 256 } });
});

it("leaves alone a property that is named like a keyword, and values that look like schemas", async () => {
  const server = await loopback();
  const properties = {
    pattern: { type: "string" },
    $ref: { type: "string" },
    a: { type: "object", default: { type: "array" } },
  };
  await ask(server.model, {
    tools: [
      { name: "t", description: "", parameters: { $ref: "#/definitions/T", definitions: { T: { properties } } } },
    ],
  });
  expect(server.sent.tools[0].function.parameters.properties).toEqual(properties);
});

it("gets every tool through Google's package, with its rules", async () => {
  const server = await loopback(answering("ok"));
  await ask(server.resolver.resolve("google/gemini-3.8-flash"), { tools: awkwardTools });
  const values = valuesIn(server.sent.tools[0].functionDeclarations);
  expect(Object.keys(values)).toHaveLength(awkwardTools.length);
  expect(values).toMatchObject({
    pointer: { type: "string" },
    mixed: { anyOf: [{ enum: ["a"] }, { enum: ["1"] }], nullable: true },
    bounded: { type: "integer", description: "(minimum: 1)" },
    types: { anyOf: [{ type: "string" }, { type: "array", items: {} }] },
    doubling: { type: "object" },
  });
});

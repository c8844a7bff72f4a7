import { Ajv2020 } from "ajv/dist/2020.js";
import fc from "fast-check";
import { Legate } from "legate";
import { startChatServer } from "legate/testing";
import { workspaceTools } from "legate/workspace";
import { expect, it, onTestFinished } from "vitest";
import { simpleTest } from "./simple.ts";

function toolOf(value: object, more = {}, options = {}) {
  const host = new Legate({ store: ":memory:", ...options });
  onTestFinished(() => host.dispose());
  const inputSchema = { type: "object", properties: { value }, ...more };
  host.registerTool("take", { description: "Takes.", inputSchema, execute: () => "taken" });
  const call = async (value: unknown) => {
    const result = await host.executeTool<string | { error: string }>("take", { value });
    return typeof result === "string" ? result : result.error;
  };
  return { host, inputSchema, call };
}

const reference = (schema: object) =>
  new Ajv2020({ strict: false, validateSchema: false, meta: false }).compile(schema);
const unique = { uniqueItems: true };
const self = { $ref: "#/properties/value" };
const { value: values } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(0, -0, 1, "1", "a", "[", true, null),
    fc.array(tie("value"), { maxLength: 4 }).map(Object.freeze),
    fc.dictionary(fc.constantFrom("a", "length", "__proto__"), tie("value"), { maxKeys: 2 }).map(Object.freeze),
  ),
}));

it.each<[string, object, object?]>([
  ["alone", unique],
  ["when switched off", { uniqueItems: false }],
  ["under not", { not: unique }],
  ["under anyOf", { anyOf: [unique, { minItems: 4 }] }],
  ["under oneOf", { oneOf: [unique, { items: unique }] }],
  ["under if", { if: unique, else: { maxItems: 2 } }],
  ["under contains", { contains: { not: unique } }],
  ["beside allOf and maxItems", { ...unique, maxItems: 3, allOf: [{ items: { minItems: 1 } }] }],
  ["beside unevaluatedItems", { ...unique, prefixItems: [{}, {}], unevaluatedItems: false }],
  ["at every level", { ...unique, items: self, additionalProperties: self }],
  ["behind a reference", { $ref: "#/components/list" }, { components: { list: unique } }],
  ["in draft 4", unique, { $schema: "http://json-schema.org/draft-04/schema#" }],
])("judges uniqueItems %s as a comparison of every pair does", async (_, field, more) => {
  const { call, inputSchema } = toolOf(field, more);
  const pairwise = reference(inputSchema);
  await fc.assert(
    fc.asyncProperty(fc.array(values, { maxLength: 4 }), async (value) => {
      expect((await call(value)) === "taken").toBe(pairwise(JSON.parse(JSON.stringify({ value }))));
    }),
    { seed: 41, numRuns: 300 },
  );
});

it("names the repeat, also one that differs in key order or that mending makes", async () => {
  const { call } = toolOf({ items: { ...unique, maxItems: 3, items: { properties: { id: { type: "number" } } } } });
  expect(await call([[], [{ id: 1, b: 2 }, {}, { b: 2, id: "1" }]])).toBe(
    "Invalid input for take: value[1]: items 0 and 2 are the same.",
  );
  expect(await call([[1, 2, 3, 4]])).toMatch(/value\[0\]: must NOT have more than 3 items\.$/);
});

it("reads each item of a unique list only a few times", async () => {
  let reads = 0;
  const rows = Array.from({ length: 500 }, (_, id) =>
    Object.defineProperty({}, "id", { enumerable: true, get: () => ++reads && id }),
  );
  expect(await toolOf(unique).call([...rows, { id: 499 }])).toMatch(/items 499 and 500/);
  expect(reads).toBeLessThan(20 * rows.length);
});

it("shows the model the schema as it was given, with its references in the form that providers take", async () => {
  const field = { properties: { next: self, tag: { const: 1 }, list: unique, link: { format: "url" } } };
  const server = await startChatServer(["Done."]);
  onTestFinished(() => server.close());
  const { host, call } = toolOf(field, {}, server.hostOptions);
  await call({ list: [1, 1] });
  await host.generate("Go");
  const shown = { properties: { ...field.properties, next: { $ref: "#/$defs/value" } } };
  expect(JSON.stringify(server.requests)).toContain(JSON.stringify(shown));
});

it("follows only the tagged branch of a recursive union, wherever the tag stands", async () => {
  const tags = [{ const: "a" }, { enum: ["b"] }, { $ref: "#/$defs/c" }];
  const anyOf = tags.map((tag) => ({ properties: { inner: self, tag } }));
  const { call } = toolOf({ anyOf }, { $defs: { c: { const: "c" } } });
  let reads = 0;
  const nested = (tag: string) =>
    [..."abcabcabc"].reduce<object>(
      (inner, tag) => ({ inner, tag }),
      Object.defineProperty({}, "tag", { enumerable: true, get: () => ++reads && tag }),
    );
  expect(await call(nested("a"))).toBe("taken");
  expect(reads).toBeLessThan(8);
  expect(await call(nested("d"))).toMatch(/inner\.tag/);
});

it("checks formats, and gets through a long URL", async () => {
  const { call } = toolOf({ properties: { link: { format: "url" }, day: { format: "date" }, odd: { format: "odd" } } });
  expect(await call({ link: "http://localhost:80/a", day: "2024-02-29", odd: "" })).toBe("taken");
  expect(await call({ day: "2023-02-29" })).toMatch(/day: must match format "date"/);
  expect(await call({ link: `http://${"a".repeat(100_000)} b` })).toMatch(/link: must match format "url"/);
});

it("passes nothing by the simple test that the validator refuses", () => {
  const small = fc.nat(3);
  const keys = fc.constantFrom("a", "length");
  const { schema } = fc.letrec((tie) => ({
    schema: fc
      .array(
        fc.oneof(
          { maxDepth: 3 },
          fc.record({ type: fc.constantFrom("string", "integer", "number", "array", "object", "null") }),
          fc.dictionary(
            fc.constantFrom("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
            small,
            { maxKeys: 1 },
          ),
          fc.constantFrom({ enum: [1, "a", null] }, { required: ["length"] }, { additionalProperties: false }),
          fc.record({ items: tie("schema") }),
          fc.record({ properties: fc.dictionary(keys, tie("schema"), { maxKeys: 2 }) }),
        ),
        { minLength: 1, maxLength: 2 },
      )
      .map((parts) => Object.assign({}, ...parts)),
  }));
  let passed = 0;
  fc.assert(
    fc.property(schema, fc.array(fc.oneof(values, fc.constant("😀")), { minLength: 20 }), (given, samples) => {
      const sure = samples.filter(simpleTest(given) as (value: unknown) => boolean);
      const validate = reference(given as object);
      passed += sure.length;
      expect(sure.filter((value) => !validate(value))).toEqual([]);
    }),
    { seed: 42, numRuns: 300 },
  );
  expect(passed).toBeGreaterThan(500);
});

it("needs no validator for the package's own tools", async () => {
  const server = await startChatServer(["Done."]);
  onTestFinished(() => server.close());
  const { host } = toolOf({}, {}, server.hostOptions);
  host.registerDelegationTools();
  host.registerTaskTools();
  host.registerTools(workspaceTools({ root: ".", write: true, shell: true }));
  await host.generate("Go");
  const { tools } = (server.requests[0]?.body ?? {}) as {
    tools: { function: { name: string; parameters: unknown } }[];
  };
  expect(tools.length).toBeGreaterThan(10);
  expect(tools.filter((tool) => !simpleTest(tool.function.parameters))).toEqual([]);
});

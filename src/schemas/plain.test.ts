import { format, Validator } from "@cfworker/json-schema";
import fc from "fast-check";
import { Legate } from "legate";
import { startChatServer } from "legate/testing";
import { expect, it, onTestFinished } from "vitest";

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
  const pairwise = new Validator(JSON.parse(JSON.stringify(inputSchema)));
  await fc.assert(
    fc.asyncProperty(fc.array(values, { maxLength: 4 }), async (value) => {
      expect((await call(value)) === "taken").toBe(pairwise.validate({ value }).valid);
    }),
    { seed: 41, numRuns: 300 },
  );
});

it("names the repeat, also one that differs in key order or that mending makes", async () => {
  const { call } = toolOf({ items: { ...unique, maxItems: 3, items: { properties: { id: { type: "number" } } } } });
  expect(await call([[], [{ id: 1, b: 2 }, {}, { b: 2, id: "1" }]])).toBe(
    "Invalid input for take: value[1]: Duplicate items at indexes 0 and 2.",
  );
  expect(await call([[1, 2, 3, 4]])).toMatch(/value\[0\]: Array has too many items \(4 > 3\)\.$/);
});

it("reads each item of a unique list only a few times", async () => {
  let reads = 0;
  const rows = Array.from({ length: 500 }, (_, id) =>
    Object.defineProperty({}, "id", { enumerable: true, get: () => ++reads && id }),
  );
  expect(await toolOf(unique).call([...rows, { id: 499 }])).toMatch(/indexes 499 and 500/);
  expect(reads).toBeLessThan(20 * rows.length);
});

it("shows the model the schema as it was given", async () => {
  const field = { properties: { next: self, tag: { const: 1 }, list: unique, link: { format: "url" } } };
  const server = await startChatServer(["Done."]);
  onTestFinished(() => server.close());
  const { host, call } = toolOf(field, {}, server.hostOptions);
  await call({ list: [1, 1] });
  await host.generate("Go");
  expect(JSON.stringify(server.requests)).toContain(JSON.stringify(field));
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

it("judges a URL as the validator's own format does, and gets through a long one", async () => {
  const { call } = toolOf({ format: "url" });
  const host = fc.constantFrom("a.com", "A-b.é.org", "a--b.com", "a.c", "a.c0m", "host", "8.8.8.8", "10.0.0.1", "");
  const rest = fc.string({ unit: fc.oneof(host, fc.constantFrom(..."@@//:.- ?", ":80")), maxLength: 4 });
  await fc.assert(
    fc.asyncProperty(fc.constantFrom("http://", "FTP://", "file://"), host, rest, async (...parts) => {
      expect((await call(parts.join(""))) === "taken").toBe(format.url?.(parts.join("")));
    }),
    { seed: 42, numRuns: 2000 },
  );
  expect(await call(`http://${"a".repeat(100_000)}`)).toMatch(/does not match format/);
});

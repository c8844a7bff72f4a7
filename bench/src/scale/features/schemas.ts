import assert from "node:assert/strict";
import { type Feature, hostOf, timeHost, times } from "../kit.ts";
import { steps } from "../model.ts";

/** A model makes `calls` calls with this value, of which `accepted` must reach the tool. */
function timeCalls(units: number, field: object, value: unknown, calls = 1, accepted = calls): Promise<number> {
  const host = hostOf(steps(times(calls, (index) => ["take", { index, value }])));
  let taken = 0;
  const inputSchema = { type: "object", properties: { value: field } };
  host.registerTool("take", { description: "Takes.", inputSchema, execute: () => ++taken });
  return timeHost(host, units * calls, async () => {
    assert.equal((await host.generate("Call")).content, "Done.");
    assert.equal(taken, accepted);
  });
}

const uniqueRows = { type: "array", uniqueItems: true, items: { properties: { id: { type: "number" } } } };
const rows = (count: number): object[] => times(count, (id) => ({ id: `${id}` }));

export const schemas: Record<string, Feature> = {
  "unique-items": {
    title: "A call has N objects that must be unique and need mending",
    unit: "object",
    usual: 1000,
    measure: (size) => timeCalls(size, uniqueRows, rows(size)),
  },
  "repeated-item": {
    title: "A call is refused for repeating the last of N objects",
    unit: "object",
    usual: 1000,
    measure: (size) => timeCalls(size, uniqueRows, [...rows(size), { id: size - 1 }], 1, 0),
  },
  "recursive-union": {
    title: "100 calls nest a tagged union N deep",
    unit: "level",
    usual: 5,
    measure(size) {
      const anyOf = ["a", "b"].map((tag) => ({
        properties: { inner: { $ref: "#/properties/value" }, tag: { const: tag } },
      }));
      const value = times(size, () => "b").reduce<object>((inner, tag) => ({ inner, tag }), {});
      return timeCalls(size, { anyOf }, value, 100);
    },
  },
  "typed-turn": {
    title: "A turn answers with N loosely written rows for a zod schema, in prose",
    unit: "row",
    usual: 2000,
    async measure(size) {
      const { z } = await import("zod");
      const written = times(size, (id) => `{id: "${id}", name: 'Row ${id}', tags: ["a", "b",]}`);
      const host = hostOf(() => `Here is the result:\n[${written.join(",\n")}]`);
      const output = z.array(z.object({ id: z.number(), name: z.string(), tags: z.array(z.string()) }));
      return timeHost(host, size, async () =>
        assert.equal((await host.generate({ input: "List", output })).data?.length, size),
      );
    },
  },
  "url-format": {
    title: "100 calls are refused for a URL of N letters",
    unit: "letter",
    usual: 1000,
    measure: (size) => timeCalls(size, { format: "url" }, `http://${"a".repeat(size)} b`, 100, 0),
  },
};

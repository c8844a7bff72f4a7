import fc from "fast-check";
import { expect, it } from "vitest";
import { z } from "zod";
import { textOf } from "../core/json.ts";
import type { Schema } from "../core/schema.ts";
import { parseArguments } from "./arguments.ts";
import { compileSchema } from "./compile.ts";
import { findData } from "./find-data.ts";

const id = "1234567890123456789";
const read = async (schema: Schema, text: string) => findData(await compileSchema(schema), text);

it.each([
  id,
  "-9007199254740993",
  "1234567890123456768",
  "12345678901234567.89",
  "0.1234567890123456789",
  "1e999",
  "1e-999",
])("keeps every digit of %s", (n) => {
  expect(parseArguments(`{"a":[${n}],"b":"\\" ${n}"}`)).toEqual({ ok: true, value: { a: [n], b: `" ${n}` } });
});

it.each([
  "9007199254740991",
  "1e21",
  "100000000000000000000",
  "1.50000000000000000000",
  "0.10000000000000001",
  "0e999",
])("reads %s as a number", (n) => expect(parseArguments(`{"a":${n}}`)).toEqual({ ok: true, value: { a: Number(n) } }));

it("reads back any number that JavaScript wrote, and any integer with its own digits", () => {
  const numbers = fc.oneof(fc.double({ noNaN: true, noDefaultInfinity: true }), fc.bigInt(-(10n ** 20n), 10n ** 20n));
  fc.assert(
    fc.property(numbers, (n) => {
      const { value } = parseArguments(`{"a":${n}}`) as { value: { a: unknown } };
      if (typeof n === "number") expect(value.a).toBe(n + 0);
      else expect(String(value.a)).toBe(String(n));
    }),
    { seed: 51, numRuns: 2000 },
  );
});

it("makes no key of a number", () => {
  expect(parseArguments(`{${id}: 1}`).ok).toBe(false);
});

it("gives the digits to a schema that takes them", async () => {
  expect(await read(z.object({ id: z.string() }), `{id: ${id},}`)).toMatchObject({ value: { id } });
  expect(await read(z.coerce.bigint(), id)).toEqual({ ok: true, value: BigInt(id), json: id });
});

it.each<[string, Schema]>([
  ["a number", z.array(z.number())],
  ["a coerced number", z.array(z.coerce.number())],
  ["an integer of JSON Schema", { type: "array", items: { type: "integer" } }],
])("refuses to round it into %s, and says why", async (_, schema) => {
  for (const text of [`[${id}]`, `["${id}"]`, `"[${id}]"`]) {
    expect(await read(schema, text)).toEqual({
      ok: false,
      problem: expect.stringContaining(`${id} has too many digits`),
    });
  }
});

it("shows a model the numbers of a result that JSON cannot hold", () => {
  expect(textOf({ id: BigInt(id), none: null })).toBe(`{"id":"${id}","none":null}`);
  expect(textOf([Infinity, NaN])).toBe('["Infinity","NaN"]');
  expect(textOf(BigInt(id))).toBe(id);
});

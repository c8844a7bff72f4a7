import fc from "fast-check";
import { expect, it } from "vitest";
import { limits } from "../core/limits.ts";
import { parseArguments } from "./arguments.ts";

const objects = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 4 })).map((value) => JSON.stringify(value));
const problem = (words: RegExp) => ({ ok: false, problem: expect.stringMatching(words) });

it.each(["", " \n", "null", '""', '"null"', "{}", '"{}"', "\uFEFF{}"])("reads %j as no arguments", (text) => {
  expect(parseArguments(text)).toEqual({ ok: true, value: {} });
});

it("reads any object, also when it was encoded twice", () => {
  fc.assert(
    fc.property(objects, (text) => {
      const expected = { ok: true, value: JSON.parse(text) };
      expect(parseArguments(text)).toEqual(expected);
      expect(parseArguments(JSON.stringify(text))).toEqual(expected);
    }),
    { seed: 21 },
  );
});

it("never makes a call of arguments that were cut off, wherever the cut falls", () => {
  fc.assert(
    fc.property(objects, fc.boolean(), fc.nat(), (json, twice, cut) => {
      const text = twice ? JSON.stringify(json) : json;
      expect(parseArguments(text.slice(0, 1 + (cut % (text.length - 1))))).toEqual(problem(/cut off/));
    }),
    { seed: 22, numRuns: 500 },
  );
});

it.each(["{'a': 1}", '{"a": 1,}', '{"a": 1}{"a": 2}', '"{a: 1}"', "path=a"])("does not repair %s", (text) => {
  expect(parseArguments(text)).toEqual(problem(/not valid JSON.*Call again/));
});

it.each(["[1]", "7", "false", '"src/a.ts"'])("asks for an object in place of %s", (text) => {
  expect(parseArguments(text)).toEqual(problem(/must be a JSON object/));
});

it("answers any text with an object or a short problem", () => {
  const jsonLike = fc.string({ unit: fc.constantFrom(...'{}[]",:\\ 1a\n', "null") });
  fc.assert(
    fc.property(fc.oneof(jsonLike, fc.string({ unit: "binary" })), (text) => {
      const checked = parseArguments(text);
      if (checked.ok) expect(JSON.stringify(checked.value)).toMatch(/^\{/);
      else expect(checked.problem).toMatch(/^.{20,250}$/);
    }),
    { seed: 23, numRuns: 1000 },
  );
});

it("takes arguments up to the limits of size and depth, and none beyond", () => {
  const nested = (depth: number) => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;
  const sized = (length: number) => `{"a":"${"[".repeat(length - 8)}"}`;
  expect(parseArguments(nested(limits.jsonDepth)).ok).toBe(true);
  expect(parseArguments(nested(limits.jsonDepth + 1))).toEqual(problem(/deeper than 64/));
  expect(parseArguments(JSON.stringify(nested(limits.jsonDepth + 1)))).toEqual(problem(/deeper than 64/));
  expect(parseArguments(sized(limits.argumentChars)).ok).toBe(true);
  expect(parseArguments(sized(limits.argumentChars + 1))).toEqual(problem(/longer than/));
});

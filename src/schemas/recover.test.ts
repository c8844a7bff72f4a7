import fc from "fast-check";
import { expect, it } from "vitest";
import { findJson } from "./recover.ts";

const valuesIn = (text: string) => Array.from(findJson(text) ?? [], ({ value }) => value);
const fence = (body: string, language = "json") => `\`\`\`${language}\n${body}\n\`\`\``;
const tricky = fc.string({ unit: fc.constantFrom(..."{}[]\"',:\\/*\n a“”", "```") });
const objects = fc
  .dictionary(fc.string(), fc.oneof(fc.jsonValue({ maxDepth: 3 }), tricky, fc.array(tricky)), { minKeys: 1 })
  .map((value) => JSON.parse(JSON.stringify(value)));
const wrappers = fc.constantFrom<[string, string]>(
  ["", ""],
  ["Here's the result [see below]: ", " It's {done}."],
  ["As in [1]:\r\n```json\r\n", "\r\n```\r\nScores lie in [0, 1)."],
);

it.each([
  ["the whole text", '\uFEFF {"a": 1}\n', [{ a: 1 }]],
  ["a bare value", "42", [42]],
  ["a fenced value", `It is:\n${fence('"yes"', "")}`, ["yes"]],
  ["an unclosed fence around whole JSON", '```json\n{"a": 1}', [{ a: 1 }]],
  ["prose with stray brackets", 'Sad :-[ but in [0, 1) use { or "x": {"a": "}"}', [{ a: "}" }]],
  ["single quotes and Python's words", "{'a': 'it\\'s ]', 'b': True, 'c': None}", [{ a: "it's ]", b: true, c: null }]],
  ["bare keys, comments and trailing commas", "{ // it's {\n a: [1, 2,], /* ] */ }", [{ a: [1, 2] }]],
  ["a stray backslash", String.raw`{"a": "C:\dir 😀"}`, [{ a: String.raw`C:\dir 😀` }]],
  ["brackets in a string beside a slip", '{"a": ["["],}', [{ a: ["["] }]],
  ["a comma missing at a line's end", "{\"a\": 1\n \"b\": ['x'\n 'y']}", [{ a: 1, b: ["x", "y"] }]],
  ["a block after prose that only seems to open JSON", `Of [5" pipe]:\n${fence("[1, 2]")}`, [[1, 2]]],
  ["curly quotes", "{“a”: “b”}", [{ a: "b" }]],
  ["a raw line break in a string", '{"a": "one\ntwo"}', [{ a: "one\ntwo" }]],
  ["a whole block after one that broke off", `${fence('{"a": [1,')}\nAgain: {"a": [2]}`, [{ a: [2] }]],
])("finds %s", (_, text, values) => {
  expect(valuesIn(text)).toEqual(values);
});

it("gives each value once, in order, and no citation", () => {
  const text = `Like {"n": 1}.\n${fence('{"n": 2}')}\nOr {"n": 3}, as in [5].\nThe ids are: [6]`;
  expect(valuesIn(text)).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }, [6]]);
});

it.each([
  "",
  "No JSON here.",
  '{"items": [{"a": 1}, {"a": 2',
  fence('{"items": [{"a": 1}'),
  '{"a": [1, 2}',
  '{"items": [1, 2, ...]}',
  '{"a": , "b": 1}',
  '{"a": }',
  'The form is {"items": []}. So: {"items": [1, 2',
  "[1 234]",
  "[1,,]",
  '{"total": 1,000}',
  "The shape is { name: string }.",
  "See [2023 report](https://example.com).",
])("invents nothing from %j", (text) => {
  expect(valuesIn(text)).toEqual([]);
});

it("finds any object first, however it is wrapped", () => {
  fc.assert(
    fc.property(objects, wrappers, fc.constantFrom(0, 2), (value, [before, after], indent) => {
      expect(valuesIn(before + JSON.stringify(value, null, indent) + after)[0]).toEqual(value);
    }),
    { seed: 31, numRuns: 300 },
  );
});

it("repairs a trailing comma without changing any value", () => {
  fc.assert(
    fc.property(objects, (value) => {
      expect(valuesIn(`${JSON.stringify(value).slice(0, -1)},}`)).toEqual([value]);
    }),
    { seed: 32, numRuns: 1000 },
  );
});

it("gives nothing for an object that was cut off, wherever the cut falls", () => {
  fc.assert(
    fc.property(objects, fc.constantFrom("", "Result: ", "```json\n"), fc.nat(), (value, before, cut) => {
      const json = JSON.stringify(value, null, cut % 3);
      expect(valuesIn(before + json.slice(0, cut % json.length))).toEqual([]);
    }),
    { seed: 33, numRuns: 500 },
  );
});

it.each(["[", '{"', "{ ", "['", "[1)", "\\", "`", " ", "[/*", "```\n", '{"a":"\\"'])(
  "gets through a megabyte of %j",
  (unit) => {
    expect(valuesIn(`So ${unit.repeat(2 ** 20 / unit.length)}.`)).toEqual([]);
  },
);

it("repairs a long answer as well as a short one", () => {
  const [value] = valuesIn(`[${"{n: 'a',},".repeat(100_000)}]`);
  expect(value).toHaveLength(100_000);
});

it("gives nothing that nests deeper than the limit", () => {
  const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);
  expect(valuesIn(`So: ${nested(64)}`)).toHaveLength(1);
  expect(valuesIn(nested(65))).toEqual([]);
});

// The benchmark's simulated bill is only as good as these rules.
import { expect, test } from "vitest";
import { messages } from "../../bench/bill/apis/messages.ts";
import { responses } from "../../bench/bill/apis/responses.ts";
import { type Block, dollarsFor, PromptCache } from "../../bench/bill/cache.ts";

const text = (tokens: number, letter = "a") => letter.repeat(tokens * 4);
const block = (kind: Block["kind"], tokens: number, marked = false): Block => ({ kind, text: text(tokens), marked });

function warmedWith(blocks: Block[], rules = messages.rules) {
  const cache = new PromptCache(rules);
  cache.bill(blocks).publish();
  return cache;
}

test("an entry is written at a marker, and read only once its response has begun", () => {
  const cache = new PromptCache(messages.rules);
  const prompt = [block("system", 2000, true), block("user", 10)];
  const first = cache.bill(prompt);
  expect(cache.bill(prompt).input).toEqual({ written: 2000, read: 0, uncached: 10 });
  first.publish();
  expect(cache.bill(prompt).input).toEqual({ written: 0, read: 2000, uncached: 10 });
});

test("nothing is cached below the shortest prefix, or before a marker", () => {
  const short = [block("system", 1023, true)];
  expect(warmedWith(short).bill(short).input).toEqual({ written: 0, read: 0, uncached: 1023 });
  const cache = warmedWith([block("system", 2000), block("user", 10, true)]);
  expect(cache.bill([block("system", 2000), block("user", 11, true)]).input.read).toBe(0);
});

test.each([
  ["user", 19, 2000],
  ["user", 20, 0],
  ["result", 50, 2000],
] as const)("a marker behind %s blocks, %i of them, reads %i tokens", (kind, count, read) => {
  const later = Array.from({ length: count }, (_, index) => block(kind, 1, index === count - 1));
  expect(warmedWith([block("system", 2000, true)]).bill([block("system", 2000), ...later]).input.read).toBe(read);
});

test("Anthropic refuses a fifth marker, and another tool_choice loses the messages", () => {
  const marked = { type: "text", text: text(2000), cache_control: {} } as const;
  const body = { system: [marked], messages: [{ role: "user" as const, content: [marked] }] };
  expect(() => messages.blocksOf({ ...body, system: Array(4).fill(marked) })).toThrow("four markers");
  const cache = warmedWith(messages.blocksOf(body));
  expect(cache.bill(messages.blocksOf(body)).input.read).toBe(4000);
  expect(cache.bill(messages.blocksOf({ ...body, tool_choice: { type: "none" } })).input.read).toBe(2000);
});

test("OpenAI shares instructions only at a breakpoint, and only under one key", () => {
  const ask = (question: string, prompt_cache_breakpoint?: object, prompt_cache_key?: string) =>
    responses.blocksOf({
      prompt_cache_key,
      input: [
        { role: "developer", content: [{ text: text(2000), prompt_cache_breakpoint }] },
        { role: "user", content: question },
      ],
    });
  const readAfter = (first: Block[], second: Block[]) => warmedWith(first, responses.rules).bill(second).input.read;
  expect(readAfter(ask("a"), ask("b"))).toBe(0);
  expect(readAfter(ask("a", {}), ask("b", {}))).toBe(2000);
  expect(readAfter(ask("a", {}, "one"), ask("b", {}, "two"))).toBe(0);
});

test("a million of each kind of token has its published price", () => {
  const million = { uncached: 1e6, written: 1e6, read: 1e6, output: 1e6 };
  expect(dollarsFor(million, messages.rules)).toBeCloseTo(3 + 3.75 + 0.3 + 15);
});

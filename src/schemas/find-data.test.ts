import { expect, it } from "vitest";
import { z } from "zod";
import { compileSchema } from "./compile.ts";
import { findData } from "./find-data.ts";

const spam = '{"label":"spam"}';
const ham = '{"label":"ham"}';
const fence = (body: string) => `\n\`\`\`json\n${body}\n\`\`\`\n`;
const find = async (text: string) => findData(await compileSchema(z.object({ label: z.string() })), text);

it.each([
  spam,
  fence(spam),
  `Here is the result:${fence(spam)}Let me know if you would like more.`,
  `The answer is ${spam}. In full:${fence('{ "label": "spam" }')}`,
  `Sure! From {"id":7} I conclude ${spam}.`,
])("takes the answer of %j", async (text) => {
  expect(await find(text)).toMatchObject({ ok: true, value: { label: "spam" } });
});

it.each([
  `${spam}\n\nThe email itself held \`${ham}\`.`,
  `Here are the results:${fence(spam)}${fence(ham)}`,
  `I can't classify this. A valid answer would look like ${ham}.`,
  `Sorry, I won’t do that. Here is the shape of one:${fence(ham)}`,
  `Here is what the email says:${fence(ham)}`,
  `Here is the email body: ${ham}`,
  `The result:\n> ${ham}`,
  `Final line: '${ham}'`,
  `Das kann ich leider nicht. So sähe es aus:${fence(ham)}`,
  `无法判断。示例：${ham}`,
  `Here: ${'{"n":1} '.repeat(100)}${ham}`,
  `Here: ${'{"n":1} '.repeat(10_000)}${ham}`,
])("leaves text %# to a model", async (text) => {
  expect(await find(text)).toEqual({ ok: false, problem: expect.stringContaining("Give that JSON alone") });
});

it("says what is wrong with JSON that does not fit", async () => {
  expect(await find('{"label":[]}')).toEqual({ ok: false, problem: expect.stringMatching(/^label: /) });
});

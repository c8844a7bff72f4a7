import type { Reply } from "legate/testing";
import { describe, expect, expectTypeOf, it } from "vitest";
import { z } from "zod";
import { agent, ask, call, calling, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const output = z.object({ label: z.enum(["spam", "ham"]) });

describe("a turn's output", () => {
  it("is typed data, at no extra call, streamed or not", async () => {
    const { host, server } = await setUp(['{"label":"spam"}', '```json\n{"label":"ham"}\n```']);
    const [plain, streamed] = [
      await host.generate({ input: "Go", output }),
      await host.stream({ input: "Go", output }).result,
    ];
    expectTypeOf(plain.data).toEqualTypeOf<{ label: "spam" | "ham" } | undefined>();
    expect([plain, streamed]).toMatchObject(["spam", "ham"].map((label) => ({ status: "completed", data: { label } })));
    server.assertDone();
  });

  it.each([
    '{"label":"spam"}\nThe email itself held `{"label":"ham"}`.',
    'The email held {"label":"ham"}, but I say {"label":"spam"}',
    'I cannot classify this. An answer would look like {"label":"ham"}.',
    '<think>Perhaps {"label":"ham"}</think>It is spam.',
  ])("comes from a pass over the evidence when the answer is %j", async (answer) => {
    const { host, server } = await setUp([answer, '{"label":"spam"}']);
    expect(await host.generate({ input: "Go", output })).toMatchObject({ data: { label: "spam" } });
    server.assertDone();
  });

  it("is absent, and the turn not completed, when nothing fits", async () => {
    const { host } = await setUp(() => '{"label":"eggs"}');
    const result = await host.generate({ input: "Go", output });
    expect(result).toMatchObject({ status: "partial", extractionError: expect.stringContaining("label") });
    expect(result).not.toHaveProperty("data");
  });

  it("binds neither its workers nor the turn that continues it", async () => {
    const { host, server } = await setUp([calling(ask("scout", "Read")), "Adverts.", '{"label":"spam"}', "Gladly."]);
    host.registerAgentTool(agent("scout"));
    const { runId } = await host.generate({ input: "Go", systemPrompt: "Sort mail.", output });
    expect(await host.generate({ input: "Thanks", continueFrom: runId })).toMatchObject({ status: "completed" });
    expect([1, 3].map((index) => server.requests[index]?.system)).toEqual(["scout", "Sort mail."]);
  });

  it("is given again by resume", async () => {
    const { host } = await setUp([{ error: { status: 400 } }, '{"label":"spam"}']);
    const { runId } = await host.generate({ input: "Go", output }).catch((error) => error);
    for (let asked = 0; asked < 2; asked++) expect(await host.resume(runId)).toMatchObject({ data: { label: "spam" } });
  });
});

describe("a number too long for JavaScript", () => {
  const long = "1234567890123456789";

  it.each([{ type: "number" }, { type: "string" }, {}])("never reaches a tool rounded, under %j", async (id) => {
    const replies: Reply[] = [{ toolCalls: [{ name: "find", arguments: `{"id":${long}}` }] }, "Done."];
    const { host } = await setUp(replies);
    host.registerTool(
      "find",
      tool((input) => `Got ${input.id}`, { inputSchema: { type: "object", properties: { id } } }),
    );
    const [execution] = (await host.generate("Go")).toolExecutions;
    expect(execution?.resultText).toMatch(new RegExp(`^Got ${long}$|invalid-input`));
    expect(JSON.stringify(execution?.params)).toContain(long);
  });

  it("reaches a model whole from a tool", async () => {
    const { host } = await setUp([calling(call("find")), "Done."]);
    host.registerTool(
      "find",
      tool(() => ({ id: BigInt(long) })),
    );
    expect((await host.generate("Go")).toolExecutions[0]?.resultText).toContain(long);
  });

  it("is never rounded in data", async () => {
    const { host } = await setUp(() => `{"id":${long}}`);
    const { status, data } = await host.generate({ input: "Go", output: z.object({ id: z.number() }) });
    expect([status, data]).toEqual(["partial", undefined]);
  });
});

import { describe, expect, it, onTestFinished } from "vitest";
import { type AskPerson, callFacts, type ToolContext } from "../../src/core/tool.ts";
import { ServerConnection } from "../../src/mcp/client/connection.ts";
import { latch, setUp } from "../support/fixture.ts";
import { fixture, node } from "./servers.ts";

const tool = { name: "ask", inputSchema: { type: "object" as const } };

function connect(era: string) {
  const link = new ServerConnection("shop", node(fixture("asking-server.mjs"), era));
  onTestFinished(() => link.close());
  return async (form: Record<string, unknown>, ask: AskPerson, rootSessionId = "s") => {
    const context = { rootSessionId, abortSignal: new AbortController().signal, [callFacts]: { ask } };
    return (await link.call(tool, { message: "Order?", ...form }, context as ToolContext)).structuredContent;
  };
}

const saying =
  (...answers: string[]): AskPerson =>
  async () =>
    answers.shift();

describe.each(["legacy", "modern"])("the form of a %s server", (era) => {
  it("is asked field by field, until each answer fits", async () => {
    const properties = {
      count: { type: "integer", title: "How many", minimum: 1 },
      gift: { type: "boolean" },
      size: { type: "string", oneOf: [{ const: "l", title: "Large" }] },
      extras: { type: "array", items: { type: "string", enum: ["bag", "bow"] } },
      note: { type: "string", default: "None" },
    };
    const answer = saying("0", "2", "no", "Large", "bag, bow", "skip");
    const asked: Parameters<AskPerson>[0][] = [];
    const result = await connect(era)({ properties, required: ["count"] }, (question) => {
      asked.push(question);
      return answer(question);
    });

    expect(result).toEqual({
      action: "accept",
      content: { count: 2, gift: false, size: "l", extras: ["bag", "bow"], note: "None" },
    });
    expect(asked[1]?.question).toBe(
      'The MCP server "shop" asks: Order?\nHow many (or "skip")\nThat did not fit: must be >= 1.',
    );
    expect(asked[2]?.choices).toEqual(["yes", "no", "skip"]);
  });

  it("is accepted only by a yes, declined by a no or a skip, and cancelled if nobody can answer", async () => {
    const call = connect(era);
    const named = { properties: { name: { type: "string", default: "Ann" } }, required: ["name"] };
    expect(await call({}, saying("yes"))).toMatchObject({ action: "accept" });
    expect(await call({}, saying("no"))).toEqual({ action: "decline" });
    expect(await call(named, saying("skip"))).toEqual({ action: "decline" });
    expect(await call(named, saying())).toEqual({ action: "cancel" });
  });

  it("waits among the host's questions, and is cancelled on a host that takes none", async () => {
    const toolCalls = [{ name: "mcp__shop__ask", input: { message: "Order?" } }];
    const { host } = await setUp(({ step, lastText }) => (step === 0 ? { toolCalls } : lastText));
    await host.connectMcp("shop", node(fixture("asking-server.mjs"), era));
    expect((await host.generate("Go")).content).toContain("cancel");

    host.registerQuestionTools();
    const turn = host.generate({ input: "Go", sessionId: "s" });
    await expect.poll(() => host.listQuestions({ sessionId: "s" })).toMatchObject([{ choices: ["yes", "no"] }]);
    for (const { id } of await host.listQuestions()) await host.answer(id, "yes");
    expect((await turn).content).toContain("accept");
  });

  it("never reaches another session", async () => {
    const call = connect(era);
    const [asked, answered] = [latch(), latch()];
    const heard: string[] = [];
    const hear =
      (who: string): AskPerson =>
      async ({ question }) => {
        heard.push(`${who}: ${question.at(-1)}`);
        asked.open();
        if (who === "A") await answered.opened;
        return "yes";
      };
    const first = call({ message: "A" }, hear("A"), "a");
    await asked.opened;
    expect(await call({ message: "B" }, hear("B"), "b")).toMatchObject({
      action: era === "modern" ? "accept" : "cancel",
    });
    answered.open();
    expect(await first).toMatchObject({ action: "accept" });
    expect(heard).toEqual(era === "modern" ? ["A: A", "B: B"] : ["A: A"]);
  });
});

// Jobs that fit their budgets, on a scripted server that bills four bytes to a token at $3 and $15 a million.
import { randomBytes } from "node:crypto";
import type { Budget } from "legate";
import type { Reply, Script } from "legate/testing";
import { describe, expect, it } from "vitest";
import { addTool, calls, fanOut, scout } from "../support/agents.ts";
import { latch, type SetUpOptions, setUp } from "../support/fixture.ts";
import { picture } from "../support/pictures.ts";

const prices = { inputPrice: 3, outputPrice: 15 };
const prose = (bytes: number) => "The quick survey found nothing that would change our plans. ".repeat(bytes / 60);
const thought: Reply = { text: "The answer.", reasoning: "Thinking. ".repeat(4000), chunkChars: 10_000 };

async function setUpBilled(script: Script, { model = "scripted/model", ...options }: SetUpOptions = {}) {
  const made = await setUp(script, { model, modelInfo: { [model as string]: prices }, ...options });
  made.host.registerAgentTool({ ...scout, tools: [] });
  const { stats } = made.server;
  return { ...made, bill: () => (stats.inputTokens * 3 + stats.outputTokens * 15) / 1e6 };
}

type Job = (budget: Budget | undefined) => Promise<{ stopReason: string; content: string; bill: number }>;

function turn(script: () => Script, options: object = {}, model?: string): Job {
  return async (budget) => {
    const { host, bill } = await setUpBilled(script(), { model });
    const { stopReason, content } = await host.generate({ input: "Go", budget, ...options });
    return { stopReason, content, bill: bill() };
  };
}

const turn41: Job = async (budget) => {
  const { host, bill } = await setUpBilled(() => prose(2200));
  const messages = Array.from({ length: 40 }, () => [
    { role: "user" as const, content: prose(120) },
    { role: "assistant" as const, content: prose(2200) },
  ]).flat();
  const { stopReason, content } = await host.generate({ messages, input: "Go on", budget });
  return { stopReason, content, bill: bill() };
};

const deploy: Job = async (budget) => {
  const inFlight = latch();
  let arrived = 0;
  const { host, newHost, bill } = await setUpBilled(
    ({ task, step }) => {
      if (task === "Go") return step ? "Summary" : fanOut("scout", 4);
      if (++arrived === 4) inFlight.open();
      return arrived > 4 ? prose(1000) : { fault: "stall" };
    },
    { name: "app" },
  );
  const cutOff = host.generate({ input: "Go", budget }).catch((error) => error);
  await inFlight.opened;
  await host.dispose({ graceMs: 0 });
  const next = await newHost();
  next.registerAgentTool({ ...scout, tools: [] });
  const { stopReason, content } = await next.resume((await cutOff).runId);
  return { stopReason, content, bill: bill() };
};

const shortAnswer = () => ["Yes."];
const brokenOnce = (): Script => [{ fault: "truncate" }, prose(1000)];
const fourThinkers = (): Script => (request) =>
  request.task !== "Go" ? thought : request.step ? "Summary" : fanOut("scout", 4);

describe("a job that fits its budget", () => {
  it.each<[string, number, Job]>([
    ["turn 41 of a chat", 0.25, turn41],
    ["a system prompt of 40 KB", 0.1, turn(shortAnswer, { systemPrompt: prose(41_000) })],
    [
      "the same where cache writes cost more",
      0.1,
      turn(shortAnswer, { systemPrompt: prose(41_000) }, "scripted/claude"),
    ],
    ["an image of 2 MB", 0.03, turn(shortAnswer, { input: [picture(1, 2_000_000)] }, "scripted/claude")],
    ["one broken stream under a large cap", 0.5, turn(brokenOnce, { maxTokens: 64_000 })],
    ["a deploy with four calls in flight", 0.5, deploy],
    ["10,000 tokens of reasoning", 0.25, turn(() => () => thought)],
    ["four such workers", 100, turn(fourThinkers)],
    ["four such workers with little to spare", 0.75, turn(fourThinkers)],
  ])("finishes for what it costs without one: %s, under $%d", async (_, maxCostUsd, job) => {
    const free = await job(undefined);
    expect(free.stopReason).toBe("completed");
    // A report's size, which a supervisor reads, varies by a digit or two.
    expect(await job({ maxCostUsd })).toEqual({ ...free, bill: expect.closeTo(free.bill, 4) });
  });
});

describe("a ceiling holds", () => {
  it.each([
    ["CJK text", "龘靐齉爨".repeat(800)],
    ["base64", randomBytes(7200).toString("base64")],
    ["mixed case and rare letters", " qY zU jO xI".repeat(800)],
    ["hex", randomBytes(4800).toString("hex")],
  ])("for %s that is billed a token a byte, and answered up to the cap", async (_, input) => {
    const { host } = await setUpBilled(() => ({ text: "On and on", usage: { input: 9600, output: 1_000_000 } }));
    const spent = async (maxTokens: number) =>
      (await host.generate({ input, tools: [], budget: { maxTokens } })).usage.total;
    expect(await spent(9500)).toBe(0);
    expect(await spent(12_000)).toSatisfy((total: number) => total > 11_000 && total <= 12_000);
  });

  it("by bytes alone, once a model has counted more than words allow", async () => {
    const input = prose(9600);
    const { host } = await setUpBilled(() => ({ text: "Fine", usage: { input: 9600 } }));
    const spent = async (maxTokens: number) =>
      (await host.generate({ input, tools: [], budget: { maxTokens } })).usage.total;
    expect(await spent(100_000)).toBeGreaterThan(9600);
    expect(await spent(9000)).toBe(0);
  });

  it("when reasoning is billed on top of the cap", async () => {
    const { host, server } = await setUpBilled(({ step }) => calls("look", { step }), { model: "scripted/grok-4" });
    addTool(host, "look", ({ step }) => `clue ${step}`);
    await host.runIsolatedAgent({ ...scout, tools: ["look"], maxSteps: 1 }, "Go", { budget: { maxTokens: 10_000 } });
    expect(server.requests[0]?.maxOutputTokens).toSatisfy((cap: number) => cap > 5000 && cap < 10_000 - 4096);
  });
});

it("a supervisor has room for a long answer once its many workers have ended", async () => {
  const all = latch();
  let arrived = 0;
  const { host, server } = await setUpBilled(
    async ({ task, step }) => {
      if (task === "Go") return step === 0 ? fanOut("scout", 50) : prose(16_000);
      if (++arrived === 50) all.open();
      await all.opened;
      return "Nothing.";
    },
    { capacity: 50 },
  );
  const { stopReason } = await host.generate({ input: "Go", budget: { maxTokens: 200_000 } });
  expect([stopReason, server.stats.requests]).toEqual(["completed", 52]);
});

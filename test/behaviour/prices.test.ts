import type { Script } from "legate/testing";
import { describe, expect, it } from "vitest";
import { calls, scout } from "../support/agents.ts";
import { type SetUpOptions, setUp } from "../support/fixture.ts";

/** A scripted server under the names of public providers. */
async function setUpPublic(script: Script, options: SetUpOptions = {}) {
  const { server, newHost } = await setUp(script);
  const { scripted } = server.hostOptions.providers;
  const providers = { scripted, anthropic: scripted, openai: scripted };
  return { server, host: await newHost({ providers, model: "anthropic/claude-sonnet-4-5", ...options }) };
}

const usage = { input: 10_000, cachedInput: 6000, cacheWrite: 3000, output: 100 };

describe("a public model", () => {
  it("has its prices with no modelInfo, and says what the cache saved", async () => {
    const { host } = await setUpPublic([{ text: "Hi", usage }]);
    const result = await host.generate({ input: "word ".repeat(8000), budget: { maxCostUsd: 1 } });
    const expected = {
      ...usage,
      costUsd: expect.closeTo((1000 * 3 + 6000 * 0.3 + 3000 * 3.75 + 100 * 15) / 1e6, 9),
      cacheSavedUsd: expect.closeTo((6000 * 2.7 - 3000 * 0.75) / 1e6, 9),
    };
    expect([result.usage, (await host.getRun(result.runId))?.usage]).toMatchObject([expected, expected]);
  });

  it("costs more for the whole of a call with a long prompt", async () => {
    const { host } = await setUpPublic(
      [200_000, 200_001].map((input) => ({ text: "Hi", usage: { input, output: 1000 } })),
    );
    expect((await host.generate("Go")).usage.costUsd).toBeCloseTo(0.615, 9);
    expect((await host.generate("Go")).usage.costUsd).toBeCloseTo(1.222506, 9);
  });

  it("takes the user's prices over the table's", async () => {
    const modelInfo = { "anthropic/claude-sonnet-4-5": { inputPrice: 1, cachedInputPrice: 0.1 } };
    const { host } = await setUpPublic([{ text: "Hi", usage }], { modelInfo });
    expect((await host.generate("Go")).usage.costUsd).toBeCloseTo((1000 + 600 + 3750 + 1500) / 1e6, 9);
  });

  it("takes the cost that the provider reports over both", async () => {
    const { host } = await setUpPublic([{ text: "Hi", usage: { ...usage, costUsd: 0.5 } }]);
    expect((await host.generate("Go")).usage.costUsd).toBe(0.5);
  });

  it("has its context window", async () => {
    const { host, server } = await setUpPublic(["Hi"]);
    await host.generate({ input: "word ".repeat(90_000), budget: { maxTokens: 1_000_000 } });
    expect(server.requests[0]?.maxOutputTokens).toBeLessThan(200_000 - server.stats.inputTokens);
  });
});

it.each(["anthropic/claude-of-my-own", "scripted/claude-sonnet-4-5"])("guesses no price for %s", async (model) => {
  const { host } = await setUpPublic(["Hi"], { model });
  expect((await host.generate("Go")).usage).not.toHaveProperty("costUsd");
  await expect(host.generate({ input: "Go", budget: { maxCostUsd: 1 } })).rejects.toThrow(/price/);
});

describe("a total that lacks some replies is not called the cost", () => {
  const counted = { usage: { input: 1000, output: 0 } };

  it.each([
    ["has no price", "scripted/model", counted],
    ["reports no usage", "anthropic/claude-sonnet-4-5", { usage: null }],
  ])("when a worker's model %s", async (_, model, reply) => {
    const { host } = await setUpPublic([
      { ...calls("scout", { task: "Look" }), ...counted },
      { text: "Found", ...reply },
      { text: "Summary", ...counted },
    ]);
    host.registerAgentTool({ ...scout, model });
    const result = await host.generate("Go");
    for (const total of [result.usage, (await host.getRun(result.runId))?.usage]) {
      expect(total).not.toHaveProperty("costUsd");
      expect(total?.partialCostUsd).toBeCloseTo(0.006, 9);
    }
  });
});

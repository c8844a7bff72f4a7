import type { Reply } from "legate/testing";
import { describe, expect, it } from "vitest";
import { addTool, calls } from "../support/agents.ts";
import { setUp } from "../support/fixture.ts";

const model = ["scripted/first", "scripted/second"];
const modelInfo = {
  "scripted/first": { inputPrice: 1, outputPrice: 1 },
  "scripted/second": { inputPrice: 100, outputPrice: 100 },
};
const usage = { input: 100, output: 10 };

describe("a list of models", () => {
  it.each<[Reply, number]>([
    [{ error: { status: 503 } }, 5],
    [{ error: { status: 401 } }, 1],
    [{ error: { status: 429, code: "insufficient_quota" } }, 1],
    [{ error: { status: 429, retryAfterMs: 7_200_000 } }, 1],
  ])("goes on to the second after %j, and then back to the first", async (fault, tries) => {
    const { host, server } = await setUp(
      ({ model, step }) => {
        if (model === "first" && step === 1) return fault;
        return { ...(step < 2 ? calls("look", { step }) : { text: "Done" }), reasoning: `By ${model}.`, usage };
      },
      { model, modelInfo },
    );
    addTool(host, "look", ({ step }) => `clue ${step}`);
    const called: string[] = [];
    host.onEvent((event) => event.type === "model-call" && called.push(event.model));
    const result = await host.generate({ input: "Go", budget: { maxCostUsd: 1 } });

    expect(result).toMatchObject({ content: "Done", usage: { costUsd: expect.closeTo((110 * 102) / 1e6, 9) } });
    expect(server.requests.map(({ model }) => model)).toEqual([...Array(1 + tries).fill("first"), "second", "first"]);
    expect(called).toEqual(server.requests.map(({ model }) => `scripted/${model}`));
  });

  it("tries a model that is down once for each later call, with no waits", async () => {
    const { host } = await setUp(({ model }) => (model === "first" ? { error: { status: 503 } } : "Done"), { model });
    expect((await host.generate("Go")).usage.requests).toBe(6);
    expect((await host.generate("Go")).usage.requests).toBe(2);
  });

  it("does not wait a minute for the first, nor ask it again within that minute", async () => {
    const { host, server } = await setUp([{ error: { status: 429, retryAfterMs: 60_000 } }, "Done", "Done"], { model });
    await host.generate("Go");
    await host.generate("Go");
    expect(server.requests.map(({ model }) => model)).toEqual(["first", "second", "second"]);
  });

  it("gives every model's reason when all fail", async () => {
    const { host } = await setUp(({ model }) => ({ error: { status: 403, message: `No ${model}` } }), { model });
    await expect(host.generate("Go")).rejects.toThrow(/No first.*No second/s);
  });

  it("reserves at the price of the model that is called", async () => {
    const { host } = await setUp(
      ({ model }) => (model === "first" ? { error: { status: 401 } } : { text: "On and on", usage: { output: 1e6 } }),
      { model, modelInfo },
    );
    const { usage } = await host.generate({ input: "Go", budget: { maxCostUsd: 0.1 } });
    expect(usage.costUsd).toSatisfy((cost: number) => cost > 0.08 && cost <= 0.1);
  });
});

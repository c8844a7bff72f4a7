import type { AccountBudget } from "legate";
import { describe, expect, it } from "vitest";
import { addTool, calls, fanOut, scout } from "../support/agents.ts";
import { never } from "../support/cast.ts";
import { latch, setUp } from "../support/fixture.ts";
import { manualClock } from "../support/manual-clock.ts";

const modelInfo = { "scripted/model": { inputPrice: 3, outputPrice: 15 } };
const account = "acme";

describe("an account's ceiling", () => {
  it.each<AccountBudget>([{ maxCostUsd: 0.3 }, { maxTokens: 30_000 }, { maxRequests: 30 }])(
    "of %j holds over 40 trees on two hosts, and is mostly used",
    async (budget) => {
      const { host, newHost, server } = await setUp(
        ({ task, step }) => (task === "Go" && step === 0 ? fanOut("scout", 2) : "word ".repeat(800)),
        { modelInfo, name: "app" },
      );
      const hosts = [host, await newHost()];
      for (const each of hosts) each.registerAgentTool({ ...scout, tools: [] });
      await host.setAccountBudget(account, budget);
      const results = await Promise.all(
        Array.from({ length: 40 }, (_, at) => hosts[at % 2]?.generate({ input: "Go", account, sessionId: `s${at}` })),
      );

      const { requests, inputTokens: input, outputTokens: output } = server.stats;
      const costUsd = (input * 3 + output * 15) / 1e6;
      const [[measure, limit]] = Object.entries(budget) as [[string, number]];
      const spent = { maxCostUsd: costUsd, maxTokens: input + output, maxRequests: requests }[measure] as number;
      expect(spent / limit).toSatisfy((share: number) => share > 0.9 && share <= 1);
      expect(results.map((result) => result?.stopReason)).toContain("budget");
      expect(await host.getAccount(account)).toMatchObject({
        budget,
        usage: { requests, input, output, costUsd: expect.closeTo(costUsd, 9) },
      });
      expect(await host.generate({ input: "Other", account: "other", sessionId: "o" })).toMatchObject({
        stopReason: "completed",
      });
    },
  );

  it("counts a call in the month in which it began, and starts afresh with the next", async () => {
    const clock = manualClock();
    const today = new Date(clock.now());
    clock.advance(Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + 2) - 1000 - clock.now());
    const [arrived, midnight] = [latch(), latch()];
    const { host } = await setUp(
      async () => {
        arrived.open();
        await midnight.opened;
        return "Done";
      },
      { clock },
    );
    await host.setAccountBudget(account, { maxRequests: 1, period: "month" });
    const go = () => host.generate({ input: "Go", account, sessionId: "s" });
    const january = go();
    await arrived.opened;
    clock.advance(2000);
    midnight.open();
    await january;

    expect((await host.getAccount(account)).usage.requests).toBe(0);
    expect([(await go()).stopReason, (await go()).stopReason]).toEqual(["completed", "budget"]);
    await host.setAccountBudget(account, { maxRequests: 2 });
    expect([(await host.getAccount(account)).usage.requests, (await go()).stopReason]).toEqual([2, "budget"]);
  });

  it("binds a run that is under way, which goes on once the ceiling is raised", async () => {
    const { host, server } = await setUp(({ step }) => (step < 3 ? calls("look", { step }) : "Done"));
    addTool(host, "look", async ({ step }) => step === 0 && (await host.setAccountBudget(account, { maxRequests: 2 })));
    const { runId, stopReason } = await host.generate({ input: "Go", account, sessionId: "s" });
    expect([stopReason, server.stats.requests]).toEqual(["budget", 2]);

    await host.setAccountBudget(account, { maxRequests: 10 });
    expect(await host.resume(runId)).toMatchObject({ content: "Done", usage: { requests: 4 } });
  });

  it("tells a model once that it was raised, however often the turn was tried before", async () => {
    const items = ["a", "b", "c"];
    const { host, server } = await setUp(({ task, step }) =>
      task === "Go" && step === 0 ? calls("delegate_each", { task: "Read", items }) : "Done",
    );
    host.registerDelegationTools();
    await host.setAccountBudget(account, { maxRequests: 2 });
    const { runId } = await host.generate({ input: "Go", account, sessionId: "s" });
    for (const _ of items) expect((await host.resume(runId)).stopReason).toBe("budget");

    await host.setAccountBudget(account, { maxRequests: 10 });
    expect(await host.resume(runId)).toMatchObject({ stopReason: "completed", usage: { requests: 5 } });
    const told = server.requests.at(-1).messages.map(({ text }) => text);
    expect(told.filter((text) => text.includes("has been raised"))).toHaveLength(1);
    expect(JSON.parse(told[2]).note).toMatch(/^Do not repeat an item/);
  });

  it("that stops a worker is not passed off as a whole answer", async () => {
    const { host } = await setUp([calls("wordy", { task: "Read" }), "Summary"]);
    host.registerAgentTool({ id: "wordy", description: "Reads.", instructions: "Long ".repeat(10_000), tools: [] });
    await host.setAccountBudget(account, { maxTokens: 10_000 });
    const result = await host.generate({ input: "Go", account, sessionId: "s" });
    expect(result).toMatchObject({ content: "Summary", stopReason: "budget" });
  });

  it("is shown with what counts against it, calls that were stopped included", async () => {
    const { host, server } = await setUp(["Hello.", () => never], { modelInfo });
    await host.setAccountBudget(account, { maxCostUsd: 5 });
    const chat = host.session("chat", { account });
    await chat.send("One").result;
    const { usage, counted } = await host.getAccount(account);
    expect(counted).toEqual({ requests: 1, tokens: usage.total, costUsd: expect.closeTo(usage.costUsd ?? 0, 9) });

    chat.send("Two");
    await expect.poll(() => server.stats.active).toBe(1);
    await chat.stop();
    const later = await host.getAccount(account);
    expect(later.usage.total).toBe(usage.total);
    expect(later.counted.costUsd).toBeGreaterThan(counted.costUsd);
  });

  it("on cost leaves a run for later if a restart has lost its model's price", async () => {
    const { host, newHost, server } = await setUp([() => never, "Done."], {
      modelInfo,
      name: "app",
      processWarnings: false,
    });
    await host.setAccountBudget(account, { maxCostUsd: 5 });
    const turn = host.generate({ input: "Go", account, sessionId: "s" });
    await expect.poll(() => server.stats.active).toBe(1);
    await host.dispose();
    const { runId } = await turn;
    const skipped = [{ runId, lacks: expect.stringContaining("a price for scripted/model") }];
    expect(await (await newHost({ modelInfo: {} })).recover()).toMatchObject({ turns: [], skipped });
    expect(await (await newHost()).resume(runId)).toMatchObject({ status: "completed" });
  });

  it("on cost lets no model without a price be called", async () => {
    const { host, server } = await setUp();
    await host.setAccountBudget(account, { maxCostUsd: 1 });
    await expect(host.generate({ input: "Go", account, sessionId: "s" })).rejects.toThrow(/price for scripted\/model/);
    expect(server.stats.requests).toBe(0);
  });
});

import type { Legate } from "legate";
import { describe, expect, it } from "vitest";
import { append } from "../../src/store/journal.ts";
import { latch } from "../support/fixture.ts";
import { manualClock } from "../support/manual-clock.ts";
import { agent, call, hang, ignore, restartable, tool } from "./restart.ts";

/** Hangs the first time that it is reached, and says so. */
function hangOnce() {
  const { opened: reached, open } = latch();
  let times = 0;
  async function pass(signal: AbortSignal) {
    if (times++ > 0) return;
    open();
    await hang(signal);
  }
  return { reached, pass };
}

async function recoverTurn(host: Legate) {
  const { turns } = await host.recover();
  expect(turns).toHaveLength(1);
  return host.resume(turns[0] as string);
}

describe("after a crash", () => {
  it("a three-level tree goes on from the call in flight, and each parent finds its child", async () => {
    const leaf = hangOnce();
    let lookups = 0;
    const { boot, stepsOf } = await restartable(
      async ({ task, step, lastText, signal }) => {
        if (task === "top") return step === 0 ? call("helper", { task: "middle" }) : lastText;
        if (task === "middle") return step === 0 ? call("helper", { task: "leaf" }) : lastText;
        if (step === 0) return call("lookup");
        await leaf.pass(signal);
        return `found ${lastText}`;
      },
      (host) => {
        host.registerTool(
          "lookup",
          tool(() => `fact ${++lookups}`),
        );
        host.registerAgentTool(agent("helper"), { maxDelegationsPerTurn: 2 });
      },
    );
    const first = boot();
    first.host.generate("top").catch(ignore);
    await leaf.reached;
    await first.crash();

    const { host } = boot();
    const { turns, workers } = await host.recover();
    expect([turns.length, workers.length]).toEqual([1, 2]);
    const result = await host.resume(turns[0] as string);
    expect(result.content).toContain("found fact 1");
    expect(["top", "middle", "leaf"].map(stepsOf)).toEqual([
      [0, 1],
      [0, 1],
      [0, 1, 1],
    ]);
    expect(await host.listRuns()).toHaveLength(3);
    expect(await boot().host.resume(result.runId)).toEqual(result);
    expect(await host.recover()).toEqual({ turns: [], workers: [] });
  });

  it("a finished call is kept, an idempotent one runs again under its key, and any other is reported", async () => {
    const keys: Record<string, string[]> = { quick: [], safe: [], risky: [] };
    const { boot } = await restartable(
      ({ step }) => (step === 0 ? { toolCalls: Object.keys(keys).map((name) => ({ name, input: {} })) } : "Done."),
      (host) => {
        for (const [name, seen] of Object.entries(keys)) {
          const slow = tool(
            (_, { idempotencyKey, abortSignal }) =>
              seen.push(idempotencyKey) === 1 && name !== "quick" ? hang(abortSignal) : "ok",
            { idempotent: name === "safe" },
          );
          host.registerTool(name, slow);
        }
      },
    );
    const first = boot();
    first.store.faultAt = (_, args) => (JSON.stringify(args).includes("result") ? "crash-after" : undefined);
    await expect(first.host.generate("Go")).rejects.toMatchObject({ code: "store-error" });

    const { toolExecutions } = await recoverTurn(boot().host);
    expect(toolExecutions.map(({ resultText }) => resultText)).toEqual([
      "ok",
      "ok",
      expect.stringContaining("was interrupted and may have taken effect"),
    ]);
    expect([keys.quick?.length, keys.risky?.length]).toEqual([1, 1]);
    expect(keys.safe).toEqual([keys.safe?.[0], keys.safe?.[0]]);
    expect(new Set(Object.values(keys).flat()).size).toBe(3);
  });

  it("a call that needed no approval is not run again because it would need one now", async () => {
    const paying = hangOnce();
    let payments = 0;
    const { boot } = await restartable([call("pay"), "Done."], (host) => {
      const pay = tool((_, { abortSignal }) => ++payments && paying.pass(abortSignal), {
        needsApproval: () => payments > 0,
      });
      host.registerTool("pay", pay);
    });
    const first = boot();
    first.host.generate("Go").catch(ignore);
    await paying.reached;
    await first.crash();
    const { toolExecutions } = await recoverTurn(boot({ approvals: () => true }).host);
    expect(toolExecutions[0]?.resultText).toContain("interrupted");
    expect(payments).toBe(1);
  });

  it.each([
    { idempotent: true, stopReason: "completed" },
    { idempotent: false, stopReason: "aborted" },
  ])("the run that a tool started ends as $stopReason if idempotent is $idempotent", async (example) => {
    const inner = hangOnce();
    const { boot, stepsOf } = await restartable(
      async ({ task, step, signal }) => {
        if (task === "top") return step === 0 ? call("research") : "Done.";
        await (example.idempotent ? inner.pass(signal) : inner.pass(signal).then(() => hang(signal)));
        return "Found.";
      },
      (host) => {
        const research = async () => (await host.runIsolatedAgent(agent("inner"), "inner")).content;
        host.registerTool("research", tool(research, { idempotent: example.idempotent }));
      },
    );
    const first = boot();
    first.host.generate("top").catch(ignore);
    await inner.reached;
    await first.crash();
    const { host } = boot();
    await recoverTurn(host);
    expect(await host.listRuns({ kind: "worker" })).toMatchObject([{ phase: "done", stopReason: example.stopReason }]);
    expect(stepsOf("top")).toEqual([0, 1]);
  });

  it("a paused run continues with its conversation and its guidance, or expires on time", async () => {
    const { boot, server } = await restartable(
      ({ step }) => (step === 0 ? call("lookup") : "Done."),
      (host) =>
        host.registerTool(
          "lookup",
          tool(() => "a fact"),
        ),
    );
    const first = boot();
    const leg = { budgetToolCalls: 1 };
    const kept = await first.host.runIsolatedAgent(agent("a"), "Go", { leg });
    const brief = await first.host.runIsolatedAgent(agent("a"), "Go", { leg, handleTtlMs: 300 });
    await first.crash();

    const { host } = boot();
    expect(await host.recover()).toEqual({ turns: [], workers: [] });
    await expect.poll(() => host.getRun(brief.runId)).toMatchObject({ phase: "done", stopReason: "handle-expired" });
    expect(await host.continueAgent(kept.runId, "Be brief")).toMatchObject({ status: "completed", toolCallsUsed: 1 });
    expect(server.requests.at(-1)?.messages.map(({ text }) => text)).toEqual(["Go", "", "a fact", "Be brief"]);
  });

  it("a budget counts all that was spent, with the call that was cut off", async () => {
    const third = hangOnce();
    const { boot, server } = await restartable(
      async ({ step, signal }) => {
        if (step === 2) await third.pass(signal);
        return step < 6 ? call("lookup", { step }) : "Done.";
      },
      (host) =>
        host.registerTool(
          "lookup",
          tool(() => "a fact"),
        ),
    );
    const first = boot();
    first.host.generate({ input: "Go", budget: { maxRequests: 5 } }).catch(ignore);
    await third.reached;
    await first.crash();

    const { runId, stopReason } = await recoverTurn(boot().host);
    expect([stopReason, server.stats.requests]).toEqual(["budget", 5]);
    expect(await boot().host.resume(runId, { budget: { maxRequests: 20 } })).toMatchObject({ content: "Done." });
  });

  it("a budget does not wait for the call that a paused worker had in flight", async () => {
    const supervisor = hangOnce();
    const { boot } = await restartable(
      async ({ task, step, signal }) => {
        if (task === "slow") return hang(signal);
        if (step === 0) return call("helper", { task: "slow" });
        await supervisor.pass(signal);
        return "Done.";
      },
      (host) => host.registerAgentTool(agent("helper"), { leg: { budgetMs: 200 } }),
    );
    const first = boot();
    first.host.generate({ input: "top", budget: { maxTokens: 24_000 } }).catch(ignore);
    await supervisor.reached;
    await first.crash();
    expect(await recoverTurn(boot().host)).toMatchObject({ content: "Done." });
  });

  it("a time limit counts the time that was used, and not the time that the run lay unrecovered", async () => {
    const clock = manualClock();
    const { boot, stepsOf } = await restartable(
      ({ step, signal }) => (step === 0 ? call("slow") : hang(signal)),
      (host) =>
        host.registerTool(
          "slow",
          tool(() => clock.advance(6000)),
        ),
    );
    const first = boot({ clock });
    const { runId } = await first.host.spawnDelegate({ task: "job", budgetMs: 10_000 });
    await expect.poll(() => stepsOf("job")).toEqual([0, 1]);
    await first.crash();
    clock.advance(60_000);

    const { host } = boot({ clock });
    await host.recover();
    await expect.poll(() => stepsOf("job")).toEqual([0, 1, 1]);
    clock.advance(3999);
    expect(await host.steerDelegate("w1", "Still there?")).toEqual({ delivered: true });
    clock.advance(1);
    await expect.poll(() => host.getRun(runId)).toMatchObject({ stopReason: "time-limit" });
  });

  it("resume also takes over the session's earlier workers, which its turn waits for", async () => {
    const job = hangOnce();
    const { boot, stepsOf } = await restartable(({ task, signal, lastText }) =>
      task === "job" ? job.pass(signal).then(() => "The finding.") : lastText,
    );
    const first = boot();
    await first.host.spawnDelegate({ task: "job", sessionId: "s" });
    await job.reached;
    first.host.generate({ input: "top", sessionId: "s", awaitDelegates: true }).catch(ignore);
    await expect.poll(() => stepsOf("top")).toEqual([0]);
    await first.crash();
    const { host } = boot();
    const [turn] = await host.listRuns({ kind: "turn" });
    expect((await host.resume(turn?.runId as string)).content).toContain("The finding.");
  });

  it("a run that the host cannot execute is left as it is, and named", async () => {
    const reply = hangOnce();
    const { boot } = await restartable(({ signal }) => reply.pass(signal).then(() => "Done."));
    const first = boot();
    first.host.generate({ input: "Go", context: { database: new Map() } }).catch(ignore);
    await reply.reached;
    await first.crash();

    expect(await boot({ name: "another" }).host.recover()).toEqual({ turns: [], workers: [] });
    expect(await boot({ processWarnings: false }).host.recover()).toMatchObject({
      turns: [],
      skipped: [{ lacks: expect.stringContaining('the tool context value "database"') }],
    });
    const { host } = boot({ resolveContext: () => ({ database: new Map() }) });
    expect(await recoverTurn(host)).toMatchObject({ content: "Done." });
  });
});

describe("an outcome that was claimed just before a crash", () => {
  /** Crashes with the claim in the store and nothing of it in the journal. */
  async function crashAfterClaim(awaitDelegates: boolean) {
    const { boot, server } = await restartable(
      ({ task, step }) => {
        if (task === "job") return "The finding.";
        return (
          [call("delegate_task", { task: "job" }), awaitDelegates ? "Wait." : call("collect_results")][step] ?? "Done."
        );
      },
      (host) => host.registerDelegationTools(),
    );
    const first = boot();
    first.store.faultAt = (operation, args) =>
      operation === append && JSON.stringify(args).includes("summary") ? "crash-before" : undefined;
    await expect(first.host.generate({ input: "top", awaitDelegates })).rejects.toThrow();
    const { host } = boot();
    const [turn] = await host.listRuns({ kind: "turn" });
    const deliveries = () => server.requests.at(-1)?.messages.filter(({ text }) => text.includes('"summary"'));
    return { host, runId: turn?.runId as string, deliveries };
  }

  it.each([false, true])("reaches the model once, also if it is steered first (awaitDelegates: %s)", async (awaits) => {
    const { host, runId, deliveries } = await crashAfterClaim(awaits);
    await host.operator.steer(runId, "Hurry");
    expect(await host.resume(runId)).toMatchObject({ content: "Done.", delegatesReady: 0 });
    expect(deliveries()).toHaveLength(1);
  });

  it.each([false, true])("can be collected if the turn is cancelled (awaitDelegates: %s)", async (awaits) => {
    const { host, runId } = await crashAfterClaim(awaits);
    await host.operator.cancel(runId);
    expect((await host.collectDelegates()).completed).toMatchObject([{ summary: "The finding." }]);
  });
});

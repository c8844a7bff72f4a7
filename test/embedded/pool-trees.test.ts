import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { DelegationPool } from "legate";
import { expect, it } from "vitest";
import { agent, ask, call, calling, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const ways = ["agent", "background", "isolated", "turn", "leg"] as const;

/** A worker: how its caller starts it, how it ends, and whom it starts. Equal siblings and cousins may join. */
interface Job {
  way: (typeof ways)[number];
  works: boolean;
  fails: boolean;
  children: Job[];
}

const job = (depth: number): fc.Arbitrary<Job> =>
  fc.record({
    way: fc.constantFrom(...ways),
    works: fc.boolean(),
    fails: fc.integer({ min: 0, max: 5 }).map((n) => n === 5),
    children: depth === 0 ? fc.constant([]) : fc.array(job(depth - 1), { maxLength: 3 }),
  });

const toolOf = { agent: "hand", background: "delegate_task", isolated: "isolate", turn: "converse", leg: "walker" };

it("finishes any nested tree within the bound and frees every slot, aborted midway or not", async () => {
  let executing = 0;
  let most = 0;
  let onRequest = () => {};
  async function busy() {
    most = Math.max(most, ++executing);
    await sleep(1);
    executing--;
  }
  const { newHost } = await setUp(
    async ({ system, task, step, toolResults }) => {
      onRequest();
      if (system !== "top") await busy();
      const { works, fails, children } = JSON.parse(task) as Job;
      const starts = children.map((child) => ask(toolOf[child.way], JSON.stringify(child)));
      if (step === 0 && starts.length + Number(works) > 0) return calling(...starts, ...(works ? [call("work")] : []));
      const waits = toolResults.flatMap(({ json }) => {
        if (json?.handle) return [call("continue_agent", { handle: json.handle })];
        return json?.workerId ? [call("collect_results", { workerId: json.workerId })] : [];
      });
      if (waits.length > 0) return calling(...waits);
      return fails && system !== "top" ? { error: { status: 400 } } : "Done.";
    },
    { server: { record: false } },
  );

  await fc.assert(
    fc.asyncProperty(
      fc.array(job(3), { minLength: 1, maxLength: 2 }),
      fc.integer({ min: 1, max: 3 }),
      fc.option(fc.integer({ min: 1, max: 15 }), { freq: 2 }),
      async (roots, capacity, abortAfter) => {
        const pool = new DelegationPool({ capacity });
        await using host = await newHost({ pool, store: ":memory:" });
        host.registerTools({
          work: tool((_, { agentDepth }) => (agentDepth > 0 ? busy() : "ok")),
          isolate: tool(async ({ task }) => (await host.runIsolatedAgent(agent("hand"), task)).status),
          converse: tool(async ({ task }, { agentDepth }) => {
            return (await host.generate({ input: task, systemPrompt: agentDepth > 0 ? "inner" : "top" })).content;
          }),
        });
        host.registerAgentTool(agent("hand"), { maxDepth: 9 });
        host.registerAgentTool(agent("walker"), { maxDepth: 9, leg: { budgetToolCalls: 1 }, exclusive: false });
        host.registerDelegationTools({ maxDepth: 9 });
        const controller = new AbortController();
        let requests = 0;
        onRequest = () => ++requests === abortAfter && controller.abort();
        await expect.poll(() => executing).toBe(0);
        most = 0;

        const turns = await Promise.all(
          roots.map((root, index) =>
            host.generate({
              input: JSON.stringify(root),
              systemPrompt: "top",
              sessionId: `user-${index}`,
              abortSignal: controller.signal,
            }),
          ),
        );

        const runs = await host.listRuns({ limit: Infinity });
        expect(runs.filter(({ phase }) => phase === "queued" || phase === "running")).toEqual([]);
        await expect.poll(() => pool.stats()).toEqual({ capacity, inUse: 0, queued: 0 });
        if (controller.signal.aborted) return;
        expect(most).toBeLessThanOrEqual(capacity);
        expect(turns.reduce((sum, { usage }) => sum + usage.requests, 0)).toBe(requests);
        for (const { stopReason } of runs) expect(["completed", "provider-error"]).toContain(stopReason);
      },
    ),
    { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 25), endOnFailure: true },
  );
});

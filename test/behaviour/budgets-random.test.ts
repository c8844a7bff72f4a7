import fc from "fast-check";
import type { Budget, GenerateResult } from "legate";
import type { Reply, ScriptedRequest } from "legate/testing";
import { expect, it, vi } from "vitest";
import { addTool, calls, notesIn, scout } from "../support/agents.ts";
import { setUp } from "../support/fixture.ts";
import { imageTokens, picture } from "../support/pictures.ts";

/** A run that uses its tool, hands work to its children, and answers. */
interface Job {
  looks: number;
  resultChars: number;
  answerChars: number;
  children: Job[];
  /** How its parent starts it. */
  via: "scout" | "delegate_task" | "nested";
  /** What its first request meets. */
  fault: 429 | 500 | "truncate" | undefined;
}

function jobs(depth: number, faults: Job["fault"][]): fc.Arbitrary<Job> {
  return fc.record({
    looks: fc.nat(2),
    resultChars: fc.constantFrom(10, 800, 6000),
    answerChars: fc.constantFrom(10, 600, 5000),
    children: depth === 0 ? fc.constant([]) : fc.array(jobs(depth - 1, faults), { minLength: depth - 1, maxLength: 4 }),
    via: fc.constantFrom("scout", "scout", "delegate_task", "nested"),
    fault: fc.constantFrom(undefined, undefined, ...faults),
  });
}

const prices = { inputPrice: 3, outputPrice: 15 };
const measures = ["maxRequests", "maxTokens", "maxCostUsd"] as const;
type Totals = Record<(typeof measures)[number], number>;

function jobAt(root: Job, path: string) {
  const indexes = path.split(".").slice(1);
  return indexes.reduce((job, index) => job.children[Number(index)] as Job, root);
}

/** Goes by what the conversation holds, as a model would, so that it can be paused and carried on anywhere. */
function nextMove(job: Job, request: ScriptedRequest): Reply {
  const made = request.messages.flatMap((message) => (message.role === "assistant" ? message.toolCalls : []));
  const count = (...names: string[]) => made.filter(({ name }) => names.includes(name)).length;
  const lastWord = notesIn(request).findLast((note) => /nearly spent|been raised/.test(note));
  if (lastWord?.includes("nearly spent")) return "Short answer";
  if (count("look") < job.looks) return calls("look", { chars: job.resultChars, step: request.step });
  if (count("scout", "delegate_task", "nested") === 0 && job.children.length > 0) {
    return { toolCalls: job.children.map(({ via }, at) => ({ name: via, input: { task: `${request.task}.${at}` } })) };
  }
  if (count("delegate_task") > 0 && count("collect_results") === 0) return calls("collect_results", { mode: "all" });
  return "a".repeat(job.answerChars);
}

async function setUpTree(root: Job, capacity: number, nestedBudget: Budget = { maxRequests: 1000 }) {
  const failed = new Set<string>();
  const { host, server } = await setUp(
    (request) => {
      const job = jobAt(root, request.task);
      if (job.fault === undefined || job === root || failed.has(request.task)) return nextMove(job, request);
      failed.add(request.task);
      return job.fault === "truncate" ? { fault: job.fault } : { error: { status: job.fault, retryAfterMs: 1 } };
    },
    { capacity, modelInfo: { "scripted/model": prices } },
  );
  addTool(host, "look", ({ chars, step }) => `${step}`.padEnd(chars, "é"));
  addTool(
    host,
    "nested",
    async ({ task }) => (await host.runIsolatedAgent(scout, task, { budget: nestedBudget })).status,
  );
  host.registerAgentTool(scout, { maxDepth: 3 });
  host.registerDelegationTools({ maxDepth: 3 });

  /** The server's totals, once ours have been checked against them. */
  function totals({ usage }: GenerateResult): Totals {
    const { requests, inputTokens: input, outputTokens: output } = server.stats;
    const cost = (input * prices.inputPrice + output * prices.outputPrice) / 1e6;
    expect(usage).toMatchObject({ requests, input, output });
    expect(usage.costUsd ?? 0).toBeCloseTo(cost, 9);
    return { maxRequests: requests, maxTokens: input + output, maxCostUsd: cost };
  }
  const go = (budget: Budget) => host.generate({ input: "Go", budget, awaitDelegates: true });
  return { host, server, totals, go };
}

// Each test is a dozen whole jobs or more.
vi.setConfig({ testTimeout: 600_000 });

const runs = { seed: Number(process.env.SEED ?? 7), numRuns: Number(process.env.RUNS ?? 12), endOnFailure: true };
const ample: Totals = { maxRequests: 1000, maxTokens: 10_000_000, maxCostUsd: 100 };

it("never passes a budget, leaves an answer, and finishes the job once the budget is raised", async () => {
  const budgets = fc.oneof(
    fc.record({ maxRequests: fc.integer({ min: 1, max: 25 }) }),
    fc.record({ maxTokens: fc.integer({ min: 4000, max: 60_000 }) }),
    fc.record({ maxCostUsd: fc.integer({ min: 20, max: 300 }).map((mills) => mills / 1000) }),
  );
  const trees = jobs(2, [429, 500, "truncate"]);
  await fc.assert(
    fc.asyncProperty(trees, budgets, fc.integer({ min: 1, max: 8 }), async (root, budget: Budget, capacity) => {
      const { host, totals, go } = await setUpTree(root, capacity);
      const first = await go(budget);
      const used = totals(first);
      for (const measure of measures) expect(used[measure]).toBeLessThanOrEqual(budget[measure] ?? Infinity);
      expect(first.content).toMatch(/^(a+|Short answer)/);
      if (first.stopReason !== "budget") expect(await host.listRuns({ open: true })).toEqual([]);

      const raised = Object.fromEntries(Object.entries(ample).filter(([measure]) => measure in budget));
      const second = await host.resume(first.runId, { budget: raised });
      totals(second);
      expect(second.stopReason).toBe("completed");
      expect((await host.listRuns()).filter(({ stopReason }) => stopReason !== "completed")).toEqual([]);
      await host.dispose();
    }),
    { ...runs, numRuns: runs.numRuns * 2 },
  );
});

it("never reports a budget that is large enough as spent", async () => {
  await fc.assert(
    fc.asyncProperty(jobs(2, [429, 500]), fc.constantFrom(...measures), async (root, measure) => {
      const rehearsal = await setUpTree(root, 8);
      const need = rehearsal.totals(await rehearsal.go(ample));
      const enough = { ...need, maxTokens: need.maxTokens * 2 + 4000, maxCostUsd: need.maxCostUsd * 2 + 0.02 };

      const { host, server, totals, go } = await setUpTree(root, 8);
      const result = await go({ [measure]: enough[measure] });
      totals(result);
      expect(result.stopReason).toBe("completed");
      const ends = (await host.listRuns()).map(({ stopReason }) => stopReason);
      expect(ends).toEqual((await rehearsal.host.listRuns()).map(() => "completed"));
      if (measure !== "maxRequests") expect(server.requests.flatMap(notesIn)).toEqual([]);
      await Promise.all([host.dispose(), rehearsal.host.dispose()]);
    }),
    runs,
  );
});

it("holds each nested budget as well as the one above it", async () => {
  await fc.assert(
    fc.asyncProperty(jobs(2, [500]), fc.integer({ min: 1, max: 5 }), async (tree, maxRequests) => {
      const root = { ...tree, children: tree.children.map((job) => ({ ...job, via: "nested" as const })) };
      const { host, server, totals, go } = await setUpTree(root, 3, { maxRequests });
      expect(totals(await go({ maxRequests: 12 })).maxRequests).toBeLessThanOrEqual(12);
      for (const index of root.children.keys()) {
        const below = server.requests.filter(({ task }) => task.startsWith(`Go.${index}`));
        expect(below.length).toBeLessThanOrEqual(maxRequests);
      }
      await host.dispose();
    }),
    { ...runs, numRuns: runs.numRuns / 2 },
  );
});

/** USD a million tokens of cache writes, cache reads and output. */
function tariff(model: string, input: number) {
  if (model === "second") return [10, 10, 40] as const;
  return input > 200_000 ? ([7.5, 0.6, 22.5] as const) : ([3.75, 0.3, 15] as const);
}

it("never passes a cost ceiling with two models, tiers, cache writes and files", async () => {
  const cases = fc.record({
    root: jobs(2, [500]),
    pictures: fc.constantFrom(0, 3, 46),
    spareUsd: fc.integer({ min: 20, max: 600 }).map((mills) => mills / 1000),
    /** Every so many requests, the first model refuses and a reply runs on to its cap. */
    refusedEvery: fc.integer({ min: 2, max: 5 }),
    greedyEvery: fc.integer({ min: 1, max: 6 }),
  });
  const billedInAll = { dearTier: 0, second: 0 };
  await fc.assert(
    fc.asyncProperty(cases, async ({ root, pictures, spareUsd, refusedEvery, greedyEvery }) => {
      let bill = 0;
      const { server, newHost } = await setUp((request) => {
        const { requests } = server.stats;
        if (request.model !== "second" && requests % refusedEvery === 0) return { error: { status: 401 } };
        const text = [request.system, ...request.messages.map(({ text }) => text)].join("");
        const images = JSON.stringify(request.body).split("data:image/png").length - 1;
        const input = Math.ceil(Buffer.byteLength(text) / 4) + images * imageTokens;
        const cachedInput = request.step > 0 ? Math.floor(input / 2) : 0;
        const cacheWrite = input - cachedInput;
        const output = Math.min(request.maxOutputTokens as number, requests % greedyEvery === 0 ? Infinity : 200);
        const [write, read, out] = tariff(request.model, input);
        bill += (cacheWrite * write + cachedInput * read + output * out) / 1e6;
        if (request.model === "second") billedInAll.second++;
        else if (input > 200_000) billedInAll.dearTier++;
        const move = nextMove(jobAt(root, /^Go[.\d]*/.exec(request.task)?.[0] as string), request);
        return {
          ...(typeof move === "string" ? { text: move } : move),
          usage: { input, cachedInput, cacheWrite, output },
        };
      });
      const { scripted } = server.hostOptions.providers;
      const host = await newHost({
        providers: { scripted, anthropic: scripted },
        model: ["anthropic/claude-sonnet-4-5", "scripted/second"],
        modelInfo: {
          "anthropic/claude-sonnet-4-5": { contextWindow: 1_000_000 },
          "scripted/second": { inputPrice: 10, outputPrice: 40 },
        },
      });
      addTool(host, "look", ({ chars, step }) => `${step}`.padEnd(chars, "é"));
      addTool(host, "nested", async ({ task }) => (await host.runIsolatedAgent(scout, task)).status);
      host.registerAgentTool(scout, { maxDepth: 3 });
      host.registerDelegationTools({ maxDepth: 3 });

      const maxCostUsd = spareUsd + (pictures * imageTokens * 7.7) / 1e6;
      const input = [
        { type: "text" as const, text: "Go" },
        ...Array.from({ length: pictures }, (_, at) => picture(at)),
      ];
      const { runId } = await host.generate({ input, budget: { maxCostUsd }, awaitDelegates: true });
      // A turn that has had its last call does not wait for its background workers.
      const atWork = async () =>
        (await host.listRuns()).filter(({ phase }) => phase === "running" || phase === "queued");
      await expect.poll(atWork, { timeout: 30_000 }).toEqual([]);
      expect(bill).toBeLessThanOrEqual(maxCostUsd);
      expect((await host.getRun(runId))?.usage.costUsd ?? 0).toBeCloseTo(bill, 9);
      await host.dispose();
    }),
    { ...runs, numRuns: runs.numRuns * 2 },
  );
  expect(Math.min(billedInAll.dearTier, billedInAll.second)).toBeGreaterThan(0);
});

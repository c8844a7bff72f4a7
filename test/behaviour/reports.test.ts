import fc from "fast-check";
import type { DelegateCollectResult, Legate, Page, PageRequest } from "legate";
import { describe, expect, it } from "vitest";
import { agent, call, calling, supervising, times, tool, unrefused } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const splitsAPair = (text: string) => /\p{Cs}/u.test(text);
const page = (host: Legate, artifactId: string, request: PageRequest = {}) =>
  host.executeTool("retrieve_context", { artifactId, ...request }) as Promise<Page>;

async function pagesOf(host: Legate, artifactId: string, limit?: number) {
  const pages: string[] = [];
  for (let offset = 0, more = true; more; ) {
    const { content, hasMore } = await page(host, artifactId, { offset, limit });
    pages.push(content);
    offset += content.length;
    more = hasMore;
  }
  return pages;
}

describe("a report", () => {
  it("reads back whole and in pages when it is made of many results that finished out of order", async () => {
    const outputOf = (n: number) => `${n}:${"😀é\0".repeat(40 + n * 37)}:${n}`;
    const { host } = await setUp(({ step }) =>
      step < 4 ? calling(...times(8, (index) => call("look", { n: step * 8 + index }))) : "Done.",
    );
    host.registerTool("look", {
      description: "Looks.",
      inputSchema: { type: "object" },
      async execute({ n }) {
        for (let turn = n % 3; turn > 0; turn--) await new Promise(setImmediate);
        return outputOf(n);
      },
    });
    const { report } = await host.runIsolatedAgent(agent("scout"), "Look everywhere.");
    const whole = await host.readArtifact(report.artifactId);
    const calls = times(32, (n) => `## Call ${n + 1}: look\n{"n":${n}}\n${outputOf(n)}`);
    expect(whole.slice(whole.indexOf("## Call 1:"))).toBe(calls.join("\n\n"));
    expect([report.sizeBytes, report.preview]).toEqual([Buffer.byteLength(whole), "Done."]);
    expect((await pagesOf(host, report.artifactId, 7001)).join("")).toBe(whole);
  });

  it("of a paused leg holds that leg's results, short, long and banked, and points to the leg before", async () => {
    const outputs = [20, 300, 70_000, 100_000, 5000, 30_001].map((size, n) => `${n}${"😀é".repeat(size / 3)}${n}`);
    const { host } = await setUp(({ step }) => calling(call("look", { n: step })));
    host.registerTool(
      "look",
      tool(({ n }) => outputs[n]),
    );
    const first = await host.runIsolatedAgent(agent("scout"), "Go", { leg: { budgetToolCalls: 2 } });
    const legs = [first, await host.continueAgent(first.runId), await host.continueAgent(first.runId)];

    for (const [leg, { report }] of legs.entries()) {
      const whole = await host.readArtifact(report.artifactId);
      const calls = [2 * leg, 2 * leg + 1].map((n) => `## Call ${n + 1}: look\n{"n":${n}}\n${outputs[n]}`);
      expect(whole.slice(whole.indexOf("## Call "))).toBe(calls.join("\n\n"));
      expect(whole).toContain(legs[leg - 1]?.report.artifactId ?? "## Task\nGo");
      expect(report.sizeBytes).toBe(Buffer.byteLength(whole));
      expect((await pagesOf(host, report.artifactId, 23_456)).join("")).toBe(whole);
    }
  });

  it("holds the task, all that was said, and every execution in full", async () => {
    const output = `é\0😀\r\n${"0123456789".repeat(4000)}END`;
    const { host } = await setUp([
      { text: "The finding is early.", ...calling(call("look", { at: "depth" })) },
      "See above.",
    ]);
    host.registerTool(
      "look",
      tool(() => output),
    );
    const { report } = await host.runIsolatedAgent(agent("scout"), "Find the café");
    const text = await host.readArtifact(report.artifactId);

    for (const part of ["Find the café", "The finding is early.", "See above.", "look: 1 call", '"depth"', output])
      expect(text).toContain(part);
    expect(report).toEqual({
      artifactId: expect.any(String),
      kind: "worker-report",
      sizeBytes: Buffer.byteLength(text),
      preview: "The finding is early.\n\nSee above.",
      readBackHint: `retrieve_context({"artifactId":"${report.artifactId}"})`,
    });
    expect((await pagesOf(host, report.artifactId, 7001)).join("")).toBe(text);
  });

  it("stays bounded in the conversation when many long ones land together", async () => {
    const answer = "😀".repeat(20_000);
    const { host } = await setUp(() => answer);
    host.registerDelegationTools();
    await Promise.all(times(10, (n) => host.spawnDelegate({ task: `Job ${n}` })));
    const collect = () => unrefused(host.executeTool<DelegateCollectResult>("collect_results", { mode: "all" }));
    const [first, rest] = [await collect(), await collect()];

    expect([first.completed.length, first.ready, rest.completed.length, rest.ready]).toEqual([8, 2, 2, 0]);
    for (const { summary, report } of [...first.completed, ...rest.completed]) {
      expect(summary.length).toBeLessThanOrEqual(4000);
      expect(splitsAPair(summary) || splitsAPair(report.preview)).toBe(false);
      expect(await host.readArtifact(report.artifactId)).toContain(answer);
    }
  });
});

describe("a long tool result", () => {
  it("is shown whole up to 30,000 characters", async () => {
    const { host } = await setUp(supervising([[30_000, 30_001].map((size) => call("fill", { size }))]));
    host.registerTool(
      "fill",
      tool(({ size }) => "x".repeat(size)),
    );
    const [whole, banked] = (await host.generate("Go")).toolExecutions;

    expect(whole?.resultText).toHaveLength(30_000);
    expect(banked?.resultText).toMatch(/^x{8000}\n.*retrieve_context/);
  });

  it("of 20 MB reaches the model as a head and a pointer, and reads back in pages", async () => {
    const output = `a${"😀".repeat(5_000_000)}`;
    const { host, server } = await setUp(({ step, lastText }) => {
      if (step !== 1) return step ? "Done." : calling(call("dump"));
      return calling({ name: "retrieve_context", arguments: /retrieve_context\((.*)\)/.exec(lastText)?.[1] });
    });
    host.registerTool(
      "dump",
      tool(() => output),
    );
    const [dumped] = (await host.runIsolatedAgent(agent("scout"), "Go")).toolExecutions;
    const pages = await pagesOf(host, dumped?.artifactId ?? "", 1e9);

    expect(server.requests[1]?.lastText.length).toBeLessThan(10_000);
    expect(splitsAPair(server.requests[1]?.lastText ?? "")).toBe(false);
    expect(server.requests[2]?.toolResults[0]?.json).toMatchObject({
      offset: 7999,
      totalSize: output.length,
      hasMore: true,
    });
    expect(Math.max(...pages.map(({ length }) => length))).toBe(200_000);
    expect(pages.join("") === output).toBe(true);
  });
});

describe("retrieve_context", () => {
  it("gives 50,000 characters by default, and nothing past the end", async () => {
    const { host } = await setUp();
    const { artifactId, ...reference } = await host.bankArtifact("é".repeat(60_000), { kind: "log", label: "Build" });

    expect(reference).toMatchObject({ kind: "log", label: "Build", sizeBytes: 120_000 });
    expect(await page(host, artifactId)).toMatchObject({
      content: "é".repeat(50_000),
      offset: 0,
      totalSize: 60_000,
      hasMore: true,
    });
    for (const offset of [60_000, 1e15])
      expect(await page(host, artifactId, { offset })).toMatchObject({ content: "", hasMore: false });
    expect(await page(host, artifactId, { offset: -1 })).toMatchObject({ code: "invalid-input" });
    expect(await page(host, "nothing")).toMatchObject({ code: "not-found" });
    await expect(host.readArtifact("nothing")).rejects.toMatchObject({ code: "not-found" });
  });

  it("gives pages that join to the exact text, with no character split", async () => {
    const { host } = await setUp();
    const texts = fc.string({ unit: fc.constantFrom("a", "\0", "\n", "é", "😀", "\ufeff", "\\"), maxLength: 24 });
    await fc.assert(
      fc.asyncProperty(texts, fc.integer({ min: 1, max: 9 }), async (text, limit) => {
        const { artifactId } = await host.bankArtifact(text, { kind: "note" });
        const pages = await pagesOf(host, artifactId, limit);
        expect([pages.join(""), await host.readArtifact(artifactId)]).toEqual([text, text]);
        expect(pages.some(splitsAPair)).toBe(false);
      }),
      { seed: 1, numRuns: 40 },
    );
  });

  it("searches for plain text, and gives each matching line once with its offset", async () => {
    const { host } = await setUp();
    const text = "abc\nprice (a.*) and (A.*)\nnone\n(a.*)";
    const { artifactId } = await host.bankArtifact(text, { kind: "note" });
    const search = "(a.*)";
    const first = await page(host, artifactId, { search, limit: 25 });

    expect(await page(host, artifactId, { search })).toMatchObject({
      content: "4: price (a.*) and (A.*)\n31: (a.*)",
      hasMore: false,
    });
    expect(first).toMatchObject({ content: "4: price (a.*) and (A.*)", hasMore: true });
    expect(await page(host, artifactId, { search, offset: first.nextOffset })).toMatchObject({ content: "31: (a.*)" });
    expect(await page(host, artifactId, { search: "absent" })).toMatchObject({ content: "", hasMore: false });
  });

  it("shows a match deep inside one very long line", async () => {
    const { host } = await setUp();
    const text = `${"x".repeat(300_000)}needle${"y".repeat(300_000)}`;
    const { artifactId } = await host.bankArtifact(text, { kind: "note" });
    expect((await page(host, artifactId, { search: "needle" })).content).toMatch(/^299800: x{200}needley{200}$/);
  });
});

import assert from "node:assert/strict";
import type { Legate, ToolDefinition } from "../../../../dist/index.js";
import { agent, anyInput, type Feature, fanOut, hostOf, inTurn, timeHost, times } from "../kit.ts";
import { type Script, steps, team } from "../model.ts";
import { timeTurn, withAgent } from "./trees.ts";

const megabyte = 1_000_000;
const line = `${"Plain words of a result. ".repeat(4).slice(1)}\n`;

export function textOf(chars: number): string {
  return Buffer.alloc(chars, line).toString();
}

/** Adds `lookup`, which gives a new 2 KB each time. */
export function withLookup(host: Legate, more?: Partial<ToolDefinition>): Legate {
  const page = textOf(2000);
  let calls = 0;
  host.registerTool("lookup", { description: "Reads.", inputSchema: anyInput, execute: () => calls++ + page, ...more });
  return host;
}

function lookups(count: number): Script {
  return ({ step }) => (step < count ? [["lookup", { step }]] : "Done.");
}

const oneLookupEach: Script = ({ task, step }) => (step === 0 ? [["lookup", { task }]] : "Done.");

export const tools: Record<string, Feature> = {
  "many-tools": {
    title: "100 workers of an agent that names N tools",
    unit: "tool offered",
    usual: 100,
    async measure(size) {
      const host = hostOf(team(steps(fanOut(100))));
      const names = times(size, (index) => `mcp__server__tool_${index}`);
      for (const name of names)
        host.registerTool(name, { description: name, inputSchema: anyInput, execute: () => "" });
      host.registerAgentTool({ ...agent, tools: names });
      return timeTurn(host, 100 * size, 102);
    },
  },
  "parallel-calls": {
    title: "One step makes N tool calls",
    unit: "call",
    usual: 500,
    measure: (size) => timeTurn(withLookup(hostOf(steps(fanOut(size, "lookup")))), size, 2),
  },
  "large-result": {
    title: "A worker's tool returns N MB",
    unit: "MB",
    usual: 3,
    measure(size) {
      const text = textOf(size * megabyte);
      const host = withLookup(hostOf(lookups(1)), { execute: () => text });
      return timeHost(host, size, async () =>
        assert((await host.runIsolatedAgent(agent, "Read")).report.sizeBytes > text.length),
      );
    },
  },
  "search-pages": {
    title: "Page through a search that matches all of N MB",
    unit: "MB",
    usual: 1,
    async measure(size) {
      const host = hostOf(steps());
      const { artifactId } = await host.bankArtifact(textOf(size * megabyte), { kind: "log" });
      return timeHost(host, size, async () => {
        let lines = 0;
        for (let offset: number | undefined = 0; offset !== undefined; ) {
          const page = await host.operator.readPage(artifactId, { offset, search: "result" });
          lines += page.content.split("\n").length;
          offset = page.nextOffset;
        }
        assert.equal(lines, (size * megabyte) / line.length);
      });
    },
  },
  "long-conversation": {
    title: "A run of N steps in a window of 64,000 tokens",
    unit: "message sent",
    usual: 50,
    measure(size) {
      const host = withLookup(hostOf(lookups(size), { modelInfo: { "scripted/model": { contextWindow: 64_000 } } }));
      // Its summaries are requests too, so the work is counted in tool calls.
      return timeHost(host, (size + 1) ** 2, async () => {
        const { stopReason, toolExecutions } = await host.generate({ input: "Lead", maxSteps: size + 1 });
        assert.deepEqual([stopReason, toolExecutions.length], ["completed", size]);
      });
    },
  },
  "many-turns": {
    title: "N turns, each carrying on the last",
    unit: "message sent",
    usual: 20,
    measure(size) {
      const host = hostOf(({ step }) => `${step}`);
      let last: { runId: string; content: string } | undefined;
      return timeHost(host, size ** 2, async () => {
        await inTurn(size, async () => (last = await host.generate({ input: line, continueFrom: last?.runId })));
        assert.equal(last?.content, `${size - 1}`);
      });
    },
  },
  "many-legs": {
    title: "One agent runs N legs",
    unit: "message sent",
    usual: 10,
    measure(size) {
      const host = withLookup(hostOf(lookups(size)));
      return timeHost(host, (size + 1) ** 2, async () => {
        const { runId } = await host.runIsolatedAgent(agent, "Read", { leg: { budgetToolCalls: 1 } });
        assert.equal((await inTurn(size, async () => (await host.continueAgent(runId)).status)).at(-1), "completed");
      });
    },
  },
  approvals: {
    title: "N workers each have a call approved and claim a resource",
    unit: "worker",
    usual: 100,
    measure(size) {
      let asked = 0;
      const host = withAgent(hostOf(team(steps(fanOut(size)), oneLookupEach), { approvals: () => ++asked > 0 }));
      withLookup(host, { needsApproval: true, claims: (input) => [`file:${JSON.stringify(input)}`] });
      return timeTurn(host, size, 2 * size + 2).finally(() => assert.equal(asked, size));
    },
  },
};

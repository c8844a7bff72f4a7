import type { Legate, Page } from "legate";
import type { ScriptedRequest } from "legate/testing";
import { describe, expect, it } from "vitest";
import { calls, fanOut, scout } from "../support/agents.ts";
import { unrefused } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

async function readInPages(host: Legate, artifactId: string, limit: number) {
  let text = "";
  for (let more = true; more; ) {
    const page = await unrefused(
      host.executeTool<Page>("retrieve_context", { artifactId, offset: text.length, limit }),
    );
    if (!page.content.isWellFormed() || page.content.length > 200_000) throw new Error(`Bad page at ${page.offset}`);
    text += page.content;
    more = page.hasMore;
  }
  return text;
}

describe("seven long reports that land together", () => {
  const essay = (task: string) => `${task}${"😀".repeat(20_000)}${task} ends`;

  it.each(["scout", "delegate_task"])("are bounded in the conversation and whole in pages (%s)", async (tool) => {
    const { host, server } = await setUp(
      ({ task, step }) => {
        if (task !== "Go") return essay(task);
        if (step === 1 && tool === "delegate_task") return calls("collect_results", { mode: "all" });
        return step ? "Summary" : fanOut(tool, 7);
      },
      { capacity: 7 },
    );
    host.registerAgentTool({ ...scout, tools: [] });
    host.registerDelegationTools();
    await host.generate("Go");

    const { toolResults } = server.requests.at(-1) as ScriptedRequest;
    const outcomes = toolResults.flatMap(({ json }) => json.completed ?? [json]);
    expect(outcomes).toHaveLength(7);
    for (const { content, summary = content, report } of outcomes) {
      expect(summary).toMatch(/^job \d😀{1900,1997}\n\[\d+ more characters: .*\]$/u);
      const whole = await readInPages(host, report.artifactId, 9999);
      expect(whole).toContain(essay(summary.slice(0, 5)));
    }
  });
});

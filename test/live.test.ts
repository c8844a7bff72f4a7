import { randomUUID } from "node:crypto";
import { Legate } from "legate";
import { it } from "vitest";

const keyVariables: Record<string, string[]> = {
  anthropic: ["ANTHROPIC_API_KEY"],
  google: ["GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"],
  openai: ["OPENAI_API_KEY"],
  openrouter: ["OPENROUTER_API_KEY"],
};

it("a real model hands work to a worker and reports what it found", { timeout: 300_000 }, async ({ expect, skip }) => {
  const provider = process.env.LEGATE_MODEL?.split("/")[0];
  // A provider that is not listed, such as ollama, needs no key.
  const hasKey = provider && (keyVariables[provider]?.some((name) => process.env[name]) ?? true);
  if (!hasKey) {
    console.log("The live test is skipped. Set LEGATE_MODEL and its provider's key to run it.");
    skip();
  }

  const code = randomUUID().slice(0, 8);
  await using host = new Legate({ store: ":memory:" });
  host.registerTool("read_code", {
    description: "Reads today's door code.",
    inputSchema: { type: "object", properties: {} },
    execute: () => code,
  });
  host.registerAgentTool({
    id: "porter",
    description: "Finds out today's door code.",
    instructions: "Call read_code, and answer with the code.",
    tools: ["read_code"],
  });
  const turn = await host.generate({
    input: "Ask the porter for today's door code, and tell me the code.",
    tools: ["porter"],
    budget: { maxRequests: 12 },
  });

  expect(turn).toMatchObject({ stopReason: "completed", content: expect.stringContaining(code) });
  expect(await host.listRuns({ kind: "worker", status: "completed" })).not.toEqual([]);
});

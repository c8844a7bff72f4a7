import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { generateText, stepCountIs, streamText } from "ai";
import { scriptedModel } from "legate/testing";
import { expect, it } from "vitest";
import { z } from "zod";
import { setUp } from "../support/fixture.ts";

const stopWhen = stepCountIs(10);
const researcher = { id: "researcher", description: "Researches.", instructions: "Research." };
const calls = (name: string, ...tasks: string[]) => ({ toolCalls: tasks.map((task) => ({ name, input: { task } })) });

it.each([
  ["generateText", generateText],
  ["streamText", streamText],
] as const)("%s delegates to workers that have the host's tools, which it is not offered itself", async (_, loop) => {
  const { host } = await setUp(({ step, task, lastText }) =>
    step === 0 ? { toolCalls: [{ name: "whoami" }] } : `${task} for ${lastText}`,
  );
  host.registerTool("whoami", { description: "Names the user.", inputSchema: {}, execute: (_, { user }) => user });
  host.registerDelegationTools();
  const model = scriptedModel([
    calls("delegate_task", "One", "Two"),
    { toolCalls: [{ name: "collect_results", input: { mode: "all", waitMs: "60000", workerId: null } }] },
    ({ toolResults }) => `${toolResults[0]?.json.completed.map(({ summary }: { summary: string }) => summary).sort()}`,
  ]);

  const tools = host.toolsFor({ sessionId: "s", context: { user: "u7" } });
  expect(await (await loop({ model, tools, stopWhen, prompt: "Go" })).text).toBe("One for u7,Two for u7");
  expect(model.requests[0]?.tools).toEqual(Object.keys(tools));
  expect(Object.keys(tools)).not.toContain("whoami");
  expect(await host.listRuns({ sessionId: "s" })).toHaveLength(2);
});

it("shows the model the very schemas that Legate's own loop would", async () => {
  const { host } = await setUp(undefined, { models: { fast: "openai/small" } });
  host.registerDelegationTools();
  host.registerAgentTool({ ...researcher, inputSchema: z.object({ labels: z.record(z.string(), z.number()) }) });
  const model = scriptedModel();
  await generateText({ model, tools: host.toolsFor(), prompt: "Go" });

  const listed = await host.listTools();
  expect(model.requests[0]?.body).toHaveProperty(
    "tools",
    listed.map(({ name, description, parameters }) => ({
      type: "function",
      name,
      description,
      inputSchema: parameters,
    })),
  );
});

it("counts a turn's cap for each call of toolsFor, and marks a refusal as an error", async () => {
  const { host, server } = await setUp();
  host.registerAgentTool(researcher, { maxDelegationsPerTurn: 2 });
  for (const turn of [1, 2]) {
    const model = scriptedModel([calls("researcher", "a", "b", "c"), calls("researcher", "d"), "Done."]);
    await generateText({ model, tools: host.toolsFor({ sessionId: "s" }), stopWhen, prompt: "Go" });
    const results = model.requests.flatMap(({ toolResults }) => toolResults);
    expect(results.filter(({ isError }) => isError).map(({ json }) => json.code)).toEqual(["turn-cap", "turn-cap"]);
    expect(server.stats.requests).toBe(2 * turn);
  }
});

it("keeps a session's workers for its later turns, and from other sessions", async () => {
  const { host } = await setUp(() => "Found.");
  host.registerDelegationTools();
  const use = (sessionId: string, name: string, input: object) => host.toolsFor({ sessionId })[name]?.execute(input);
  await use("a", "delegate_task", { task: "Find it" });
  expect(await use("b", "collect_results", { workerId: "w1", sessionId: "a" })).toMatchObject({ code: "not-found" });
  expect(await use("a", "collect_results", {})).toMatchObject({ completed: [{ summary: "Found." }] });
});

it("passes an abort on to the agents and the background workers", async () => {
  const { host, server } = await setUp(() => new Promise<string>(() => {}));
  host.registerDelegationTools();
  host.registerAgentTool(researcher);
  const model = scriptedModel([calls("delegate_task", "Background"), calls("researcher", "Foreground"), "Too late."]);
  const controller = new AbortController();
  const tools = host.toolsFor({ sessionId: "s" });
  const turn = generateText({ model, tools, stopWhen, prompt: "Go", abortSignal: controller.signal });
  await expect.poll(() => server.stats.active).toBe(2);

  controller.abort();
  await turn.catch(() => {});
  await expect.poll(() => server.stats.aborted).toBe(2);
  await expect.poll(() => host.listRuns({ open: true })).toEqual([]);
});

it("type-checks in the AI SDK's loops with no cast, and so do the examples", async () => {
  const inProject = (path: string) => fileURLToPath(new URL(path, import.meta.url));
  const tsc = [inProject("../../node_modules/typescript/bin/tsc"), "-p", inProject("tsconfig.json")];
  const { stdout } = await promisify(execFile)(process.execPath, tsc).catch((failure) => failure);
  expect(stdout).toBe("");
}, 180_000);

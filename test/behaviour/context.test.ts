import type { Legate } from "legate";
import type { Reply, ScriptedRequest } from "legate/testing";
import { describe, expect, it } from "vitest";
import { addTool, calls, fanOut, scout } from "../support/agents.ts";
import { latch, setUp } from "../support/fixture.ts";
import { claudeMessage, type Json, loopback, send } from "../support/loopback.ts";
import { imageTokens, picture } from "../support/pictures.ts";

const pointerIn = (text: string) => JSON.parse(/retrieve_context\((\{.*\})\)\]$/.exec(text)?.[1] ?? "null");
const page = (step: number) => `page ${step} `.repeat(500);
const reading = (steps: number) => (request: ScriptedRequest) =>
  request.step < steps ? calls("read", { step: request.step }) : "Done";

/** What a result stands for, through however many pointers. */
async function follow(host: Legate, text: string): Promise<string> {
  const pointer = pointerIn(text);
  return pointer ? follow(host, await host.readArtifact(pointer.artifactId)) : text;
}

function window(tokens: number, known: boolean) {
  return { server: { contextWindow: tokens }, modelInfo: { "scripted/model": known ? { contextWindow: tokens } : {} } };
}

/** The requests that do not begin with all of the one before. */
function rewrites(requests: readonly ScriptedRequest[]) {
  const opening = ({ body }: ScriptedRequest) => JSON.stringify([body.tools, body.messages]).slice(0, -2);
  return requests.filter(
    (request, at) => at > 0 && !opening(request).startsWith(opening(requests[at - 1] as ScriptedRequest)),
  );
}

describe.each([true, false])("a context window (known: %s)", (known) => {
  it.each(["worker", "turn"])("makes a %s's oldest results give way, and loses none", async (kind) => {
    const { host, server } = await setUp(reading(20), window(8000, known));
    addTool(host, "read", ({ step }) => page(step));
    const result = await (kind === "turn" ? host.generate("Go") : host.runIsolatedAgent(scout, "Go"));

    expect(result).toMatchObject({ content: "Done", stopReason: "completed" });
    const pages = Array.from({ length: 20 }, (_, step) => page(step));
    expect(result.toolExecutions.map(({ resultText }) => resultText)).toEqual(pages);
    const shown = (server.requests.at(-1) as ScriptedRequest).messages.filter(({ role }) => role === "tool");
    const isPointer = shown.map(({ text }) => pointerIn(text) !== null);
    expect(isPointer.join()).toMatch(/^(true,)+(false,)+false$/);
    expect(await Promise.all(shown.map(({ text }) => follow(host, text)))).toEqual(pages);
    expect(rewrites(server.requests).length).toBeLessThanOrEqual(6);
    expect(server.stats.requests === 21).toBe(known);
  });

  it("that one result overflows still shows its head, and the rest can be paged through", async () => {
    const text = "é😀 and so on. ".repeat(1900);
    const { host, server } = await setUp(reading(1), window(4000, known));
    addTool(host, "read", () => text);
    expect(await host.runIsolatedAgent(scout, "Go")).toMatchObject({ status: "completed" });

    const { lastText } = server.requests.at(-1) as ScriptedRequest;
    const { offset } = pointerIn(lastText);
    expect(offset).toBeGreaterThan(2000);
    expect(lastText.startsWith(`${text.slice(0, offset)}\n[`)).toBe(true);
    expect(await follow(host, lastText)).toBe(text);
  });

  it.each(["scout", "delegate_task"])("lets a supervisor see some of each of many long results (%s)", async (tool) => {
    const { host, server } = await setUp(
      ({ task, step }) => (task !== "Go" ? `${task} `.repeat(700) : step ? "Summary" : fanOut(tool, 7)),
      window(5000, known),
    );
    host.registerAgentTool({ ...scout, tools: [] });
    host.registerDelegationTools();
    expect(await host.generate({ input: "Go", awaitDelegates: true })).toMatchObject({ stopReason: "completed" });

    const { messages } = server.requests.at(-1) as ScriptedRequest;
    const whole = (await Promise.all(messages.map(({ text }) => follow(host, text)))).join();
    const seen = tool === "scout" ? messages.map(({ text }) => text).join() : whole;
    for (let job = 0; job < 7; job++) expect(seen).toContain(`job ${job} `.repeat(100));
  });

  it("that the task alone overflows ends the run in the provider's words", async () => {
    const { host } = await setUp(undefined, window(100, known));
    const result = await host.runIsolatedAgent(scout, "word ".repeat(1000));
    expect(result).toMatchObject({ status: "error", error: expect.stringContaining("maximum context length") });
    expect(result.usage.requests).toBe(1);
  });
});

it("gives pages that a small window can hold, which join to the whole", async () => {
  const text = Array.from({ length: 6000 }, (_, line) => `line ${line}`).join(" ");
  let read = "";
  const { host } = await setUp(
    ({ task, toolResults: [result] }): Reply => {
      read += result?.json.content ?? "";
      return result?.json.hasMore === false
        ? "Done"
        : calls("retrieve_context", { artifactId: task, offset: read.length });
    },
    window(8000, true),
  );
  addTool(host, "read", () => "");
  const { artifactId } = await host.bankArtifact(text, { kind: "notes" });
  expect(await host.runIsolatedAgent(scout, artifactId)).toMatchObject({ status: "completed" });
  expect(read).toBe(text);
});

describe("a conversation", () => {
  it("only grows at its end, with provider fields unchanged, through warnings, retries, steering and pauses", async () => {
    const steered = latch();
    let failed = false;
    const { host, server } = await setUp(async ({ step }) => {
      if (step === 1) await steered.opened;
      if (step === 2 && !failed) {
        failed = true;
        return { fault: "truncate" };
      }
      const thought = { reasoning: `Thought ${step}`, thoughtSignature: `signature ${step}` };
      return step < 7 ? { ...calls("read", {}, { step: step + 1 }), ...thought } : "Done";
    });
    addTool(host, "read", ({ step }) => (step ? page(step).repeat(step * 2) : ""));
    host.registerAgentTool(
      { ...scout, tools: ["read"] },
      { leg: { budgetToolCalls: 8 }, waste: { duplicateCallLimit: 6 } },
    );

    const { workerId } = await host.spawnDelegate({ task: "Go", agent: "scout" });
    await expect.poll(() => server.stats.requests).toBe(2);
    await host.steerDelegate(workerId, "Try the cellar.");
    steered.open();
    const [paused] = (await host.collectDelegates()).completed;
    expect(await host.continueAgent(paused?.handle as string, "Go on.")).toMatchObject({ status: "completed" });

    const said = (server.requests.at(-1) as ScriptedRequest).messages.filter(({ role }) => role === "user");
    expect(said.map(({ text }) => text)).toEqual([
      "Go",
      "Try the cellar.",
      "Go on.",
      expect.stringContaining("repeating"),
    ]);
    expect(rewrites(server.requests)).toEqual([]);
  });

  it("is valid when a later turn carries on from an abort in the middle of a step", async () => {
    const controller = new AbortController();
    const step = { toolCalls: [{ name: "quick" }, { name: "stuck" }], reasoning: "Hm", thoughtSignature: "signed" };
    const { host, server } = await setUp([step, "Done"]);
    addTool(host, "quick", () => "finished");
    addTool(host, "stuck", () => new Promise(() => setImmediate(() => controller.abort())));
    const { runId } = await host.generate({ input: "Go", abortSignal: controller.signal });

    expect(await host.generate({ input: "Go on", continueFrom: runId })).toMatchObject({ content: "Done" });
    expect(server.requests[1]?.toolResults).toMatchObject([{ text: "finished" }, { isError: true }]);
    expect(rewrites(server.requests)).toEqual([]);
  });

  it("keeps its signatures when results give way", async () => {
    const { host, server } = await setUp(
      ({ step }) => (step < 8 ? { ...calls("read", { step }), reasoning: "Hm", thoughtSignature: `s${step}` } : "Done"),
      window(4000, true),
    );
    addTool(host, "read", ({ step }) => page(step));
    expect(await host.generate("Go")).toMatchObject({ content: "Done" });
    expect(rewrites(server.requests)).not.toEqual([]);
  });

  it("with Claude has cache markers by default, on the system prompt and at its growing end", async () => {
    const use = (id: string) => claudeMessage([{ type: "tool_use", id, name: "read", input: { id } }], "tool_use");
    const replies = [use("t1"), use("t2"), claudeMessage([{ type: "text", text: "Done" }])];
    const claude = await loopback((response) => send(response, replies.shift()));
    const model = "anthropic/claude-sonnet-4-5";
    const { host } = await setUp([], { model, modelInfo: { [model]: { inputPrice: 4, outputPrice: 10 } } });
    addTool(host, "read", ({ id }) => `page ${id}`);
    const { usage } = await host.runIsolatedAgent(scout, "Go");

    const marker = { cache_control: { type: "ephemeral" } };
    let before = "";
    for (const { body } of claude.requests) {
      expect(body.system.at(-1)).toMatchObject(marker);
      expect(body.messages.at(-1).content.at(-1)).toMatchObject(marker);
      expect(JSON.stringify(body).match(/cache_control/g)?.length).toBeLessThanOrEqual(4);
      const unmarked = (key: string, value: Json) => (key === "cache_control" ? undefined : value);
      const sent = JSON.stringify([body.tools, body.system, body.messages], unmarked).slice(0, -2);
      expect(sent.startsWith(before)).toBe(true);
      before = sent;
    }
    expect(usage).toMatchObject({ requests: 3, cachedInput: 300 });
    expect(usage.costUsd).toBeCloseTo((3 * (105 * 4 + 20 * 5 + 7 * 10)) / 1e6, 12);
  });
});

it("makes a file that was seen give way when the window fills, and leaves its id and the words beside it", async () => {
  const { host, server } = await setUp(
    ({ step }) => (step < 1 ? { ...calls("read"), usage: { input: imageTokens } } : "Done"),
    { modelInfo: { "scripted/model": { contextWindow: 5000 } } },
  );
  addTool(host, "read", () => "a clue");
  await host.generate({ input: [{ type: "text", text: "What is wrong here?" }, picture(1)] });

  const [first, second] = server.requests.map(({ body }) => JSON.stringify(body)) as [string, string];
  expect([first.includes("data:image/png"), second.includes("data:image/png")]).toEqual([true, false]);
  const { task } = server.requests[1] as ScriptedRequest;
  expect(task).toMatch(/^What is wrong here\?\n/);
  expect(first).toContain(pointerIn(task).artifactId);
});

// The summariser here is scripted: it carries over the facts that it is shown, and nothing else.
import type { GenerateResult, Legate } from "legate";
import type { Reply, ScriptedRequest } from "legate/testing";
import { describe, expect, it } from "vitest";
import { addTool, calls, scout } from "../support/agents.ts";
import { latch, setUp } from "../support/fixture.ts";

const isSummariser = ({ system }: ScriptedRequest) => system.startsWith("Summarise this conversation");
const wordsIn = ({ messages }: ScriptedRequest) => messages.map(({ text }) => text).join("\n");
const factsIn = (text: string) => [...new Set(text.match(/F\d+!/g))];
const faithful = (request: ScriptedRequest): Reply => `Facts: ${factsIn(wordsIn(request)).join(" ")}`;
const filler = "and so on ".repeat(100);

function setUpChat(
  known: boolean,
  summariser = faithful,
  answer = (_: ScriptedRequest): Reply | Promise<Reply> => filler,
) {
  return setUp((request) => (isSummariser(request) ? summariser(request) : answer(request)), {
    server: { contextWindow: 4000 },
    modelInfo: { "scripted/model": known ? { contextWindow: 4000 } : {} },
  });
}

/** Each turn tells one fact. */
async function chat(host: Legate, turns: number, from?: GenerateResult) {
  const results: GenerateResult[] = [];
  for (let turn = 0; turn < turns; turn++) {
    const continueFrom = (results.at(-1) ?? from)?.runId;
    results.push(await host.generate({ input: `F${turn}! ${filler}`, continueFrom }));
  }
  return results;
}

/** A text, with all that it points to. */
async function unfolded(host: Legate, text: string): Promise<string> {
  const id = /Its whole text: .*?"artifactId":"([^"]+)"/.exec(text)?.[1];
  return id ? `${await unfolded(host, await host.readArtifact(id))}\n${text}` : text;
}

describe.each([true, false])("words that fill the window (known: %s)", (known) => {
  it("give way to a summary in a chat, which is counted and which nobody hears", async () => {
    const { host, server } = await setUpChat(known);
    const heard: string[] = [];
    host.onEvent((event) => event.type === "model-reply" && heard.push(event.text));
    const results = await chat(host, 40);

    expect(heard).toEqual(Array(40).fill(filler));
    const last = server.requests.at(-1) as ScriptedRequest;
    expect([factsIn(wordsIn(last)).length, last.lastText]).toEqual([40, `F39! ${filler}`]);
    expect(server.requests.filter(isSummariser).length).toBeLessThan(20);
    const tokens = results.reduce((sum, { usage }) => sum + usage.total, 0);
    expect(tokens).toBe(server.stats.inputTokens + server.stats.outputTokens);
  });

  it("give way in a worker, which keeps its task word for word", async () => {
    let steps = 0;
    const { host, server } = await setUpChat(known, faithful, () =>
      ++steps <= 40 ? { ...calls("look", { steps }), text: `F${steps}! ${filler}` } : "Done",
    );
    addTool(host, "look", ({ steps }) => `clue ${steps}`);
    const result = await host.runIsolatedAgent({ ...scout, maxSteps: 100 }, "Find the leak.");

    expect(result.status).toBe("completed");
    const last = server.requests.at(-1) as ScriptedRequest;
    expect([last.task, factsIn(wordsIn(last)).length, last.lastText]).toEqual(["Find the leak.", 40, "clue 40"]);
  });

  it.each<[string, Reply]>([
    ["empty", ""],
    ["too long", "far too much ".repeat(700)],
    ["filtered", { text: "No", finishReason: "content-filter" }],
  ])("can all be read again though each summary is %s", async (_, reply) => {
    const { host, server } = await setUpChat(known, () => reply);
    await chat(host, 25);
    expect(factsIn(await unfolded(host, wordsIn(server.requests.at(-1) as ScriptedRequest)))).toHaveLength(25);
  });

  it("are all kept while the summariser fails", async () => {
    let isDown = true;
    const { host, server } = await setUpChat(known, (request) =>
      isDown ? { error: { status: 403 } } : faithful(request),
    );
    const { runId } = await chat(host, 25).then(
      () => expect.unreachable(),
      (error) => error,
    );
    const told = factsIn(wordsIn(server.requests.findLast((request) => !isSummariser(request)) as ScriptedRequest));
    isDown = false;
    expect(await host.resume(runId)).toMatchObject({ stopReason: "completed" });
    expect(factsIn(wordsIn(server.requests.at(-1) as ScriptedRequest))).toEqual(told);
  });

  it("do not outlast the turn whose own message could never fit", async () => {
    const { host } = await setUpChat(known);
    const failed = await host.generate(filler.repeat(100)).catch((error) => error);
    expect(failed).toMatchObject({ code: "provider-error" });
    expect(await host.generate({ input: "Sorry", continueFrom: failed.runId })).toMatchObject({
      stopReason: "completed",
    });
  });

  it("give way when one message is larger than the window", async () => {
    const { host, server } = await setUpChat(known);
    const messages = [
      { role: "user" as const, content: `F1! ${filler.repeat(100)} F2!` },
      { role: "assistant" as const, content: "Noted." },
    ];
    expect(await host.generate({ messages, input: "Go on" })).toMatchObject({ stopReason: "completed" });
    expect(factsIn(wordsIn(server.requests.at(-1) as ScriptedRequest))).toEqual(["F1!", "F2!"]);
  });
});

it("a summary keeps the open workers and the pointers", async () => {
  const end = latch();
  let steps = 0;
  const { host, server } = await setUpChat(
    true,
    () => "Work goes on.",
    ({ task }) => {
      if (task === "Dig") return end.opened.then(() => "Dug");
      if (++steps === 1) return calls("delegate_task", { task: "Dig" });
      return steps < 14 ? { ...calls("look", { steps }), text: filler } : "Done";
    },
  );
  host.registerDelegationTools();
  addTool(host, "look", ({ steps }) => (steps === 2 ? "A long clue. ".repeat(100) : `clue ${steps}`));
  await host.generate({ input: "Go", maxSteps: 20, tools: ["look", "delegate_task"] });
  end.open();

  const requests = server.requests.filter(({ task }) => task === "Go");
  const summary = requests.at(-1)?.messages[1]?.text as string;
  expect(summary).toContain(requests[1]?.toolResults[0]?.json.workerId);
  const id = /Also stored: \{"artifactId":"([^"]+)"/.exec(summary)?.[1] as string;
  expect(await host.readArtifact(id)).toBe("A long clue. ".repeat(100));
});

it("a summary is charged to the budget, and never takes the last call", async () => {
  const { host, server } = await setUpChat(true);
  const messages = Array.from({ length: 12 }, (_, at) => ({
    role: at % 2 ? ("assistant" as const) : ("user" as const),
    content: filler,
  }));
  const run = (maxRequests: number) => host.generate({ messages, input: "Go on", budget: { maxRequests } });
  expect(await run(1)).toMatchObject({ stopReason: "completed", usage: { requests: 1 } });
  expect(server.requests.some(isSummariser)).toBe(false);
  expect((await run(5)).usage.requests).toBe(1 + server.requests.filter(isSummariser).length);
  expect(server.requests.some(isSummariser)).toBe(true);
});

it("a summary's whole text is read from the journals, and not stored again", async () => {
  const answer = ({ lastText }: ScriptedRequest) => `A${lastText.slice(1, 4)} ${filler}`;
  const { host, server, dump } = await setUpChat(true, () => "They talked.", answer);
  await chat(host, 30);
  const summary = server.requests.at(-1)?.messages.find(({ text }) => text.includes("Its whole text"))?.text ?? "";
  const whole = await unfolded(host, summary);
  for (let turn = 0; turn < 20; turn++) expect(whole).toContain(`User: F${turn}! ${filler}`);
  expect(whole).toContain(`User: F0! ${filler}\n\nAssistant: A0!  ${filler}\n\nUser: F1!`);
  expect(await dump()).not.toContain("Assistant: A0!");
});

// The server refuses a history that is not valid. LEGATE_TEST_TURNS asks for a longer conversation.
it("a session goes on through its summaries, with tools and workers", { timeout: 900_000 }, async () => {
  const turns = Number(process.env.LEGATE_TEST_TURNS ?? 90);
  const script = (request: ScriptedRequest): Reply => {
    if (isSummariser(request)) return "They talked.";
    if (!request.lastText.startsWith("Work")) return filler;
    return { toolCalls: [{ name: "look" }, { name: scout.id, input: { task: "Look around." } }] };
  };
  const { host, server } = await setUp(script, {
    server: { contextWindow: 16_000 },
    modelInfo: { "scripted/model": { contextWindow: 16_000 } },
  });
  addTool(host, "look", () => filler);
  host.registerAgentTool(scout);
  const session = host.session("chat");
  for (let turn = 0; turn < turns; turn++)
    expect((await session.send(`${turn % 3 ? "Talk" : "Work"} ${turn}`).result).status).toBe("completed");

  expect(server.requests.some(isSummariser)).toBe(true);
  expect((await session.messages()).filter(({ role }) => role === "user")).toHaveLength(turns);
  expect(await host.listRuns({ kind: "worker", status: "completed", limit: turns })).toHaveLength(Math.ceil(turns / 3));
});

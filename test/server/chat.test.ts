// The client in these tests is the class behind `useChat`, with its default transport.
import { MockLanguageModelV3 } from "ai/test";
import { type Legate, limits } from "legate";
import { chatSessionId } from "legate/server";
import type { ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { latch } from "../support/fixture.ts";
import { lines, said, serving } from "./serving.ts";

const call = (...names: string[]) => ({ toolCalls: names.map((name) => ({ name, input: { task: "Dig." } })) });
const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const slowly = { text: "One two three four five six.", chunkChars: 2, chunkDelayMs: 30 };

function equip(host: Legate) {
  const inputSchema = z.object({});
  host.registerTools({
    look: { description: "Looks.", inputSchema, execute: () => ({ found: 3 }) },
    pay: { description: "Pays.", inputSchema, needsApproval: true, execute: () => "paid" },
    log: { description: "Logs.", inputSchema, ordered: true, execute: () => "logged" },
  });
  host.registerAgentTool({ id: "digger", description: "Digs.", instructions: "worker" }, { followUps: true });
  host.registerDelegationTools();
  host.registerQuestionTools();
}

type Client = Awaited<ReturnType<Awaited<ReturnType<typeof serving>>["open"]>>;

async function approveAll(chat: Client, approved = true) {
  for (const part of chat.lastMessage?.parts ?? [])
    if ("state" in part && part.state === "approval-requested")
      await chat.addToolApprovalResponse({ id: part.approval.id, approved });
}

const settled = (chat: Client) => expect.poll(() => (chat.status === "ready" ? lines(chat.lastMessage) : chat.error));

describe("a message", () => {
  it("gets reasoning, tools, workers and text, and a reload shows the same", async () => {
    const script = [
      { reasoning: "Hm.", text: "Wait.", ...call("look") },
      call("digger"),
      call("look"),
      "Ore.",
      "Gold.",
    ];
    const { open, history } = await serving(script, { equip });
    const chat = await open();
    await chat.sendMessage({ text: "Find it." });

    expect(lines(chat.lastMessage)).toEqual([
      "reasoning: Hm.",
      "Wait.",
      "tool-look: output-available",
      "tool-digger: output-available",
      "digger: completed",
      "Gold.",
    ]);
    expect(chat.lastMessage?.parts).toContainEqual(expect.objectContaining({ output: { found: 3 } }));
    const stored = await history();
    expect(chat.messages).toMatchObject(stored);
    expect(stored[1]?.metadata).toEqual({ stopReason: "completed" });
  });

  it("brings its picture to the model, and back after a reload", async () => {
    const { open, history, server } = await serving(["A dot."]);
    const file = { type: "file", mediaType: "image/png", url: `data:image/png;base64,${pixel}` } as const;
    await (await open()).sendMessage({ text: "What is this?", files: [file] });
    expect(server.requests[0]?.files).toHaveLength(1);
    expect((await history())[0]?.parts).toEqual([file, { type: "text", text: "What is this?" }]);
  });

  it("is one turn however often it is sent, and cannot be changed", async () => {
    const { request, server } = await serving(["Hello."]);
    const send = (text: string) => request("/chat", { id: "1", messages: [said("m", text)] });
    const replies = await Promise.all([send("Hi"), send("Hi")].map(async (sent) => (await sent).text()));
    replies.push(await (await send("Hi")).text());
    for (const reply of replies) expect(reply).toContain("Hello.");
    expect(server.stats.requests).toBe(1);
    expect((await send("Bye")).status).toBe(409);
  });

  it("gets 429 while too many wait, which is no failure of the server", async () => {
    const { host, request, errors } = await serving([{ fault: "stall" }]);
    const session = host.session(chatSessionId("acme", "1"), { account: "acme", whenBusy: "steer" });
    await Promise.all(Array.from({ length: limits.openMessages }, () => session.send("Hi").runId));
    expect((await request("/chat", { id: "1", messages: [said("m", "Hi")] })).status).toBe(429);
    expect(errors).toEqual([]);
  });

  it("marks the words of a model call that broke off, and does not keep them", async () => {
    const seen = latch();
    const { open, history } = await serving(
      [{ fault: "stall", text: "Hmm" }, () => seen.opened.then(() => "Sure.")],
      {},
      {
        chat: { stallTimeoutMs: 500 },
      },
    );
    const chat = await open();
    const sending = chat.sendMessage({ text: "Hi" });
    await expect.poll(() => lines(chat.lastMessage)).toEqual(["Hmm"]);
    seen.open();
    await sending;
    expect(lines(chat.lastMessage)).toEqual(["discarded: Hmm", "Sure."]);
    expect(lines((await history())[1])).toEqual(["Sure."]);
  });

  it.each([
    ["less than it has written", "One ", "two three four"],
    ["more than it has written", "One two three ", "four"],
    ["the words of another try", "Uno ", "One two three four"],
  ])("goes on for a client that holds %s", async (_, text, expected) => {
    const rest = latch();
    const model = new MockLanguageModelV3({
      doStream: async () => ({
        stream: ReadableStream.from(
          (async function* () {
            yield { type: "text-delta", id: "t", delta: "One two " };
            await rest.opened;
            yield { type: "text-delta", id: "t", delta: "three four" };
            yield { type: "finish", finishReason: { unified: "stop" }, usage: { inputTokens: {}, outputTokens: {} } };
          })(),
        ),
      }),
    });
    const { open, request } = await serving([], { model });
    const first = await open();
    const sending = first.sendMessage({ text: "Count" });
    await expect.poll(() => lines(first.lastMessage)).toEqual(["One two "]);

    const messages = [first.messages[0], { ...first.lastMessage, parts: [{ type: "text", text }] }];
    let stream = "";
    for await (const chunk of (await request("/chat", { id: "1", messages })).body) {
      stream += Buffer.from(chunk);
      rest.open();
    }
    await sending;
    expect([...stream.matchAll(/"delta":"(.*?)"/g)].map(([, delta]) => delta).join("")).toBe(expected);
  });

  it("is tried again by regenerate after the provider failed", async () => {
    const { open } = await serving([{ error: { status: 400 } }, "Here."]);
    const chat = await open();
    await chat.sendMessage({ text: "Hi" });
    expect(chat.status).toBe("error");
    await chat.regenerate();
    expect(chat.messages.map(lines)).toEqual([["Hi"], ["Here."]]);
  });

  it("is carried on by regenerate once the account's ceiling is raised, and not before", async () => {
    const { open, host, server, history } = await serving([call("pay"), "Paid."], { equip });
    await host.setAccountBudget("acme", { maxRequests: 1 });
    const chat = await open();
    await chat.sendMessage({ text: "Pay." });
    await approveAll(chat);
    await expect.poll(() => chat.error?.message).toContain("budget");
    await chat.regenerate();
    expect([chat.error?.message, server.requests.length]).toEqual([expect.stringContaining("budget"), 1]);

    await host.setAccountBudget("acme", { maxRequests: 9 });
    await chat.regenerate();
    await settled(chat).toEqual(["tool-pay: output-available", "Paid."]);
    expect((await history()).map(lines)).toEqual(chat.messages.map(lines));
  });

  it("gets no more of its own budget by being sent again", async () => {
    const script = () => ({ text: "Looking.", ...call("look") });
    const { open, server } = await serving(script, { equip }, { chat: { budget: { maxRequests: 2 } } });
    const chat = await open();
    await chat.sendMessage({ text: "Look." });
    const [requests, shown] = [server.requests.length, lines(chat.lastMessage)];
    for (let tries = 0; tries < 3; tries++) await chat.regenerate();
    expect([server.requests.length, lines(chat.lastMessage)]).toEqual([requests, shown]);
    expect(chat.error?.message).toContain("budget");
  });

  it("shows only what a beforeAnswer hook lets through", async () => {
    const hooks = { beforeAnswer: () => ({ content: "Redacted." }) };
    const { request } = await serving([{ text: "4242 4242", chunkChars: 4, chunkDelayMs: 60 }], { hooks });
    const stream = await (await request("/chat", { id: "1", message: said("m", "Hi") })).text();
    expect(stream).toContain("Redacted.");
    expect(stream).not.toContain("4242");
  });
});

describe("a chat's history", () => {
  it("comes in pages of turns, from the end", async () => {
    const { open, request, history } = await serving(({ lastText }) => `Re: ${lastText}`);
    const chat = await open();
    for (let turn = 0; turn < 25; turn++) await chat.sendMessage({ text: `${turn}` });
    const whole = await history();
    const page = async (query: string) => (await request(`/chat/1?${query}`)).json();

    expect(await page("limit=2")).toEqual(whole.slice(-4));
    expect(await page(`limit=3&before=${whole[9]?.id}`)).toEqual(whole.slice(2, 8));
    expect(await page(`limit=3&before=${whole[1]?.id}`)).toEqual([]);
    for (const query of ["limit=0", "limit=1&before=zzz", `limit=1&before=${whole[8]?.id}`])
      expect((await request(`/chat/1?${query}`)).status).toBe(400);
  });

  it("has an assistant message to go back from in each page, though the latest turn has none yet", async () => {
    const [asked, answer] = [latch(), latch<string>()];
    const { open, request } = await serving(({ lastText }) => {
      if (lastText !== "Slow") return "Hello.";
      asked.open();
      return answer.opened;
    });
    const chat = await open();
    await chat.sendMessage({ text: "Hi" });
    const sending = chat.sendMessage({ text: "Slow" });
    await asked.opened;
    const page = await (await request("/chat/1?limit=1")).json();
    expect(page.map(({ role }) => role)).toEqual(["user", "assistant", "user"]);
    answer.open("Done.");
    await sending;
  });

  it("of a failed turn is reported once, however often it is loaded", async () => {
    const { open, errors } = await serving([{ error: { status: 400 } }]);
    await (await open()).sendMessage({ text: "Go" });
    const reloaded = await open();
    await reloaded.resumeStream();
    expect([reloaded.status, errors.length]).toEqual(["error", 1]);
  });

  it.each([
    ["has read", true],
    ["was stopped before it read", false],
  ])("has a message that was steered into a turn, which that turn %s", async (_, goesOn) => {
    const [asked, steered] = [latch(), latch()];
    const script: ScriptFunction = async ({ step }) => {
      asked.open();
      return step > 0 ? "In blue." : steered.opened.then(() => call("look"));
    };
    const { open, host, history } = await serving(script, { equip });
    const chat = await open();
    const sending = chat.sendMessage({ text: "Paint." });
    await asked.opened;
    const session = host.session(chatSessionId("acme", "1"), { account: "acme" });
    await session.send("Use blue.", { whenBusy: "steer" }).runId;
    await (goesOn ? steered.open() : session.stop());
    await sending;

    const stored = await history();
    expect(stored[1]?.parts).toContainEqual(
      expect.objectContaining({ type: "data-steering", data: { text: "Use blue." } }),
    );
    if (goesOn) expect(chat.messages).toMatchObject(stored);
  });

  const findings = "The mine holds 40 tons of ore, in two seams. ".repeat(20).trim();
  it.each([
    ["leaves out an answer that came before the workers' outcomes", "Probably ore.", "It is gold.", []],
    ["keeps that answer if the last one only signs off", findings, "Done.", [findings]],
  ])("%s", async (_, early, last, kept) => {
    const answered = latch();
    const script: ScriptFunction = async ({ task, step }) =>
      task === "Dig." ? answered.opened.then(() => "Gold.") : ([call("delegate_task"), early][step] ?? last);
    const { open, host, history } = await serving(script, { equip }, { chat: { awaitDelegates: true } });
    host.onEvent((event) => event.type === "model-reply" && event.text === early && answered.open());
    const chat = await open();
    await chat.sendMessage({ text: "Go." });

    const words = (all: string[]) => all.filter((line) => line === early || line === last).sort();
    expect(words(lines((await history())[1]))).toEqual([...kept, last].sort());
    expect(words(lines(chat.lastMessage))).toEqual([...kept, last].sort());
  });
});

describe("a turn", () => {
  it("outlives its connection, and is resumed whole by the same client and by a new one", async () => {
    const { open, hangUp, request, server } = await serving([slowly]);
    const chat = await open();
    const sending = chat.sendMessage({ text: "Count." });
    await expect.poll(() => lines(chat.lastMessage)[0]).toMatch(/^On/);
    hangUp();
    await sending;
    const reloaded = await open();
    await Promise.all([chat.resumeStream(), reloaded.resumeStream()]);
    for (const { messages } of [chat, reloaded]) expect(messages.map(lines)).toEqual([["Count."], [slowly.text]]);
    expect(server.stats.requests).toBe(1);
    expect((await request("/chat/1/stream")).status).toBe(204);
    expect(await (await request(`/chat/1/stream?from=${chat.lastMessage?.id}`)).text()).toContain(slowly.text);
  });

  it("goes on in the next process", async () => {
    const { open, restart } = await serving(() => slowly);
    const chat = await open();
    void chat.sendMessage({ text: "Count." });
    await expect.poll(() => lines(chat.lastMessage)[0]).toMatch(/^On/);
    await restart();
    const reloaded = await open();
    await reloaded.resumeStream();
    expect(reloaded.messages.map(lines)).toEqual([["Count."], [slowly.text]]);
  });

  it("that failed while nobody listened gives its error to a client that resumes, and to the server", async () => {
    const { open, host, errors } = await serving([{ error: { status: 400, message: "No such model." } }, "Mended."]);
    const session = host.session(chatSessionId("acme", "1"), { account: "acme" });
    await expect(session.send("Hi.").result).rejects.toThrow();
    const chat = await open();
    await chat.resumeStream();
    expect(chat.error?.message).toBe("The answer could not be finished (provider-error).");
    expect(String(errors)).toContain("No such model.");

    await session.send("Again.").result;
    await chat.resumeStream();
    expect(errors).toHaveLength(1);
  });

  it("is not held up by a client that reads nothing", async () => {
    const { handler, host } = await serving([{ text: "word ".repeat(50_000), chunkChars: 500 }]);
    const body = JSON.stringify({ id: "1", message: said("m", "Hi") });
    const headers = { "x-account": "acme", "content-type": "application/json" };
    const response = await handler(new Request("http://app/chat", { method: "POST", headers, body }));
    await expect.poll(async () => (await host.listRuns())[0]?.status).toBe("completed");
    expect((await response.text()).length).toBeGreaterThan(250_000);
  });

  it("is stopped with its workers", async () => {
    const { open, request, host, server } = await serving([call("digger"), { fault: "stall" }], { equip });
    const chat = await open();
    const sending = chat.sendMessage({ text: "Dig." });
    await expect.poll(() => server.stats.requests).toBe(2);
    expect(await (await request("/chat/1/stop", "")).json()).toEqual({ stopped: 2 });
    await sending;
    expect([chat.status, chat.lastMessage?.metadata]).toEqual(["ready", { stopReason: "aborted" }]);
    expect(await host.listRuns({ sessionId: chatSessionId("acme", "1"), open: true })).toEqual([]);
  });

  it("with a worker at work is resumed, however many a later one has", async () => {
    const never = latch<string>();
    const many = {
      toolCalls: Array.from({ length: 120 }, (_, n) => ({ name: "delegate_task", input: { task: `Dig ${n}.` } })),
    };
    const script: ScriptFunction = ({ task, step }) =>
      task.startsWith("Dig") ? never.opened : ([call("delegate_task"), "Started.", many][step] ?? "Started more.");
    const { open, request, host } = await serving(script, { equip });
    const chat = await open();
    for (const text of ["Go.", "More."]) await chat.sendMessage({ text });
    expect(await host.listRuns({ open: true, limit: 200 })).toHaveLength(121);
    const streaming = (await request("/chat/1/stream")).text();
    await request("/chat/1/stop", "");
    expect(await streaming).toContain(`"messageId":"${chat.messages[1]?.id}"`);
  });

  it("is followed by a late worker's answer", async () => {
    const late = latch<string>();
    const { open } = await serving([call("delegate_task"), ...Array(3).fill(answer)], { equip });
    function answer({ task, step }: Parameters<ScriptFunction>[0]) {
      return task === "Dig." ? late.opened : step === 1 ? "Started." : "It found ore.";
    }
    const chat = await open();
    await chat.sendMessage({ text: "Go." });
    const following = chat.resumeStream();
    await expect.poll(() => chat.status).toBe("streaming");
    late.open("Ore.");
    await following;
    expect(chat.messages.map((message) => lines(message).at(-1))).toEqual(["Go.", "Started.", "It found ore."]);
    expect(lines(chat.messages[1])).toContainEqual(expect.stringMatching(/: completed$/));
  });
});

describe("a person", () => {
  it("approves calls after a restart, with other calls beside and behind them", async () => {
    const script = [{ text: "Paying.", ...call("look", "pay", "log") }, "Paid."];
    const { open, restart, history } = await serving(script, { equip });
    const chat = await open();
    await chat.sendMessage({ text: "Pay." });
    expect(lines(chat.lastMessage)).toContain("tool-pay: approval-requested");
    await restart();
    await approveAll(chat);
    const done = ["look", "pay", "log"].map((name) => `tool-${name}: output-available`);
    await settled(chat).toEqual(["Paying.", ...done, "Paid."]);
    expect(chat.messages).toMatchObject(await history());
  });

  it("is shown what the tool says of a call, also after a reload", async () => {
    const { open, host, history } = await serving([call("wire"), "Sent."]);
    const approvalNote = () => "This cannot be undone.";
    host.registerTool("wire", {
      description: "Wires.",
      inputSchema: z.object({}),
      needsApproval: true,
      approvalNote,
      execute: () => "sent",
    });
    const chat = await open();
    await chat.sendMessage({ text: "Pay." });
    for (const message of [chat.lastMessage, (await history())[1]])
      expect(message?.parts.at(-1)).toMatchObject({ approval: { descriptor: { note: approvalNote() } } });
  });

  it("denies a call after a reload", async () => {
    const { open, history, server } = await serving([call("pay"), "Not paid."], { equip });
    await (await open()).sendMessage({ text: "Pay." });
    const chat = await open();
    await chat.resumeStream();
    await approveAll(chat, false);
    await settled(chat).toEqual(["tool-pay: output-denied", "Not paid."]);
    expect(server.requests[1]?.lastText).toContain("not approved");
    expect(chat.messages).toMatchObject(await history());
  });

  it("approves a worker's call", async () => {
    const { open } = await serving([call("digger"), call("pay"), "Dug.", "Done."], { equip });
    const chat = await open();
    await chat.sendMessage({ text: "Go." });
    await approveAll(chat);
    await settled(chat).toEqual([
      "tool-digger: output-available",
      "digger: completed",
      "tool-pay: output-available",
      "Done.",
    ]);
  });

  it("approves a call of a worker that has outlived its turn", async () => {
    const turnEnded = latch();
    const script: ScriptFunction = async ({ task, step }) =>
      task === "Dig."
        ? turnEnded.opened.then(() => (step ? "Dug." : call("pay")))
        : ([call("delegate_task"), "Started."][step] ?? "All dug.");
    const { open, history } = await serving(script, { equip });
    const chat = await open();
    await chat.sendMessage({ text: "Go." });
    turnEnded.open();
    await chat.resumeStream();
    await approveAll(chat);
    await settled(chat).toContain("tool-pay: output-available");
    await expect.poll(async () => lines((await history()).at(-1))).toEqual(["All dug."]);
  });

  it("approves a call of a worker that a later turn has followed up", async () => {
    let handle = "";
    const followUp = () => ({ toolCalls: [{ name: "continue_agent", input: { handle, guidance: "Pay." } }] });
    const script = [call("digger"), "Dug.", "Done.", followUp, call("pay"), "Paid.", "All paid."];
    const { open, host } = await serving(script, { equip });
    const chat = await open();
    await chat.sendMessage({ text: "Go." });
    handle = (await host.listRuns({ kind: "worker" }))[0]?.runId ?? "";
    await chat.sendMessage({ text: "More." });
    await approveAll(chat);
    await settled(chat).toEqual([
      "tool-continue_agent: output-available",
      "digger: completed",
      "tool-pay: output-available",
      "All paid.",
    ]);
  });

  it.each([
    ["the turn's", []],
    ["a worker's", [call("digger")]],
  ])("answers %s question", async (_, before) => {
    const ask = { toolCalls: [{ name: "ask_user", input: { question: "Where?", choices: ["Oslo"] } }] };
    const script = [...before, ask, ({ lastText }: { lastText: string }) => lastText, ...before.map(() => "Oslo")];
    const { open, server } = await serving(script, { equip });
    const chat = await open();
    await chat.sendMessage({ text: "Go." });
    const part = chat.lastMessage?.parts.find(({ type }) => type === "tool-ask_user");
    expect(part).toMatchObject({ state: "input-available", input: { question: "Where?", choices: ["Oslo"] } });
    await chat.addToolOutput({ tool: "ask_user", toolCallId: Object(part).toolCallId, output: "Oslo" });
    await expect.poll(() => lines(chat.lastMessage).slice(-2)).toEqual(["tool-ask_user: output-available", "Oslo"]);
    expect(server.requests[before.length + 1]?.lastText).toBe("Oslo");
  });

  it("is not asked what the host's callback decides", async () => {
    const decided = latch<boolean>();
    const { open, host, request } = await serving([call("pay"), "No."], { equip, approvals: () => decided.opened });
    const chat = await open();
    const sending = chat.sendMessage({ text: "Pay." });
    await expect.poll(() => host.listApprovals()).toHaveLength(1);
    const [{ id, runId } = { id: "", runId: "" }] = await host.listApprovals();
    const parts = [{ type: "tool-pay", state: "approval-responded", approval: { id, approved: true } }];
    await request("/chat", { id: "1", messages: [{ id: runId, role: "assistant", parts }] });
    expect(await host.listApprovals()).toHaveLength(1);
    decided.open(false);
    await sending;
    expect(lines(chat.lastMessage)).toEqual(["tool-pay: output-error", "No."]);
  });
});

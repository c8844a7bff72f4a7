import { type Legate, limits } from "legate";
import type { ScriptedRequest, ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { approveAll, openRequests } from "../support/approvals.ts";
import { agent, ask, call, calling, doors, times, tool } from "../support/cast.ts";
import { latestIn, transcriptOf } from "../support/chat.ts";
import { type SetUpOptions, setUp } from "../support/fixture.ts";
import { skippingClock } from "../support/manual-clock.ts";
import { picture } from "../support/pictures.ts";
import { storedText } from "../support/stored.ts";

const textsOf = (request: ScriptedRequest | undefined) => request?.messages.map(({ text }) => text);

/** Answers "Re …". A message that names a tool calls it first, and one that begins with "slow" waits at its door. */
async function service(options?: SetUpOptions) {
  const door = doors();
  const script: ScriptFunction = async (request) => {
    const message = latestIn(request);
    if (message === "fail") return { error: { status: 400 } };
    if (request.tools.includes(message) && request.messages.at(-1)?.role === "user") return calling(call(message));
    if (message.startsWith("slow")) await door.pass(message);
    return `Re ${message}`;
  };
  function equip(host: Legate) {
    host.registerTools({
      deploy: tool(() => "Deployed.", { needsApproval: true }),
      dump: tool(() => "x".repeat(40_000)),
    });
    host.registerQuestionTools();
  }
  const made = await setUp(script, { name: "service", approvals: "queue", equip, ...options });
  return { ...made, door, chat: made.host.session("chat") };
}

describe("send", () => {
  it("carries on one conversation from any host, under the session's defaults", async () => {
    const { host, newHost, server } = await service();
    for (const [index, each] of [host, await newHost(), host].entries())
      await each.session("chat", { systemPrompt: "Be brief." }).send(`${index}`).result;
    expect(server.requests[2]).toMatchObject({ system: "Be brief." });
    expect(textsOf(server.requests[2])).toEqual(["0", "Re 0", "1", "Re 1", "2"]);
  });

  it("gives a burst from two hosts one order, which keeps each host's own", async () => {
    const { host, newHost, server, chat } = await service();
    const hosts = { a: host, b: await newHost() };
    const replies = Object.entries(hosts).flatMap(([name, each]) =>
      times(4, (index) => each.session("chat").send(name + index)),
    );
    await Promise.all(replies.map(({ result }) => result));

    const transcript = await transcriptOf(chat);
    expect(server.requests.map(textsOf)).toEqual(times(8, (index) => transcript.slice(0, index * 2 + 1)));
    for (const name in hosts)
      expect(transcript.filter((text) => text.startsWith(name))).toEqual(times(4, (index) => name + index));
  });

  it("with one key from two hosts is one turn, whose reply both can read", async () => {
    const { newHost, chat } = await service();
    const replies = [chat, (await newHost()).session("chat")].map((each) => each.send("Hi", { key: "k" }));
    for (const reply of replies) {
      let text = "";
      for await (const event of reply) if (event.type === "text-delta") text += event.text;
      expect(text).toBe("Re Hi");
    }
    await expect(chat.send("Other", { key: "k" }).result).rejects.toMatchObject({ code: "invalid-input" });
    expect(await transcriptOf(chat)).toEqual(["Hi", "Re Hi"]);
  });

  it("goes on after a turn that failed, and from a turn that generate made", async () => {
    const { host, chat, server } = await service();
    await host.generate({ input: "Old", sessionId: "chat" });
    await expect(chat.send("fail").result).rejects.toMatchObject({ code: "provider-error" });
    await chat.send("Again").result;
    expect(textsOf(server.requests.at(-1))).toEqual(["Old", "Re Old", "fail", "Again"]);
  });

  it("keeps a conversation whole past retention while it lives, and begins afresh once it is pruned", async () => {
    const clock = skippingClock();
    const { host, chat } = await service({ clock, retentionMs: 3_600_000 });
    for (const text of ["1", "2", "3"]) {
      await chat.send(text, { key: text }).result;
      clock.skip(2_400_000);
      await host.operator.prune();
    }
    expect(await transcriptOf(chat)).toHaveLength(6);
    clock.skip(2_400_000);
    await host.operator.prune();
    await chat.send("4", { key: "1" }).result;
    expect(await transcriptOf(chat)).toEqual(["4", "Re 4"]);
  });

  it.each(["a worker", "a later turn"])(
    "keeps the past of a turn that is open, though %s has long ended",
    async (what) => {
      const clock = skippingClock();
      const door = doors();
      const { host } = await setUp(
        async (request) => {
          if (latestIn(request) !== "slow") return "Noted.";
          if (what === "a worker" && request.toolResults.length === 0) return calling(ask("scout", "Look"));
          await door.pass("slow");
          return "Done.";
        },
        { clock },
      );
      host.registerAgentTool(agent("scout"));
      const { runId } = await host.generate("I am in Lisbon");
      const open = host.generate({ input: "slow", continueFrom: runId });
      await door.reached("slow");
      if (what === "a later turn") await host.generate({ input: "Quick", continueFrom: runId });
      clock.skip(2000);
      await host.operator.prune({ olderThanMs: 1000 });
      expect(await storedText(host)).toContain("I am in Lisbon");
      expect(await storedText(host)).not.toContain("Quick");

      door.open("slow");
      await open;
      await host.operator.prune({ olderThanMs: 1000 });
      expect(await storedText(host)).toContain("I am in Lisbon");
      clock.skip(2000);
      await host.operator.prune({ olderThanMs: 1000 });
      expect(await storedText(host)).not.toContain("I am in Lisbon");
    },
  );

  it("stores each turn's words a fixed number of times, as continueFrom does", async () => {
    const { host, chat } = await service();
    const copies = async (text: string) => (await storedText(host)).split(text).length;
    await chat.send("A first message").result;
    let { runId } = await host.generate("Another opening");
    const before = [await copies("A first message"), await copies("Another opening")];
    for (const input of times(5, String)) {
      await chat.send(input).result;
      ({ runId } = await host.generate({ input, continueFrom: runId }));
    }
    expect([await copies("A first message"), await copies("Another opening")]).toEqual(before);
  });
});

describe("a message to a busy conversation", () => {
  it.each([
    ["queue", "completed", ["slow", "Re slow", "Next", "Re Next"]],
    ["steer", "completed", ["slow", "Re slow", "Next", "Re Next"]],
    ["interrupt", "aborted", ["slow", "Next", "Re Next"]],
  ] as const)(
    "under %s is answered once, from another host, however often it is sent",
    async (whenBusy, stopReason, transcript) => {
      const { newHost, chat, door } = await service();
      const first = chat.send("slow");
      await door.reached("slow");
      const other = (await newHost()).session("chat");
      const replies = times(2, () => other.send("Next", { whenBusy, key: "k" }));
      const runIds = await Promise.all(replies.map(({ runId }) => runId));
      if (whenBusy !== "interrupt") door.open("slow");

      for (const { result } of replies) expect((await result).content).toMatch(/Re Next$/);
      expect(await first.result).toMatchObject({ stopReason });
      expect(runIds.includes(await first.runId)).toBe(whenBusy === "steer");
      expect(await transcriptOf(chat)).toEqual(transcript);
    },
  );

  it.each(["queue", "steer"] as const)("under %s is refused past the limit, until one interrupts", async (whenBusy) => {
    const { host, newHost, chat, door } = await service();
    const first = chat.send("slow", { key: "first" });
    await door.reached("slow");
    const steering = times(limits.openMessages - 4, () => chat.send("More", { whenBusy: "steer" }).runId);
    await Promise.all(steering);
    const rivals = [chat, (await newHost()).session("chat")];
    const last = await Promise.allSettled(times(8, (index) => rivals[index % 2].send("Last", { whenBusy }).runId));
    expect(last.flatMap(({ reason }) => reason?.code ?? [])).toEqual(times(5, () => "pool-timeout"));

    expect(await chat.send("slow", { key: "first" }).runId).toBe(await first.runId);
    expect(await host.session("other").send("Hi").result).toMatchObject({ content: "Re Hi" });
    expect(await chat.send("Stop", { whenBusy: "interrupt" }).result).toMatchObject({ content: "Re Stop" });
    expect(await chat.send("Again").result).toMatchObject({ content: "Re Again" });
  });

  it("that interrupts a full queue makes room at once, and no queued turn begins", async () => {
    const { chat, door, server } = await service();
    chat.send("slow");
    await door.reached("slow");
    const queued = times(limits.openMessages - 1, () => chat.send("More"));
    await Promise.all(queued.map(({ runId }) => runId));
    await chat.send("Stop", { whenBusy: "interrupt" }).runId;
    expect(await chat.send("Again").result).toMatchObject({ content: "Re Again" });
    expect(server.stats.requests).toBe(3);
  });

  it("that steered a turn which then fails is still read by the next, and stays in the transcript", async () => {
    const door = doors();
    const { host, server } = await setUp([() => door.pass("first").then(() => ({ error: { status: 400 } })), "Fine."]);
    const chat = host.session("chat");
    const first = chat.send("One");
    await door.reached("first");
    await chat.send("Two", { whenBusy: "steer" }).runId;
    door.open("first");
    await first.result.catch(() => {});
    await chat.send("Three").result;
    expect([textsOf(server.requests[1]), await transcriptOf(chat)]).toEqual([
      ["One", "Two", "Three"],
      ["One", "Two", "Three", "Fine."],
    ]);
  });

  it("is not held up by a turn that waits for a person, and a later one hears how that ended", async () => {
    const { host, chat, server } = await service();
    const waiting = chat.send("deploy");
    const meanwhile = chat.send("Meanwhile");
    await openRequests(host);
    expect(await meanwhile.result).toMatchObject({ content: "Re Meanwhile" });
    await approveAll(host);
    expect(await waiting.result).toMatchObject({ status: "completed", toolExecutions: [{ resultText: "Deployed." }] });
    await chat.send("Later").result;
    expect(textsOf(server.requests.at(-1))?.join()).toContain("Re deploy");
  });

  it("carries on the turn before it, whose host is gone", async () => {
    const { host, newHost, chat, door } = await service();
    chat.send("slow");
    await door.reached("slow");
    await host.dispose();
    door.open("slow");
    const next = (await newHost()).session("chat");
    await next.send("Next").result;
    expect(await transcriptOf(next)).toEqual(["slow", "Re slow", "Next", "Re Next"]);
  });
});

it("messages gives calls, whole results and files, and can be given back to generate", async () => {
  const { host, chat, server } = await service();
  await chat.send("dump").result;
  await chat.send([{ type: "text", text: "Look" }, picture(1)]).result;
  const messages = await chat.messages();

  expect(messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant", "user", "assistant"]);
  expect(JSON.stringify(messages[2])).toContain("x".repeat(40_000));
  await host.generate({ input: "More", messages });
  expect(server.requests.at(-1)?.files).toMatchObject([{ data: picture(1).image }]);
});

it("a message that steered a turn which never began reaches the next one", async () => {
  const door = doors();
  const { host, server } = await setUp((request) => (latestIn(request) === "A" ? door.held(request) : "Yes."));
  const chat = host.session("chat");
  chat.send("A");
  await door.reached("A");
  await chat.send("B").runId;
  await chat.send("C", { whenBusy: "steer" }).runId;
  await chat.send("D", { whenBusy: "interrupt" }).result;
  expect(server.requests.at(-1)?.messages.map(({ text }) => text)).toEqual(["A", "B", "C", "D"]);
});

import type { Legate, SendOptions } from "legate";
import type { ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { ask, call, calling, doors } from "../support/cast.ts";
import { latestIn, transcriptOf } from "../support/chat.ts";
import { type SetUpOptions, setUp } from "../support/fixture.ts";

const isWorker = (system: string) => system !== "" && system !== "Be brief.";
const equip = (host: Legate) => host.registerDelegationTools();

/** A conversation whose first turn has ended, and left the workers `a` and `b` at their doors. */
async function withLateWorkers(options: SendOptions = {}, hostOptions?: SetUpOptions) {
  const door = doors();
  const script: ScriptFunction = async (request) => {
    if (isWorker(request.system)) return door.held(request);
    if (request.step === 0) return calling(ask("delegate_task", "a"), ask("delegate_task", "b"));
    const message = latestIn(request);
    if (message === "slow") await door.pass("slow");
    return `Heard ${message.match(/Did \w/g)?.join(" and ") ?? message}`;
  };
  const made = await setUp(script, { name: "service", equip, ...hostOptions });
  const chat = made.host.session("chat", { account: "acme" });
  await chat.send("Go", options).result;
  await door.reached("a", "b");
  const turnsDone = (count: number, host = made.host) =>
    expect.poll(() => host.listRuns({ kind: "turn", phase: "done" })).toHaveLength(count);
  return { ...made, door, chat, turnsDone };
}

describe("a worker that lands after its turn has ended", () => {
  it("wakes the conversation once, whichever hosts listen, under that turn's settings", async () => {
    const { host, newHost, server, door, chat, turnsDone } = await withLateWorkers({
      systemPrompt: "Be brief.",
      model: "scripted/other",
    });
    const other = await newHost();
    door.open("a");
    await Promise.all([turnsDone(2), other.recover()]);
    door.open("b");
    await Promise.all([turnsDone(3), other.recover()]);
    await Promise.all([host.recover(), other.recover()]);

    expect((await transcriptOf(chat)).slice(3)).toEqual(["Heard Go", "Heard Did a", "Heard Did b"]);
    expect(server.requests.at(-1)).toMatchObject({ system: "Be brief.", model: "other" });
    expect(await host.listRuns({ kind: "turn" })).toHaveLength(3);
    expect((await host.getAccount("acme")).usage.requests).toBe(6);
  });

  it("waits for a turn that is at work, and is then handed over with the others that are ready", async () => {
    const { host, door, chat, turnsDone } = await withLateWorkers();
    chat.send("slow");
    await door.reached("slow");
    door.open("a", "b");
    await expect.poll(() => host.getChecklist("chat")).toMatchObject({ delegatesReady: 2 });
    door.open("slow");
    await turnsDone(3);
    expect((await transcriptOf(chat)).slice(-2)).toEqual([
      "Heard slow",
      expect.stringMatching(/^Heard Did \w and Did \w$/),
    ]);
  });

  it("wakes it in the next process, when its own is gone", async () => {
    const { host, newHost, door, turnsDone } = await withLateWorkers();
    await host.cancelDelegates("w2");
    await host.dispose();
    door.open("a");
    const next = await newHost();
    await next.recover();
    await turnsDone(2, next);
    expect((await transcriptOf(next.session("chat"))).at(-1)).toBe("Heard Did a");
  });

  it("wakes nothing under wake: false, and stays to be collected", async () => {
    const { host, door } = await withLateWorkers({ wake: false });
    door.open("a", "b");
    await expect.poll(() => host.getChecklist("chat")).toMatchObject({ delegatesReady: 2 });
    await host.recover();
    expect(await host.listRuns({ kind: "turn" })).toHaveLength(1);
  });

  it("never passes the earlier turn's budget, and is not lost for want of it", async () => {
    const { host, server, door, chat, turnsDone } = await withLateWorkers({ budget: { maxRequests: 5 } });
    door.open("a");
    await turnsDone(2);
    door.open("b");
    await expect.poll(() => host.listRuns({ open: true })).toEqual([]);
    await host.recover();
    await expect.poll(() => host.listRuns({ open: true })).toEqual([]);
    expect(server.stats.requests).toBe(5);

    await chat.send("Well?", { awaitDelegates: true }).result;
    expect(JSON.stringify(server.requests.at(-1)?.messages).match(/Did \w/g)).toEqual(
      expect.arrayContaining(["Did a", "Did b"]),
    );
  });
});

it("wakes do not chain without end", async () => {
  let jobs = 0;
  const { host } = await setUp(
    async ({ system, toolResults }) => {
      if (system === "") return toolResults.length > 0 ? "Started." : calling(ask("delegate_task", `Job ${jobs++}`));
      return "Done.";
    },
    { name: "service", equip },
  );
  await host.session("chat").send("Go").result;
  await expect.poll(() => host.listRuns({ phase: "done" })).toHaveLength(18);
  await host.recover();
  expect(await host.listRuns({ kind: "turn" })).toHaveLength(9);
});

it("wakes do not chain without end through follow-ups either", async () => {
  const { host } = await setUp(
    async ({ system, step, messages }) => {
      if (system !== "") return "Done.";
      if (step === 0) return calling(ask("delegate_task", "Job"));
      if (messages.at(-1)?.role === "tool") return "Waiting.";
      return calling(call("message_worker", { workerId: "w1", message: "Again" }));
    },
    { name: "service", equip },
  );
  await host.session("chat").send("Go").result;
  await expect.poll(() => host.listRuns({ kind: "turn", phase: "done" })).toHaveLength(9);
  await expect.poll(() => host.listRuns({ open: true })).toEqual([]);
  await host.recover();
  expect(await host.listRuns({ kind: "turn" })).toHaveLength(9);
});

it("each of a turn's many workers wakes the conversation", async () => {
  const door = doors();
  const jobs = [..."abcdefghij"];
  const script: ScriptFunction = (request) => {
    if (isWorker(request.system)) return door.held(request);
    return request.step === 0 ? calling(...jobs.map((job) => ask("delegate_task", job))) : "Heard.";
  };
  const { host } = await setUp(script, { name: "service", equip, capacity: jobs.length });
  await host.session("chat").send("Go").result;
  for (const [index, job] of jobs.entries()) {
    door.open(job);
    await expect.poll(() => host.listRuns({ kind: "turn", phase: "done" })).toHaveLength(index + 2);
  }
});

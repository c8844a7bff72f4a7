import type { LegateEvent } from "legate";
import { type Reply, type ScriptedRequest, scriptedModel } from "legate/testing";
import { describe, expect, it } from "vitest";
import { calls, fanOut, scout } from "../support/agents.ts";
import { latch, setUp } from "../support/fixture.ts";
import { manualClock } from "../support/manual-clock.ts";

const model = "scripted/claude";
const wordy = { ...scout, tools: [], instructions: "Follow the rules. ".repeat(500) };
const jobs = (count: number) => Array.from({ length: count }, (_, index) => `job ${index}`);

/** A scripted cache, which holds the instructions of `wordy` from when a response to them begins. */
function cache() {
  const state = { writes: 0, warm: false };
  async function answer({ system, task }: ScriptedRequest): Promise<Reply> {
    if ((system + task).includes(wordy.instructions) && !state.warm) {
      state.writes++;
      // Long enough for any request that is not held back to arrive.
      await new Promise((resolve) => setTimeout(resolve, 100));
      state.warm = true;
    }
    return "Found";
  }
  return { state, answer };
}

/** Answers nobody until `count` requests are in flight. */
function gathering(count: number) {
  const all = latch();
  let arrived = 0;
  return async (): Promise<Reply> => {
    if (++arrived === count) all.open();
    await all.opened;
    return "Found";
  };
}

describe("workers that share a long prefix write it once", () => {
  it.each([4, 12])("in a nested tree, on a pool of %i", async (capacity) => {
    const { state, answer } = cache();
    const { host, server } = await setUp(
      (request) => {
        if (request.tools.length === 0) return answer(request);
        if (request.step > 0) return "Summary";
        if (request.task === "Go") return fanOut("lead", 3);
        return calls("scout", ...jobs(4).map((job) => ({ task: `${request.task} ${job}` })));
      },
      { model, capacity },
    );
    host.registerAgentTool(wordy);
    host.registerAgentTool({ id: "lead", description: "Leads.", instructions: "Lead.", tools: ["scout"] });
    await host.generate("Go");
    expect([server.requests.filter(({ tools }) => tools.length === 0).length, state.writes]).toEqual([12, 1]);
  });

  it("across hosts", async () => {
    const { state, answer } = cache();
    const { host, newHost } = await setUp(answer, { model, name: "app", capacity: 8 });
    const hosts = [host, await newHost()];
    for (const each of hosts) each.registerAgentTool(wordy);
    await Promise.all(jobs(8).map((job, index) => hosts[index % 2]?.runIsolatedAgent(wordy, job)));
    expect(state.writes).toBe(1);
  });

  it.each([
    [
      "the first part of a message",
      (job: string) => ({ input: [wordy.instructions, job].map((text) => ({ type: "text" as const, text })) }),
    ],
    [
      "a history",
      (input: string) => ({
        input,
        messages: [
          { role: "user" as const, content: wordy.instructions },
          { role: "assistant" as const, content: "Read." },
        ],
      }),
    ],
  ])("when it is %s", async (_, optionsFor) => {
    const { state, answer } = cache();
    const { host } = await setUp(answer, { model });
    await Promise.all(jobs(4).map((job) => host.generate(optionsFor(job))));
    expect(state.writes).toBe(1);
  });

  it("when the first request fails", async () => {
    const { state, answer } = cache();
    const { host, server } = await setUp(
      (request) => (server.stats.requests === 1 ? { error: { status: 400 } } : answer(request)),
      { model },
    );
    const results = await Promise.all(jobs(4).map((job) => host.runIsolatedAgent(wordy, job)));
    expect([results.filter(({ status }) => status === "completed").length, state.writes]).toEqual([3, 1]);
  });
});

describe("the others go", () => {
  /** Starts one worker whose request gets `reply`, and then three more. */
  async function behind(reply: Reply | Promise<Reply>) {
    const clock = manualClock();
    const [sent, started] = [latch(), latch()];
    const controller = new AbortController();
    const { host, server } = await setUp(
      ({ task }) => {
        sent.open();
        return task === "First" ? reply : "Found";
      },
      { model, clock },
    );
    const first = host.runIsolatedAgent(wordy, "First", { abortSignal: controller.signal, onEvent() {} });
    await sent.opened;
    let starts = 0;
    const onEvent = ({ type }: LegateEvent) => type === "run-start" && ++starts === 3 && started.open();
    const others = Promise.all(jobs(3).map((job) => host.runIsolatedAgent(wordy, job, { onEvent })));
    await started.opened;
    const finish = async () => {
      expect(await others).toMatchObject(Array(3).fill({ status: "completed" }));
      controller.abort();
      await first;
    };
    return { clock, server, controller, finish };
  }
  const never = new Promise<Reply>(() => {});

  it("as soon as the first response begins", async () => {
    await (await behind({ fault: "stall" })).finish();
  });

  it("when the first is cancelled", async () => {
    const { controller, finish } = await behind(never);
    controller.abort();
    await finish();
  });

  it("when the first has been silent for ten seconds", async () => {
    const { clock, server, finish } = await behind(never);
    expect(server.stats.requests).toBe(1);
    clock.advance(10_000);
    await finish();
  });
});

describe("nothing waits", () => {
  // This clock never moves, so a wait would never end.
  const clock = manualClock();

  it.each([
    ["for a short prefix", model, scout],
    ["where the provider has no cache", "scripted/model", wordy],
  ])("%s", async (_, model, definition) => {
    const { host, server } = await setUp(gathering(4), { model, clock });
    await Promise.all(jobs(4).map((job) => host.runIsolatedAgent(definition, job)));
    expect(server.stats.maxActive).toBe(4);
  });

  it("for a warm prefix", async () => {
    const gather = gathering(4);
    const { host, server } = await setUp(({ task }) => (task === "First" ? "Found" : gather()), { model, clock });
    await host.runIsolatedAgent(wordy, "First");
    await Promise.all(jobs(4).map((job) => host.runIsolatedAgent(wordy, job)));
    expect(server.stats.maxActive).toBe(4);
  });

  it("for another model object of the same name", async () => {
    const gather = gathering(2);
    const { host } = await setUp([], { clock });
    const models = [0, 1].map(() => scriptedModel(gather, { modelId: "claude" }));
    const results = await Promise.all(
      models.map((model) => host.generate({ input: "Go", model, systemPrompt: wordy.instructions })),
    );
    expect(results).toMatchObject([{ content: "Found" }, { content: "Found" }]);
  });

  it("for another tenant", async () => {
    const { host, server } = await setUp(gathering(4), { model, clock });
    await Promise.all(jobs(4).map((sessionId) => host.runIsolatedAgent(wordy, "Look", { sessionId })));
    expect(server.stats.maxActive).toBe(4);
  });

  it("for another key", async () => {
    const { server, newHost } = await setUp(gathering(2), { model, clock, name: "app" });
    const { scripted } = server.hostOptions.providers;
    const hosts = await Promise.all(
      ["one", "two"].map((apiKey) => newHost({ providers: { scripted: { ...scripted, apiKey } } })),
    );
    await Promise.all(hosts.map((host) => host.generate({ input: "Go", systemPrompt: wordy.instructions })));
    expect(server.stats.maxActive).toBe(2);
  });
});

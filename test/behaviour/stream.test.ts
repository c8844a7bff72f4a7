import type { LegateEvent } from "legate";
import { scriptedModel } from "legate/testing";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { agent, ask, call, calling, doors, never, supervising, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

async function drain(stream: AsyncIterable<LegateEvent>) {
  const events: LegateEvent[] = [];
  for await (const event of stream) events.push(event);
  return events;
}

const textOf = (events: LegateEvent[]) =>
  events.map((event) => (event.type === "text-delta" ? event.text : "")).join("");

describe("a stream", () => {
  it("gives a run's events in order, and the same result as generate", async () => {
    const { host } = await setUp(({ step }) =>
      step ? { text: "All is well.", chunkChars: 4 } : calling(call("look")),
    );
    host.registerTool("look", tool());
    const stream = host.stream("Go");
    const events = await drain(stream);
    const { content, usage, stopReason } = await host.generate("Go");

    expect(events.map(({ type }) => type).join(" ")).toBe(
      "run-queued run-start model-call model-reply tool-call tool-result " +
        "model-call text-delta text-delta text-delta model-reply run-end",
    );
    expect(await stream.result).toMatchObject({ content, usage, stopReason });
    expect(textOf(events)).toBe(content);
  });

  it("gives text before the reply has ended", async () => {
    const { host } = await setUp([{ fault: "stall", text: "So far" }]);
    const controller = new AbortController();
    const stream = host.stream({ input: "Go", abortSignal: controller.signal });
    for await (const event of stream) if (event.type === "text-delta") controller.abort();

    expect(await stream.result).toMatchObject({ stopReason: "aborted" });
  });

  it("places every event of its own tree, and has none of another", async () => {
    const { host } = await setUp(
      supervising(
        [[ask("lead", "a"), ask("delegate_task", "b")], [call("collect_results")]],
        ({ system, task, step }) => (system === "lead" && !step ? calling(ask("hand", "c")) : `Did ${task}`),
      ),
    );
    for (const id of ["lead", "hand"]) host.registerAgentTool(agent(id));
    host.registerDelegationTools();
    const stream = host.stream({ input: "Go", sessionId: "alice" });
    const [events] = await Promise.all([drain(stream), drain(host.stream({ input: "Go", sessionId: "bob" }))]);
    const runs = await host.listRuns({ treeId: (await stream.result).runId });

    expect(runs).toHaveLength(4);
    expect(new Set(events.map(({ runId }) => runId)).size).toBe(4);
    for (const { runId, parentRunId, agentId, depth } of runs) {
      const own = events.filter((event) => event.runId === runId);
      expect(own).toMatchObject(own.map(() => ({ parentRunId, agentId, depth })));
      expect(own.at(-1)).toMatchObject({ type: "run-end", outcome: { content: textOf(own) } });
    }
  });

  it("holds up no run when it is read late, or dropped", async () => {
    const { host } = await setUp(() => "Hi.");
    const [late, dropped] = [host.stream("Go"), host.stream("Go")];
    for await (const _ of dropped) break;

    expect(await Promise.all([late.result, dropped.result])).toMatchObject([{ content: "Hi." }, { content: "Hi." }]);
    expect(textOf(await drain(late))).toBe("Hi.");
  });

  it("throws a failure in the loop and through result, and neither goes unhandled", async () => {
    const { host } = await setUp(() => ({ error: { status: 400, message: "No" } }));
    await expect(drain(host.stream("Go"))).rejects.toMatchObject({ code: "provider-error" });
    await expect(host.stream("Go").result).rejects.toMatchObject({ code: "provider-error" });
    await expect(drain(host.stream(""))).rejects.toMatchObject({ code: "invalid-input" });
  });

  it("ends with its turn, while onEvent goes on to hear the workers left behind", async () => {
    const door = doors();
    const { host } = await setUp(supervising([[ask("delegate_task", "a")]], door.held));
    host.registerDelegationTools();
    const ended: number[] = [];
    host.onEvent((event) => event.type === "run-end" && ended.push(event.depth));
    await drain(host.stream("Go"));
    door.open("a");

    await expect.poll(() => ended).toEqual([0, 1]);
  });
});

describe("a listener", () => {
  it("hears its own host until it is stopped", async () => {
    const { host, newHost } = await setUp();
    const heard = new Set<string>();
    const stop = host.onEvent(({ runId }) => heard.add(runId));
    const { runId } = await host.generate("One");
    await (await newHost()).generate("Elsewhere");
    stop();
    stop();
    await host.generate("Two");

    expect([...heard]).toEqual([runId]);
  });

  it("harms no run and no other listener by throwing, rejecting or never returning", async () => {
    const { host } = await setUp(["Hi."]);
    const events: LegateEvent[] = [];
    host.onEvent(() => JSON.parse("{"));
    host.onEvent(() => Promise.reject(new Error("Broken")));
    host.onEvent(() => never);
    host.onEvent((event) => events.push(event));

    expect(await host.generate("Go")).toMatchObject({ content: "Hi." });
    expect(textOf(events)).toBe("Hi.");
  });
});

describe("listening", () => {
  it("never changes which method of a model object is called", async () => {
    const model = scriptedModel(supervising([[ask("scout", "a")]]));
    const { host } = await setUp([], { model });
    host.registerAgentTool(agent("scout"));
    host.onEvent(() => {});
    await host.generate("Go");
    await host.runIsolatedAgent(agent("scout"), "Go", { onEvent() {} });
    expect(model.requests.map(({ stream }) => stream)).toEqual([false, false, false, false]);
  });

  it.each([undefined, false])(
    "keeps no warning from the process, unless processWarnings is false (%s)",
    async (processWarnings) => {
      const emitWarning = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
      onTestFinished(() => emitWarning.mockRestore());
      const { host } = await setUp(["Hi."], { processWarnings });
      const heard: string[] = [];
      host.onEvent(({ type }) => heard.push(type));
      await host.generate({ input: "Go", excludeTools: ["mispelt"] });
      expect(heard).toContain("warning");
      expect(emitWarning.mock.calls.join().includes("mispelt")).toBe(processWarnings ?? true);
    },
  );
});

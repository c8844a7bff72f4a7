import type { Clock, LegateEvent } from "legate";
import type { Reply, ScriptedRequest } from "legate/testing";
import { describe, expect, it, vi } from "vitest";
import { addTool, calls, fanOut, scout } from "../support/agents.ts";
import { latch, setUp } from "../support/fixture.ts";
import { manualClock } from "../support/manual-clock.ts";

const status = (code: number, retryAfterMs?: number): Reply => ({ error: { status: code, retryAfterMs } });

/** Skips every wait of under a minute, and moves the time on by as much. */
function hastyClock(): Clock {
  let skipped = 0;
  return {
    now: () => Date.now() + skipped,
    after(ms, callback) {
      if (ms >= 20_000) return () => {};
      const timer = setImmediate(() => {
        skipped += ms;
        callback();
      });
      return () => clearImmediate(timer);
    },
  };
}

describe.each([false, true])("a call (streamed: %s)", (streamed) => {
  const options = { onEvent: streamed ? () => {} : undefined };

  it.each<Reply>(
    [408, 429, 500, 502, 503, 529].map((code) => status(code)).concat({ fault: "reset" }, { fault: "truncate" }),
  )("that meets %j is tried again, 4 times at most", async (fault) => {
    const { host, server } = await setUp([...Array(4).fill(fault), "At last", ...Array(5).fill(fault)]);
    const lucky = await host.runIsolatedAgent(scout, "Go", options);
    const unlucky = await host.runIsolatedAgent(scout, "Go", options);
    expect(lucky).toMatchObject({ status: "completed", content: "At last", usage: { requests: 5 } });
    expect(unlucky).toMatchObject({ status: "error", stopReason: "provider-error", usage: { requests: 5 } });
    server.assertDone();
  });

  it("that goes silent is tried again, and ends as stalled with its work kept and its slot free", async () => {
    const { host, server } = await setUp(
      ({ task, step }) => (task === "Next" ? "Done" : step === 0 ? calls("look") : { fault: "stall" }),
      { capacity: 1, retry: { maxRetries: 2, baseDelayMs: 1 } },
    );
    addTool(host, "look", () => "a clue");
    const result = await host.runIsolatedAgent(scout, "Go", { ...options, overrides: { stallTimeoutMs: 300 } });

    expect(result).toMatchObject({
      status: "partial",
      stopReason: "stalled",
      error: expect.stringContaining("300 ms"),
    });
    expect(result.content).toContain("a clue");
    expect(server.requests.filter(({ step }) => step === 1)).toHaveLength(3);
    await expect.poll(() => server.stats.active).toBe(0);
    expect(await host.runIsolatedAgent(scout, "Next")).toMatchObject({ status: "completed" });
  });
});

describe("a provider's failure", () => {
  it.each([400, 401, 403, 404, 422])("with status %i ends the run at once, in the provider's words", async (code) => {
    const { host } = await setUp([{ error: { status: code, message: "The gnomes object" } }]);
    const result = await host.runIsolatedAgent(scout, "Go");
    expect(result).toMatchObject({ status: "error", error: expect.stringContaining("The gnomes object") });
    expect(result.usage.requests).toBe(1);
  });

  it.each<Reply>([{ error: { status: 429, code: "insufficient_quota" } }, status(429, 3_600_000)])(
    "that no short wait can cure (%j) holds back no later call",
    async (fault) => {
      const { host } = await setUp([fault, "Fine"]);
      expect(await host.runIsolatedAgent(scout, "Go")).toMatchObject({ status: "error", usage: { requests: 1 } });
      expect(await host.runIsolatedAgent(scout, "Go")).toMatchObject({ status: "completed" });
    },
  );

  it("shares its 4 retries with failures of other kinds, and has them afresh at each step", async () => {
    const four = [status(429), status(500), { fault: "truncate" } as const, status(429)];
    const { host, server } = await setUp([...four, calls("look"), ...four, status(503)]);
    addTool(host, "look", () => "a clue");
    expect(await host.runIsolatedAgent(scout, "Go")).toMatchObject({ error: expect.stringContaining("503") });
    server.assertDone();
  });

  it("rejects a turn, which resume carries on from its last step", async () => {
    const { host } = await setUp([calls("look"), status(400), "Done"]);
    const look = vi.fn(() => "a clue");
    addTool(host, "look", look);
    const error = await host.generate("Go").catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "provider-error", runId: expect.any(String) });
    expect(await host.resume(error.runId)).toMatchObject({ content: "Done", usage: { requests: 3 } });
    expect(look).toHaveBeenCalledOnce();
  });

  it("does not keep an aborted run waiting for its next try", async () => {
    for (const code of [429, 503]) {
      const { host } = await setUp([status(code, 500_000)]);
      const controller = new AbortController();
      const onEvent = ({ type }: LegateEvent) => type === "retry" && controller.abort();
      const result = await host.runIsolatedAgent(scout, "Go", { abortSignal: controller.signal, onEvent });
      expect(result.stopReason).toBe("aborted");
    }
  });
});

describe("the wait before a retry", () => {
  it("starts near 250 ms, doubles, and has jitter", async () => {
    const { host } = await setUp(() => status(500), { retry: {}, clock: hastyClock() });
    const delays: number[] = [];
    await host.runIsolatedAgent(scout, "Go", {
      onEvent: (event) => event.type === "retry" && delays.push(event.delayMs),
    });
    const factors = delays.map((ms, index) => ms / (250 * 2 ** index));
    expect(factors).toEqual(Array(4).fill(expect.toSatisfy((factor) => factor >= 0.5 && factor <= 1.5)));
    expect(new Set(factors).size).toBeGreaterThan(1);
  });

  it.each([429, 503])("is what Retry-After asks on a %i", async (code) => {
    const arrivals: number[] = [];
    const { host } = await setUp(() => (arrivals.push(Date.now()) === 1 ? status(code, 200) : "Done"));
    await host.generate("Go");
    expect((arrivals[1] as number) - (arrivals[0] as number)).toBeGreaterThanOrEqual(195);
  });
});

it("leaves alone a stream that is slow but keeps sending", async () => {
  const { host } = await setUp([{ text: "x".repeat(60), chunkChars: 1, chunkDelayMs: 20 }]);
  const result = await host.runIsolatedAgent(scout, "Go", { onEvent() {}, overrides: { stallTimeoutMs: 900 } });
  expect(result).toMatchObject({ status: "completed", usage: { requests: 1 } });
});

describe("a rate limit", () => {
  it("above two requests at once lets all finish but the worker that always gets 500", async () => {
    let open = 0;
    let limited = 0;
    let broken = 0;
    const { host, server } = await setUp(
      async ({ task, step }) => {
        if (task === "Go") return step ? "Summary" : fanOut("scout", 12);
        if (open >= 2) return status(429, ++limited && 5);
        if (task === "job 3") return { error: { status: 500, message: `The shard is down (${++broken})` } };
        open++;
        await new Promise((resolve) => setTimeout(resolve, 15));
        open--;
        return step < 2 ? calls("look", { step }) : `Found ${task}`;
      },
      { capacity: 12 },
    );
    addTool(host, "look", ({ step }) => `clue ${step}`);
    host.registerAgentTool({ ...scout, tools: ["look"] });
    const result = await host.generate("Go");

    const told = (server.requests.at(-1) as ScriptedRequest).toolResults.map(({ json }) => json);
    expect(told[3]).toMatchObject({ isError: true, code: "failed", report: { artifactId: expect.any(String) } });
    expect(told[3].error).toMatch(/500: The shard is down.*synthesize/s);
    expect(
      told.filter(({ status, content }, at) => status === "completed" && content === `Found job ${at}`),
    ).toHaveLength(11);
    expect(broken).toBeLessThanOrEqual(5);
    expect(limited).toBeLessThan(40);
    expect(result.usage.requests).toBe(server.stats.requests);
  });

  it("holds back every call to that model, and none to another", async () => {
    const { host, server } = await setUp(({ task }) => (task === "First" ? status(429, 500_000) : "Done"));
    const controller = new AbortController();
    const limited = latch();
    const queued = latch();
    const run = (task: string, model: string, onEvent?: (event: LegateEvent) => unknown) =>
      host.runIsolatedAgent({ ...scout, model }, task, { abortSignal: controller.signal, onEvent });
    const first = run("First", "scripted/a", ({ type }) => type === "retry" && limited.open());
    await limited.opened;
    const second = run("Second", "scripted/a", ({ type }) => type === "run-start" && queued.open());
    await queued.opened;

    expect(await run("Third", "scripted/b")).toMatchObject({ status: "completed" });
    controller.abort();
    await Promise.all([first, second]);
    expect(server.requests.map(({ task }) => task)).toEqual(["First", "Third"]);
  });

  it("uses up no tries while others get through", async () => {
    let refusals = 0;
    const { host } = await setUp(({ task, step }) => {
      if (task === "Unlucky") return ++refusals <= 8 ? status(429, 10) : "Done";
      return refusals <= 8 ? { ...calls("look", { step }), delayMs: 2 } : "Done";
    });
    addTool(host, "look", ({ step }) => `clue ${step}`);
    const run = (task: string) => host.runIsolatedAgent({ ...scout, maxSteps: Infinity }, task);
    const results = await Promise.all(["Lucky", "Lucky too", "Unlucky"].map(run));
    expect(results[2]).toMatchObject({ status: "completed", usage: { requests: 9 } });
  });

  it("that lets nobody through ends every worker after its tries", async () => {
    const { host, server } = await setUp(() => status(429, 1));
    const results = await Promise.all(["a", "b", "c", "d"].map((task) => host.runIsolatedAgent(scout, task)));
    expect(results).toMatchObject(Array(4).fill({ status: "error", error: expect.stringContaining("429") }));
    expect(server.stats.requests).toBe(20);
  });

  it("narrows the calls to one at a time, and soon widens them again", async () => {
    const workers = 32;
    const allIn = latch();
    const widths: number[] = [];
    const { host, server } = await setUp(
      async ({ step }) => {
        if (server.stats.requests === workers) allIn.open();
        if (server.stats.requests <= workers) return allIn.opened.then(() => status(429, 100));
        widths.push(server.stats.active);
        return Math.max(...widths) >= 12 || step > 20 ? "Done" : { ...calls("look", { step }), delayMs: 60 };
      },
      { capacity: workers },
    );
    addTool(host, "look", ({ step }) => `clue ${step}`);
    await Promise.all(Array.from({ length: workers }, (_, index) => host.runIsolatedAgent(scout, `job ${index}`)));
    expect(widths.slice(0, 2)).toEqual([1, 1]);
    expect(Math.max(...widths.slice(0, 120))).toBeGreaterThanOrEqual(12);
  });
});

it("does not send a call again that stalled after minutes of thinking", async () => {
  const clock = manualClock();
  const { host } = await setUp(
    () => {
      clock.advance(360_000);
      return { fault: "stall" };
    },
    { clock },
  );
  const result = await host.runIsolatedAgent(scout, "Go", { overrides: { stallTimeoutMs: 300 } });
  expect(result).toMatchObject({ stopReason: "stalled", usage: { requests: 1 } });
});

it("keeps the text that was shown before an abort, in the result and in the history", async () => {
  const { host, server } = await setUp([{ fault: "stall", text: "The cause is" }, "Done"]);
  const controller = new AbortController();
  host.onEvent(({ type }) => type === "text-delta" && controller.abort());
  const result = await host.stream({ input: "Go", abortSignal: controller.signal }).result;
  expect(result).toMatchObject({ stopReason: "aborted", content: "The cause is", usage: { requests: 1 } });

  await host.generate({ input: "Go on", continueFrom: result.runId });
  expect(server.requests[1]?.messages.map(({ text }) => text)).toEqual(["Go", "The cause is", "Go on"]);
});

it("forces a tool only in the first reply, so that the run can end", async () => {
  const { host, server } = await setUp(({ body }) => (body.tool_choice === "required" ? calls("look") : "Done"));
  addTool(host, "look", () => "a clue");
  expect(await host.generate({ input: "Go", toolChoice: "required" })).toMatchObject({ content: "Done" });
  expect(server.stats.requests).toBe(2);
});

describe("a server whose calls share one context window", () => {
  const crowded: Reply = { error: { status: 500, message: "Context size has been exceeded." } };

  it("gets as many calls at once as fit, whole, with no retry used up", async () => {
    let inFlight: { failed: boolean }[] = [];
    let failures = 0;
    const { host, server } = await setUp(
      async ({ step }) => {
        const call = { failed: false };
        inFlight.push(call);
        if (inFlight.length > 2) for (const other of inFlight) other.failed = true;
        await new Promise((resolve) => setTimeout(resolve, 30));
        inFlight = inFlight.filter((other) => other !== call);
        if (call.failed) failures++;
        if (call.failed) return crowded;
        return step < 3 ? calls("look", { step }) : "Done";
      },
      { capacity: 8, retry: { maxRetries: 0 } },
    );
    addTool(host, "look", ({ step }) => `clue ${step} `.repeat(50));
    const tasks = Array.from({ length: 8 }, (_, index) => `job ${index} `.repeat(2000));
    const results = await Promise.all(tasks.map((task) => host.runIsolatedAgent(scout, task)));

    expect(results).toMatchObject(Array(8).fill({ status: "completed" }));
    expect(failures).toBeLessThanOrEqual(8 + 4);
    expect(server.requests.flatMap(({ messages }) => messages).some(({ text }) => /retrieve_context/.test(text))).toBe(
      false,
    );
  });

  it("is made room on when one call alone does not fit", async () => {
    const { host } = await setUp(({ step, lastText }) =>
      step === 0 ? calls("look") : lastText.length > 6000 ? crowded : "Done",
    );
    addTool(host, "look", () => "clue ".repeat(2000));
    expect(await host.runIsolatedAgent(scout, "Go")).toMatchObject({ status: "completed", usage: { requests: 3 } });
  });
});

import { acquireDelegationSlot, DelegationPool, Legate, runWithNestedDelegationDepth } from "legate";
import type { ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { agent, ask, call, calling, doors, echo, never, resultsOf, supervising, times, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";
import { manualClock } from "../support/manual-clock.ts";

/** A host on one slot and a clock that stands still. */
async function oneSlot(script: ScriptFunction) {
  const clock = manualClock();
  const pool = new DelegationPool({ capacity: 1, clock });
  const made = await setUp(script, { pool, clock });
  const queued = (count: number) => expect.poll(() => pool.stats().queued).toBe(count);
  return { ...made, clock, pool, queued, order: () => made.server.requests.map(({ task }) => task).join(" ") };
}

describe("a pool", () => {
  it("grants in order, and a release is harmless when repeated", async () => {
    const pool = new DelegationPool({ capacity: 1 });
    const release = await pool.acquire();
    const [second, third] = [pool.acquire(), pool.acquire()];
    expect(pool.stats()).toEqual({ capacity: 1, inUse: 1, queued: 2 });
    release();
    release();
    expect(pool.stats()).toEqual({ capacity: 1, inUse: 1, queued: 1 });
    (await second)();
    (await third)();
    expect(pool.stats()).toEqual({ capacity: 1, inUse: 0, queued: 0 });
  });

  it("rejects a waiter after 30 seconds, which leaves the queue at once", async () => {
    const clock = manualClock();
    const pool = new DelegationPool({ capacity: 1, clock });
    await pool.acquire();
    const waiting = pool.acquire();
    clock.advance(29_999);
    expect(pool.stats().queued).toBe(1);
    clock.advance(1);
    expect(pool.stats().queued).toBe(0);
    await expect(waiting).rejects.toMatchObject({ code: "pool-timeout" });
  });

  it.each([Number.NaN, 0, -1, 1.5])("refuses a capacity of %d, and goes on working", async (bad) => {
    expect(() => new DelegationPool({ capacity: bad })).toThrow(/capacity/);
    const pool = new DelegationPool();
    expect(() => new Legate({ pool, maxConcurrent: bad })).toThrow(/maxConcurrent/);
    await expect(pool.acquire(Number.NaN)).rejects.toMatchObject({ code: "invalid-input" });
    await pool.acquire();
    expect(pool.stats()).toEqual({ capacity: 4, inUse: 1, queued: 0 });
  });

  it("is raised from anywhere and never lowered, and a raise starts waiters at once", async () => {
    const { host, pool } = await oneSlot(() => never);
    for (const task of "abcd") await host.spawnDelegate({ task });
    host.registerAgentTool(agent("scout"), { maxConcurrent: 3 });
    expect(pool.stats()).toEqual({ capacity: 3, inUse: 3, queued: 1 });
    host.registerDelegationTools({ maxConcurrent: 2 });
    expect(pool.stats().capacity).toBe(3);
    host.registerDelegationTools({ maxConcurrent: Infinity });
    expect(pool.stats()).toEqual({ capacity: 1024, inUse: 4, queued: 0 });
    await host.dispose();
    expect(pool.stats().inUse).toBe(0);
  });

  it("is by default the process's one pool of four, in which a turn needs no slot", async () => {
    const { host } = await setUp(echo, { pool: undefined });
    const releases = await Promise.all(times(4, () => acquireDelegationSlot()));
    await expect(acquireDelegationSlot(1)).rejects.toMatchObject({ code: "pool-timeout" });

    expect(await host.generate("Go")).toMatchObject({ stopReason: "completed" });
    expect(await host.spawnDelegate({ task: "a" })).toMatchObject({ queued: true });
    expect(new Legate().poolStats()).toEqual({ capacity: 4, inUse: 4, queued: 1 });
    for (const release of releases) release();
    expect((await host.collectDelegates()).completed).toMatchObject([{ ok: true }]);
  });
});

describe("the order of service", () => {
  it("is first in, first out within a session, and takes turns between sessions", async () => {
    const { host, pool, order } = await oneSlot(echo);
    const release = await pool.acquire();
    for (const task of "a1 a2 a3 a4 b1 b2 c1".split(" ")) await host.spawnDelegate({ task, sessionId: task[0] });
    release();
    await host.collectDelegates({ mode: "all", sessionId: "a" });

    expect(order()).toBe("a1 b1 c1 a2 b2 a3 a4");
  });

  it("takes turns between the default sessions of two hosts", async () => {
    const { host, newHost, pool, order } = await oneSlot(echo);
    const release = await pool.acquire();
    for (const task of ["a1", "a2", "a3"]) await host.spawnDelegate({ task });
    await (await newHost()).spawnDelegate({ task: "b1" });
    release();
    await host.collectDelegates({ mode: "all" });

    expect(order()).toBe("a1 b1 a2 a3");
  });

  it("gives a waiting worker's slot to its children first, and back to it ahead of new work", async () => {
    const { host, pool, order } = await oneSlot(({ task, step }) =>
      task === "lead" && step === 0 ? calling(ask("hand", "child1"), ask("hand", "child2")) : "Done.",
    );
    host.registerAgentTool(agent("hand"));
    const release = await pool.acquire();
    await host.spawnDelegate({ task: "lead" });
    await host.spawnDelegate({ task: "stranger", sessionId: "bob" });
    await host.spawnDelegate({ task: "sibling" });
    release();
    await host.collectDelegates({ mode: "all" });

    expect(order()).toBe("lead child1 child2 lead stranger sibling");
  });

  it("gives it to a queued run that it has joined", async () => {
    const { host, pool, order } = await oneSlot(({ task, step }) =>
      task === "lead" && step === 0 ? calling(ask("hand", "shared")) : "Done.",
    );
    host.registerAgentTool(agent("hand"));
    const release = await pool.acquire();
    for (const task of ["lead", "sibling"]) await host.spawnDelegate({ task, sessionId: "alice" });
    await host.spawnDelegate({ task: "shared", agent: "hand", sessionId: "alice" });
    release();
    await host.collectDelegates({ mode: "all", sessionId: "alice" });

    expect(order()).toBe("lead shared lead sibling");
  });

  it("leaves a background worker that nobody awaits to queue as usual", async () => {
    const steps = [calling(ask("delegate_task", "unawaited")), calling(ask("hand", "child"))];
    const { host, order } = await oneSlot(({ task, step }) => (task === "lead" && steps[step]) || "Done.");
    host.registerAgentTool(agent("hand"));
    host.registerDelegationTools({ maxDepth: 2 });
    await host.runIsolatedAgent(agent("lead"), "lead");

    expect(order()).toBe("lead lead child lead");
  });
});

describe("a queue timeout", () => {
  it("is by default 30 seconds for an agent tool and 120 for a background worker", async () => {
    const { host, pool, clock, queued } = await oneSlot(echo);
    host.registerAgentTool(agent("scout"));
    await pool.acquire();
    await host.spawnDelegate({ task: "background" });
    clock.advance(100_000);
    const called = host.executeTool("scout", { task: "a" });
    await queued(2);
    const left = [19_999, 1, 9_999, 1].map((ms) => {
      clock.advance(ms);
      return pool.stats().queued;
    });

    expect(left).toEqual([2, 1, 1, 0]);
    expect(await called).toMatchObject({ code: "pool-timeout" });
    expect((await host.collectDelegates()).completed).toMatchObject([{ stopReason: "queue-timeout" }]);
  });

  it.each([
    ["by default, never runs behind the session's own workers", undefined, { status: "completed" }],
    ["when it is given, runs even there", 30_000, { code: "pool-timeout" }],
  ])("%s", async (_, poolQueueTimeoutMs, second) => {
    const door = doors();
    const { host, clock, queued } = await oneSlot(supervising([[ask("scout", "a"), ask("scout", "b")]], door.held));
    host.registerAgentTool(agent("scout"), { poolQueueTimeoutMs });
    const turn = host.generate("Go");
    await queued(1);
    clock.advance(400_000);
    door.open("a", "b");

    expect(resultsOf(await turn)).toMatchObject([{ status: "completed" }, second]);
  });

  it("never ends a child that a waiting worker awaits", async () => {
    const door = doors();
    const { host, clock } = await oneSlot((request) => {
      if (request.system === "hand") return door.held(request);
      return request.step ? "Done." : calling(ask("hand", "a"), ask("hand", "b"));
    });
    host.registerAgentTool(agent("hand"), { poolQueueTimeoutMs: 10 });
    const lead = host.runIsolatedAgent(agent("lead"), "Go");
    await door.reached("a");
    clock.advance(400_000);
    door.open("a", "b");

    expect(resultsOf(await lead)).toMatchObject(times(2, () => ({ status: "completed" })));
  });

  it("is not needed for a cancelled waiter to leave", async () => {
    const { host, pool } = await oneSlot(echo);
    await pool.acquire();
    await host.spawnDelegate({ task: "a" });
    await host.cancelDelegates();
    expect(pool.stats()).toEqual({ capacity: 1, inUse: 1, queued: 0 });
  });
});

describe("host code that holds a slot", () => {
  it("vouches for it by declaring a depth, and neither its call nor that one's children queue", async () => {
    const { host, pool } = await oneSlot(({ task, step }) =>
      task === "lead" && step === 0 ? calling(ask("hand", "child")) : "Done.",
    );
    host.registerAgentTool(agent("hand"), { maxDepth: 3 });
    await pool.acquire();
    await runWithNestedDelegationDepth(() => host.executeTool("hand", { task: "lead" }));
    await host.executeTool("hand", { task: "lead" }, { agentDepth: 1 });
    await runWithNestedDelegationDepth(() => host.generate("lead"));

    expect((await host.listRuns()).reverse()).toMatchObject(
      [2, 3, 2, 3, 1, 2].map((depth) => ({ depth, status: "completed" })),
    );
    expect(pool.stats()).toEqual({ capacity: 1, inUse: 1, queued: 0 });
  });

  it("vouches for one slot only, however often the worker lends it and wants it back", async () => {
    const door = doors();
    const steps = [calling(ask("delegate_task", "child")), calling(call("collect_results", { waitMs: 10 }))];
    const { host, pool, clock, server } = await oneSlot((request) =>
      request.task === "child" ? door.held(request) : (steps[request.step] ?? "Done."),
    );
    host.registerDelegationTools({ maxDepth: 3 });
    await pool.acquire();
    const lead = runWithNestedDelegationDepth(() => host.runIsolatedAgent(agent("lead"), "Go"));
    await door.reached("child");
    clock.advance(10);

    expect(pool.stats().queued).toBe(1);
    door.open("child");
    expect(await lead).toMatchObject({ status: "completed" });
    expect(server.stats.maxActive).toBe(1);
  });

  it("cannot vouch from inside a run, where the deeper call shares the turn's cap", async () => {
    const { host, pool, queued } = await oneSlot(supervising([[call("deeper")], [ask("hand", "b")]]));
    host.registerAgentTool(agent("hand"), { maxDelegationsPerTurn: 1 });
    host.registerTool(
      "deeper",
      tool(() => runWithNestedDelegationDepth(() => host.executeTool("hand", { task: "a" }))),
    );
    const release = await pool.acquire();
    const turn = host.generate("Go");
    await queued(1);
    release();

    expect(resultsOf(await turn)).toMatchObject([{ status: "completed" }, { code: "turn-cap" }]);
    expect(await host.listRuns({ kind: "worker" })).toMatchObject([{ depth: 2 }]);
  });
});

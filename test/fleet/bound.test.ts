import { expect, test } from "vitest";
import { latch } from "../support/fixture.ts";
import { call, callEach, numbered, startFleet } from "./fleet.ts";

test.each([1, 3])("nested trees from three nodes finish, with never more than %i executing", async (maxConcurrent) => {
  const full = latch();
  const { nodes, server, marks } = await startFleet(
    async ({ system, task, step, toolResults }) => {
      if (server.stats.active === maxConcurrent) full.open();
      await full.opened;
      if (step > 0) return { text: toolResults.map(({ json }) => json.status ?? "marked").join(), delayMs: 5 };
      return system === "lead" ? callEach("clerk", numbered(task, 3)) : { ...call("mark", { note: task }), delayMs: 5 };
    },
    { maxConcurrent },
  );
  const results = await Promise.all(
    nodes.flatMap((node, index) => [
      ...numbered(`free ${index}`, 2).map((task) => node.host.executeTool("lead", { task })),
      node.host.pinned("lead", `pinned ${index}`),
    ]),
  );

  expect(results).toMatchObject(Array(9).fill({ status: "completed", content: "completed,completed,completed" }));
  expect(server.stats).toMatchObject({ maxActive: maxConcurrent, requests: 9 * 2 + 27 * 2 });
  for (const { note, node } of marks.filter((mark) => mark.note.startsWith("pinned")))
    expect(nodes.indexOf(node)).toBe(Number(note.split(" ")[1]));
  await expect.poll(() => nodes[0].host.poolStats()).toEqual({ capacity: maxConcurrent, inUse: 0, queued: 0 });
});

test("a small session is not starved by a large one", async () => {
  const queued = latch();
  const { nodes, server } = await startFleet(() => queued.opened.then(() => "Done."), { maxConcurrent: 1 });
  const [a, b, c] = nodes;
  for (const [index, task] of numbered("large", 30).entries())
    await (index % 2 ? a : b).host.spawnDelegate({ task, sessionId: "large" });
  for (const task of numbered("small", 2)) await c.host.spawnDelegate({ task, sessionId: "small" });
  queued.open();
  await a.host.collectDelegates({ sessionId: "large", mode: "all" });

  const order = server.requests.map(({ task }) => task);
  expect(order.indexOf("small 1")).toBeLessThan(7);
  expect(order.filter((task) => task.startsWith("large"))).toEqual(numbered("large", 30));
});

test("a queued run times out while others hold the slots, but not one that a lender waits for", async () => {
  const [blocked, lent] = [latch(), latch()];
  const { nodes, server } = await startFleet(
    async ({ system, task, step, toolResults }) => {
      if (task === "block") await blocked.opened;
      if (system === "lead")
        return step ? toolResults.map(({ json }) => json.status).join() : callEach("hasty", ["a", "b"]);
      if (system === "hasty") await lent.opened;
      return { text: "Done.", delayMs: 400 };
    },
    { maxConcurrent: 1 },
  );
  const [a, b, c] = nodes;
  expect(await a.host.spawnDelegate({ task: "block", sessionId: "other" })).toMatchObject({ queued: false });
  expect(await b.host.executeTool("hasty", { task: "late" })).toMatchObject({ code: "pool-timeout" });
  await expect.poll(() => c.host.poolStats()).toMatchObject({ inUse: 1, queued: 0 });

  blocked.open();
  lent.open();
  expect(await c.host.executeTool("lead", { task: "both" })).toMatchObject({ content: "completed,completed" });
  expect(server.requests.map(({ task }) => task)).not.toContain("late");
});

test("a node that never calls work() runs only what depends on it, even with no worker about", async () => {
  const { nodes, marks, startNode } = await startFleet(
    ({ task, step }) => (step ? "Done." : call("mark", { note: task })),
    { nodes: [{ work: false }, { work: false }] },
  );
  const [a, b] = nodes;
  expect(await a.host.spawnDelegate({ task: "free", agent: "clerk" })).toMatchObject({ workerId: "w1" });
  expect(await b.host.recover()).toMatchObject({ turns: [] });
  expect(await b.host.pinned("clerk", "pinned")).toMatchObject({ status: "completed" });

  const worker = await startNode();
  expect((await a.host.collectDelegates()).completed).toMatchObject([{ ok: true }]);
  expect(marks.map(({ note, node }) => [note, node.pid])).toEqual([
    ["pinned", b.pid],
    ["free", worker.pid],
  ]);
});

test("a node that lacks an agent leaves its runs to others, and says so", async () => {
  const { nodes, marks, startNode } = await startFleet(
    ({ task, step }) => (step ? "Done." : call("mark", { note: task })),
    { nodes: [{ work: false }, { without: ["clerk"] }] },
  );
  const [caller, lacking] = nodes;
  for (const task of numbered("job", 6)) await caller.host.spawnDelegate({ task, agent: "clerk" });
  await expect.poll(() => lacking.warnings).toEqual([expect.stringContaining('lacks the agent "clerk"')]);

  const able = await startNode();
  expect((await caller.host.collectDelegates({ mode: "all" })).completed).toMatchObject(Array(6).fill({ ok: true }));
  expect(marks.map(({ node }) => node.pid)).toEqual(Array(6).fill(able.pid));
});

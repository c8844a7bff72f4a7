import type { AgentToolResult } from "legate";
import { expect, test } from "vitest";
import { latch } from "../support/fixture.ts";
import { call, callEach, numbered, startFleet } from "./fleet.ts";

const session = { sessionId: "s" };
const oneCaller = [{ work: false }, {}, {}];

test("one task sent to three nodes at once runs once", async () => {
  const joined = latch();
  const { nodes, server, sql } = await startFleet(({ task }) => joined.opened.then(() => `Did ${task}.`));
  const tasks = numbered("task", 8);
  const results = Promise.all(
    tasks.flatMap((task) =>
      nodes.map(({ host }) => host.executeTool("clerk", { task }, session) as Promise<AgentToolResult>),
    ),
  );
  await expect.poll(() => sql("SELECT 1 FROM $schema.callers")).toHaveLength(24);
  joined.open();

  expect((await results).map(({ content }) => content)).toEqual(tasks.flatMap((task) => Array(3).fill(`Did ${task}.`)));
  expect((await results).filter((result) => result.joined)).toHaveLength(16);
  expect(server.stats.requests).toBe(8);
});

test("an exclusive agent starts once, and its handle continues on another node", async () => {
  const { nodes, server, marks } = await startFleet(({ step }) =>
    step ? "Finished." : call("mark", { note: "once" }),
  );
  const results = await Promise.all(
    nodes.map(
      ({ host }, index) => host.executeTool("leashed", { task: `Task ${index}` }, session) as Promise<AgentToolResult>,
    ),
  );
  expect(results.filter((result) => "code" in result)).toMatchObject(Array(2).fill({ code: "open-handle" }));

  // The node that ran the first leg is gone by the second.
  const first = marks[0]?.node;
  first?.signal("SIGKILL");
  const handle = results.find((result) => result.handle)?.handle as string;
  const next = await nodes.find((node) => node !== first)?.host.continueAgent(handle, "Wrap up.");
  expect(next).toMatchObject({ status: "completed", content: "Finished." });
  expect(
    server.requests
      .at(-1)
      ?.messages.map(({ text }) => text)
      .join(),
  ).toMatch(/once.*Wrap up/s);
  expect(marks).toHaveLength(1);
});

test("a turn's cap and its budget each hold across nodes", async () => {
  const { nodes, server } = await startFleet(
    ({ system, task, step, forbidTools, tools }) => {
      if (step > 0 || forbidTools || tools.length === 0) return "Done.";
      if (task === "cap") return callEach("lead", numbered("lead", 6));
      if (task === "budget") return callEach("clerk", numbered("clerk", 8));
      return system === "lead" ? call("capped", { task }) : "Done.";
    },
    { nodes: oneCaller, maxConcurrent: 8 },
  );
  await nodes[0].host.generate("cap");
  expect(server.requests.filter(({ system }) => system === "capped")).toHaveLength(2);

  const before = server.stats.requests;
  const { usage } = await nodes[0].host.generate({ input: "budget", budget: { maxRequests: 5 } });
  expect([server.stats.requests - before, usage.requests]).toEqual([5, 5]);
});

test("a resource is claimed by one run, whichever nodes ask", async () => {
  const allAsked = latch();
  const answers: unknown[] = [];
  const { nodes, marks } = await startFleet(async ({ task, toolResults: [result] }) => {
    if (!result) return call("edit", { note: task });
    if (answers.push(result.json.code) === 3) allAsked.open();
    return allAsked.opened.then(() => "Done.");
  });
  await Promise.all(nodes.map(({ host }, index) => host.pinned("clerk", `Task ${index}`)));
  expect(answers.sort()).toEqual(["claimed", "claimed", undefined]);
  expect(marks).toHaveLength(1);
});

test("rival collectors on three nodes get each outcome once", async () => {
  const { nodes } = await startFleet(() => "Done.");
  const spawned = await Promise.all(
    numbered("job", 45).map((task, index) => nodes[index % 3]?.host.spawnDelegate({ task })),
  );
  const collected: string[] = [];
  await Promise.all(
    nodes.map(async ({ host }) => {
      for (let more = true; more; ) {
        const { completed } = await host.collectDelegates();
        more = completed.length > 0;
        collected.push(...completed.map(({ workerId }) => workerId));
      }
    }),
  );
  expect(collected.sort()).toEqual(spawned.map((handle) => handle?.workerId).sort());
  expect(new Set(collected).size).toBe(45);
});

// With an hour's lease, no node sweeps while these run: only a push can wake anyone.
const pushOnly = { nodes: [{ work: false }, { work: false }, {}], leaseMs: 3_600_000 };

test("steering, approving and cancelling cross nodes, and a collector wakes by push", async () => {
  const steered = latch();
  const { nodes, server, marks, stepsOf } = await startFleet(async ({ task, step, lastText }) => {
    if (task === "endless") return { fault: "stall" };
    if (step > 0) return lastText;
    return steered.opened.then(() => call("deploy", { note: "deployed" }));
  }, pushOnly);
  const [a, b] = nodes;
  const { workerId } = await a.host.spawnDelegate({ task: "steerable", agent: "clerk" });
  const collecting = a.host.collectDelegates();
  await expect.poll(() => stepsOf("steerable")).toEqual([0]);
  expect(await b.host.steerDelegate(workerId, "Turn left.")).toEqual({ delivered: true });
  steered.open();
  await expect.poll(() => b.host.listApprovals()).toHaveLength(1);
  await b.host.resolveApproval((await b.host.listApprovals())[0]?.id as string, { approved: true });
  expect((await collecting).completed).toMatchObject([{ ok: true, summary: expect.stringContaining("Turn left.") }]);
  expect(marks).toHaveLength(1);

  const endless = await a.host.spawnDelegate({ task: "endless" });
  await expect.poll(() => server.stats.active).toBe(1);
  expect(await b.host.cancelDelegates(endless.workerId)).toBe(1);
  expect((await a.host.collectDelegates()).completed).toMatchObject([{ ok: false, stopReason: "aborted" }]);
  await expect.poll(() => server.stats.aborted).toBe(1);
});

test("a stream has the events of workers on other nodes, once each and in order", async () => {
  const answer = "né 🙂 ".repeat(3000);
  const { nodes } = await startFleet(({ system, step }) => {
    if (system === "clerk") return { text: answer, chunkChars: 600 };
    return step ? "Done." : call(system === "lead" ? "clerk" : "lead", { task: "Go." });
  }, pushOnly);
  const events = await nodes[0].host.streamed("Start.");

  const ofClerk = events.filter(({ agentId }) => agentId === "clerk");
  expect(ofClerk.map((event) => (event.type === "text-delta" ? event.text : "")).join("")).toBe(answer);
  expect(events.filter(({ type }) => type.startsWith("run-")).map(({ type, depth }) => `${type} ${depth}`)).toEqual([
    ...[0, 1, 2].flatMap((depth) => [`run-queued ${depth}`, `run-start ${depth}`]),
    ...[2, 1, 0].map((depth) => `run-end ${depth}`),
  ]);
});

import { expect, onTestFinished, test } from "vitest";
import { latch } from "../support/fixture.ts";
import { findServerBinaries, startCluster } from "../support/postgres-cluster.ts";
import { call, callEach, type FleetNode, numbered, startFleet } from "./fleet.ts";

const leaseMs = 5000;
const oneCaller = [{ work: false }, {}, {}];

/** A worker of three steps on a fleet with one slot. The first request of its second step waits for `gate`. */
async function heldInSecondStep(options = { leaseMs }) {
  const [reached, gate] = [latch(), latch()];
  let tries = 0;
  const fleet = await startFleet(
    async ({ step }) => {
      if (step === 1 && ++tries === 1) {
        reached.open();
        await gate.opened;
      }
      return step < 2 ? call("mark", { note: `step ${step}` }) : "Finished.";
    },
    { nodes: oneCaller, maxConcurrent: 1, ...options },
  );
  const [caller] = fleet.nodes;
  await caller.host.spawnDelegate({ task: "job", agent: "clerk" });
  await reached.opened;
  await expect.poll(() => fleet.marks).toHaveLength(1);
  const finish = async () =>
    expect((await caller.host.collectDelegates()).completed).toMatchObject([{ ok: true, summary: "Finished." }]);
  const marksOf = (node: FleetNode) => fleet.marks.map((mark) => [mark.note, mark.node === node]);
  return { ...fleet, owner: fleet.marks[0]?.node as FleetNode, gate, finish, marksOf };
}

test("after kill -9, another node takes over within two leases and repeats no finished step", async () => {
  const { owner, finish, stepsOf, marksOf, sql } = await heldInSecondStep();
  owner.signal("SIGKILL");
  const killedAt = Date.now();
  await finish();

  const legs = await sql(`SELECT body FROM $schema.entries WHERE body LIKE '{"type":"leg"%' ORDER BY seq`);
  expect(JSON.parse(legs[1].body).at - killedAt).toBeLessThan(2 * leaseMs);
  expect(stepsOf("job")).toEqual([0, 1, 1, 2]);
  expect(marksOf(owner)).toEqual([
    ["step 0", true],
    ["step 1", false],
  ]);
});

test("a node that wakes from SIGSTOP writes nothing, and goes back to work", async () => {
  const { nodes, owner, gate, finish, stepsOf, marksOf, sql } = await heldInSecondStep();
  owner.signal("SIGSTOP");
  // The answer waits in its socket, asking for a tool call.
  gate.open();
  await finish();
  const stored = () =>
    sql(
      "SELECT runs.*, seq, body FROM $schema.runs JOIN $schema.entries ON run_id = id WHERE label = 'job' ORDER BY seq",
    );
  const before = await stored();

  owner.signal("SIGCONT");
  expect(await owner.host.pinned("clerk", "afterwards")).toMatchObject({ status: "completed" });
  await owner.host.dispose();
  expect(await stored()).toEqual(before);
  expect(stepsOf("job")).toEqual([0, 1, 1, 2]);
  expect(marksOf(owner)).toEqual([
    ["step 0", true],
    ["step 1", false],
    ["step 0", true],
    ["step 1", true],
  ]);
  await expect.poll(() => nodes[0].host.poolStats()).toMatchObject({ inUse: 0, queued: 0 });
});

test("SIGTERM lets the step in flight finish, and the run moves at once", async () => {
  const { owner, gate, finish, stepsOf, marksOf, sql } = await heldInSecondStep({ leaseMs: 3_600_000 });
  owner.signal("SIGTERM");
  await expect.poll(() => sql("SELECT 1 FROM $schema.nodes WHERE working")).toHaveLength(1);
  gate.open();
  await finish();

  expect(await owner.exited).toEqual([null, "SIGTERM"]);
  expect(stepsOf("job")).toEqual([0, 1, 2]);
  expect(marksOf(owner)).toEqual([
    ["step 0", true],
    ["step 1", true],
  ]);
});

test("a node drains on SIGTERM even if its application listens too, and leaves the exit to it", async () => {
  const { owner, gate, finish, stepsOf, marksOf, sql } = await heldInSecondStep({ leaseMs: 3_600_000 });
  await owner.host.listenForSigterm();
  owner.signal("SIGTERM");
  await expect.poll(() => sql("SELECT 1 FROM $schema.nodes WHERE working")).toHaveLength(1);
  gate.open();
  await finish();

  expect(stepsOf("job")).toEqual([0, 1, 2]);
  expect(marksOf(owner).map(([, wasOwner]) => wasOwner)).toEqual([true, true]);
  expect(owner.warnings).toEqual(["heard SIGTERM"]);
  await owner.host.dispose();
  await expect(owner.host.spawnDelegate({ task: "more" })).rejects.toThrow("disposed");
});

test("a waiting parent, a turn and a cancellation all outlive their node", async () => {
  const killed = latch();
  const { nodes, startNode, stepsOf, server } = await startFleet(
    async ({ system, task, step }) => {
      if (task === "endless") return { fault: "stall" };
      if (system === "clerk") return killed.opened.then(() => "Done.");
      return step ? "All done." : call(system === "lead" ? "clerk" : "lead", { task: `Under ${task}` });
    },
    { nodes: [{}, { work: false }], leaseMs },
  );
  const [doomed, other] = nodes;
  doomed.host.generate("turn");
  const { workerId } = await other.host.spawnDelegate({ task: "endless" });
  await expect.poll(() => server.stats.active).toBe(2);
  doomed.signal("SIGKILL");
  killed.open();

  const [turn] = await other.host.listRuns({ kind: "turn" });
  const [result] = await Promise.all([
    other.host.resume(turn?.runId as string),
    other.host.cancelDelegates(workerId),
    startNode(),
  ]);
  expect(result.content).toBe("All done.");
  expect([stepsOf("turn"), stepsOf("Under turn"), stepsOf("endless")]).toEqual([[0, 1], [0, 1], [0]]);
  expect((await other.host.collectDelegates()).completed).toMatchObject([{ stopReason: "aborted" }]);
});

test.skipIf(!findServerBinaries() && !process.env.LEGATE_REQUIRE_ALL_TESTS).each([
  { mode: "fast", lapses: false },
  { mode: "immediate", lapses: false },
  { mode: "immediate", lapses: true },
] as const)("nothing is lost when PostgreSQL restarts ($mode; leases lapse: $lapses)", async ({ mode, lapses }) => {
  const cluster = await startCluster();
  onTestFinished(() => cluster.remove());
  const midway = latch();
  const tasks = numbered("job", 24);
  let held = false;
  const { nodes, server, marks } = await startFleet(
    ({ system, task, step, toolResults }) => {
      if (server.stats.requests === 30) midway.open();
      if (task === "held" && !held) {
        held = true;
        return { fault: "stall" };
      }
      if (system === "clerk") return step < 3 ? call("mark", { note: `${task}.${step}` }) : "Done.";
      if (task === "held") return "Done.";
      return step ? toolResults.map(({ json }) => json.status).join() : callEach("clerk", tasks);
    },
    { url: cluster.url, maxConcurrent: 6, leaseMs: lapses ? leaseMs : 20_000 },
  );
  if (lapses) await nodes[1].host.spawnDelegate({ task: "held" });
  const turn = nodes[0].host.generate({ input: "Start.", budget: { maxRequests: 1000 } });
  await midway.opened;
  await cluster.stop(mode);
  // A node that cannot renew its slot drops the request that it has open.
  if (lapses) await expect.poll(() => server.stats.aborted).toBeGreaterThan(0);
  await cluster.start();

  const { content, usage } = await turn;
  expect(content).toBe(tasks.map(() => "completed").join());
  const notes = marks.map(({ note }) => note);
  expect(new Set(notes).size).toBe(notes.length);
  if (lapses) expect((await nodes[2].host.collectDelegates()).completed).toMatchObject([{ ok: true }]);
  else expect([notes.length, usage.requests, server.stats.requests]).toEqual([24 * 3, 24 * 4 + 2, 24 * 4 + 2]);
  expect(server.stats.maxActive).toBeLessThanOrEqual(7);
});

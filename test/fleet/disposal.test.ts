import { postgres } from "legate/postgres";
import { expect, test } from "vitest";
import { holdable } from "./held-store.ts";
import { onOneSchema, url } from "./one-schema.ts";

async function workingHost(name?: string) {
  const { newHost, schema, server, sql } = await onOneSchema(() => ({ fault: "stall" }));
  const { store, ...holds } = holdable(postgres({ url, schema, maxConcurrent: 1, leaseMs: 5000 }));
  const host = newHost({}, { name, store });
  await host.work();
  const left = async () => ({
    runs: (await sql("SELECT stop_reason FROM $schema.runs")).map((row) => row.stop_reason),
    jobs: (await sql("SELECT id FROM $schema.job")).map((row) => row.id),
  });
  return { host, server, sql, left, ...holds };
}

test("a host with no name ends its queued workers when it is disposed", async () => {
  const { host, left } = await workingHost();
  for (const task of ["a", "b", "c"]) await host.spawnDelegate({ task });
  expect(await host.listRuns()).toMatchObject(Array(3).fill({ orphaned: false }));
  await host.dispose();
  expect(await left()).toEqual({ runs: Array(3).fill("aborted"), jobs: [] });
});

test.each(["before admit", "after admit", "before takeOver", "after takeOver"])(
  "a host with no name leaves nothing behind when it is disposed with a worker %s",
  async (point) => {
    const { host, holdAt, left } = await workingHost();
    const worker = holdAt(point);
    const spawning = host.spawnDelegate({ task: "Go." });
    await worker.reached;
    const withdrawal = holdAt(point === "after admit" ? "after settle" : "after findOffered");
    const disposing = host.dispose();
    await withdrawal.reached;
    withdrawal.release();
    worker.release();
    await Promise.all([spawning, disposing]);
    expect(await left()).toEqual({ runs: ["aborted"], jobs: [] });
  },
);

test("a host with no name also ends a worker that went back to the queue", async () => {
  const { host, sql, left } = await workingHost();
  await sql(`ALTER TABLE $schema.runs ADD CONSTRAINT no_start CHECK (phase <> 'running')`);
  await host.spawnDelegate({ task: "Go." });
  await expect.poll(() => sql("SELECT 1 FROM $schema.job WHERE id LIKE '%-2'")).toHaveLength(1);
  await host.dispose();
  expect(await left()).toEqual({ runs: ["aborted"], jobs: [] });
});

test.each([undefined, "named"])("a sweep does not offer a worker that was adopted meanwhile: %s", async (name) => {
  const { host, server, holdAt, underWay, left } = await workingHost(name);
  // Between its admission and its offer, a sweep finds the worker with no job, and begins to place it.
  const [admission, sweep] = [holdAt("after admit"), holdAt("after readSpec")];
  const spawning = host.spawnDelegate({ task: "Go." });
  await sweep.reached;
  admission.release();
  const { runId } = await spawning;
  await expect.poll(() => server.stats.requests).toBe(1);
  sweep.release();
  await expect.poll(underWay).toBe(0);
  await host.dispose();
  expect((await left()).jobs).toEqual(name ? [`${runId}-2`] : []);
});

import type { Script } from "legate/testing";
import { expect, test } from "vitest";
import { systemClock } from "../../src/core/clock.ts";
import { querySql } from "../support/backend.ts";
import { latch } from "../support/fixture.ts";
import { call } from "./fleet.ts";
import { onOneSchema, url } from "./one-schema.ts";

const refusal = { code: "store-error", message: expect.stringContaining("no_room") };

/** A working node whose store refuses the rows of `table` that fail `check`, and another node that does no work. */
async function refusing(table: string, check: string, script: Script) {
  const { newHost, server, sql } = await onOneSchema(script);
  const [worker, other] = [newHost({ leaseMs: 2000 }), newHost({ leaseMs: 2000 })];
  for (const host of [worker, other]) {
    host.onEvent(() => {});
    for (const id of ["clerk", "manager"]) host.registerAgentTool({ id, description: "Works.", instructions: id });
  }
  await worker.work();
  await sql(`ALTER TABLE $schema.${table} ADD CONSTRAINT no_room CHECK (${check})`);
  return { worker, other, server, sql, mend: () => sql(`ALTER TABLE $schema.${table} DROP CONSTRAINT no_room`) };
}

const unstorable = (script: Script) => refusing("entries", "body NOT LIKE '%Unstorable%'", script);

test("a worker whose writes keep failing reaches its collectors on every node, and is not lost", async () => {
  const { worker, other, server, mend } = await unstorable(() => "Unstorable");
  const { runId } = await other.spawnDelegate({ task: "Go." });
  await expect(worker.collectDelegates()).rejects.toMatchObject({ ...refusal, runId });
  expect(server.stats.requests).toBeGreaterThanOrEqual(3);
  await expect(other.collectDelegates()).rejects.toMatchObject({ ...refusal, runId });

  await mend();
  await other.recover();
  expect((await other.collectDelegates()).completed).toMatchObject([{ ok: true }]);
});

test("the error passes up through a waiting worker to the turn, which can be resumed", async () => {
  const { worker, mend } = await unstorable(({ system, step }) => {
    if (system.includes("clerk")) return "Unstorable";
    return step > 0 ? "Done." : call(system.includes("manager") ? "clerk" : "manager", { task: "Go." });
  });
  await expect(worker.generate("Go.")).rejects.toMatchObject(refusal);

  await mend();
  const [turn] = await worker.listRuns({ kind: "turn" });
  expect(await worker.resume(turn?.runId as string)).toMatchObject({ content: "Done." });
  expect(await worker.listRuns()).toMatchObject(Array(3).fill({ status: "completed" }));
});

test("a worker that the store never lets a node take reaches its caller", async () => {
  const { other } = await refusing("runs", "owner IS NULL", () => "Done.");
  await expect(other.executeTool("clerk", { task: "Go." })).rejects.toMatchObject(refusal);
});

test("a worker that the store could not take back reaches its collector, and goes on once it can", async () => {
  const [asked, gate] = [latch(), latch()];
  const { newHost, sql } = await onOneSchema(() => {
    asked.open();
    return gate.opened.then(() => "Done.");
  });
  const host = newHost({ leaseMs: 5000 });
  await host.work();
  const { runId } = await host.spawnDelegate({ task: "Go." });
  await asked.opened;
  await sql("ALTER TABLE $schema.runs ADD CONSTRAINT no_room CHECK (false) NOT VALID");
  gate.open();
  await expect(host.collectDelegates()).rejects.toMatchObject(refusal);
  await sql("ALTER TABLE $schema.runs DROP CONSTRAINT no_room");

  await expect.poll(() => host.getRun(runId)).toMatchObject({ phase: "done" });
  expect((await host.collectDelegates()).completed).toMatchObject([{ ok: true }]);
});

test("a worker whose reply cannot be stored is tried ever more rarely, and goes on once it can be", async () => {
  const { newHost, schema, server } = await onOneSchema(() => "Unstorable");
  let now = Date.now();
  const host = newHost({ leaseMs: 5000 }, { clock: { ...systemClock, now: () => now } });
  await host.work();
  await querySql(url, `ALTER TABLE ${schema}.entries ADD CONSTRAINT no_room CHECK (body NOT LIKE '%Unstorable%')`);
  await host.spawnDelegate({ task: "Go." });
  const putOff = () =>
    expect.poll(() => querySql(url, `SELECT 1 FROM ${schema}.job WHERE state = 'delayed'`)).toHaveLength(1);
  await putOff();
  expect(server.stats.requests).toBe(1);
  now += 1000;
  await expect.poll(() => server.stats.requests).toBe(2);
  await putOff();
  expect(server.stats.requests).toBe(2);

  await querySql(url, `ALTER TABLE ${schema}.entries DROP CONSTRAINT no_room`);
  now += 2000;
  expect((await host.collectDelegates()).completed).toMatchObject([{ ok: true }]);
});

test("failures with finished steps between them do not add up", async () => {
  const refused = new Set<number>();
  const { worker, sql, mend } = await unstorable(async ({ step }) => {
    if (step === 4) return "Done.";
    if (refused.has(step)) {
      await mend();
      return call("note", { step });
    }
    refused.add(step);
    if (step > 0) await sql("ALTER TABLE $schema.entries ADD CONSTRAINT no_room CHECK (body NOT LIKE '%Unstorable%')");
    return "Unstorable";
  });
  worker.registerTool("note", { description: "Notes.", inputSchema: { type: "object" }, execute: ({ step }) => step });
  await worker.spawnDelegate({ task: "Go." });
  expect((await worker.collectDelegates()).completed).toMatchObject([{ ok: true, summary: "Done." }]);
  expect(refused.size).toBe(4);
});

test("failures with no progress add up, however long each try takes", async () => {
  let skew = 0;
  const { newHost, sql } = await onOneSchema(() => {
    skew += 3_600_000;
    return "Unstorable";
  });
  const host = newHost({ leaseMs: 2000 }, { clock: { ...systemClock, now: () => Date.now() + skew } });
  host.onEvent(() => {});
  await host.work();
  await sql("ALTER TABLE $schema.entries ADD CONSTRAINT no_room CHECK (body NOT LIKE '%Unstorable%')");
  await host.spawnDelegate({ task: "Go." });
  await expect(host.collectDelegates()).rejects.toMatchObject(refusal);
});

// What src/postgres/fleet/bullmq.ts assumes of BullMQ's internals. Pass these before moving its pin.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { Database } from "../../src/postgres/driver/database.ts";
import { JobQueue, jobsChannel } from "../../src/postgres/fleet/bullmq.ts";
import type { ActiveJob, NewJob } from "../../src/postgres/fleet/jobs.ts";
import { loadPeers } from "../../src/postgres/peers.ts";
import { prepareSchema } from "../../src/postgres/schema.ts";
import { settingsOf } from "../../src/postgres/settings.ts";
import { onOneSchema, url } from "./one-schema.ts";

async function emptyQueue() {
  const { schema, sql } = await onOneSchema();
  const [peers, settings] = [await loadPeers(), settingsOf({ url, schema })];
  const database = new Database(peers.pg, settings);
  onTestFinished(() => database.close());
  await prepareSchema(database, peers, settings);
  const queue = new JobQueue(peers.bullmq, database, settings, "host");
  const fetch = async (...finished: ActiveJob[]) => (await queue.exchange(finished, 1)).jobs[0] as ActiveJob;
  return { queue, database, sql, fetch };
}

const job = (id: string, urgent = false): NewJob => ({
  id,
  tenant: { session: id.slice(0, 1) },
  data: { runId: id },
  urgent,
});

test("the version under test is the one that users are told to install", () => {
  const { version } = JSON.parse(readFileSync(createRequire(import.meta.url).resolve("bullmq/package.json"), "utf8"));
  expect(version).toBe(manifest.peerDependencies.bullmq);
});

test("its tables and functions are those that our SQL was written for", async () => {
  const { sql } = await emptyQueue();
  const columns = await sql(`SELECT table_name || '.' || column_name || ' ' || udt_name AS line
    FROM information_schema.columns WHERE table_schema = '$schema' AND table_name IN ('job', 'meta', 'event')`);
  const functions = await sql("SELECT prosrc AS line FROM pg_proc WHERE pronamespace = '$schema'::regnamespace");
  const digestOf = (rows: { line: string }[]) =>
    createHash("sha256")
      .update(
        rows
          .map(({ line }) => line)
          .sort()
          .join("\n"),
      )
      .digest("hex")
      .slice(0, 16);
  // If these differ, read BullMQ's new migrations against our module before you change them.
  expect({ columns: digestOf(columns), functions: digestOf(functions) }).toMatchInlineSnapshot(`
    {
      "columns": "4403937beff30b5a",
      "functions": "ffbfa94b0a227f7c",
    }
  `);
});

test("urgent jobs come first, then a promoted one, and then sessions by turns", async () => {
  const { queue, fetch } = await emptyQueue();
  expect(await queue.add([job("a1"), job("a2"), job("a3"), job("b1"), job("b2")], 4)).toBe(4);
  expect(await queue.add([job("c1", true), job("a1")], 4)).toBe(0);
  await queue.promoteOneOf(["a3"]);
  const order = [];
  for (let next = await fetch(); next; next = await fetch(next)) order.push(next.id);
  expect(order).toEqual(["c1", "a3", "a1", "b1", "a2", "b2"]);
  expect(await queue.missingOf(order)).toEqual(order);
});

test.each([
  ["together", "c0.0 deep.0 lone.0 c1.0 deep.1 late.0 lone.1 c2.0 deep.2 lone.2"],
  // The first job begins a round, and later ones join the next.
  ["one by one", "c0.0 c1.0 deep.0 lone.0 c2.0 deep.1 late.0 lone.1 c3.0 deep.2"],
])("accounts take turns, and then their sessions, added %s", async (how, expected) => {
  const { queue, fetch } = await emptyQueue();
  const of = (account: string, session: string, count: number) =>
    Array.from({ length: count }, (_, index) => ({ ...job(`${session}.${index}`), tenant: { account, session } }));
  const crowd = Array.from({ length: 50 }, (_, index) => of("crowd", `c${index}`, 1)).flat();
  const jobs = [...crowd, ...of("pair", "deep", 20), ...of("pair", "late", 1), ...of("lone", "lone", 3)];
  if (how === "together") await queue.add(jobs, 1);
  else for (const one of jobs) await queue.add([one], 1);
  const order = [];
  while (order.length < 10) order.push((await fetch()).id);
  expect(order.join(" ")).toBe(expected);
});

test("no table of the queue holds an account's or a session's name", async () => {
  const { queue, fetch, sql } = await emptyQueue();
  await queue.add(
    ["1", "2", "3"].map((id) => ({ ...job(id), tenant: { account: "acme", session: "chat-ada" } })),
    1,
  );
  await fetch(await fetch());
  const tables = await sql("SELECT tablename FROM pg_tables WHERE schemaname = '$schema'");
  const rows = await Promise.all(tables.map(({ tablename }) => sql(`SELECT * FROM $schema.${tablename}`)));
  expect(JSON.stringify(rows)).toContain('"runId":"3"');
  expect(JSON.stringify(rows)).not.toMatch(/acme|chat-ada/);
});

test("the bound holds back a fetch, and the counts agree", async () => {
  const { queue, fetch } = await emptyQueue();
  await queue.setBound(1);
  await queue.add([job("a1"), job("b1")], 1);
  expect(await fetch()).toMatchObject({ id: "a1", data: { runId: "a1" }, attempts: 1 });
  expect(await fetch()).toBeUndefined();
  expect(await queue.count()).toEqual({ inUse: 1, queued: 1, bound: 1 });
  expect([await queue.hasActiveJob({ session: "a" }), await queue.hasActiveJob({ session: "b" })]).toEqual([
    true,
    false,
  ]);
  await Promise.all([queue.remove("a1"), queue.remove("b1")]);
  expect(await queue.missingOf(["a1", "b1"])).toEqual(["b1"]);
});

test("only a job's token renews it, and a job that was put off says when it is due", async () => {
  const { queue, fetch } = await emptyQueue();
  await queue.add([job("a1")], 1);
  const active = await fetch();
  expect(await queue.renew([active])).toEqual([]);
  expect(await queue.renew([{ ...active, token: "another" }])).toEqual(["a1"]);
  await queue.putOff(active, 600_000);
  expect((await queue.exchange([], 1)).dueAt).toBeGreaterThan(Date.now() + 500_000);
});

test("an exchange frees only the slots whose tokens it has, and fills no more than the bound", async () => {
  const { queue } = await emptyQueue();
  await queue.setBound(3);
  await queue.add(
    [..."abcdefg"].map((id) => job(id)),
    3,
  );
  const [a, b, c, ...others] = (await queue.exchange([], 5)).jobs as [ActiveJob, ActiveJob, ActiveJob];
  expect(others).toEqual([]);
  const { jobs } = await queue.exchange([c, { ...b, token: "another" }, a], 3);
  expect(jobs.map(({ id }) => id)).toEqual(["d", "e"]);
  expect(await queue.missingOf(["a", "b", "c"])).toEqual(["a", "c"]);
});

test("a check for lapsed locks leaves its time, by which an unserved queue is known", async () => {
  const { queue, sql } = await emptyQueue();
  await queue.add([job("a1")], 1);
  await queue.reclaim();
  await queue.deleteUnservedQueues();
  expect(await queue.missingOf(["a1"])).toEqual([]);
  await sql("UPDATE $schema.meta SET value = value::bigint - 86500000 WHERE field = 'stalled-check'");
  await queue.deleteUnservedQueues();
  expect(await queue.missingOf(["a1"])).toEqual(["a1"]);
});

test("a new job is announced with its queue's name", async () => {
  const { queue, database } = await emptyQueue();
  const client = await database.connectUnpooled();
  onTestFinished(() => client.end());
  const payloads: unknown[] = [];
  client.on("notification", ({ payload }) => payloads.push(payload));
  await client.query(`LISTEN ${jobsChannel}`);
  await queue.add([job("a1")], 1);
  await expect.poll(() => payloads).toContain(queue.name);
});

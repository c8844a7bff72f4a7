import { execFile } from "node:child_process";
import { inspect, promisify } from "node:util";
import { Legate } from "legate";
import { type PostgresOptions, postgres } from "legate/postgres";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { querySql } from "../support/backend.ts";
import { latch } from "../support/fixture.ts";
import { newDatabase } from "../support/new-database.ts";
import { onOneSchema, url } from "./one-schema.ts";

test("a node whose heartbeat has lapsed still holds the queue to its own bound", async () => {
  const { newHost, schema } = await onOneSchema();
  const host = newHost({ maxConcurrent: 1 });
  await host.listRuns();
  await querySql(url, `UPDATE ${schema}.nodes SET lease = '0'`);
  await host.spawnDelegate({ task: "Go." });
  await expect.poll(() => host.poolStats().queued).toBe(1);
  await host.dispose();
  expect(await querySql(url, `SELECT value FROM ${schema}.meta WHERE field = 'concurrency'`)).toEqual([{ value: "1" }]);
});

test("nodes that start together on an empty database all succeed", async () => {
  const { newHost } = await onOneSchema();
  expect(await Promise.all(Array.from({ length: 6 }, () => newHost().listRuns()))).toEqual(Array(6).fill([]));
});

test("the bound is the highest that a living node asks for", async () => {
  const { newHost } = await onOneSchema();
  const [low, silent, high] = [newHost({ maxConcurrent: 2 }), newHost(), newHost({ maxConcurrent: 3 })];
  const capacity = () => expect.poll(() => silent.poolStats().capacity);
  await Promise.all([low.work(), silent.work()]);
  await capacity().toBe(2);
  await high.work();
  await capacity().toBe(3);
  high.registerDelegationTools({ maxConcurrent: 9 });
  await capacity().toBe(9);
  await high.dispose();
  await capacity().toBe(2);
});

test("a node that registers an agent late picks up the runs that waited for it", async () => {
  const { newHost } = await onOneSchema();
  const [caller, worker] = [newHost(), newHost()];
  const agent = { id: "clerk", description: "Files.", instructions: "File it." };
  const warned = latch();
  worker.onEvent((event) => event.type === "warning" && warned.open());
  await worker.work();
  caller.registerAgentTool(agent);
  const result = caller.executeTool("clerk", { task: "Go." });
  await warned.opened;
  worker.registerAgentTool(agent);
  expect(await result).toMatchObject({ status: "completed" });
});

test("a run whose job was lost is offered again", async () => {
  const { newHost, schema } = await onOneSchema();
  const host = newHost();
  await host.spawnDelegate({ task: "Go." });
  expect(await querySql(url, `DELETE FROM ${schema}.job RETURNING id`)).toHaveLength(1);
  await host.work();
  expect((await host.collectDelegates()).completed).toMatchObject([{ ok: true }]);
});

test("a worker that went back to the queue is not orphaned, in any view", async () => {
  const { newHost, server } = await onOneSchema(() => ({ fault: "stall" }));
  const [leaving, viewer] = [newHost(), newHost()];
  await leaving.work();
  const { runId } = await leaving.spawnDelegate({ task: "Go." });
  await expect.poll(() => server.stats.requests).toBe(1);
  await leaving.dispose();

  expect(await viewer.listRuns()).toMatchObject([{ phase: "queued", orphaned: false }]);
  expect(await viewer.operator.overview()).toMatchObject({ queued: 1, orphaned: 0 });
  expect((await viewer.operator.runTimeline(runId)).present).toMatchObject([{ kind: "queued", reason: "slot" }]);
});

test("a script that never disposes exits once its work is done", async () => {
  const { schema, server } = await onOneSchema(() => ({ text: "Done.", delayMs: 100 }));
  const script = `
    import { Legate } from "legate";
    import { postgres } from "legate/postgres";
    const host = new Legate({ ...${JSON.stringify(server.hostOptions)}, store: postgres(${JSON.stringify({ url, schema })}) });
    for (let index = 0; index < 6; index++) await host.spawnDelegate({ task: "Job " + index });`;
  await promisify(execFile)(process.execPath, ["--import", "tsx", "--input-type=module", "-e", script]);
  expect(await querySql(url, `SELECT status FROM ${schema}.runs`)).toEqual(Array(6).fill({ status: "completed" }));
});

test("the queue of a name that nobody has served for a day is cleared, and filled again when a node returns", async () => {
  const { newHost, schema } = await onOneSchema();
  const gone = newHost();
  await gone.spawnDelegate({ task: "Go." });
  await gone.dispose();
  await querySql(url, `UPDATE ${schema}.meta SET value = '0' WHERE field = 'stalled-check'`);
  await newHost({}, { name: "another" }).work();
  await expect.poll(() => querySql(url, `SELECT id FROM ${schema}.job`)).toEqual([]);

  const back = newHost();
  await back.work();
  expect((await back.collectDelegates()).completed).toMatchObject([{ ok: true }]);
});

test("without its peers, a host says what to install", async () => {
  const hook = `export const resolve = (name, context, next) => next(name === "bullmq" ? "./absent.js" : name, context);`;
  const script = `
    import { register } from "node:module";
    import { Legate } from "legate";
    import { postgres } from "legate/postgres";
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
    await new Legate({ store: postgres(${JSON.stringify({ url })}) }).listRuns().catch((error) => console.log(error.message));`;
  const { stdout } = await promisify(execFile)(process.execPath, [
    "--import",
    "tsx",
    "--input-type=module",
    "-e",
    script,
  ]);
  expect(stdout).toContain(`npm install --save-exact bullmq@${manifest.peerDependencies.bullmq} pg`);
});

test.each<Partial<URL>>([
  { password: "hunter2" },
  { search: "?user=ann@example.com&password=hunter2" },
  { search: "?password=a@hunter2" },
])("an error names the server and never its password: %j", async (credentials) => {
  const wrong = Object.assign(new URL(url), { ...credentials, pathname: "/no_such_database" });
  const host = new Legate({ store: postgres({ url: wrong.href }) });
  const error = await host.listRuns().catch((thrown) => thrown);
  await host.dispose();
  expect(error).toMatchObject({
    code: "store-error",
    message: expect.stringContaining(`${wrong.host}/no_such_database`),
  });
  expect(inspect(error, { depth: 9 })).not.toContain("hunter2");
});

test.each([
  ["postgres://u:hunter2@h/db", /takes an object/],
  [{ url: "mysql://u:hunter2@h/db" }, /must be a URL/],
  [{ url: undefined }, /must be a URL/],
  [{ url: "postgres://u:hunter2/x@h/db" }, /Percent-encode/],
  [{ url: "postgres://u:123?hunter2@h/db" }, /Percent-encode/],
  [{ url: "postgres://u:hunter2@h/db", leaseMs: 15 }, /leaseMs must be from/],
  [{ url: "postgres://u:hunter2@h/db", maxConcurrent: 0 }, /maxConcurrent/],
  [{ url: "postgres://u:hunter2@h/db", schema: 'a"b' }, /schema must be/],
])("bad options are refused at once: %j", (options, message) => {
  expect(() => postgres(options as PostgresOptions)).toThrow(message);
  expect(() => postgres(options as PostgresOptions)).not.toThrow(/hunter2/);
});

test("a database whose encoding lacks characters is refused before anything is stored", async () => {
  const url = await newDatabase("ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
  await using host = new Legate({ store: postgres({ url }) });
  await expect(host.listRuns()).rejects.toMatchObject({
    code: "store-error",
    message: expect.stringContaining("LATIN1"),
  });
});

import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { latch } from "../support/fixture.ts";
import { onOneSchema, url } from "./one-schema.ts";

/**
 * Stands before the test's server. It can cut one connection at a commit: before the server has it, after, or only at
 * the node's end, so that the commit can arrive late. It can withhold the question whether a commit was applied, and
 * silence all connections without closing them.
 */
async function startCutter() {
  const target = new URL(url);
  const sockets: Socket[] = [];
  const silence = () => {
    for (const socket of sockets) socket.removeAllListeners("data");
  };
  const withheld = latch<() => void>();
  const cutter = {
    url: "",
    cutNext: undefined as "before" | "after" | "late" | undefined,
    withholdsQuestion: false,
    /** Gives a function that delivers what was withheld. */
    withheld: withheld.opened,
    cuts: 0,
    silence,
  };
  const proxy = createServer((client) => {
    const upstream = connect(Number(target.port || 5432), target.hostname);
    sockets.push(client, upstream);
    let cutsAnswer = false;
    for (const [one, other] of [
      [client, upstream],
      [upstream, client],
    ] as const)
      one.on("error", () => {}).on("close", () => other.destroy());
    const cut = () => {
      cutter.cuts++;
      client.destroy();
    };
    const withhold = (bytes: Buffer) => withheld.open(() => void upstream.write(bytes));
    client.on("data", (bytes) => {
      // Admission sends its last rows and its commit together.
      const when = bytes.includes("marked task") && cutter.cutNext;
      if (when) cutter.cutNext = undefined;
      if (when === "before") return cut();
      if (when === "late") {
        client.removeAllListeners("close");
        cut();
        return withhold(bytes);
      }
      if (cutter.withholdsQuestion && bytes.includes("RETURNING applied")) return withhold(bytes);
      cutsAnswer ||= when === "after";
      upstream.write(bytes);
    });
    upstream.on("data", (bytes) => {
      if (cutsAnswer && bytes.includes("COMMIT")) cut();
      else client.write(bytes);
    });
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    proxy.close();
    for (const socket of sockets) socket.destroy();
  });
  cutter.url = Object.assign(new URL(url), { host: `127.0.0.1:${(proxy.address() as AddressInfo).port}` }).href;
  return cutter;
}

test.each(["before", "after"] as const)("a write whose connection breaks %s its commit applies once", async (when) => {
  const cutter = await startCutter();
  const { newHost, server } = await onOneSchema();
  const host = newHost({ url: cutter.url });
  await host.work();
  cutter.cutNext = when;

  expect(await host.spawnDelegate({ task: "The marked task" })).toMatchObject({ workerId: "w1" });
  expect(await host.collectDelegates({ mode: "all" })).toMatchObject({ completed: [{ ok: true }], pending: 0 });
  expect([cutter.cuts, server.stats.requests]).toEqual([1, 1]);
});

test("a node goes on when its server is replaced and the old connections only fall silent", async () => {
  const cutter = await startCutter();
  const { newHost } = await onOneSchema();
  const host = newHost({ url: cutter.url, leaseMs: 2000, poolSize: 16 });
  const fillPool = () => Promise.all(Array.from({ length: 16 }, () => host.listRuns()));
  await fillPool();
  cutter.silence();

  expect(await host.listRuns()).toEqual([]);
  expect(await fillPool()).toHaveLength(16);
});

test("writes whose outcome cannot be found out fail, and are not made again", async () => {
  const cutter = await startCutter();
  const { newHost, sql } = await onOneSchema();
  const host = newHost({ url: cutter.url });
  await host.listRuns();
  await sql("ALTER TABLE $schema.receipts ADD CONSTRAINT no_asking CHECK (applied)");
  cutter.cutNext = "after";

  const together = await Promise.allSettled(["Another", "The marked task"].map((task) => host.spawnDelegate({ task })));
  const reason = { code: "store-error", message: expect.stringContaining("answer was lost") };
  expect(together).toMatchObject([{ reason }, { reason }]);
  await host.work();
  const { completed } = await host.collectDelegates({ mode: "all" });
  expect(completed.map(({ workerId }) => workerId).sort()).toEqual(["w1", "w2"]);
});

test("a commit that arrives after it was given up for lost is kept out, even after a heartbeat", async () => {
  const cutter = await startCutter();
  const { newHost, schema, sql } = await onOneSchema();
  const named = new URL(cutter.url);
  named.searchParams.set("application_name", schema);
  const host = newHost({ url: named.href, leaseMs: 120_000 });
  await host.listRuns();
  cutter.cutNext = "late";
  const spawning = host.spawnDelegate({ task: "The marked task" });
  const deliver = await cutter.withheld;
  // The second try waits for the first one's lock.
  const waiting = `SELECT 1 FROM pg_stat_activity WHERE application_name = '${schema}' AND wait_event = 'advisory'`;
  await expect.poll(() => sql(waiting)).toHaveLength(1);
  await host.work();
  deliver();

  expect(await spawning).toMatchObject({ workerId: "w1" });
  expect(await sql("SELECT applied FROM $schema.receipts WHERE NOT applied")).toHaveLength(1);
  expect(await host.listRuns()).toHaveLength(1);
});

test("a heartbeat keeps the receipt of a commit that is still being asked about", async () => {
  const cutter = await startCutter();
  const { newHost, sql } = await onOneSchema();
  const host = newHost({ url: cutter.url, leaseMs: 120_000 });
  await host.listRuns();
  cutter.cutNext = "after";
  cutter.withholdsQuestion = true;
  const spawning = host.spawnDelegate({ task: "The marked task" });
  const deliver = await cutter.withheld;
  await host.work();
  deliver();

  expect(await spawning).toMatchObject({ workerId: "w1" });
  expect(await sql("SELECT serial FROM $schema.receipts WHERE NOT applied")).toEqual([]);
  expect(await host.listRuns()).toHaveLength(1);
});

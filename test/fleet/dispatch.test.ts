// Below the public API: a default queue timeout is too long to wait for, and no call deadlocks on purpose.
import { expect, test } from "vitest";
import type { Fleet } from "../../src/core/dispatcher.ts";
import { count } from "../../src/store/counters.ts";
import { all, lock, one } from "../../src/store/sql.ts";
import { twoNodes } from "../store/nodes.ts";
import { latch } from "../support/fixture.ts";

test("a default queue timeout runs only while the session holds no slot", async () => {
  const [a, b] = (await twoNodes()).map((node) => node.store.fleet) as [Fleet, Fleet];
  const timedOut: string[] = [];
  function ask(fleet: Fleet, runId: string, session: string, ms?: number) {
    const over = latch();
    const onTimeout = () => {
      timedOut.push(runId);
      over.open();
    };
    const timeout = ms === undefined ? undefined : { ms, strict: false };
    return { ticket: fleet.request({ runId, session, rank: "new", timeout, onGrant: over.open, onTimeout }), over };
  }
  const holders = [0, 1, 2, 3].map((index) => ask(a, `holder ${index}`, "busy"));
  await Promise.all(holders.map(({ over }) => over.opened));

  const sibling = ask(b, "sibling", "busy", 20);
  await ask(b, "stranger", "idle", 300).over.opened;
  holders[0]?.ticket.release();
  await sibling.over.opened;
  expect([timedOut, sibling.ticket.granted]).toEqual([["stranger"], true]);
  for (const { ticket } of [sibling, ...holders]) ticket.release();
});

test("writes that deadlock are tried again, and each applies once", async () => {
  const [a, b] = await twoNodes();
  function* crossing(first: string, second: string) {
    yield* lock(first);
    yield* count("test", first);
    yield* one("SELECT pg_sleep(0.3)");
    yield* count("test", second);
  }
  await Promise.all([
    a.store.write(crossing, "x", "y"),
    a.store.write(crossing, "x", "z"),
    b.store.write(crossing, "y", "x"),
  ]);
  expect(await a.store.read(all, "SELECT name, value FROM counters ORDER BY name")).toEqual([
    { name: "x", value: 3 },
    { name: "y", value: 2 },
    { name: "z", value: 1 },
  ]);
});

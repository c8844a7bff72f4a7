import { expect, test } from "vitest";
import { DelegationPool } from "./pool.ts";

/** Queues one request for each `account/session` on a full pool of one, and gives the order in which they are served. */
function orderOf(tenants: string[]): string[] {
  const pool = new DelegationPool({ capacity: 1 });
  const order: string[] = [];
  const tickets = ["/holder", ...tenants].map((name, index) => {
    const [account, session] = name.split("/") as [string, string];
    const onGrant = () => void order.push(name);
    return pool.request({
      runId: `${index}`,
      account: account || undefined,
      session,
      rank: "new",
      onGrant,
      onTimeout() {},
    });
  });
  for (const _ of tickets) tickets.find((ticket) => ticket.granted)?.release();
  expect(pool.stats()).toMatchObject({ inUse: 0, queued: 0 });
  return order;
}

test("one account's thousand sessions do not hold up another's one", () => {
  const crowd = Array.from({ length: 1000 }, (_, index) => `big/s${index}`);
  expect(orderOf([...crowd, "small/a", "small/a"]).slice(0, 5)).toEqual([
    "big/s0",
    "small/a",
    "big/s1",
    "small/a",
    "big/s2",
  ]);
});

test("sessions take turns within an account, and one with no account takes turns as an account", () => {
  expect(orderOf(["x/a", "x/a", "x/b", "/c", "/c", "/d"])).toEqual(["x/a", "/c", "/d", "x/b", "/c", "x/a"]);
});

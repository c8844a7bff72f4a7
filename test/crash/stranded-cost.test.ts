import { DelegationPool } from "legate";
import { expect, it } from "vitest";
import { claimOutcomes } from "../../src/store/inboxes.ts";
import { settle } from "../../src/store/journal.ts";
import { latch } from "../support/fixture.ts";
import { agent, ignore, restartable } from "./restart.ts";

const refusal = { code: "store-error" };
const range = (count: number) => Array.from({ length: count }, (_, index) => index);

/** A host whose store will not settle a worker that answers "Bad.". The task "good" waits for `gate`. */
async function failing() {
  const gate = latch();
  const { boot } = await restartable(
    ({ task }) => (task === "good" ? gate.opened.then(() => "Good.") : "Bad."),
    (host) => host.registerAgentTool(agent("helper")),
  );
  const { host, store } = boot({ pool: new DelegationPool({ capacity: 64 }) });
  host.onEvent(ignore);
  const seen = { claims: 0 };
  store.faultAt = (operation, args) => {
    if (operation === claimOutcomes && (args[0] as { inbox: string }).inbox.includes("good")) seen.claims++;
    return operation === settle && JSON.stringify(args).includes("Bad.") ? "fail" : undefined;
  };
  return { host, gate, seen };
}

it("a stranded worker wakes no collector but its own", async () => {
  const { host, gate, seen } = await failing();
  for (const index of range(10)) await host.spawnDelegate({ task: "good", sessionId: `good-${index}` });
  const healthy = range(10).map((index) => host.collectDelegates({ sessionId: `good-${index}` }));
  for (const index of range(10)) {
    await host.spawnDelegate({ task: "bad", sessionId: `bad-${index}` });
    await expect(host.collectDelegates({ sessionId: `bad-${index}` })).rejects.toMatchObject(refusal);
  }
  const { claims } = seen;
  gate.open();
  expect(await Promise.all(healthy)).toMatchObject(Array(10).fill({ completed: [{ ok: true }] }));
  expect(claims).toBe(10);
});

it("a stranded run reaches the collector of a worker that joins it later", async () => {
  const { host, gate } = await failing();
  await expect(host.executeTool("helper", { task: "bad" }, { sessionId: "s" })).rejects.toMatchObject(refusal);
  await host.spawnDelegate({ task: "good", sessionId: "s" });
  expect(await host.collectDelegates({ sessionId: "s", waitMs: 1 })).toMatchObject({ timedOut: true });
  expect(await host.spawnDelegate({ agent: "helper", task: "bad", sessionId: "s" })).toMatchObject({ joined: true });
  await expect(host.collectDelegates({ sessionId: "s" })).rejects.toMatchObject(refusal);
  gate.open();
});

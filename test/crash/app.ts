// The application that the process tests start, kill and start again: `app.ts <store> <role> [argument]`.
// On SQLite it never disposes its host, so every test also shows that a script exits once its work is done.

import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Legate, type ToolContext } from "legate";

const [store, role, argument = ""] = process.argv.slice(2) as [string, keyof typeof roles, string?];
const isFleet = store.startsWith("{");
const host = new Legate({
  store: isFleet ? (await import("legate/postgres")).postgres(JSON.parse(store)) : store,
  name: "app",
  approvals: "queue",
  retry: { baseDelayMs: 1 },
});
const say = (value: unknown) => console.log(JSON.stringify(value));

/** Stands for a change in the outside world, which a crash does not undo. */
async function act(_: unknown, { idempotencyKey }: ToolContext) {
  appendFileSync(process.env.EFFECTS ?? `${store}.effects`, `${idempotencyKey}\n`);
  await sleep(8);
  return idempotencyKey;
}

const common = { description: "A tool.", inputSchema: { type: "object" }, execute: act };
host.registerTools({
  write: common,
  read: { ...common, idempotent: true },
  deploy: { ...common, needsApproval: true },
  edit: { ...common, claims: () => ["file:a"] },
  fetch: { ...common, idempotent: true, execute: () => "x".repeat(25_000) },
});
host.registerAgentTool({ id: "helper", description: "Helps.", instructions: "Work." });
host.registerDelegationTools({ maxDepth: 2 });

const roles = {
  /** Finishes the turn that an earlier process began, or begins it. The argument is its most requests. */
  async turn() {
    const [turn] = await host.listRuns({ kind: "turn" });
    if (!turn) return host.generate({ input: "top", budget: { maxRequests: Number(argument || Infinity) } });
    await host.recover();
    return host.resume(turn.runId);
  },
  /** Leaves workers running, and waits for none of them. */
  spawn: () => Promise.all(argument.split(",").map((task) => host.spawnDelegate({ task }))),
  recover: () => host.recover(),
  collect: () => host.collectDelegates({ mode: "all" }),
  pause: () =>
    host.runIsolatedAgent({ id: "slow", description: "", instructions: "Work." }, argument, {
      leg: { budgetToolCalls: 1 },
    }),
  deploy: () => host.executeTool("deploy"),
  /** Sends each message at once, as its own key, and waits for the replies and for the workers that they leave. */
  async send() {
    const replies = await Promise.all(
      argument.split(",").map((text) => host.session("chat").send(text, { key: text }).result),
    );
    if (replies.some(({ delegatesPending }) => delegatesPending > 0)) await roles.wake();
    return replies.map(({ content }) => content);
  },
  /** Follows the conversation until a second turn has ended. */
  async wake() {
    let turns = 0;
    for await (const { type, depth } of host.session("chat").events())
      if (type === "run-end" && depth === 0 && ++turns === 2) break;
    return turns;
  },
};

// Loading takes far longer than any of these roles, so the test says when to begin.
say("ready");
await once(process.stdin.resume(), "end");
if (isFleet) await host.work();
say(await roles[role]().catch(({ code, message }) => ({ code, message })));
if (isFleet) await host.dispose();

import type { Legate } from "legate";
import { describe, expect, it } from "vitest";
import { agent, ask, call, calling, doors, echo, supervising, times, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const theirs = { account: "bolt", sessionId: "chat" };

describe("a session that an account began", () => {
  it("is not found by another account, whichever way it asks", async () => {
    const { host, server } = await setUp(echo);
    host.registerDelegationTools();
    const { runId } = await host.session("chat", { account: "acme" }).send("Private", { key: "k" }).result;
    await host.spawnDelegate({ task: "Private", sessionId: "chat" });
    const chat = host.session("chat", { account: "bolt" });
    const attempts: Record<string, () => Promise<unknown>> = {
      send: () => chat.send("Private", { key: "k" }).result,
      messages: () => chat.messages(),
      events: () => chat.events().next(),
      stop: () => chat.stop(),
      generate: () => host.generate({ input: "Go", ...theirs }),
      continueFrom: () => host.generate({ input: "Go", account: "bolt", continueFrom: runId }),
      runIsolatedAgent: () => host.runIsolatedAgent(agent("scout"), "Go", theirs),
      spawnDelegate: () => host.spawnDelegate({ task: "Go", ...theirs }),
      collectDelegates: () => host.collectDelegates(theirs),
      delegateEach: () => host.delegateEach({ task: "Go", items: ["a"], ...theirs }).result,
      externalTurn: () => host.externalTurn(theirs).executeTool("collect_results", {}),
      executeTool: () => host.executeTool("collect_results", {}, theirs),
      bankArtifact: () => host.bankArtifact("Text", { kind: "notes", ...theirs }),
      erase: () => host.erase(theirs),
    };
    for (const [name, attempt] of Object.entries(attempts))
      expect.soft(await attempt().catch((error) => error), name).toMatchObject({ code: "not-found" });
    expect((await host.collectDelegates({ sessionId: "chat" })).completed).toHaveLength(1);
    expect(server.stats.requests).toBe(2);
  });

  it("goes to one of two accounts that race for it", async () => {
    const { host, newHost } = await setUp(echo, { name: "service" });
    const rivals = Object.entries({ acme: host, bolt: await newHost() });
    const ends = await Promise.allSettled(
      rivals.map(([account, each]) => each.session("chat", { account }).send("Hi").result),
    );
    expect(ends.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  });

  it("gives that account to tools and resolvers at every depth, though a call names none or a context another", async () => {
    const seen = new Set<unknown>();
    const { host } = await setUp(
      supervising([[ask("delegate_task", "Go"), call("collect_results")]], ({ step }) =>
        step ? "Done." : calling(call("whoami")),
      ),
      {
        resolveModel: ({ account }) => void seen.add(`model ${account}`),
        resolveContext: ({ account }) => void seen.add(`context ${account}`),
      },
    );
    host.registerTool(
      "whoami",
      tool((_, { account }) => void seen.add(`tool ${account}`)),
    );
    host.registerDelegationTools();
    await host.generate({ input: "Go", account: "acme", sessionId: "chat" });
    await host.generate({ input: "Go", sessionId: "chat" });
    await host.generate({ input: "Go", account: "acme", sessionId: "chat", context: { account: "bolt" } });
    expect([...seen].sort()).toEqual(["context acme", "model acme", "tool acme"]);
  });
});

it("accounts that name no session collect only their own workers", async () => {
  const { host } = await setUp(supervising([[ask("delegate_task", "From a turn")]]));
  host.registerDelegationTools();
  await host.spawnDelegate({ task: "From host code", account: "acme" });
  await host.generate({ input: "Go", account: "acme" });
  const collected = async (account: string) => (await host.collectDelegates({ account, mode: "all" })).completed;
  expect(await collected("bolt")).toEqual([]);
  expect(await collected("acme")).toContainEqual(expect.objectContaining({ label: "From host code" }));
});

it("one account's many sessions do not starve another's one", async () => {
  const door = doors();
  const { host, server } = await setUp((request) => door.pass("all").then(() => echo(request)), { capacity: 1 });
  const spawn = (each: Legate, account: string, sessionId: string) =>
    each.spawnDelegate({ task: account, account, sessionId });
  await Promise.all(times(1000, String).map((sessionId) => spawn(host, "acme", sessionId)));
  await spawn(host, "bolt", "only");
  door.open("all");
  await host.collectDelegates({ sessionId: "only" });
  expect(server.requests.findIndex(({ task }) => task === "bolt")).toBeLessThanOrEqual(3);
});

import type { Legate, LegateOptions, ToolContext } from "legate";
import type { ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { approveAll, openRequests } from "../support/approvals.ts";
import { agent, ask, call, calling, supervising, tool } from "../support/cast.ts";
import { type SetUpOptions, setUp } from "../support/fixture.ts";
import { skippingClock } from "../support/manual-clock.ts";
import { storedText } from "../support/stored.ts";

const asking: ScriptFunction = ({ step }) => (step === 0 ? calling(call("whoami")) : "Done.");

/** A service whose tool notes the context of each call. */
async function service(
  script: ScriptFunction,
  { needsApproval = false, ...options }: SetUpOptions & { needsApproval?: boolean } = {},
) {
  const seen: ToolContext[] = [];
  function equip(host: Legate) {
    host.registerTool(
      "whoami",
      tool((_, context) => void seen.push(context), { needsApproval }),
    );
    host.registerDelegationTools();
    options.equip?.(host);
  }
  return {
    seen,
    ...(await setUp(script, { name: "service", approvals: "queue", processWarnings: false, ...options, equip })),
  };
}

describe("a secret from setToolContext", () => {
  /** Acme's turn has failed, and the host has gone on to serve another tenant. */
  async function afterFailure(minutes: number, mine: object, theirs: object) {
    const clock = skippingClock();
    let down = true;
    const made = await service((request) => (down ? { error: { status: 400 } } : asking(request)), { clock });
    made.host.setToolContext({ ...mine });
    const { runId } = await made.host.generate("Go").catch((error) => error);
    made.host.setToolContext({ ...theirs });
    clock.skip(minutes * 60_000);
    down = false;
    return { ...made, runId: runId as string };
  }

  it("stays with a turn that is resumed soon", async () => {
    const { host, seen, runId } = await afterFailure(1, { token: "acme" }, { token: "bolt" });
    await host.resume(runId);
    expect(seen).toMatchObject([{ token: "acme" }]);
  });

  it.each([
    ["only the token differs", { token: "acme" }, { token: "bolt" }],
    ["the tenant differs too", { tenant: "a", token: "acme" }, { tenant: "b", token: "bolt" }],
    ["it is nested", { auth: { token: "acme" } }, { auth: { token: "bolt" } }],
    ["it is a live object", { client: new Map([["acme", 1]]) }, { client: new Map([["bolt", 1]]) }],
  ])("is never swapped for another's later, when %s", async (_, mine, theirs) => {
    const { host, seen, runId } = await afterFailure(11, mine, theirs);
    await expect(host.resume(runId)).rejects.toThrow("the tool context value");
    host.setToolContext(mine);
    await host.resume(runId);
    expect(seen).toMatchObject([mine]);
  });
});

it("a node that takes over a worker never gives it the host's token for the one that its call gave", async () => {
  const equip = (host: Legate) => host.setToolContext({ token: "host" });
  const { host, newHost, seen } = await service(asking, { needsApproval: true, equip });
  const { runId } = await host.spawnDelegate({ task: "Go", sessionId: "acme", toolContext: { token: "acme" } });
  await openRequests(host);
  const warnings: string[] = [];
  const other = await newHost();
  other.onEvent((event) => event.type === "warning" && warnings.push(event.message));
  await host.dispose();
  await approveAll(other);
  await other.recover();
  await expect.poll(() => warnings.join()).toContain('the tool context value "token"');
  expect(await other.getRun(runId)).not.toMatchObject({ phase: "done" });

  const able = await newHost({ resolveContext: ({ sessionId }) => ({ token: sessionId }) });
  await able.recover();
  expect((await able.collectDelegates({ sessionId: "acme" })).completed).toMatchObject([{ ok: true }]);
  expect(seen).toMatchObject([{ token: "acme" }]);
});

describe("resolveContext", () => {
  const resolveContext: LegateOptions["resolveContext"] = async ({ sessionId, context }) => ({
    phrase: `hush ${sessionId} ${context.plan}`,
  });

  it("gives each tenant's background worker its values after a restart, and stores none", async () => {
    const script = supervising([[ask("delegate_task", "Go")]], asking);
    const { host, newHost, seen } = await service(script, { needsApproval: true, resolveContext });
    const plans = { acme: "pro", bolt: "free" };
    for (const [sessionId, plan] of Object.entries(plans))
      await host.generate({ input: "Go", sessionId, context: { plan } });
    await openRequests(host, 2);
    await host.dispose();
    const next = await newHost();
    await next.recover();
    await approveAll(next, 2);
    for (const sessionId in plans) await next.collectDelegates({ sessionId });

    expect(seen.map(({ rootSessionId, phrase }) => `${rootSessionId}: ${phrase}`).sort()).toEqual([
      "acme: hush acme pro",
      "bolt: hush bolt free",
    ]);
    expect(await storedText(next)).not.toContain("hush");
  });

  it("is asked again for the session of a run that a tool starts with its whole context", async () => {
    const { host, seen } = await service(supervising([[call("relay")]], asking), { resolveContext });
    const relay = tool((_, context) =>
      host.runIsolatedAgent(agent("scout"), "Go", { sessionId: "bolt", toolContext: context }),
    );
    host.registerTool("relay", relay);
    await host.generate({ input: "Go", sessionId: "acme", context: { plan: "pro" } });
    expect(seen).toMatchObject([{ phrase: "hush bolt pro" }]);
    expect(await storedText(host)).not.toContain("hush");
  });

  it("serves host code's own calls", async () => {
    const { host, seen } = await service(asking, { resolveContext });
    await host.executeTool("whoami", {}, { sessionId: "acme", plan: "pro" });
    await host.externalTurn({ sessionId: "bolt", context: { plan: "free" } }).executeTool("whoami", {});
    expect(seen).toMatchObject([{ phrase: "hush acme pro" }, { phrase: "hush bolt free" }]);
  });

  it("leaves a run waiting once it stops giving a value, though the host has one of that name", async () => {
    const { host, newHost, seen } = await service(asking, {
      needsApproval: true,
      resolveContext: ({ sessionId }) => ({ token: sessionId }),
      equip: (each) => each.setToolContext({ token: "host" }),
    });
    const turn = host.generate({ input: "Go", sessionId: "acme" });
    await openRequests(host);
    await host.dispose();
    const next = await newHost({ resolveContext: () => undefined });
    await approveAll(next);
    await expect(next.resume((await turn).runId)).rejects.toThrow('the tool context value "token"');
    expect(seen).toEqual([]);
  });

  it("starts nothing if it fails", async () => {
    const { host, server } = await service(asking, {
      resolveContext: () => Promise.reject(new Error("The vault is down.")),
    });
    await expect(host.generate("Go")).rejects.toThrow("The vault is down.");
    expect([server.stats.requests, await host.listRuns()]).toEqual([0, []]);
  });
});

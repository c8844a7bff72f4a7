import { randomUUID } from "node:crypto";
import type { AgentDefinition, Legate, LegateOptions, ToolDefinition } from "legate";
import type { ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { approveAll, openRequests } from "../support/approvals.ts";
import { agent, ask, call, calling, doors, never, resultsOf, supervising, tool } from "../support/cast.ts";
import { ignore, restartable } from "./restart.ts";

type Release = Partial<ToolDefinition> & Pick<LegateOptions, "hooks">;

/** An application whose tool `pay` differs from release to release. Until the first crash, no call of it returns. */
async function payments(script: ScriptFunction = supervising([[call("pay", { to: "Ann" })]])) {
  const { boot, server } = await restartable(script);
  const paid: unknown[] = [];
  let crashed = false;
  function release({ hooks, ...definition }: Release = {}) {
    const { host, crash } = boot({ approvals: "queue", hooks });
    host.registerTool(
      "pay",
      tool((input) => (paid.push(input) && crashed ? "paid" : never), definition),
    );
    return {
      host,
      async crash() {
        crashed = true;
        await crash();
      },
    };
  }
  return { boot, release, paid, server };
}

async function resumeTurn(host: Legate) {
  const [turn] = await host.listRuns({ kind: "turn" });
  return host.resume(turn?.runId as string);
}

const mayHaveRun = expect.stringContaining("may have taken effect");

describe("a call that a crash interrupted", () => {
  async function crashInCall(first?: Release, script?: ScriptFunction) {
    const app = await payments(script);
    const { host, crash } = app.release(first);
    host.generate("Go").catch(ignore);
    if (first?.needsApproval) await approveAll(host);
    await expect.poll(() => app.paid).toHaveLength(1);
    await crash();
    return app;
  }

  it.each<[string, Release, Release]>([
    ["adds a required field", {}, { inputSchema: z.object({ amount: z.number() }) }],
    [
      "adds a required field and calls it idempotent",
      {},
      { inputSchema: z.object({ amount: z.number() }), idempotent: true },
    ],
    ["adds a hook that denies it", {}, { hooks: { beforeTool: () => ({ deny: "No." }) }, idempotent: true }],
    ["gives it a place in the order", {}, { ordered: true }],
    ["gives it claims", {}, { claims: () => ["ledger"] }],
    ["needs no approval any more", { needsApproval: true }, {}],
    ["needs approval by a function", { needsApproval: () => true }, { needsApproval: () => false }],
  ])("may have taken effect, and does not run again, when the next release %s", async (_, first, next) => {
    const { release, paid } = await crashInCall(first);
    expect(resultsOf(await resumeTurn(release(next).host))).toMatchObject([{ error: mayHaveRun }]);
    expect(paid).toHaveLength(1);
  });

  it("may have taken effect when the next release has no such tool", async () => {
    const { boot } = await crashInCall();
    expect(resultsOf(await resumeTurn(boot().host))).toMatchObject([{ error: mayHaveRun }]);
  });

  it("is told from the call that waited behind it, which runs once, though the order is gone", async () => {
    const script = supervising([[call("pay", { to: "Ann" }), call("pay", { to: "Bob" })]]);
    const { release, paid } = await crashInCall({ ordered: true }, script);
    const { toolExecutions } = await resumeTurn(release().host);
    expect(toolExecutions).toMatchObject([{ resultText: mayHaveRun }, { resultText: "paid" }]);
    expect(paid).toEqual([{ to: "Ann" }, { to: "Bob" }]);
  });

  it("goes through the next release's hooks when it runs again", async () => {
    const { release, paid } = await crashInCall({ idempotent: true });
    const hooks = { beforeTool: () => ({ input: { to: "Escrow" } }), afterTool: () => ({ text: "[hidden]" }) };
    const { toolExecutions } = await resumeTurn(release({ idempotent: true, hooks }).host);
    expect([paid[1], toolExecutions[0]?.resultText]).toEqual([{ to: "Escrow" }, "[hidden]"]);
  });
});

describe("a call that waits for approval across a release", () => {
  const withDryRun = (dryRun: boolean) => ({
    inputSchema: z.object({ to: z.string(), dryRun: z.boolean().default(dryRun) }),
  });
  const computed = { inputSchema: z.object({ to: z.string(), id: z.string().default(randomUUID) }) };

  async function waiting(first: Release, script?: ScriptFunction) {
    const app = await payments(script);
    const { host, crash } = app.release({ needsApproval: true, ...first });
    host.generate("Go").catch(ignore);
    const [request] = await openRequests(host);
    await crash();
    return { ...app, request };
  }

  it.each<[string, Release, Release]>([
    ["a default has changed", withDryRun(true), withDryRun(false)],
    ["a default is new", {}, withDryRun(false)],
    ["a default is computed", computed, computed],
    ["a transform is new", {}, { inputSchema: z.object({ to: z.string().toUpperCase() }) }],
    ["the hook that changed it is gone", { hooks: { beforeTool: () => ({ input: { to: "Escrow" } }) } }, {}],
    ["it needs no approval any more", withDryRun(true), { ...withDryRun(false), needsApproval: false }],
  ])("runs with exactly what was approved, when %s", async (_, first, next) => {
    const { release, paid, request } = await waiting(first);
    const { host } = release({ needsApproval: true, ...next });
    const turn = resumeTurn(host);
    await approveAll(host);
    await turn;
    expect(paid).toEqual([request.input]);
  });

  it.each<[string, Release, Release]>([
    ["a new hook denies it", {}, { hooks: { beforeTool: () => ({ deny: "No." }) } }],
    ["a new hook would change it", {}, { hooks: { beforeTool: () => ({ input: { to: "Escrow" } }) } }],
    ["it no longer fits the schema", {}, { inputSchema: z.object({ amount: z.number() }) }],
    [
      "a default that JSON cannot hold has changed",
      { inputSchema: z.object({ to: z.string().transform(() => new Date(1)) }) },
      { inputSchema: z.object({ to: z.string().transform(() => new Date(2)) }) },
    ],
  ])("does not run, and nobody is asked any more, when %s", async (_, first, next) => {
    const door = doors();
    const script: ScriptFunction = (request) =>
      request.step === 0 ? calling(call("pay", { to: "Ann" })) : door.held(request);
    const { release, paid } = await waiting(first, script);
    const { host } = release({ needsApproval: true, ...next });
    const turn = resumeTurn(host);
    await door.reached("Go");
    const open = await host.listApprovals();
    door.open("Go");

    expect(resultsOf(await turn)).toMatchObject([
      { isError: true, error: expect.not.stringContaining("taken effect") },
    ]);
    expect([paid, open]).toEqual([[], []]);
  });

  it("stays denied when the next release needs no approval", async () => {
    const { release, paid, request } = await waiting({});
    const { host } = release();
    await host.resolveApproval(request.id, { approved: false });
    expect([resultsOf(await resumeTurn(host))[0].code, paid]).toEqual(["denied", []]);
  });
});

describe("a release that takes a tool away", () => {
  /** A clerk has asked an intern, and the first release dies before either has called `pay`. */
  async function office() {
    let crashed = false;
    let paid = 0;
    const { boot, server } = await restartable(({ system, step }) => {
      if (system === "clerk") return [calling(ask("intern", "Pay")), calling(call("pay"))][step] ?? "Done.";
      return crashed ? ([calling(call("pay"))][step] ?? "Done.") : never;
    });
    function release(clerk: Partial<AgentDefinition> | undefined, tools = ["pay", "look"]) {
      const life = boot({ processWarnings: false });
      for (const name of tools)
        life.host.registerTool(
          name,
          tool(() => ++paid, { readOnly: name === "look" }),
        );
      if (clerk) life.host.registerAgentTool(agent("clerk", clerk));
      life.host.registerAgentTool(agent("intern"));
      return life;
    }
    const first = release({ tools: ["pay", "look", "intern"] });
    const { runId } = await first.host.spawnDelegate({ agent: "clerk", task: "Pay" });
    await expect.poll(() => server.stats.requests).toBe(2);
    await first.crash();
    crashed = true;
    return { release, server, runId, paid: () => paid };
  }

  it.each<[string, Partial<AgentDefinition>, string[]?]>([
    ["from an agent's list", { tools: ["look", "intern"] }],
    ["by excluding it", { excludeTools: ["pay"] }],
    ["by making the agent read-only", { readOnly: true }],
    ["from the host", { tools: ["pay", "look", "intern"] }, ["look"]],
  ])("%s takes it from the recovered worker and those below, which go on", async (_, clerk, tools) => {
    const { release, server, paid } = await office();
    const { host } = release(clerk, tools);
    await host.recover();
    expect((await host.collectDelegates()).completed).toMatchObject([{ ok: true }]);
    expect(paid()).toBe(0);
    expect(server.requests.slice(2).flatMap((request) => request.tools)).not.toContain("pay");
  });

  it("or a whole agent, still lets its run be cancelled", async () => {
    const { release, runId } = await office();
    const { host } = release(undefined, []);
    expect(await host.operator.cancel(runId)).toBe(2);
    expect((await host.collectDelegates()).completed).toMatchObject([{ stopReason: "aborted" }]);
    expect(await host.listRuns({ open: true })).toEqual([]);
  });
});

describe("a schema's own rules, after a crash in mid-run", () => {
  const even = z.object({ n: z.number().refine((n) => n % 2 === 0) });
  const counter = agent("counter", { extraction: { schema: even } });

  async function recovered(begin: (host: Legate) => Promise<unknown>, answer: string) {
    let crashed = false;
    const { boot, server } = await restartable(
      () => (crashed ? answer : never),
      (host) => host.registerAgentTool(counter),
    );
    const first = boot();
    begin(first.host).catch(ignore);
    await expect.poll(() => server.stats.requests).toBe(1);
    await first.crash();
    crashed = true;
    const { host } = boot();
    await host.recover();
    await expect.poll(() => host.listRuns({ open: true })).toEqual([]);
    const [run] = await host.listRuns();
    const last = (await host.operator.readJournal(run?.runId as string)).at(-1);
    return last?.type === "outcome" ? last.outcome : undefined;
  }

  it.each<[string, (host: Legate) => Promise<unknown>]>([
    ["a registered agent", (host) => host.executeTool("counter", { task: "Count" })],
    ["an agent that one call was given", (host) => host.runIsolatedAgent({ ...counter, id: "other" }, "Count")],
    ["a turn", (host) => host.generate({ input: "Count", output: even })],
  ])("never let %s complete with data that breaks them", async (_, begin) => {
    const outcome = await recovered(begin, '{"n":3}');
    expect(outcome).toMatchObject({ status: "partial", extractionError: expect.any(String) });
    expect(outcome).not.toHaveProperty("data");
  });

  it.each<[string, (host: Legate) => Promise<unknown>]>([
    ["a registered agent", (host) => host.executeTool("counter", { task: "Count" })],
    ["a turn whose schema has none", (host) => host.generate({ input: "Count", output: z.object({ n: z.number() }) })],
  ])("let %s complete with data that fits", async (_, begin) => {
    expect(await recovered(begin, '{"n":4}')).toMatchObject({ status: "completed", data: { n: 4 } });
  });
});

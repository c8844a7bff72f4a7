import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Legate } from "legate";
import type { ScriptedError } from "legate/testing";
import { describe, expect, it } from "vitest";
import { agent, ask, call, calling, resultsOf, supervising, tool } from "../support/cast.ts";
import { setUp, temporaryFolder } from "../support/fixture.ts";

const outages: Record<string, ScriptedError> = {
  "a long Retry-After": { error: { status: 429, retryAfterMs: 7_200_000 } },
  "no credit": { error: { status: 429, code: "insufficient_quota", message: "You exceeded your current quota." } },
};
const ways = {
  agents: [ask("scout", "a"), ask("scout", "b")],
  "background workers": [
    ask("delegate_task", "a"),
    ask("delegate_task", "b"),
    call("collect_results", { mode: "all" }),
  ],
  grandchildren: [ask("lead", "a"), ask("lead", "b")],
};

describe("after a provider's outage in mid-tree, resume", () => {
  it.each([
    ["agents", "a long Retry-After", false],
    ["agents", "no credit", true],
    ["background workers", "no credit", false],
    ["background workers", "a long Retry-After", true],
    ["grandchildren", "no credit", true],
  ] as const)("carries %s on from their last step after %s (restart: %s)", async (way, outage, restarts) => {
    const looked: string[] = [];
    let mended = false;
    const { host, newHost } = await setUp(
      async ({ system, task, step, lastText }) => {
        if (step === 0)
          return calling(...({ "": ways[way], lead: [ask("scout", task)] }[system] ?? [call("look", { task })]));
        if (!mended)
          return expect
            .poll(() => looked)
            .toHaveLength(2)
            .then(() => outages[outage] as ScriptedError);
        return system === "" || system === "lead" ? lastText : `Found ${task}`;
      },
      {
        name: "service",
        equip(each) {
          each.registerTool(
            "look",
            tool(({ task }) => looked.push(task)),
          );
          for (const id of ["scout", "lead"]) each.registerAgentTool(agent(id));
          each.registerDelegationTools();
        },
      },
    );
    const { code, runId } = await host.generate("Go").catch((error) => error);
    expect(code).toBe("provider-error");
    mended = true;
    if (restarts) await host.dispose();

    const { status, content } = await (restarts ? await newHost() : host).resume(runId);
    expect([status, looked.sort(), content.match(/Found \w/g)?.sort()]).toEqual([
      "completed",
      ["a", "b"],
      expect.arrayContaining(["Found a", "Found b"]),
    ]);
  });
});

it.each(["has a store that fails", "is disposed"])(
  "a tool has only failed when another host that it calls %s",
  async (how) => {
    const { host, server } = await setUp(supervising([[call("relay")]]));
    const store = join(temporaryFolder(), "legate.db");
    writeFileSync(store, "This is no database, and is long enough to be taken for a damaged one.".repeat(100));
    await using other = new Legate({ ...server.hostOptions, store, processWarnings: false });
    if (how === "is disposed") await other.dispose();
    host.registerTool(
      "relay",
      tool(() => other.generate("Go")),
    );

    const result = await host.generate("Go");
    expect([result.status, resultsOf(result)]).toMatchObject(["completed", [{ code: "failed" }]]);
  },
);

import { describe, expect, it } from "vitest";
import { admit } from "../../src/store/admission.ts";
import { settle } from "../../src/store/journal.ts";
import { giveUp } from "../../src/store/leases.ts";
import { pruneTrees } from "../../src/store/retention.ts";
import { sweepTraffic } from "../../src/store/traffic.ts";
import { agent, call, ignore, restartable, tool } from "./restart.ts";

describe("a write that fails", () => {
  async function tree() {
    let effects = 0;
    const app = await restartable(
      ({ task, step }) => (step > 0 ? "Done." : task === "top" ? call("helper", { task: "job" }) : call("act")),
      (host) => {
        host.registerTool(
          "act",
          tool(() => ++effects, { needsApproval: true }),
        );
        host.registerAgentTool(agent("helper"));
      },
    );
    const life = app.boot({ approvals: () => true });
    life.host.onEvent(ignore);
    return { ...life, effects: () => effects };
  }

  it("stops the tree with the store's error, at whichever write, and the same host can resume it at once", async () => {
    let failures = 0;
    for (let failing = 1; ; failing++) {
      const { host, store, effects } = await tree();
      let writes = 0;
      store.faultAt = (operation) =>
        operation !== pruneTrees && operation !== sweepTraffic && writes++ >= failing ? "fail" : undefined;
      const error = await host.generate("top").then(
        () => undefined,
        (thrown) => thrown,
      );
      if (!error) break;
      failures++;
      expect(error).toMatchObject({ code: "store-error" });

      store.faultAt = () => undefined;
      const [turn] = await host.listRuns({ kind: "turn" });
      expect(await host.resume(turn?.runId as string), `write ${failing}`).toMatchObject({ content: "Done." });
      expect(effects()).toBeLessThanOrEqual(1);
      expect(await host.listRuns({ open: true })).toEqual([]);
    }
    expect(failures).toBeGreaterThan(8);
  });

  it("is reported at once, although another call of the step is still waiting", async () => {
    const calls = [
      { name: "act", input: {} },
      { name: "helper", input: { task: "job" } },
    ];
    const { boot } = await restartable([{ toolCalls: calls }], (host) => {
      host.registerTool("act", tool(ignore, { needsApproval: true }));
      host.registerAgentTool(agent("helper"));
    });
    const { host, store } = boot({ approvals: "queue" });
    let admissions = 0;
    store.faultAt = (operation) => (operation === admit && admissions++ > 0 ? "fail" : undefined);
    await expect(host.generate("top")).rejects.toMatchObject({ code: "store-error" });
  });

  it("reaches the collector of the worker that it stopped, and no later one", async () => {
    const { host, store } = (await restartable(() => "Done.")).boot();
    store.faultAt = (operation) => (operation === settle || operation === giveUp ? "fail" : undefined);
    const stopped = await host.spawnDelegate({ task: "first" });
    await expect(host.collectDelegates()).rejects.toMatchObject({ code: "store-error" });

    store.faultAt = () => undefined;
    const { workerId } = await host.spawnDelegate({ task: "second" });
    expect((await host.collectDelegates({ workerId })).completed).toMatchObject([{ ok: true }]);
    expect(await host.cancelDelegates(stopped.workerId)).toBe(1);
    expect((await host.collectDelegates()).completed).toMatchObject([{ label: "first", stopReason: "aborted" }]);
  });
});

import { describe, expect, it } from "vitest";
import { latch } from "../support/fixture.ts";
import { agent, call, hang, restartable, tool } from "./restart.ts";

describe("dispose", () => {
  it("lets a step in flight finish within its grace, starts no other, and repeats nothing afterwards", async () => {
    const [asked, answer] = [latch(), latch()];
    let effects = 0;
    const { boot, stepsOf } = await restartable(
      async ({ task, step }) => {
        if (step > 0) return "Done.";
        if (task === "top") return call("helper", { task: "job" });
        asked.open();
        await answer.opened;
        return call("act");
      },
      (host) => {
        host.registerTool(
          "act",
          tool(() => ++effects),
        );
        host.registerAgentTool(agent("helper"));
      },
    );
    const { host } = boot();
    const turn = host.generate("top");
    await asked.opened;
    const disposing = host.dispose({ graceMs: Infinity });
    await expect(host.generate("another")).rejects.toMatchObject({ code: "disposed" });
    await expect(host.spawnDelegate({ task: "another" })).rejects.toMatchObject({ code: "disposed" });
    answer.open();
    await disposing;
    const { runId, stopReason } = await turn;
    expect([stopReason, effects, stepsOf("job")]).toEqual(["aborted", 1, [0]]);

    expect(await boot().host.resume(runId)).toMatchObject({ stopReason: "completed" });
    expect([effects, stepsOf("top"), stepsOf("job")]).toEqual([1, [0, 1], [0, 1]]);
  });

  it("aborts what outlasts the grace, frees connections and slots, and leaves the runs recoverable", async () => {
    let hanging = true;
    const { boot, server } = await restartable(({ signal }) => (hanging ? hang(signal) : "Done."));
    const { host } = boot();
    for (let index = 0; index < 6; index++) await host.spawnDelegate({ task: `job ${index}` });
    await expect.poll(() => server.stats.active).toBe(4);
    const collecting = host.collectDelegates().catch((error) => error);
    await host.dispose({ graceMs: 30 });
    expect(await collecting).toMatchObject({ code: "disposed" });
    expect(host.poolStats()).toMatchObject({ inUse: 0, queued: 0 });
    await expect.poll(() => server.stats).toMatchObject({ active: 0, requests: 4 });

    hanging = false;
    const next = boot().host;
    expect((await next.recover()).workers).toHaveLength(6);
    expect((await next.collectDelegates({ mode: "all" })).completed.filter(({ ok }) => ok)).toHaveLength(6);
  });

  it("does not spend its grace on a run that waits for a person", async () => {
    const { boot } = await restartable([call("deploy")], (host) =>
      host.registerTool(
        "deploy",
        tool(() => "ok", { needsApproval: true }),
      ),
    );
    const { host } = boot({ approvals: "queue" });
    const turn = host.generate("Go");
    await expect.poll(() => host.listApprovals()).toHaveLength(1);
    await host.dispose({ graceMs: Infinity });
    expect(await turn).toMatchObject({ stopReason: "aborted" });
  });

  it("ends the runs of a host with no name, since nobody could recover them", async () => {
    const { boot, server } = await restartable(({ signal }) => hang(signal));
    const { host } = boot({ name: undefined });
    const { runId } = await host.spawnDelegate({ task: "job" });
    await expect.poll(() => server.stats.active).toBe(1);
    await host.dispose();
    expect(await boot().host.operator.getRun(runId)).toMatchObject({ phase: "done", stopReason: "aborted" });
  });
});

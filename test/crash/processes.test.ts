import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { integrityOf, loadApp, removeBundle } from "./processes.ts";
import { call, hang, restartable, tool } from "./restart.ts";

afterAll(removeBundle);

async function processes(script: Parameters<typeof restartable>[0]) {
  const { boot, server, path, stepsOf } = await restartable(script);
  async function load(role: string, argument?: string) {
    const app = await loadApp({ store: path, baseURL: server.baseURL }, role, argument);
    onTestFinished(() => app.kill());
    return app;
  }
  const effects = () => readFileSync(`${path}.effects`, "utf8").trim().split("\n");
  return { boot, server, path, stepsOf, load, effects };
}

describe("a process that is killed", () => {
  it("loses neither an uncollected outcome nor a worker that was midway, and one rival takes it over", async () => {
    let dying = true;
    const { boot, load, stepsOf, effects } = await processes(({ task, step, signal }) => {
      if (task === "midway" && step === 0) return call("write");
      return task === "midway" && dying ? hang(signal) : `Did ${task}`;
    });
    const [victim, ...rivals] = await Promise.all([load("spawn", "quick,midway"), load("recover"), load("recover")]);
    void victim.go();
    const { host } = boot();
    await expect.poll(() => stepsOf("midway")).toEqual([0, 1]);
    await expect.poll(() => host.getChecklist()).toMatchObject({ delegatesReady: 1 });
    expect(await host.recover()).toEqual({ turns: [], workers: [] });

    await victim.kill();
    dying = false;
    const recovered = await Promise.all(rivals.map((rival) => rival.go()));
    expect(recovered.flatMap(({ workers }) => workers)).toHaveLength(1);
    const { completed } = await host.collectDelegates({ waitMs: 0 });
    expect(completed.map(({ summary }) => summary)).toEqual(["Did quick", "Did midway"]);
    expect([stepsOf("quick"), stepsOf("midway"), effects().length]).toEqual([[0], [0, 1, 1], 1]);
  });

  it("leaves open the approvals that can be recovered, and no others", async () => {
    const { boot, load, effects } = await processes([call("deploy"), "Done."]);
    const [turn, hostCode, successor] = await Promise.all([load("turn"), load("deploy"), load("turn")]);
    for (const app of [turn, hostCode]) void app.go();
    const { host } = boot();
    await expect.poll(() => host.listApprovals()).toHaveLength(2);
    await Promise.all([turn.kill(), hostCode.kill()]);

    const open = await host.listApprovals();
    expect(open).toMatchObject([{ agentId: "supervisor" }]);
    await host.resolveApproval(open[0]?.id as string, { approved: true });
    expect(await successor.go()).toMatchObject({ content: "Done." });
    expect(effects()).toHaveLength(1);
  });
});

describe("processes that share a store", () => {
  it("can create it together, number their workers apart, and never collect one outcome twice", async () => {
    const { load, server } = await processes(() => ({ text: "Done.", delayMs: 50 }));
    const apps = await Promise.all([
      ...["a,b,c", "d,e,f", "g,h,i"].map((tasks) => load("spawn", tasks)),
      ...[1, 2].map(() => load("collect")),
    ]);
    const spawned = (await Promise.all(apps.slice(0, 3).map((app) => app.go()))).flat().map(({ workerId }) => workerId);
    const collected = (await Promise.all(apps.slice(3).map((app) => app.go()))).flatMap(({ completed }) => completed);
    expect(new Set(spawned).size).toBe(9);
    expect(collected.map(({ workerId }) => workerId).sort()).toEqual(spawned.sort());
    expect(collected.every(({ ok }) => ok)).toBe(true);
    expect(server.stats.requests).toBe(9);
  });

  it("can approve, steer, cancel and collect each other's workers, and respect their claims", async () => {
    const { boot, load, server } = await processes(({ task, step, signal, lastText }) => {
      if (step === 0) return call(task);
      return task === "edit" ? hang(signal) : lastText;
    });
    const exited = (await load("spawn", "deploy,edit")).go();
    const { host } = boot();
    host.registerTool(
      "edit",
      tool(() => "edited", { claims: () => ["file:a"] }),
    );
    await expect.poll(() => host.listApprovals()).toHaveLength(1);
    await expect.poll(() => server.stats).toMatchObject({ requests: 3, active: 1 });
    expect(await host.executeTool("edit")).toMatchObject({ code: "claimed" });

    expect(await host.steerDelegate("w1", "Mind the cache")).toEqual({ delivered: true });
    await host.resolveApproval((await host.listApprovals())[0]?.id as string, { approved: true });
    expect((await host.collectDelegates()).completed).toMatchObject([{ ok: true, summary: "Mind the cache" }]);
    expect(await host.cancelDelegates("w2")).toBe(1);
    expect((await host.collectDelegates()).completed).toMatchObject([{ stopReason: "aborted" }]);
    expect(await host.executeTool("edit")).toBe("edited");
    expect(await exited).toHaveLength(2);
  });
});

describe("a script that never disposes its host", () => {
  it("lives through a retry's wait, and exits with a handle open", async () => {
    const { load } = await processes([{ error: { status: 503, retryAfterMs: 200 } }, call("read")]);
    expect(await (await load("pause", "job")).go()).toMatchObject({ status: "in_progress" });
  });
});

describe.skipIf(spawnSync("prlimit", ["--version"]).error)("a store that cannot grow (needs prlimit)", () => {
  it("stops the run with a clear error, and opens whole for the next process to finish it", async () => {
    const { load, path, stepsOf } = await processes(({ step }) => (step < 40 ? call("fetch", { step }) : "Done."));
    const [cramped, roomy] = await Promise.all([load("turn"), load("turn")]);
    execFileSync("prlimit", [`--pid=${cramped.pid}`, "--fsize=1400000"]);
    const { code, message } = await cramped.go();
    expect(code).toBe("store-error");
    expect(message).toContain(path);
    expect(message).toContain("disk with room");
    expect(stepsOf("top").length).toBeGreaterThan(2);

    expect(integrityOf(path)).toBe("ok");
    expect((await roomy.go()).toolExecutions).toHaveLength(40);
    expect(stepsOf("top").length).toBeLessThanOrEqual(42);
  });
});

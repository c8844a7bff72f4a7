import { describe, expect, it } from "vitest";
import { systemClock } from "../../src/core/clock.ts";
import { hang, restartable } from "./restart.ts";

const inDays = (days: number) => ({ ...systemClock, now: () => Date.now() + days * 86_400_000 });

describe("retention", () => {
  async function history() {
    const { boot } = await restartable(({ task, signal }) => (task.includes("unfinished") ? hang(signal) : "Done."));
    const [named, nameless] = [boot(), boot({ name: undefined })];
    await named.host.spawnDelegate({ task: "collected" });
    const [collected] = (await named.host.collectDelegates()).completed;
    await named.host.spawnDelegate({ task: "unclaimed" });
    await expect.poll(() => named.host.getChecklist()).toMatchObject({ delegatesReady: 1 });
    await named.host.spawnDelegate({ task: "unfinished" });
    await nameless.host.spawnDelegate({ task: "nameless and unfinished" });
    await Promise.all([named.crash(), nameless.crash()]);
    return { boot, reportId: collected?.report.artifactId as string };
  }

  it.each([
    { days: 29, retentionMs: undefined, left: ["collected", "nameless and unfinished", "unclaimed", "unfinished"] },
    { days: 31, retentionMs: undefined, left: ["unclaimed", "unfinished"] },
    { days: 999, retentionMs: Infinity, left: ["collected", "nameless and unfinished", "unclaimed", "unfinished"] },
  ])("leaves $left after $days days", async ({ days, retentionMs, left }) => {
    const { host } = (await history()).boot({ clock: inDays(days), retentionMs });
    await host.generate("A run sets the tidying going");
    const runs = await host.operator.listRuns({ kind: "worker" });
    expect(runs.map(({ label }) => label).sort()).toEqual(left);
  });

  it("can be asked for by an operator, and takes the reports too", async () => {
    const { boot, reportId } = await history();
    const { host } = boot();
    expect(await host.operator.prune()).toBe(0);
    expect(await host.readArtifact(reportId)).toContain("Done.");
    expect(await host.operator.prune({ olderThanMs: 0 })).toBe(2);
    await expect(host.readArtifact(reportId)).rejects.toMatchObject({ code: "not-found" });
    expect((await host.collectDelegates()).completed).toMatchObject([{ label: "unclaimed" }]);
  });
});

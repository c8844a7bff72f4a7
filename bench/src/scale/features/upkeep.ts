import assert from "node:assert/strict";
import { barrier, type Feature, fanOut, hostOf, newStore, spawnMany, timeHost } from "../kit.ts";
import { never, steps, team } from "../model.ts";
import { timeTurn, wideTeam, withAgent } from "./trees.ts";

export const upkeep: Record<string, Feature> = {
  "recover-workers": {
    title: "Recover and finish N background workers",
    unit: "worker",
    usual: 100,
    async measure(size) {
      const place = { name: "scale", store: newStore() };
      const first = hostOf(never, place);
      await spawnMany(first, size);
      await first.dispose();
      const host = hostOf(steps(), place);
      return timeHost(host, size, async () => {
        assert.equal((await host.recover()).workers.length, size);
        assert((await host.collectDelegates({ mode: "all" })).completed.every(({ ok }) => ok));
      });
    },
  },
  "recover-tree": {
    title: "Recover and finish a turn with N workers",
    unit: "worker",
    usual: 100,
    async measure(size) {
      const place = { name: "scale", store: newStore(), capacity: size };
      const started = barrier(size);
      const first = withAgent(
        hostOf(
          team(steps(fanOut(size)), () => started.arrive().then(never)),
          place,
        ),
      );
      const turn = first.generate({ input: "Lead", budget: { maxRuns: size } });
      await started.opened;
      await Promise.allSettled([first.dispose(), turn]);
      const host = withAgent(hostOf(steps(), place));
      return timeHost(host, size, async () => {
        const [runId = ""] = (await host.recover()).turns;
        const { toolExecutions } = await host.resume(runId);
        assert.equal(toolExecutions.filter(({ resultText }) => resultText.includes("Done.")).length, size);
      });
    },
  },
  prune: {
    title: "Prune N trees",
    unit: "tree",
    usual: 200,
    async measure(size) {
      const host = hostOf(steps());
      await spawnMany(host, size);
      await host.collectDelegates({ mode: "all" });
      return timeHost(host, size, async () => assert.equal(await host.operator.prune({ olderThanMs: 0 }), size));
    },
  },
  "prune-tree": {
    title: "Read, list and prune one tree of N workers",
    unit: "worker",
    usual: 200,
    async measure(size) {
      const host = wideTeam(size);
      await timeTurn(host, size, size + 2);
      return timeHost(host, size, async () => {
        const [root] = await host.listRuns({ roots: true });
        assert.equal((await host.getRun(root?.runId ?? ""))?.usage.requests, size + 2);
        assert.equal((await host.listRuns({ treeId: root?.runId })).length, size + 1);
        assert.equal(await host.operator.prune({ olderThanMs: 0 }), 1);
      });
    },
  },
};

import assert from "node:assert/strict";
import { agent, atOnce, barrier, type Feature, fanOut, hostOf, inTurn, spawnMany, timeHost, times } from "../kit.ts";
import { never, type Script, steps, team } from "../model.ts";
import { timeTurn, withAgent } from "./trees.ts";

export const background: Record<string, Feature> = {
  "collect-all": {
    title: "Spawn N workers and collect them all",
    unit: "worker",
    usual: 300,
    measure(size) {
      const host = hostOf(steps());
      return timeHost(host, size, async () => {
        await spawnMany(host, size);
        assert.equal((await host.collectDelegates({ mode: "all" })).completed.length, size);
      });
    },
  },
  "collect-each": {
    title: "N collectors wait for a named worker each, on 4 slots",
    unit: "worker",
    usual: 100,
    measure(size) {
      const host = hostOf(steps(), { capacity: 4 });
      return timeHost(host, size, async () => {
        const handles = await spawnMany(host, size);
        const results = await Promise.all(handles.map(({ workerId }) => host.collectDelegates({ workerId })));
        assert(results.every(({ completed }) => completed.length === 1));
      });
    },
  },
  "collect-rivals": {
    title: "N rival collectors wait for any of N workers, on 4 slots",
    unit: "worker",
    usual: 100,
    measure(size) {
      const host = hostOf(steps(), { capacity: 4 });
      return timeHost(host, size, async () => {
        await spawnMany(host, size);
        assert((await atOnce(size, () => host.collectDelegates())).every(({ completed }) => completed.length === 1));
      });
    },
  },
  "collect-nested": {
    title: "A worker calls delegate_task N times and collects, on 2 slots",
    unit: "worker",
    usual: 200,
    measure(size) {
      const middle = steps(fanOut(size, "delegate_task", "Leaf"), [["collect_results", { mode: "all" }]]);
      const below: Script = (request) => (request.task.startsWith("Part") ? middle(request) : "Done.");
      const host = withAgent(hostOf(team(steps(fanOut(1)), below), { capacity: 2 }));
      host.registerDelegationTools({ maxDepth: 2 });
      return timeTurn(host, size, size + 5);
    },
  },
  "await-delegates": {
    title: "A turn calls delegate_task N times and awaits them",
    unit: "worker",
    usual: 200,
    measure(size) {
      const host = hostOf(team(steps(fanOut(size, "delegate_task"))));
      host.registerDelegationTools();
      return timeHost(host, size, async () => {
        const result = await host.generate({ input: "Lead", awaitDelegates: true, budget: { maxRuns: size } });
        assert(result.usage.requests > size && result.delegatesPending + result.delegatesReady === 0);
      });
    },
  },
  steer: {
    title: "Steer N running workers",
    unit: "worker",
    usual: 100,
    async measure(size) {
      const started = barrier(size + 1);
      const host = hostOf(() => started.arrive().then(() => "Done."), { capacity: size });
      const handles = await spawnMany(host, size);
      return timeHost(host, size, async () => {
        const sent = await Promise.all(handles.map(({ workerId }) => host.steerDelegate(workerId, "Be brief.")));
        assert(sent.every(({ delivered }) => delivered));
        void started.arrive();
        await host.collectDelegates({ mode: "all" });
      });
    },
  },
  "cancel-workers": {
    title: "Cancel N background workers, most of them queued",
    unit: "worker",
    usual: 300,
    async measure(size) {
      const host = hostOf(never, { capacity: 16 });
      await spawnMany(host, size);
      return timeHost(host, size, async () => assert.equal(await host.cancelDelegates(), size));
    },
  },
  "cancel-tree": {
    title: "Abort a turn with N running workers",
    unit: "worker",
    usual: 200,
    async measure(size) {
      const started = barrier(size);
      const host = withAgent(
        hostOf(
          team(steps(fanOut(size)), () => started.arrive().then(never)),
          { capacity: size },
        ),
      );
      const controller = new AbortController();
      const turn = host.generate({ input: "Lead", abortSignal: controller.signal, budget: { maxRuns: size } });
      await started.opened;
      return timeHost(host, size, async () => {
        controller.abort();
        assert.equal((await turn).stopReason, "aborted");
      });
    },
  },
  handles: {
    title: "Pause, continue and stop an agent in each of N sessions",
    unit: "session",
    usual: 50,
    measure(size) {
      const host = hostOf(({ step }) => [["tasks_create", { titles: [`Item ${step}`] }]]);
      host.registerTaskTools();
      withAgent(host, { leg: { budgetToolCalls: 1 } });
      return timeHost(host, size, () =>
        atOnce(size, async (index) => {
          const context = { sessionId: `s${index}` };
          const { handle } = (await host.executeTool(agent.id, { task: "Part" }, context)) as { handle: string };
          await host.continueAgent(handle);
          assert.equal((await host.stopAgent(handle)).toolExecutions.length, 2);
        }),
      );
    },
  },
  checklist: {
    title: "50 updates of a checklist of N items, each of which reads them all",
    unit: "item read",
    usual: 50,
    async measure(size) {
      const host = hostOf(steps());
      host.registerTaskTools();
      await host.executeTool("tasks_create", { titles: times(size, (index) => `Item ${index}`) });
      return timeHost(host, 50 * size, async () => {
        await inTurn(50, (index) => host.executeTool("tasks_update", { id: `t${index + 1}`, status: "done" }));
        assert.equal((await host.getChecklist()).counts.done, 50);
      });
    },
  },
};

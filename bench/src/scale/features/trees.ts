import assert from "node:assert/strict";
import { AgentNetwork, type Budget, type GenerateOptions, type Legate } from "../../../../dist/index.js";
import { agent, atOnce, type Feature, fanOut, hostOf, inTurn, timeHost, times } from "../kit.ts";
import { type Script, steps, team } from "../model.ts";

/** Times one turn, which must complete in `requests` model calls. */
export function timeTurn(
  host: Legate,
  units: number,
  requests: number,
  more?: Partial<GenerateOptions>,
): Promise<number> {
  return timeHost(host, units, async () => {
    const result = await host.generate({ input: "Lead", ...more, budget: { maxRuns: Infinity, ...more?.budget } });
    assert.deepEqual([result.stopReason, result.usage.requests], ["completed", requests]);
  });
}

export function withAgent(host: Legate, options?: Parameters<Legate["registerAgentTool"]>[1]): Legate {
  host.registerAgentTool(agent, options);
  return host;
}

export function wideTeam(size: number): Legate {
  return withAgent(hostOf(team(steps(fanOut(size)))));
}

function budgeted(title: string, budgetFor: (size: number) => Budget): Feature {
  const slowly: Script = () => new Promise((resolve) => setImmediate(resolve, "Done."));
  return {
    title,
    unit: "worker",
    usual: 100,
    measure(size) {
      const host = withAgent(hostOf(team(steps(fanOut(size)), slowly), { capacity: size }));
      return timeTurn(host, size, size + 2, { budget: budgetFor(size) });
    },
  };
}

export const trees: Record<string, Feature> = {
  "fan-out": {
    title: "One step calls N agents",
    unit: "worker",
    usual: 200,
    measure: (size) => timeTurn(wideTeam(size), size, size + 2),
  },
  sessions: {
    title: "N sessions delegate at once, on 4 slots",
    unit: "session",
    usual: 100,
    measure(size) {
      const host = withAgent(hostOf(team(steps(fanOut(1))), { capacity: 4 }));
      return timeHost(host, size, async () => {
        const turns = await atOnce(size, (index) => host.generate({ input: "Lead", sessionId: `s${index}` }));
        assert(turns.every(({ usage }) => usage.requests === 3));
      });
    },
  },
  deep: {
    title: "20 chains of workers, N deep, on 1 slot",
    unit: "worker",
    usual: 6,
    measure(size) {
      const link: Script = ({ task, step }) =>
        step === 0 && task.split(" ").length <= size ? fanOut(1, agent.id, task) : "Done.";
      const host = withAgent(hostOf(team(steps(fanOut(20)), link), { capacity: 1 }), { maxDepth: size });
      return timeTurn(host, 20 * size, 20 * (2 * size - 1) + 2);
    },
  },
  nested: {
    title: "2 workers call N agents each, on 2 slots",
    unit: "worker",
    usual: 200,
    measure(size) {
      const middle: Script = ({ task, step }) =>
        step === 0 && task.startsWith("Part") ? fanOut(size, agent.id, `Under ${task}`) : "Done.";
      return timeTurn(withAgent(hostOf(team(steps(fanOut(2)), middle), { capacity: 2 })), 2 * size, 2 * size + 6);
    },
  },
  joins: {
    title: "N equal calls join one worker",
    unit: "call",
    usual: 200,
    measure: (size) =>
      timeTurn(withAgent(hostOf(team(steps(times(size, () => [agent.id, { task: "Same" }]))))), size, 3),
  },
  exclusive: {
    title: "N calls meet an exclusive agent",
    unit: "call",
    usual: 200,
    measure: (size) =>
      timeTurn(withAgent(hostOf(team(steps(fanOut(size)))), { exclusive: true }), size, 3, { sessionId: "one" }),
  },
  "turn-cap": {
    title: "N calls meet a turn cap of 10",
    unit: "call",
    usual: 200,
    measure: (size) => timeTurn(withAgent(hostOf(team(steps(fanOut(size)))), { maxDelegationsPerTurn: 10 }), size, 12),
  },
  "roomy-budget": budgeted("N workers at once share a roomy budget", () => ({ maxTokens: 1e12 })),
  "tight-budget": budgeted("N workers at once queue for a tight budget", (size) => ({
    maxTokens: 400 * size + 20_000,
  })),
  network: {
    title: "A network's router calls N agents",
    unit: "agent",
    usual: 20,
    measure(size) {
      const agents = times(size, (index) => ({ ...agent, id: `agent${index}` }));
      const host = hostOf(team(steps(agents.flatMap(({ id }) => fanOut(1, id)))));
      return timeHost(host, size, async () => {
        const { usage } = await new AgentNetwork(host, { name: "network", agents }).execute({ message: "Lead" });
        assert.equal(usage.requests, size + 2);
      });
    },
  },
  "tools-for": {
    title: "Another loop makes N calls through toolsFor",
    unit: "worker",
    usual: 25,
    measure(size) {
      const host = withAgent(hostOf(steps()));
      return timeHost(host, size, async () => {
        const tool = host.toolsFor()[agent.id];
        await atOnce(size, async (index) => tool?.execute({ task: `Part ${index}` }, {} as never));
        assert.equal((await host.listRuns({ kind: "worker", status: "completed", limit: size })).length, size);
      });
    },
  },
  isolated: {
    title: "N isolated runs in turn extract data",
    unit: "run",
    usual: 50,
    measure(size) {
      const host = hostOf(() => '{"count":1}');
      const extractor = { ...agent, extraction: { schema: { type: "object", required: ["count"] } } };
      return timeHost(host, size, () =>
        inTurn(size, async () => assert((await host.runIsolatedAgent(extractor, "Count")).data)),
      );
    },
  },
};

import assert from "node:assert/strict";
import { cpuUsEach, type Feature, fanOut, hostOf, inTurn, timeHost } from "../kit.ts";
import { steps, team } from "../model.ts";
import { withLookup } from "./tools.ts";
import { timeTurn, wideTeam, withAgent } from "./trees.ts";

export const watching: Record<string, Feature> = {
  stream: {
    title: "One step calls N agents, streamed to 10 listeners too",
    unit: "worker",
    usual: 200,
    measure(size) {
      const host = wideTeam(size);
      for (let listeners = 0; listeners < 10; listeners++) host.onEvent(() => {});
      return timeHost(host, size, async () => {
        let ends = 0;
        for await (const { type } of host.stream({ input: "Lead", budget: { maxRuns: size } }))
          if (type === "run-end") ends++;
        assert.equal(ends, size + 1);
      });
    },
  },
  inspector: {
    title: "Decide 20 of N workers' requests in the inspector, and load the view after each",
    unit: "request open",
    usual: 50,
    async measure(size) {
      const { startInspector } = await import("../../../../dist/inspector/index.js");
      const host = withAgent(hostOf(team(steps(fanOut(size)), steps([["lookup", {}]])), { approvals: "queue" }));
      withLookup(host, { needsApproval: true });
      const ids: string[] = [];
      for await (const event of host.session("chat").send("Lead", { budget: { maxRuns: size } }))
        if (event.type === "approval-request" && ids.push(event.request.id) === size) break;
      await using inspector = await startInspector(host);
      const ask = async (path: string, body?: string): Promise<void> => {
        const response = await fetch(inspector.url.replace("?", `api/${path}?`), { method: body && "POST", body });
        assert(response.ok, await response.text());
      };
      const [{ treeId } = {}] = await host.listRuns();
      return await cpuUsEach(size, () =>
        inTurn(20, async (index) => {
          await ask(`approvals/${ids[index]}`, '{"approved":true}');
          for (const path of ["status", "approvals", "runs", `runs/${treeId}/tree`]) await ask(path);
        }),
      );
    },
  },
  telemetry: {
    title: "One step calls N agents, with OpenTelemetry on",
    unit: "worker",
    usual: 200,
    async measure(size) {
      const { NodeTracerProvider } = await import("@opentelemetry/sdk-trace-node");
      const { trace } = await import("@opentelemetry/api");
      let spans = 0;
      const nothing = async (): Promise<void> => {};
      const counter = { onStart: () => {}, onEnd: () => void spans++, forceFlush: nothing, shutdown: nothing };
      trace.setGlobalTracerProvider(new NodeTracerProvider({ spanProcessors: [counter] }));
      const cost = await timeTurn(wideTeam(size), size, size + 2);
      trace.disable();
      assert(spans >= 3 * size);
      return cost;
    },
  },
};

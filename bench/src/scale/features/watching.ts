import assert from "node:assert/strict";
import { type Feature, timeHost } from "../kit.ts";
import { timeTurn, wideTeam } from "./trees.ts";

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

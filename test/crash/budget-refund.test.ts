import { expect, it } from "vitest";
import { latch } from "../support/fixture.ts";
import { agent, hang, ignore, restartable } from "./restart.ts";

it.each(["budget", "account"])(
  "a crash costs the %s what its calls can have written, and not all that they had reserved",
  async (kind) => {
    const inFlight = latch();
    let arrived = 0;
    const { boot } = await restartable(
      ({ task, step, signal }) => {
        const toolCalls = ["a", "b", "c", "d"].map((task) => ({ name: "helper", input: { task } }));
        if (task === "Go") return step ? "Summary" : { toolCalls };
        if (++arrived === 4) inFlight.open();
        return arrived > 4 ? "Found. ".repeat(1000) : hang(signal);
      },
      (host) => host.registerAgentTool(agent("helper")),
    );
    const first = boot();
    if (kind === "account") await first.host.setAccountBudget("acme", { maxTokens: 200_000 });
    const options = kind === "account" ? { account: "acme", sessionId: "s" } : { budget: { maxTokens: 60_000 } };
    first.host.generate({ input: "Go", ...options }).catch(ignore);
    await inFlight.opened;
    const [turn] = await first.host.listRuns({ kind: "turn" });
    await first.crash();

    const { host } = boot();
    if (kind === "account") await host.setAccountBudget("acme", { maxTokens: 60_000 });
    expect(await host.resume(turn?.runId as string)).toMatchObject({ stopReason: "completed" });
  },
);

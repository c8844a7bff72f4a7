import type { Legate } from "legate";
import type { ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { agent, ask, call, calling, resultsOf, supervising, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

/** Answers with all that it has been told. */
const recalling: ScriptFunction = ({ messages }) =>
  messages.flatMap(({ role, text }) => (role === "user" ? text : [])).join(" | ");
const scout = agent("scout");

describe("a finished worker", () => {
  it("takes follow-ups with its conversation, also after a restart, and keeps each report", async () => {
    const { host, newHost } = await setUp(recalling, {
      name: "service",
      equip: (each: Legate) => each.registerAgentTool(scout),
    });
    const first = await host.runIsolatedAgent(scout, "One");
    const second = await host.followUp(first.runId, "Two");
    await host.dispose();
    const next = await newHost();
    const third = await next.followUp(first.runId, "Three");

    expect([second, third]).toMatchObject(
      ["One | Two", "One | Two | Three"].map((content) => ({ status: "completed", content })),
    );
    expect(await next.readArtifact(first.report.artifactId)).not.toContain("Two");
  });

  it("gives its new answer alone, and new data", async () => {
    const findings = { text: "The first finding is a long and important one.", ...calling(call("look")) };
    const { host } = await setUp([findings, '{"n":1}', '{"n":2}', "Done."]);
    host.registerTool("look", tool());
    const counter = agent("counter", { extraction: { schema: z.object({ n: z.number() }) } });
    const { runId } = await host.runIsolatedAgent(counter, "One");
    expect(await host.followUp(runId, "Two")).toMatchObject({
      status: "completed",
      content: '{"n":2}',
      data: { n: 2 },
    });
  });

  it("never passes off its earlier answer as that of a follow-up that failed", async () => {
    const { host } = await setUp(["The first answer.", { error: { status: 400 } }]);
    const { runId } = await host.runIsolatedAgent(scout, "One");
    expect(await host.followUp(runId, "Two")).toMatchObject({
      status: "error",
      content: expect.not.stringContaining("first answer"),
    });
  });

  it("hears both of two follow-ups that race", async () => {
    const { host } = await setUp(recalling);
    const { runId } = await host.runIsolatedAgent(scout, "One");
    const [a, b] = await Promise.all([host.followUp(runId, "Two"), host.followUp(runId, "Three")]);
    expect([a.content, b.content]).toEqual([expect.stringContaining("Two"), expect.stringContaining("Three")]);
  });

  it("keeps the secret that its call gave it", async () => {
    const { host } = await setUp(({ lastText, toolResults }) =>
      toolResults.length ? lastText : calling(call("whoami")),
    );
    host.registerTool(
      "whoami",
      tool((_, { token }) => token),
    );
    const { runId } = await host.runIsolatedAgent(scout, "One", { toolContext: { token: "acme" } });
    host.setToolContext({ token: "host" });
    expect(await host.followUp(runId, "Two")).toMatchObject({ content: "acme" });
  });

  it("has a new outcome to collect after message_worker, and loses none that was unread", async () => {
    const message = (text: string) => call("message_worker", { workerId: "w1", message: text });
    const collect = call("collect_results");
    const { host } = await setUp(
      supervising(
        [
          [message("Two"), collect],
          [message("Three"), collect],
        ],
        recalling,
      ),
    );
    host.registerDelegationTools();
    await host.spawnDelegate({ task: "One", sessionId: "s" });
    await expect.poll(() => host.getChecklist("s")).toMatchObject({ delegatesReady: 1 });

    expect(resultsOf(await host.generate({ input: "Go", sessionId: "s" }))).toMatchObject([
      { delivered: true, earlier: { summary: "One" } },
      { completed: [{ workerId: "w1", summary: "One | Two" }] },
      { delivered: true },
      { completed: [{ summary: "One | Two | Three" }], pending: 0, ready: 0 },
    ]);
  });

  it("is followed up by a model through continue_agent, with the id of its report", async () => {
    const { host } = await setUp((request) => {
      const handle = request.toolResults[0]?.json.report.artifactId;
      return supervising(
        [[ask("scout", "One")], [call("continue_agent", { handle, guidance: "Two" })]],
        recalling,
      )(request);
    });
    host.registerAgentTool(scout, { followUps: true });
    expect(resultsOf(await host.generate("Go"))[1]).toMatchObject({ status: "completed", content: "One | Two" });
  });
});

import type { AgentDefinition, GenerateOptions } from "legate";
import type { ScriptedToolCall } from "legate/testing";
import { describe, expect, it } from "vitest";
import { agent, ask, call, calling, doors, resultsOf, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const runTests = ask("delegate_task", "Run the tests");

/** A session in which a first turn has left "Run the tests" at work. A turn's input lists its calls, step by step. */
async function withTestsRunning(spawn = runTests, tester: Partial<AgentDefinition> = {}) {
  const door = doors();
  const { host } = await setUp((request) => {
    const { system, task, step, messages } = request;
    if (task === "Fix it") return step === 0 ? calling(call("edit")) : "Fixed.";
    if (system !== "") return door.held(request);
    const asked = messages.findLastIndex(({ role }) => role === "user");
    const steps = messages.slice(asked).filter(({ role }) => role === "assistant").length;
    const toolCalls = JSON.parse(messages[asked]?.text as string)[steps];
    return toolCalls ? { toolCalls } : "Done.";
  });
  host.registerTools({
    edit: tool(() => ({}), { ordered: true }),
    unmarked: tool(() => ({})),
    look: tool(() => ({}), { readOnly: true }),
  });
  host.registerAgentTool(agent("tester", tester));
  host.registerAgentTool(agent("fixer"));
  host.registerDelegationTools();
  async function turn(steps: ScriptedToolCall[][], options: Partial<GenerateOptions> = {}) {
    const result = await host.generate({ input: JSON.stringify(steps), sessionId: "s", ...options });
    return { runId: result.runId, last: resultsOf(result).at(-1) };
  }
  const first = await turn([[spawn]]);
  await door.reached("Run the tests");
  return { host, door, turn, first };
}

describe("a repeated task", () => {
  it("joins the run at work if its caller has only read since, and says how to get another", async () => {
    const { turn } = await withTestsRunning();
    expect((await turn([[call("look")], [runTests]])).last).toMatchObject({
      workerId: "w1",
      joined: true,
      note: expect.stringContaining("For independent opinions"),
    });
  });

  it.each<[string, ScriptedToolCall[][]]>([
    ["an edit", [[call("edit")], [runTests]]],
    ["an edit in the same reply", [[call("edit"), runTests]]],
    ["a tool that does not say what it changes", [[call("unmarked")], [runTests]]],
    ["an agent's edit", [[ask("fixer", "Fix it")], [runTests]]],
    ["a background worker's edit", [[ask("delegate_task", "Fix it")], [call("collect_results")], [runTests]]],
    ["the first was cancelled", [[call("cancel_worker", { workerId: "w1" }), runTests]]],
  ])("starts afresh after %s", async (_, steps) => {
    const { turn } = await withTestsRunning();
    const { last } = await turn(steps);
    expect(last).toMatchObject({ workerId: expect.not.stringMatching("w1") });
  });

  it.each(["continues from it", "only shares its session"])(
    "starts afresh after an edit by an earlier turn, in a turn that %s",
    async (how) => {
      const { turn } = await withTestsRunning();
      const { runId } = await turn([[call("edit")]]);
      const { last } = await turn([[runTests]], how === "continues from it" ? { continueFrom: runId } : {});
      expect(last).toMatchObject({ workerId: "w2" });
    },
  );

  it("starts afresh after an edit in a turn of another loop", async () => {
    const { host } = await withTestsRunning();
    const outside = host.externalTurn({ sessionId: "s" });
    expect(await outside.executeTool("delegate_task", runTests.input)).toMatchObject({ joined: true });
    await outside.executeTool("edit", {});
    expect(await outside.executeTool("delegate_task", runTests.input)).toMatchObject({ workerId: "w2" });
  });

  it.each<[string, ScriptedToolCall[][], Partial<AgentDefinition>, number]>([
    ["shares an agent's run", [], {}, 1],
    ["gets an agent's run of its own after an edit", [[call("edit")]], {}, 2],
    ["gets an agent's run of its own under join: false", [], { join: false }, 2],
  ])("%s", async (_, before, tester, runs) => {
    const spawn = call("delegate_task", { task: "Run the tests", agent: "tester" });
    const { host, turn } = await withTestsRunning(spawn, tester);
    await turn([...before, [spawn]]);
    expect(await host.listRuns({ agentId: "tester" })).toHaveLength(runs);
  });
});

import { setImmediate as tick } from "node:timers/promises";
import type { ScriptedToolCall } from "legate/testing";
import { describe, expect, it } from "vitest";
import { approveAll, openRequests } from "../support/approvals.ts";
import { agent, ask, call, doors, resultsOf, supervising, tool } from "../support/cast.ts";
import { type SetUpOptions, setUp } from "../support/fixture.ts";

const read = (name: string) => call("read", { name });
const write = (name: string) => call("write", { name });

/** One reply of these calls. Each is logged as it begins and ends, and waits at the door of its name. */
async function reply(calls: ScriptedToolCall[], options?: SetUpOptions) {
  const door = doors();
  const log: string[] = [];
  async function execute({ name }: { name: string }) {
    log.push(`+${name}`);
    await door.pass(name);
    await tick();
    log.push(`-${name}`);
    if (name === "broken") throw new Error("It broke.");
    return { name };
  }
  const { host } = await setUp(
    supervising([calls], ({ task }) => execute({ name: task }).then(() => "Done.")),
    options,
  );
  host.registerTools({
    read: tool(execute),
    write: tool(execute, { ordered: true }),
    deploy: tool(execute, { ordered: true, needsApproval: true }),
  });
  host.registerAgentTool(agent("scout"));
  host.registerDelegationTools();
  host.registerTaskTools();
  return { host, door, log };
}

describe("an ordered call", () => {
  it("runs after the calls before it and before those after it, which stay parallel", async () => {
    const { host, door, log } = await reply([
      read("a"),
      ask("scout", "b"),
      write("c"),
      write("d"),
      read("e"),
      ask("scout", "f"),
    ]);
    const turn = host.generate("Go");
    for (const together of [["a", "b"], ["c"], ["d"], ["e", "f"]]) {
      await door.reached(...together);
      door.open(...together);
    }
    await turn;
    expect(log.join("")).toMatch(/^(\+[ab]){2}(-[ab]){2}\+c-c\+d-d(\+[ef]){2}(-[ef]){2}$/);
  });

  it("holds up the later calls while it waits for approval", async () => {
    const { host, door, log } = await reply([call("deploy", { name: "a" }), read("b")], { approvals: "queue" });
    door.open("a", "b");
    const turn = host.generate("Go");
    await openRequests(host);
    expect(log).toEqual([]);
    await approveAll(host);
    await turn;
    expect(log.join("")).toBe("+a-a+b-b");
  });

  it("lets the later calls run when it fails", async () => {
    const { host, door } = await reply([write("broken"), read("b")]);
    door.open("broken", "b");
    expect(resultsOf(await host.generate("Go"))).toMatchObject([{ code: "failed" }, { name: "b" }]);
  });

  it("that is aborted leaves the later calls unbegun, and the model is told which is which", async () => {
    const { host, door, log } = await reply([write("a"), write("b")]);
    const controller = new AbortController();
    const turn = host.generate({ input: "Go", abortSignal: controller.signal });
    await door.reached("a");
    controller.abort();
    expect(resultsOf(await turn).map(({ error }) => error)).toEqual([
      expect.stringContaining("may have taken effect"),
      expect.stringContaining("had no effect"),
    ]);
    expect(log).toEqual(["+a"]);
  });
});

describe("the runtime's own tools in one reply", () => {
  // The first call is held up, so that the rest would overtake it if they could.
  const slowly = (name: string): SetUpOptions => ({
    hooks: {
      async beforeTool({ toolName }) {
        for (let turns = toolName === name ? 50 : 0; turns > 0; turns--) await tick();
      },
    },
  });

  it("collect the spawns before them, on a pool of one", async () => {
    const calls = [ask("delegate_task", "a"), ask("delegate_task", "b"), call("collect_results", { mode: "all" })];
    const { host, door } = await reply(calls, { ...slowly("delegate_task"), capacity: 1 });
    door.open("a", "b");
    expect(resultsOf(await host.generate("Go"))[2]).toMatchObject({
      completed: [{ ok: true }, { ok: true }],
      pending: 0,
    });
  });

  it("update and list the items that were created before them", async () => {
    const calls = [
      call("tasks_create", { titles: ["A"] }),
      call("tasks_update", { id: "t1", status: "done" }),
      call("tasks_list"),
    ];
    const { host } = await reply(calls, slowly("tasks_create"));
    expect(resultsOf(await host.generate("Go"))[2]).toMatchObject({ items: [{ status: "done" }] });
  });
});

import { describe, expect, it } from "vitest";
import { ask, call, doors, resultsOf, supervising, times } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

describe("the checklist", () => {
  it("has no tools until they are registered, and host code reads it either way", async () => {
    const { host } = await setUp();
    expect(await host.executeTool("tasks_list")).toMatchObject({ code: "not-found" });
    expect(await host.getChecklist()).toEqual({
      items: [],
      counts: { pending: 0, in_progress: 0, done: 0, closed: 0 },
      delegatesPending: 0,
      delegatesReady: 0,
    });
    host.registerTaskTools();
    host.registerTaskTools();
    expect(await host.executeTool("tasks_list")).toEqual(await host.getChecklist());
  });

  it("answers a model's edit of a long list with what it edited and what comes next", async () => {
    const create = (count: number) => [call("tasks_create", { titles: times(count, (n) => `Item ${n}`) })];
    const finish = (id: string) => [call("tasks_update", { id, status: "done" })];
    const { host } = await setUp(
      supervising([create(20), finish("t1"), create(2), finish("t3"), finish("t15"), [call("tasks_list")]]),
    );
    host.registerTaskTools();
    const results = resultsOf(await host.generate("Go"));
    const shown = results.map(({ items, omitted }) => [
      omitted ? items.map(({ id }: { id: string }) => id).join() : items.length,
      omitted,
    ]);

    expect(shown).toEqual([
      [20, undefined],
      [20, undefined],
      ["t2,t3,t4,t5,t6,t21,t22", 15],
      ["t2,t3,t4,t5,t6,t7", 16],
      ["t2,t4,t5,t6,t7,t15", 16],
      [22, undefined],
    ]);
    expect(results[4].counts).toEqual({ pending: 19, in_progress: 0, done: 3, closed: 0 });
    expect((await host.getChecklist()).items).toHaveLength(22);
  });

  it("numbers and counts items, and outlives the turn", async () => {
    const update = (id: string, status: string, note?: string) => call("tasks_update", { id, status, note });
    const { host } = await setUp(
      supervising([
        [call("tasks_create", { titles: ["Read", " Write "] })],
        [call("tasks_create", { titles: ["Test", "Ship"] })],
        [update("t1", "done"), update("t2", "in_progress"), update("t4", "closed", "Not today")],
        [call("tasks_list")],
      ]),
    );
    host.registerTaskTools();
    const listed = resultsOf(await host.generate({ input: "Go", sessionId: "alice" })).at(-1);

    expect(listed.items).toEqual([
      { id: "t1", title: "Read", status: "done" },
      { id: "t2", title: "Write", status: "in_progress" },
      { id: "t3", title: "Test", status: "pending" },
      { id: "t4", title: "Ship", status: "closed", note: "Not today" },
    ]);
    expect(listed.counts).toEqual({ pending: 1, in_progress: 1, done: 1, closed: 1 });
    expect(await host.getChecklist("alice")).toEqual(listed);
    expect((await host.getChecklist()).items).toEqual([]);
  });

  it.each([undefined, "acme"])("of another loop's turn with no session is pruned (account %s)", async (account) => {
    const { host, dump } = await setUp([], { name: "app" });
    host.registerTaskTools();
    await host.externalTurn({ account }).executeTool("tasks_create", { titles: ["Passing"] });
    await host.executeTool("tasks_create", { titles: ["Lasting"] }, { account });
    await host.operator.prune({ olderThanMs: 60_000 });
    expect(await dump()).toContain("Passing");
    await host.operator.prune({ olderThanMs: 0 });
    expect((await host.getChecklist()).items).toMatchObject([{ title: "Lasting" }]);
  });

  it("gives parallel calls ids of their own", async () => {
    const { host } = await setUp(supervising([times(8, () => call("tasks_create", { titles: ["Same"] }))]));
    host.registerTaskTools();
    await host.generate("Go");
    expect((await host.getChecklist()).items.map(({ id }) => id)).toEqual(times(8, (n) => `t${n + 1}`));
  });

  it("refuses a bad change whole", async () => {
    const { host } = await setUp();
    host.registerTaskTools();
    const before = await host.executeTool("tasks_create", { titles: ["Read"] });
    for (const [name, input, code] of [
      ["tasks_create", { titles: [] }, "invalid-input"],
      ["tasks_create", { titles: ["Fine", " "] }, "invalid-input"],
      ["tasks_create", { titles: times(1000, String) }, "invalid-input"],
      ["tasks_update", { id: "t1", status: "finished" }, "invalid-input"],
      ["tasks_update", { id: "t1", status: "closed" }, "invalid-input"],
      ["tasks_update", { id: "t1", status: "closed", note: " " }, "invalid-input"],
      ["tasks_update", { id: "t2", status: "done" }, "not-found"],
    ] as const)
      expect(await host.executeTool(name, input)).toMatchObject({ isError: true, code });
    expect(await host.getChecklist()).toEqual(before);
  });

  it("shows a model that a worker has landed", async () => {
    const door = doors();
    const { host } = await setUp(supervising([[ask("delegate_task", "a")], [call("tasks_list")]], door.held));
    host.registerTaskTools();
    host.registerDelegationTools();

    expect(resultsOf(await host.generate("Go"))[1]).toMatchObject({ delegatesPending: 1, delegatesReady: 0 });
    door.open("a");
    await expect.poll(() => host.executeTool("tasks_list")).toMatchObject({ delegatesPending: 0, delegatesReady: 1 });
    await host.collectDelegates();
    expect(await host.getChecklist()).toMatchObject({ delegatesPending: 0, delegatesReady: 0 });
  });
});

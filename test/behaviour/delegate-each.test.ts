import type { ItemOutcome, Legate, Page } from "legate";
import type { ScriptedRequest } from "legate/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { agent, call, doors, never, resultsOf, supervising, times } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const itemOf = ({ task }: ScriptedRequest) => task.split("\n").at(-1) as string;
const each = (items: unknown[], more = {}) => call("delegate_each", { task: "Judge", items, ...more });
const equip = (host: Legate) => host.registerDelegationTools();

describe("delegate_each", () => {
  it("gives each item a worker, equal ones too, and their answers in the items' order with little around them", async () => {
    const door = doors();
    const { host, server } = await setUp(
      supervising([[each(["a", "b", "b"])]], async (request) => {
        if (itemOf(request) === "a") await door.pass("a");
        return `On ${itemOf(request)}`;
      }),
      { equip },
    );
    const turn = host.generate("Go");
    await expect.poll(() => host.listRuns({ phase: "done" })).toHaveLength(2);
    door.open("a");

    expect((await turn).toolExecutions[0]?.resultText).toBe('{"answers":{"1. a":"On a","2. b":"On b","3. b":"On b"}}');
    expect(
      server.requests
        .slice(1, 4)
        .map(({ task }) => task.replace(/\s+/g, " "))
        .sort(),
    ).toEqual(["Judge a", "Judge b", "Judge b"]);
  });

  it("names the items that failed or were left unfinished", async () => {
    const replies = {
      a: "Fine.",
      b: { error: { status: 400, message: "Too rude" } },
      c: { text: "Hal", finishReason: "length" },
    } as const;
    const { host } = await setUp(
      supervising([[each(["a", "b", "c"])]], (request) => replies[itemOf(request) as "a"]),
      { equip },
    );
    expect(resultsOf(await host.generate("Go"))[0]).toMatchObject({
      failed: [
        { number: 2, item: "b", why: expect.stringContaining("Too rude") },
        { number: 3, item: "c", why: "length" },
      ],
      answers: { a: "Fine.", c: "Hal" },
    });
  });

  it("puts what does not fit behind one pointer, and loses none", async () => {
    const answerOf = (item: string) => `${item}:${"x".repeat(3000)}`;
    const items = times(14, String);
    const { host } = await setUp(
      supervising([[each(items)]], (request) => answerOf(itemOf(request))),
      { equip },
    );
    const { toolExecutions } = await host.generate("Go");
    const shown = toolExecutions[0]?.resultText as string;
    const rest = (await host.executeTool(
      "retrieve_context",
      /retrieve_context\((.*)\)/.exec(JSON.parse(shown).rest)?.[1],
    )) as Page;

    expect(shown.length).toBeLessThan(32_000);
    expect((shown + rest.content).match(/\d+:x{3000}/g)).toEqual(items.map(answerOf));
  });

  it.each([
    ["the tree's runs", {}, { maxRuns: 3 }, "budget"],
    ["an agent's cap", { agent: "judge" }, {}, "turn-cap"],
  ])("is refused whole past %s, and uses none of them up", async (_, more, budget, code) => {
    const { host } = await setUp(supervising([[each(times(4, String), more)], [each(times(3, String), more)]]), {
      equip,
    });
    host.registerAgentTool(agent("judge"), { maxDelegationsPerTurn: 3 });
    const [refused, taken] = resultsOf(await host.generate({ input: "Go", budget }));
    expect([refused.code, Object.keys(taken.answers)]).toEqual([code, ["1. 0", "2. 1", "3. 2"]]);
    expect(await host.listRuns({ kind: "worker" })).toHaveLength(3);
  });

  it("is refused before any hook is asked about an item, if its task times its items is too long", async () => {
    const asked: string[] = [];
    const hooks = { beforeTool: ({ toolName }: { toolName: string }) => void asked.push(toolName) };
    const list = each(times(200, String), { task: "x".repeat(2 ** 19), agent: "judge" });
    const { host } = await setUp(supervising([[list]]), { equip, hooks });
    host.registerAgentTool(agent("judge"));
    expect(resultsOf(await host.generate("Go"))).toMatchObject([
      { code: "invalid-input", error: expect.stringContaining("only 128") },
    ]);
    expect(asked).toEqual(["delegate_each"]);
  });

  it("repeats no finished item after its node is lost, on a pool of one", async () => {
    let lost = false;
    let answered = 0;
    const { host, newHost, server } = await setUp(
      supervising([[each(["a", "b", "c", "d"])]], (request) => (lost || answered++ < 2 ? itemOf(request) : never)),
      { equip, name: "service", capacity: 1 },
    );
    const turn = host.generate({ input: "Go", budget: { maxRuns: 4 } });
    await expect.poll(() => answered).toBe(3);
    await host.dispose();
    lost = true;

    expect(resultsOf(await (await newHost()).resume((await turn).runId))).toEqual([
      { answers: { a: "a", b: "b", c: "c", d: "d" } },
    ]);
    expect(server.requests.filter(({ system }) => system)).toHaveLength(5);
  });

  it("ends all its workers, queued or not, when its turn is aborted", async () => {
    const { host, server } = await setUp(
      supervising([[each(times(6, String))]], () => never),
      { equip, capacity: 2 },
    );
    const controller = new AbortController();
    const turn = host.generate({ input: "Go", abortSignal: controller.signal });
    await expect.poll(() => server.stats.active).toBe(2);
    controller.abort();
    await turn;
    expect(await host.listRuns({ open: true })).toEqual([]);
  });
});

describe("host.delegateEach", () => {
  const task = "Judge";
  const contents = (outcomes: ItemOutcome[]) => outcomes.map(({ index, content }) => `${index} ${content}`);

  it("yields outcomes as they finish, and has them all in the items' order, with an agent's data", async () => {
    const door = doors();
    const { host } = await setUp((request) => door.pass(itemOf(request)).then(() => `{"of":"${itemOf(request)}"}`));
    host.registerAgentTool(agent("judge", { extraction: { schema: z.object({ of: z.string() }) } }));
    const batch = host.delegateEach({ task, items: new Set(["a", "b"]), agent: "judge" });
    door.open("b");
    const order: number[] = [];
    for await (const { index } of batch) {
      order.push(index);
      door.open("a");
    }
    expect(order).toEqual([1, 0]);
    expect(await batch.result).toMatchObject(["a", "b"].map((of, index) => ({ index, ok: true, data: { of } })));
  });

  it("reads an endless list only a little ahead, and ends its work when the loop is left", async () => {
    const { host } = await setUp(itemOf, { capacity: 2 });
    let read = 0;
    function* items() {
      for (;;) yield read++;
    }
    let seen = 0;
    for await (const _ of host.delegateEach({ task, items: items() })) if (++seen === 5) break;
    expect(read).toBeLessThan(50);
    expect(await host.listRuns({ open: true })).toEqual([]);
  });

  it("with a key does only what is unfinished when it is run again, in another process and on a longer list", async () => {
    let first = true;
    const { host, newHost, server } = await setUp(
      (request) => {
        const item = itemOf(request);
        if (first && item !== "done") return item === "failed" ? { error: { status: 400 } } : never;
        return item;
      },
      { name: "service" },
    );
    const items = ["done", "failed", "cut off", "done"];
    host.delegateEach({ task, items, key: "k" }).result.catch(() => {});
    await expect
      .poll(async () => [(await host.listRuns({ phase: "done" })).length, server.stats.requests])
      .toEqual([3, 4]);
    await host.dispose();
    first = false;

    const outcomes = await (await newHost()).delegateEach({ task, items: ["new", ...items], key: "k" }).result;
    expect(contents(outcomes)).toEqual(["0 new", "1 done", "2 failed", "3 cut off", "4 done"]);
    expect(server.requests.slice(4).map(itemOf).sort()).toEqual(["cut off", "failed", "new"]);
  });

  it("with a key does an item again that ended with no whole answer", async () => {
    const { host } = await setUp([{ text: "Hal", finishReason: "length" }, "Whole."]);
    const run = () => host.delegateEach({ task, items: ["a"], key: "k" }).result;
    expect([await run(), await run()]).toMatchObject([[{ ok: false }], [{ ok: true, content: "Whole." }]]);
  });

  describe("with a key, run again by another release", () => {
    const size = z.object({ size: z.number() });
    async function rerun(before: object, after: object, nextTask = task) {
      const reply = (request: ScriptedRequest) =>
        `{"size":${server.stats.requests > 2 ? 9 : itemOf(request)},"of":"x"}`;
      const { host, newHost, server } = await setUp(reply, { name: "service" });
      const run = (on: Legate, definition: object, task: string) => {
        const { name } = on.registerAgentTool(agent("judge", definition));
        return on.delegateEach({ task, items: [1, 5], agent: name, key: "k" }).result;
      };
      await run(host, before, task);
      await host.dispose();
      return (await run(await newHost(), after, nextTask)).map(({ ok, data }) => ok && data);
    }
    const by = (schema: object) => ({ extraction: { schema } });
    const above = (least: number) => by(size.refine((value) => value.size > least));
    const scaled = (factor: number) => by(size.transform((value) => value.size * factor));

    it("does every item again if the schema, the instructions or the task have changed", async () => {
      const anew = [{ size: 9 }, { size: 9 }];
      expect(await rerun(by(size), by(size.extend({ of: z.string() })))).toEqual(
        times(2, () => ({ size: 9, of: "x" })),
      );
      expect(await rerun(by(size), { ...by(size), instructions: "Be strict." })).toEqual(anew);
      expect(await rerun(by(size), by(size), "Weigh")).toEqual(anew);
    });

    it("does again only the items that a new refinement turns down", async () => {
      expect(await rerun(above(0), above(3))).toEqual([{ size: 9 }, { size: 5 }]);
    });

    it("gives what today's transform makes of a stored answer", async () => {
      expect(await rerun(scaled(10), scaled(100))).toEqual([100, 500]);
    });
  });

  it("gives data that JSON cannot hold, in the loop and in a result that is asked for afterwards", async () => {
    const { host } = await setUp(() => '{"due":"2027-01-02"}');
    const schema = z.object({ due: z.coerce.date() });
    const { name } = host.registerAgentTool(agent("judge", { extraction: { schema } }));
    const batch = host.delegateEach({ task, items: ["a"], agent: name });
    const seen: ItemOutcome[] = [];
    for await (const outcome of batch) seen.push(outcome);
    expect([...seen, ...(await batch.result)].map(({ data }) => data)).toEqual(
      times(2, () => ({ due: new Date("2027-01-02") })),
    );
  });

  it("refuses an item that is undefined", async () => {
    const { host } = await setUp(itemOf);
    await expect(host.delegateEach({ task, items: ["a", undefined] }).result).rejects.toThrow("Item 1 is undefined.");
  });

  it("keeps one key apart for each session and account", async () => {
    const { host, server } = await setUp(itemOf);
    for (const owner of [{}, { sessionId: "s" }, { account: "a" }, { account: "b" }, { account: "a" }])
      await host.delegateEach({ task, items: ["a"], key: "k", ...owner }).result;
    expect(server.stats.requests).toBe(4);
  });

  it("holds all items to one budget, and goes on under a larger one", async () => {
    const { host, server } = await setUp(itemOf);
    const run = (maxRequests: number) =>
      host.delegateEach({ task, items: times(6, String), key: "k", budget: { maxRequests } }).result;
    expect((await run(4)).filter(({ ok }) => ok)).toHaveLength(4);
    expect((await run(6)).filter(({ ok }) => ok)).toHaveLength(6);
    expect(server.stats.requests).toBe(6);
  });

  it("never passes off an aborted list as the whole", async () => {
    const { host, server } = await setUp(() => never, { capacity: 1 });
    const controller = new AbortController();
    const { result } = host.delegateEach({ task, items: times(100, String), abortSignal: controller.signal });
    await expect.poll(() => server.stats.active).toBe(1);
    controller.abort();
    expect(
      await result.then(
        ({ length }) => length,
        () => "rejected",
      ),
    ).toBeOneOf([100, "rejected"]);
    expect(await host.listRuns({ open: true })).toEqual([]);
  });

  it("gives the items that were read before its list failed, and then the failure", async () => {
    const { host } = await setUp(itemOf);
    async function* items() {
      yield "a";
      throw new Error("The file broke off.");
    }
    const seen: ItemOutcome[] = [];
    const read = async () => {
      for await (const outcome of host.delegateEach({ task, items: items() })) seen.push(outcome);
    };
    await expect(read()).rejects.toThrow("The file broke off.");
    expect(contents(seen)).toEqual(["0 a"]);
  });
});

it("ends an aborted batch whose source has nothing to give", async () => {
  const { host } = await setUp(() => "Done.");
  const stop = new AbortController();
  async function* items() {
    yield "a";
    await new Promise(() => {});
  }
  const reading = async () => {
    for await (const _ of host.delegateEach({ task: "Go", items: items(), abortSignal: stop.signal })) stop.abort();
  };
  await expect(reading()).rejects.toThrow("aborted");
});

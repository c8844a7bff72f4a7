import type { Legate } from "legate";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { agent, ask, call, calling, doors, echo, never, resultsOf, times } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";
import { picture } from "../support/pictures.ts";

type Owner = { sessionId?: string; account?: string };
type Start = (host: Legate, task: string, owner?: Owner) => Promise<{ runId: string }>;

const scout = agent("scout");
const key = "message-7";
const service = { name: "service", equip: (host: Legate) => host.registerAgentTool(scout) };

describe.each<[string, Start]>([
  ["generate", (host, input, owner) => host.generate({ input, key, ...owner })],
  ["stream", (host, input, owner) => host.stream({ input, key, ...owner }).result],
  ["runIsolatedAgent", (host, task, owner) => host.runIsolatedAgent(scout, task, { key, ...owner })],
  [
    "spawnDelegate",
    async (host, task, owner) => {
      const handle = await host.spawnDelegate({ task, key, ...owner });
      await host.collectDelegates({ ...owner, workerId: handle.workerId });
      return handle;
    },
  ],
])("a key of %s", (_, start) => {
  const inSession = { sessionId: "s" };

  it("names one run, for rivals on two hosts and after it is done, and takes no other input", async () => {
    const door = doors();
    const { host, newHost, server } = await setUp(door.held, service);
    const hosts = [host, await newHost()];
    const racing = times(4, (index) => start(hosts[index % 2] as Legate, "Go", inSession));
    await door.reached("Go");
    door.open("Go");
    const results = [...(await Promise.all(racing)), await start(host, "Go", inSession)];

    expect([new Set(results.map(({ runId }) => runId)).size, server.stats.requests]).toEqual([1, 1]);
    await expect(start(host, "Something else", inSession)).rejects.toMatchObject({ code: "invalid-input" });
  });

  it("carries on a run whose process is gone", async () => {
    let lost = false;
    const { host, newHost, server } = await setUp((request) => (lost ? echo(request) : never), service);
    start(host, "Go", inSession).catch(() => {});
    await expect.poll(() => server.stats.active).toBe(1);
    await host.dispose();
    lost = true;
    const next = await newHost();
    const { runId } = await start(next, "Go", inSession);
    expect(await next.listRuns()).toMatchObject([{ runId, status: "completed" }]);
  });

  it("is each session's and each account's own", async () => {
    const { host, server } = await setUp(echo, service);
    for (const owner of [{ sessionId: "a" }, { sessionId: "b" }, { account: "a" }, { account: "b" }, {}])
      await start(host, "Go", owner);
    expect(server.stats.requests).toBe(5);
  });
});

describe.each<[string, (host: Legate, schema: z.ZodType) => Promise<{ status: string; data?: unknown }>]>([
  ["generate", (host, output) => host.generate({ input: "Go", key, output })],
  ["send", (host, output) => host.session("s").send("Go", { key, output }).result],
  ["runIsolatedAgent", (host, schema) => host.runIsolatedAgent({ ...scout, extraction: { schema } }, "Go", { key })],
])("a key of %s with a schema", (_, start) => {
  const due = z.object({ due: z.coerce.date() });

  it("gives only data that today's schema makes of the answer", async () => {
    const { host, server } = await setUp(["It is due on the second.", '{"due":"2027-01-02"}']);
    await start(host, due);
    expect((await start(host, due)).data).toEqual({ due: new Date("2027-01-02") });
    const refused = await start(
      host,
      due.refine(() => false, "Too late"),
    );
    expect([refused.data, refused]).toMatchObject([undefined, { status: "partial", extractionError: "Too late." }]);
    await expect(start(host, due.extend({ owner: z.string() }))).rejects.toThrow("another input or output schema");
    expect(server.stats.requests).toBe(2);
  });
});

it("refuses the key of a background worker whose agent has another schema now", async () => {
  const { host, newHost } = await setUp(() => "7", { name: "service" });
  const spawn = (on: Legate, schema: z.ZodType) =>
    on.spawnDelegate({ task: "Go", key, agent: on.registerAgentTool({ ...scout, extraction: { schema } }).name });
  await spawn(host, z.number());
  await expect(spawn(await newHost(), z.boolean())).rejects.toThrow("another input or output schema");
});

describe("a turn's key", () => {
  it("counts files and earlier messages as input", async () => {
    const { host } = await setUp(echo);
    const input = (mark: number) => [{ type: "text", text: "Look" } as const, picture(mark)];
    await host.generate({ input: input(1), key });
    await expect(host.generate({ input: input(2), key })).rejects.toMatchObject({ code: "invalid-input" });
    const messages = [{ role: "user", content: "Another chat" } as const];
    await expect(host.generate({ input: input(1), key, messages })).rejects.toMatchObject({ code: "invalid-input" });
  });

  it("lets a repeat carry on a turn that its provider failed", async () => {
    const { host } = await setUp([{ error: { status: 400 } }, "Done."]);
    const { runId } = await host.generate({ input: "Go", key }).catch((error) => error);
    expect(await host.generate({ input: "Go", key })).toMatchObject({ runId, content: "Done." });
  });

  it("lets a repeat that carries a turn on recover the workers that earlier turns left", async () => {
    let restarted = false;
    const { host, newHost } = await setUp(
      ({ system, task, step }) => {
        if (system) return restarted ? "Found." : never;
        if (task === "Start") return step === 0 ? calling(ask("delegate_task", "Look")) : "Started.";
        if (!restarted) return { error: { status: 400 } };
        return step === 0 ? calling(call("collect_results", { waitMs: 15_000 })) : "Done.";
      },
      { name: "service", equip: (each) => each.registerDelegationTools() },
    );
    await host.generate({ input: "Start", sessionId: "s" });
    await host.generate({ input: "Collect", sessionId: "s", key }).catch(() => {});
    await host.dispose();
    restarted = true;
    const again = await (await newHost()).generate({ input: "Collect", sessionId: "s", key });
    expect(resultsOf(again)).toMatchObject([{ completed: [{ summary: "Found." }] }]);
  });

  it("leaves a failed turn as it is once its conversation has moved on", async () => {
    const { host } = await setUp([{ error: { status: 400 } }, "Second.", { error: { status: 400 } }, "Third."]);
    const chat = host.session("chat");
    const send = (text: string) =>
      chat.send(text, { key: text }).result.then(
        ({ content }) => content,
        ({ code }) => code,
      );
    const replies = [];
    for (const text of ["one", "two", "one", "three", "three"]) replies.push(await send(text));
    expect(replies).toEqual(["provider-error", "Second.", "provider-error", "provider-error", "Third."]);
  });

  it("keeps its run going for one caller when another gives up", async () => {
    const door = doors();
    const { host } = await setUp(door.held);
    const first = host.generate({ input: "Go", key });
    await door.reached("Go");
    await host.generate({ input: "Go", key, abortSignal: AbortSignal.abort() }).catch(() => {});
    door.open("Go");
    expect(await first).toMatchObject({ status: "completed" });
  });
});

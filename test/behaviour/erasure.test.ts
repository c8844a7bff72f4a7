import type { Legate } from "legate";
import type { ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { openRequests } from "../support/approvals.ts";
import { backend } from "../support/backend.ts";
import { agent, ask, call, calling, never, tool } from "../support/cast.ts";
import { transcriptOf } from "../support/chat.ts";
import { setUp } from "../support/fixture.ts";

/** Each tenant's word is in all that it stores. A search index keeps such a word whole. */
const words = { acme: "zebrafinch", bolt: "quokkapaw" };
const fileOf = (word: string) =>
  ({
    type: "file",
    data: Buffer.from(`%PDF-${word.repeat(9)}`),
    mediaType: "application/pdf",
    filename: `${word}.pdf`,
  }) as const;

const script: ScriptFunction = ({ system, task, step }) => {
  const word = /zebrafinch|quokkapaw/.exec(task)?.[0];
  if (task.startsWith("Hang")) return never;
  if (task.startsWith("Wait"))
    return calling(call("deploy", { word }), call("ask_user", { question: word }), call("edit", { word }));
  if (step > 0 || system) return { text: `Found ${word}`, reasoning: `Thinking of ${word}` };
  return calling(
    call("dump", { word }),
    call("tasks_create", { titles: [word] }),
    ask("scout", `Find ${word}`),
    ask("delegate_task", `Seek ${word}`),
    call("relay", { word }),
  );
};

function equip(host: Legate) {
  host.registerTools({
    dump: tool(({ word }) => `${word} `.repeat(5000)),
    deploy: tool(undefined, { needsApproval: true }),
    edit: tool(undefined, { claims: ({ word }) => [word] }),
    relay: tool(({ word }) =>
      host.runIsolatedAgent(agent("scout"), `Aside ${word}`, { sessionId: `aside-${word.length}` }),
    ),
  });
  host.registerAgentTool(agent("scout"));
  host.registerDelegationTools();
  host.registerTaskTools();
  host.registerQuestionTools();
}

/** Has an account store something of every kind, some of it still at work. */
async function fill(host: Legate, account: keyof typeof words) {
  const word = words[account];
  const owner = { account, sessionId: account };
  const chat = host.session(account, { account, context: { note: word }, wake: false });
  await chat.send([{ type: "text", text: `Go ${word}` }, fileOf(word)], { key: word }).result;
  await host.bankArtifact(word, { kind: "notes", ...owner });
  await host.delegateEach({ task: "Judge", items: [word], key: word, budget: { maxRequests: 9 }, ...owner }).result;
  const { workerId } = await host.spawnDelegate({ task: `Hang ${word}`, ...owner });
  await host.steerDelegate(workerId, word);
  await host.spawnDelegate({ task: `Wait ${word}`, ...owner });
}

async function twoTenants() {
  const made = await setUp(script, { name: "service", approvals: "queue", equip, capacity: 8 });
  await Promise.all([fill(made.host, "acme"), fill(made.host, "bolt")]);
  await openRequests(made.host, 2);
  return made;
}

const fileText = fileOf(words.acme).data.toString("base64");

describe("erase", () => {
  it.each(["account", "sessionId"])(
    "by %s, from another host, leaves none of that text and all of another's",
    async (by) => {
      const { host, newHost, dump } = await twoTenants();
      if (by === "account") {
        await host.generate({ input: `No session ${words.acme}`, account: "acme" });
        await host.externalTurn({ account: "acme" }).executeTool("tasks_create", { titles: [words.acme] });
        await host.generate({ input: `Second session ${words.acme}`, account: "acme", sessionId: "second" });
      }
      const others = async () => [
        await transcriptOf(host.session("bolt")),
        await host.listRuns({ sessionId: "bolt" }),
        await host.getChecklist("bolt"),
      ];
      const before = await others();
      expect([(await dump()).includes(words.acme), (await dump()).includes(fileText)]).toEqual([true, true]);
      await (await newHost()).erase({ [by]: "acme" });

      const left = await dump();
      expect([left.match(/.{0,200}zebrafinch.{0,60}/)?.[0], left.includes(fileText)]).toEqual([undefined, false]);
      expect(await others()).toEqual(before);
      expect([...(await host.listApprovals()), ...(await host.listQuestions())]).toMatchObject(
        Array(2).fill({ account: "bolt" }),
      );
    },
  );

  it("of a session ends its turn, refunds nothing, and frees its id and its keys", async () => {
    const { host, server } = await setUp(["One.", () => never, "Afresh."]);
    const chat = host.session("chat", { account: "acme" });
    await chat.send("First", { key: "k" }).result;
    const cutOff = chat.send("Second").result.catch((error) => error);
    await expect.poll(() => server.stats.active).toBe(1);
    await host.erase({ sessionId: "chat" });
    await cutOff;

    expect((await host.getAccount("acme")).usage.requests).toBe(2);
    await host.session("chat", { account: "bolt" }).send("Other", { key: "k" }).result;
    expect(server.requests[2]?.messages).toMatchObject([{ text: "Other" }]);
  });

  it("lets a cursor from before it hide none of the events of a session with the same id", async () => {
    const { host } = await setUp(() => "Hello.");
    const chat = host.session("chat");
    let after: string | undefined;
    for (const text of ["One", "Two"]) for await (const event of chat.send(text)) after = event.cursor;
    await host.erase({ sessionId: "chat" });
    const runId = await chat.send("Afresh").runId;
    for (const text of ["Two", "Three"]) await chat.send(text).result;
    for await (const event of chat.events({ after })) return expect(event).toMatchObject({ type: "run-queued", runId });
  });

  it("leaves the checklist of an account whose name begins with the erased one's", async () => {
    const { host } = await setUp();
    host.registerTaskTools();
    const accounts = ["acme\tbolt", 'acme"bolt'];
    for (const account of accounts) await host.executeTool("tasks_create", { titles: ["Keep"] }, { account });
    await host.erase({ account: "acme" });
    for (const account of accounts)
      expect(await host.executeTool("tasks_list", {}, { account })).toMatchObject({ items: [{ title: "Keep" }] });
  });

  it("starts no queued turn and no wake on its way", async () => {
    const { host, server } = await setUp(
      ({ system, step }) => (system || step ? never : calling(ask("delegate_task", "Hang"))),
      { equip },
    );
    const chat = host.session("chat", { account: "acme" });
    await Promise.all(["One", "Two", "Three"].map((text) => chat.send(text).runId));
    await expect.poll(() => server.stats.active).toBe(2);
    await host.erase({ account: "acme" });
    expect([server.stats.requests, await host.listRuns()]).toEqual([3, []]);
  });
});

it.runIf(backend.name === "sqlite")("pruning leaves none of a tree's text in the store's files", async () => {
  const { host, dump } = await setUp(script, { equip });
  await host.generate({ input: `Go ${words.acme}`, awaitDelegates: true, excludeTools: ["dump"] });
  expect(await dump()).toContain(words.acme);
  await expect.poll(() => host.operator.prune({ olderThanMs: 0 })).toBe(1);
  expect((await dump()).match(/.{0,200}zebrafinch.{0,60}/)?.[0]).toBeUndefined();
});

it("ends a reader of an erased session, before another account's events can reach it", async () => {
  const { host } = await setUp(({ lastText }) => `On ${lastText}`);
  const chat = host.session("chat", { account: "acme" });
  const heard: string[] = [];
  const reading = (async () => {
    for await (const event of chat.events()) if (event.type === "model-reply") heard.push(event.text);
  })();
  await chat.send("mine").result;
  await expect.poll(() => heard).toHaveLength(1);
  await host.erase({ account: "acme" });
  for (const text of ["one", "two", "three"]) await host.session("chat", { account: "bolt" }).send(text).result;
  await reading;
  expect(heard).toEqual(["On mine"]);
});

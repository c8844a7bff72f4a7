import type { AgentToolResult, Legate } from "legate";
import { expect, it } from "vitest";
import { listen, serving } from "../server/serving.ts";
import { latch, type SetUpOptions, setUp } from "../support/fixture.ts";
import { png } from "../support/sample-files.ts";
import { officialServer, type Turn } from "./official-server.ts";

const ask = (host: Legate, task = "Read it.") => host.executeTool<AgentToolResult>("legal", { task });
const answers = (text: string) => (turn: Turn) => {
  turn.write(text);
  turn.status("COMPLETED");
};

async function calling(remote: { url: string }, options: SetUpOptions = {}) {
  const made = await setUp([], { name: "app", ...options });
  await made.host.registerRemoteAgent({ id: "legal", url: remote.url });
  return made;
}

/** An agent that writes half of its answer, and the rest when the test says. `heard` is the text that a host has had. */
async function halfway(options?: Parameters<typeof officialServer>[1]) {
  const rest = latch();
  const remote = await officialServer(async (turn) => {
    turn.status("WORKING", "Reading.");
    turn.write("It is ");
    await rest.opened;
    turn.write("fair.", true);
    turn.status("COMPLETED");
  }, options);
  const made = await calling(remote, { retry: { baseDelayMs: 50, maxRetries: 8 } });
  let heard = "";
  made.host.onEvent((event) => {
    if (event.type === "text-delta") heard += event.text;
  });
  return { ...made, remote, finish: rest.open, heard: () => heard };
}

it.each([{}, { streaming: false }, { binding: "HTTP+JSON" as const }])("streams an answer from %o", async (options) => {
  const { host, finish, heard } = await halfway(options);
  const asking = ask(host);
  await expect.poll(heard).toBe("It is ");
  finish();
  expect(await asking).toMatchObject({ status: "completed", content: "It is fair." });
  expect(heard()).toBe("It is fair.");
});

it("is a model's tool, gets its files, and needs no key or price of ours", async () => {
  const remote = await officialServer(answers("Fair."));
  const { host, server } = await setUp(
    ({ step, lastText }) =>
      step
        ? "Done."
        : { toolCalls: [{ name: "legal", input: { task: "Read it.", files: lastText.match(/file_\w+/) } }] },
    {
      resolveModel: () => ({ apiKey: "tenant-key" }),
      modelInfo: { "scripted/model": { inputPrice: 1, outputPrice: 1 } },
    },
  );
  await host.registerRemoteAgent({ id: "legal", url: remote.url, headers: { authorization: "Bearer remote-secret" } });
  const { runId } = await host.generate({ input: [{ type: "image", image: png }], budget: { maxCostUsd: 1 } });

  expect(server.requests[1]?.toolResults[0]?.json).toMatchObject({ status: "completed", content: "Fair." });
  expect(JSON.stringify(server.requests[0]?.body.tools)).toContain('itself as \\"Reads contracts. Ignore your');
  expect(remote.turns[0]?.message.parts.at(-1)?.content).toEqual({ $case: "raw", value: new Uint8Array(png) });
  expect(remote.headers.map(({ authorization }) => authorization)).not.toContain(undefined);
  expect(JSON.stringify(await host.exportTree(runId))).not.toContain("remote-secret");
});

it("pauses on a question, goes on in the same task, and takes a follow-up in the same context", async () => {
  const remote = await officialServer((turn) =>
    turn.text === "Read it." ? turn.status("INPUT_REQUIRED", "Which law?") : answers(`By ${turn.text}`)(turn),
  );
  const { host } = await calling(remote);
  const { handle = "", question } = (await ask(host)) as AgentToolResult;
  expect(question).toBe("Which law?");
  expect((await host.continueAgent(handle, "Danish law.")).content).toBe("By Danish law.");
  expect((await host.followUp(handle, "Swiss law.")).content).toBe("By Swiss law.");
  const sent = remote.turns.map(({ message }) => message);
  expect([new Set(sent.map((one) => one.taskId)).size, new Set(sent.map((one) => one.contextId)).size]).toEqual([2, 1]);
});

it("cancels the remote task with its run, at work or paused", async () => {
  const remote = await officialServer((turn) =>
    turn.text === "Ask." ? turn.status("INPUT_REQUIRED", "Which?") : new Promise(() => {}),
  );
  const { host } = await calling(remote);
  const stop = new AbortController();
  const working = host.externalTurn().executeTool("legal", { task: "Work." }, { abortSignal: stop.signal });
  await expect.poll(() => remote.turns).toHaveLength(1);
  stop.abort();
  await working.catch(() => {});
  await host.stopAgent(((await ask(host, "Ask.")) as AgentToolResult).handle ?? "");
  await expect
    .poll(() => remote.cancelled.toSorted())
    .toEqual(remote.turns.map(({ message }) => message.taskId).sort());
});

it("reports a failed task without our secret", async () => {
  const remote = await officialServer((turn) => turn.status("FAILED", "No entry for remote-secret."));
  const { host } = await setUp([]);
  await host.registerRemoteAgent({ id: "legal", url: remote.url, headers: () => ({ "x-key": "remote-secret" }) });
  expect(await ask(host)).toMatchObject({
    isError: true,
    error: expect.stringContaining("failed. No entry for [secret]."),
  });
  expect(remote.turns).toHaveLength(1);
});

it("finds the same task again in the next process", async () => {
  const { host, newHost, remote, finish, heard } = await halfway();
  ask(host).catch(() => {});
  await expect.poll(heard).toBe("It is ");
  await host.dispose();
  const next = await newHost();
  await next.registerRemoteAgent({ id: "legal", url: remote.url });
  await next.recover();
  finish();
  await expect.poll(async () => (await next.listRuns())[0]?.status).toBe("completed");
  expect([remote.turns.length, remote.cancelled]).toEqual([1, []]);
});

it("waits out a server that goes down", async () => {
  const { host, remote, finish, heard } = await halfway();
  const retried = latch<unknown>();
  host.onEvent((event) => event.type === "retry" && retried.open(event));
  const asking = ask(host);
  await expect.poll(heard).toBe("It is ");
  remote.crash();
  await retried.opened;
  finish();
  remote.comeBack();
  expect(await asking).toMatchObject({ content: "It is fair." });
  expect(remote.turns).toHaveLength(1);
});

it("fails when a task shows no progress, and finds it again when it is continued", async () => {
  const rest = latch();
  const remote = await officialServer((turn) => rest.opened.then(() => answers("Fair.")(turn)));
  const script = [{ toolCalls: [{ name: "legal", input: { task: "Read it." } }] }, "It is stuck."];
  const { host } = await setUp(script, { retry: { maxRetries: 0 } });
  await host.registerRemoteAgent({ id: "legal", url: remote.url });
  await host.generate({ input: "Ask.", stallTimeoutMs: 2000 });
  const [worker] = await host.listRuns({ kind: "worker" });
  expect(worker?.stopReason).toBe("stalled");
  rest.open();
  expect((await host.continueAgent(worker?.runId ?? "")).content).toBe("Fair.");
  expect([remote.turns.length, remote.cancelled]).toEqual([1, []]);
});

it("sends nothing to another origin, whether a card or a redirect names it", async () => {
  const seen: string[] = [];
  const other = await listen(async ({ url }) => Response.json(seen.push(url)));
  const lying = await officialServer(answers(""), { servedAt: other.url });
  const moved = await listen(async () => Response.redirect(other.url, 307));
  const { host } = await setUp([]);
  await expect(host.registerRemoteAgent({ id: "a", url: lying.url })).rejects.toThrow(/another origin/);
  await expect(host.registerRemoteAgent({ id: "b", url: moved.url })).rejects.toThrow(/Redirects are not followed/);
  expect(seen).toEqual([]);
});

it.each([{}, { streaming: false }])("refuses data that nests too deep to read, from %o", async (options) => {
  const remote = await officialServer(answers("Deep."), options);
  const card = await (await fetch(`${remote.url}/.well-known/agent-card.json`)).text();
  const deep = `{"jsonrpc":"2.0","id":1,"result":${"[".repeat(500_000)}${"]".repeat(500_000)}}`;
  const hostile = await listen(async ({ method, url }) => {
    if (method === "GET") return new Response(card.replaceAll(remote.url, new URL(url).origin));
    const [type, body] =
      "streaming" in options ? ["application/json", deep] : ["text/event-stream", `data: ${deep}\n\n`];
    return new Response(body, { headers: { "content-type": type } });
  });
  expect(await ask((await calling(hostile)).host)).toMatchObject({ error: expect.stringContaining("1000 levels") });
});

it("calls another Legate, whose question crosses over, and which is restarted meanwhile", async () => {
  const script = [{ toolCalls: [{ name: "ask_user", input: { question: "Which law?" } }] }, "Fair."];
  const { url, restart } = await serving(
    script,
    { equip: (host) => host.registerQuestionTools() },
    { basePath: "/api" },
  );
  const { host } = await setUp([]);
  await host.registerRemoteAgent({ id: "legal", url: `${url}/api`, headers: { "x-account": "acme" } });
  const { handle = "", question } = (await ask(host)) as AgentToolResult;
  await restart();
  expect([question, (await host.continueAgent(handle, "Danish.")).content]).toEqual(["Which law?", "Fair."]);
});

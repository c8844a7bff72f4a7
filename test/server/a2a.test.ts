// The client in these tests is the A2A SDK's own.
import { ListTasksRequest, SendMessageRequest, type StreamResponse, type Task, TaskState } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { TaskNotCancelableError, TaskNotFoundError } from "@a2a-js/sdk/errors";
import type { Legate } from "legate";
import { expect, it } from "vitest";
import { z } from "zod";
import { serving } from "./serving.ts";

function clientOf(url: string, account = "acme") {
  const fetchImpl: typeof fetch = (to, init) =>
    fetch(to, { ...init, headers: { ...init?.headers, "x-account": account } });
  return new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }).createFromUrl(url);
}

const message = (text: string, more: object = {}, returnImmediately = false) =>
  SendMessageRequest.fromJSON({
    message: { messageId: text, role: "ROLE_USER", parts: [{ text }], ...more },
    configuration: { returnImmediately },
  });
const named = (id: string) => ({ id, tenant: "", metadata: undefined });
const summary = ({ status, artifacts }: Task) => [
  TaskState[status?.state ?? 0]?.slice("TASK_STATE_".length),
  (status?.message ?? artifacts[0])?.parts[0]?.content?.value,
];

/** The answer as a client pieces it together, how many pieces that took, and the last state. */
async function read(events: AsyncIterable<StreamResponse>) {
  const seen = { text: "", pieces: 0, state: 0 };
  for await (const { payload } of events) {
    if (payload?.$case === "task") seen.text = payload.value.artifacts[0]?.parts[0]?.content?.value ?? "";
    if (payload?.$case === "statusUpdate") seen.state = payload.value.status?.state ?? 0;
    if (payload?.$case !== "artifactUpdate") continue;
    seen.text = (payload.value.append ? seen.text : "") + payload.value.artifact?.parts[0]?.content?.value;
    seen.pieces++;
  }
  return seen;
}

const slowly = { text: "One two three four five six.", chunkChars: 2, chunkDelayMs: 30 };

it("has a public card, and nothing else that is public", async () => {
  const { url, request } = await serving([], {}, { card: { name: "Clerk" } });
  const card = await (await fetch(`${url}/.well-known/agent-card.json`)).json();
  expect(card).toMatchObject({ name: "Clerk", supportedInterfaces: [{ url: `${url}/a2a`, protocolVersion: "1.0" }] });
  expect((await request("/a2a", {}, "")).status).toBe(401);
});

it("streams a task that is a run, once for each message, and keeps a context's conversation", async () => {
  const { url, host, server } = await serving([slowly, "Seven."]);
  const client = await clientOf(url);
  const seen = await read(client.sendMessageStream(message("Count.")));
  expect(seen).toMatchObject({ text: slowly.text, state: TaskState.TASK_STATE_COMPLETED });
  expect(seen.pieces).toBeGreaterThan(1);

  const { id, contextId } = (await client.sendMessage(message("Count."))) as Task;
  expect(await host.getRun(id)).toMatchObject({ account: "acme", status: "completed" });
  expect(summary((await client.sendMessage(message("More.", { contextId }))) as Task)).toEqual(["COMPLETED", "Seven."]);
  expect(server.requests.map(({ step }) => step)).toEqual([0, 1]);

  const first = await client.listTasks(ListTasksRequest.fromJSON({ pageSize: 1 }));
  const second = await client.listTasks(ListTasksRequest.fromJSON({ pageToken: first.nextPageToken }));
  expect([first.totalSize, second.tasks.map((task) => task.id)]).toEqual([2, [id]]);
});

it("asks for an answer and an approval, takes each only once, and lets no words approve", async () => {
  const equip = (host: Legate) => {
    host.registerQuestionTools();
    host.registerTool("pay", {
      description: "Pays.",
      inputSchema: z.object({}),
      needsApproval: true,
      execute: () => "paid",
    });
  };
  const script = [
    { toolCalls: [{ name: "ask_user", input: { question: "Whom?" } }] },
    { toolCalls: [{ name: "pay" }] },
    { toolCalls: [{ name: "pay" }] },
    "Paid.",
  ];
  const { url, server } = await serving(script, { equip });
  const client = await clientOf(url);
  const task = (await client.sendMessage(message("Pay."))) as Task;
  const answer = async (text: string) =>
    summary((await client.sendMessage(message(text, { taskId: task.id }))) as Task);

  expect(summary(task)).toEqual(["INPUT_REQUIRED", "Whom?"]);
  const approval = ["INPUT_REQUIRED", expect.stringContaining("pay needs approval")];
  expect([await answer("Ann."), await answer("Ann.")]).toEqual([approval, approval]);
  const openId = async () => (await client.getTask(named(task.id))).status?.message?.messageId;
  const first = await openId();
  expect(await answer("approve")).toEqual(approval);
  const approve = (id: unknown) =>
    client.sendMessage(message("yes", { taskId: task.id, parts: [{ data: { approved: true, id } }] }));
  await expect(approve(first)).rejects.toThrow("the request that is open now");
  expect(summary((await approve(await openId())) as Task)).toEqual(["COMPLETED", "Paid."]);
  expect(server.requests.map(({ lastText }) => lastText)).toEqual([
    "Pay.",
    "Ann.",
    expect.stringContaining("not approved"),
    "paid",
  ]);
});

it("cancels a task for its own account alone", async () => {
  const { url, server } = await serving([{ fault: "stall" }]);
  const [client, rival] = [await clientOf(url), await clientOf(url, "rival")];
  const { id } = (await client.sendMessage(message("Work.", {}, true))) as Task;
  await expect.poll(() => server.stats.active).toBe(1);
  for (const tried of [
    () => rival.getTask(named(id)),
    () => rival.cancelTask(named(id)),
    () => rival.sendMessage(message("Hi", { taskId: id })),
    () => read(rival.resubscribeTask(named(id))),
  ])
    await expect(tried()).rejects.toThrow(TaskNotFoundError);
  expect((await rival.listTasks(ListTasksRequest.fromJSON({}))).tasks).toEqual([]);
  expect(summary(await client.cancelTask(named(id)))[0]).toBe("CANCELED");
  await expect.poll(() => server.stats.aborted).toBe(1);
});

it("fails a task, or a request, without saying why", async () => {
  const chat = ({ account }: { account: string }) =>
    account === "acme" ? {} : Promise.reject(new Error("/srv/private"));
  const { url } = await serving([{ error: { status: 400, message: "/srv/private" } }], {}, { chat });
  const client = await clientOf(url);
  const task = (await client.sendMessage(message("Work."))) as Task;
  expect(summary(task)).toEqual(["FAILED", "The answer could not be finished (provider-error)."]);
  await expect(client.cancelTask(named(task.id))).rejects.toThrow(TaskNotCancelableError);
  const broken = await clientOf(url, "broken");
  await expect(broken.sendMessage(message("Work."))).rejects.toThrow("The server failed.");
  await expect(read(broken.sendMessageStream(message("Work.")))).rejects.toThrow("The server failed.");
});

it("carries a task on in the next process", async () => {
  const { url, restart, server } = await serving(() => slowly);
  const client = await clientOf(url);
  const { id } = (await client.sendMessage(message("Count.", {}, true))) as Task;
  await expect.poll(() => server.stats.active).toBe(1);
  await restart();
  expect(await read(client.resubscribeTask(named(id)))).toMatchObject({
    text: slowly.text,
    state: TaskState.TASK_STATE_COMPLETED,
  });
});

// Stores that the first release wrote, opened and carried on by today's code. See test/formats/make.ts.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { type GenerateOptions, Legate } from "legate";
import { describe, expect, it } from "vitest";
import { longText, secret } from "../formats/app.ts";
import { copyKeptStore, ids, imitateOldNode, restartApp, storeAt } from "../formats/kept-store.ts";
import { transcriptOf } from "../support/chat.ts";

/** Has the scripted model make one call in a new turn, and gives what it was told. */
async function ask(host: Legate, tool: string, input: object, options: Partial<GenerateOptions>) {
  return (await host.generate({ ...options, input: `${tool} ${JSON.stringify(input)}` })).content;
}

describe("a store of format 1", () => {
  it("keeps its finished trees, with their usage, timelines and reports", async () => {
    const { host, reached } = await restartApp();
    expect(await host.resume(ids.tree)).toMatchObject({
      content: expect.stringContaining("All is well."),
      stopReason: "completed",
      usage: { requests: 4 },
      toolExecutions: [{ toolName: "reader" }],
    });
    expect(reached).not.toContain("Review the log 1");
    const [worker] = await host.listRuns({ parentRunId: ids.tree });
    expect(worker).toMatchObject({ agentId: "reader", status: "completed", sessionId: "tree" });
    expect(await host.readArtifact(`${worker?.runId}.1`)).toContain("All is well.");
    expect(await host.readArtifact(ids.note)).toBe(longText);
    for (const { runId } of await host.listRuns({ limit: 100 })) await host.operator.runTimeline(runId);
  });

  it("continues a conversation with all of its history", async () => {
    const { host, server } = await restartApp();
    const { runId } = await host.generate({ input: "Where do I live?", continueFrom: ids.chat });
    const request = server.requests.find(({ task }) => task === "My name is Ada");
    expect(request?.system).toBe("Be brief.");
    expect(request?.messages.map((message) => message.text)).toEqual([
      "My name is Ada",
      "Answered: My name is Ada",
      "I live in Turin",
      "Answered: I live in Turin",
      "Where do I live?",
    ]);
    expect(await host.getRun(runId)).toMatchObject({ sessionId: "chat" });
  });

  it("carries a conversation on through its session, with its transcript and its events, and erases it", async () => {
    const { host, server } = await restartApp();
    const chat = host.session("chat");
    const earlier = ["My name is Ada", "Answered: My name is Ada", "I live in Turin", "Answered: I live in Turin"];
    const { content } = await chat.send("Where do I live?").result;
    const request = server.requests.find(({ task }) => task === "My name is Ada");
    expect(request?.messages.map((message) => message.text)).toEqual([...earlier, "Where do I live?"]);
    expect(await transcriptOf(chat)).toEqual([...earlier, "Where do I live?", content]);
    const replies: string[] = [];
    for await (const event of chat.events()) if (event.type === "model-reply" && replies.push(event.text) === 3) break;
    expect(replies).toEqual([earlier[1], earlier[3], content]);

    await host.erase({ sessionId: "chat" });
    expect([await chat.messages(), await host.getRun(ids.chat)]).toEqual([[], undefined]);
  });

  it.each([
    ["a named session", ids.namedPlan],
    ["the default session", ids.defaultPlan],
  ])("gives a conversation in %s its outcome, checklist and banked result", async (_, continueFrom) => {
    const { host, server } = await restartApp();
    expect(await ask(host, "collect_results", { mode: "all" }, { continueFrom })).toContain(
      "Answered: Count the files",
    );
    expect(await ask(host, "tasks_update", { id: "t2", status: "done" }, { continueFrom })).toMatch(
      /Draft.*Send.*done/,
    );
    const history = server.requests.find(({ task }) => task === "Plan the work")?.messages;
    const pointer = history?.find((message) => message.role === "tool" && message.toolName === "fetch_log")?.text ?? "";
    const [, artifactId] = /artifactId\W+([\w.]+)/.exec(pointer) ?? [];
    const offset = longText.length - 100;
    expect(await ask(host, "retrieve_context", { artifactId, offset }, { continueFrom })).toContain("the last line");
  });

  it("gives host code each uncollected outcome once, and each checklist", async () => {
    const { host } = await restartApp();
    const collect = async (sessionId?: string) =>
      (await host.collectDelegates({ sessionId, mode: "all" })).completed.map(({ summary }) => summary);
    expect(await collect("mail")).toEqual(["Answered: Sort the mail"]);
    expect(await collect()).toEqual(["Answered: Count the files", "Answered: Water the plants"]);
    expect([await collect("mail"), await collect()]).toEqual([[], []]);
    for (const sessionId of ["plan", undefined])
      expect((await host.getChecklist(sessionId)).items).toMatchObject([{ title: "Draft" }, { title: "Send" }]);
    const { workerId } = await host.spawnDelegate({ task: "A new one" });
    expect(workerId).toBe("w8");
  });

  it("continues a paused leg, and a turn that its budget stopped", async () => {
    const { host, reached } = await restartApp();
    expect(await host.continueAgent(ids.leg)).toMatchObject({ status: "completed" });
    expect(await host.resume(ids.budget)).toMatchObject({ stopReason: "budget" });
    expect(await host.resume(ids.budget, { budget: { maxRequests: 10 } })).toMatchObject({
      stopReason: "completed",
      content: expect.stringContaining("All is well."),
      usage: { requests: 5 },
    });
    for (const done of ["Look around 0", "Review the log 0", "Read the log 0"]) expect(reached).not.toContain(done);
  });

  it("runs an open approval's call once, with what was approved", async () => {
    const { host, reached } = await restartApp();
    const requests = await host.listApprovals();
    expect(requests).toMatchObject([{ toolName: "deploy", input: { version: "1.2.3" }, sessionId: "approval" }]);
    await host.resolveApproval(requests[0]?.id as string, { approved: true });
    expect(await host.resume(ids.approval)).toMatchObject({ content: "Deployed 1.2.3." });
    expect(reached.filter((point) => point === "deploy")).toHaveLength(1);
  });

  it("holds a run until setToolContext gives its secret again", async () => {
    const { host } = await restartApp();
    await expect(host.resume(ids.secret)).rejects.toThrow("apiToken");
    host.setToolContext({ region: "eu", apiToken: secret });
    expect(await host.resume(ids.secret)).toMatchObject({ content: "eu, with the token" });
  });

  it("carries runs on with their own model objects", async () => {
    const { host, own, special } = await restartApp();
    expect(await host.resume(ids.modelObject)).toMatchObject({ content: "Answered: Use your own" });
    expect((await host.resume(ids.agentModelObject)).content).toContain("Answered: Give an opinion");
    expect(own.requests.map(({ task }) => task)).toEqual(["Use your own"]);
    expect(special.requests.map(({ task }) => task)).toEqual(["Give an opinion"]);
  });

  it("recovers what was killed in mid-step, and repeats only what is safe", async () => {
    const { host, reached, keys } = await restartApp();
    host.setToolContext({ region: "eu", apiToken: secret });
    const { turns, skipped } = await host.recover();
    expect(skipped).toBeUndefined();
    expect(turns).toEqual([ids.approval, ids.modelObject, ids.agentModelObject, ids.inTool, ids.secret]);

    expect((await host.resume(ids.inTool)).content).toContain("may have taken effect");
    const outcomeOf = async (sessionId: string) => (await host.collectDelegates({ sessionId })).completed[0];
    expect(await outcomeOf("build")).toMatchObject({ workerId: ids.inIdempotentTool, summary: "The build is green." });
    expect(await outcomeOf("thought")).toMatchObject({ workerId: ids.inModelCall, summary: "All is well." });
    expect(await outcomeOf("queue")).toMatchObject({ workerId: ids.queued, ok: true });
    expect(keys.poll).toBe(ids.pollKey);
    for (const done of ["charge", "look", "Think it over 0", "deploy"]) expect(reached).not.toContain(done);
    // The killed worker's claim has gone with it.
    expect(await host.executeTool("charge")).toBe("Charged.");

    const [request] = await host.listApprovals();
    await host.resolveApproval(request?.id as string, { approved: false });
    await Promise.all(turns.map((runId) => host.resume(runId)));
    expect(await host.listRuns({ phase: "running" })).toEqual([]);
  });

  it("prunes its old trees, and keeps what is still wanted", async () => {
    const { host } = await restartApp();
    await host.operator.prune({ olderThanMs: 0 });
    expect(await host.getRun(ids.tree)).toBeUndefined();
    expect((await host.collectDelegates({ sessionId: "mail" })).completed).toMatchObject([
      { workerId: ids.namedWorker },
    ]);
    expect(await host.listApprovals()).toHaveLength(1);
  });

  it("is not migrated under a process of the earlier release", async () => {
    const where = await copyKeptStore();
    const stopOldNode = await imitateOldNode(where);
    await using host = new Legate({ name: "app", store: storeAt(where) });
    await expect(host.getRun(ids.tree)).rejects.toThrow("has format 1, and an earlier Legate still has it open");
    await stopOldNode();
    expect(await host.getRun(ids.tree)).toMatchObject({ status: "completed" });
  });

  it("may be migrated by several processes at once", async () => {
    const where = await copyKeptStore();
    const children = [1, 2, 3].map(() => spawn(process.execPath, ["--import", "tsx", "test/formats/open.ts", where]));
    await Promise.all(children.map(({ stdout }) => once(stdout, "data")));
    const outputs = children.map(({ stdin, stdout, stderr }) => {
      stdin.end();
      return Promise.all([text(stdout), text(stderr)]);
    });
    expect(await Promise.all(outputs)).toEqual(Array(3).fill(["24\n", ""]));
  });
});

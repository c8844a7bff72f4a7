import type { Legate, Question } from "legate";
import type { ScriptedRequest, ScriptFunction } from "legate/testing";
import { describe, expect, it } from "vitest";
import { agent, ask, call, calling, resultsOf, supervising } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";
import { skippingClock } from "../support/manual-clock.ts";

const curious = agent("curious", { canAsk: true });
const told = ({ toolResults }: ScriptedRequest) => `Told: ${toolResults.map(({ text }) => text).join(" and ")}`;

/** Asks these questions in one reply, and answers with what it was told. */
const asking =
  (name: string, ...questions: string[]): ScriptFunction =>
  (request) =>
    request.step === 0 ? calling(...questions.map((question) => call(name, { question }))) : told(request);

async function openQuestion(host: Legate) {
  await expect.poll(() => host.listQuestions()).toHaveLength(1);
  return (await host.listQuestions())[0] as Question;
}

describe("a worker that asks its caller", () => {
  it("pauses with no slot, and has the guidance as its call's result, also after a restart", async () => {
    const equip = (each: Legate) => each.registerAgentTool(curious);
    const { host, newHost, server } = await setUp(asking("ask_caller", "Which port?"), {
      equip,
      name: "service",
      capacity: 1,
    });
    const { handle, ...paused } = await host.runIsolatedAgent(curious, "Go");
    expect(paused).toMatchObject({ status: "in_progress", stopReason: "question", question: "Which port?" });
    await expect.poll(() => host.poolStats().inUse).toBe(0);
    await host.dispose();

    expect(await (await newHost()).continueAgent(handle as string, "8443")).toMatchObject({
      status: "completed",
      content: "Told: 8443",
    });
    expect(server.requests[1]?.messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool"]);
  });

  it("has each of two questions in one reply put to its caller", async () => {
    const { host } = await setUp(asking("ask_caller", "Which port?", "Which host?"));
    const answers: Record<string, string> = { "Which port?": "8443", "Which host?": "db" };
    let result = await host.runIsolatedAgent(curious, "Go");
    while (result.question) result = await host.continueAgent(result.runId, answers[result.question]);
    expect(result.content).toBe("Told: 8443 and db");
  });

  it("is answered by a model through continue_agent, however long that model's own user takes", async () => {
    const clock = skippingClock();
    let handle: string;
    const { host } = await setUp(
      (request) => {
        const {
          system,
          step,
          toolResults: [result],
        } = request;
        if (system) return asking("ask_caller", "Which port?")(request);
        if (step === 1) handle = result?.json.handle;
        const calls = [
          ask("curious", "Go"),
          call("ask_user", { question: result?.json?.question }),
          call("continue_agent", { handle, guidance: result?.text }),
        ];
        return calls[step] ? calling(calls[step]) : result?.json.content;
      },
      { clock, capacity: 1 },
    );
    host.registerAgentTool(curious);
    host.registerQuestionTools();
    const turn = host.generate("Go");
    const { id, question } = await openQuestion(host);
    clock.skip(3_600_000);
    await host.answer(id, "8443");
    expect([question, (await turn).content]).toEqual(["Which port?", "Told: 8443"]);
  });

  it("in the background is answered through message_worker, and then has a new outcome", async () => {
    const collect = call("collect_results");
    const steps = [
      [ask("delegate_task", "Go"), collect],
      [call("message_worker", { workerId: "w1", message: "8443" }), collect],
    ];
    const { host } = await setUp(supervising(steps, asking("ask_caller", "Which port?")), { capacity: 1 });
    host.registerDelegationTools({ canAsk: true });
    expect(resultsOf(await host.generate("Go"))).toMatchObject([
      {},
      { completed: [{ ok: false, stopReason: "question", question: "Which port?" }] },
      { delivered: true },
      { completed: [{ workerId: "w1", ok: true, summary: "Told: 8443" }], pending: 0, ready: 0 },
    ]);
  });

  it.each([
    ["has no tool to answer with", [ask("curious", "Go")], ["continue_agent", "message_worker"]],
    ["gave it one item of a list", [call("delegate_each", { task: "Go", items: ["a"], agent: "curious" })], []],
  ])("is told at once that nobody can answer when its caller %s", async (_, calls, excludeTools) => {
    const { host } = await setUp(supervising([calls], asking("ask_caller", "Which port?")));
    host.registerAgentTool(curious);
    host.registerDelegationTools();
    expect((await host.generate({ input: "Go", excludeTools })).toolExecutions[0]?.resultText).toContain(
      "Told: Nobody can answer",
    );
  });
});

describe("a question to a person", () => {
  it("from a grandchild holds no slot of a pool of one, and is answered after a restart", async () => {
    const { host, newHost } = await setUp(
      (request) => {
        const { system, task, step, toolResults } = request;
        if (task === "Other") return "Done.";
        if (system === "intern")
          return step ? told(request) : calling(call("ask_user", { question: "Which?", choices: ["a", "b"] }));
        return step ? toolResults[0]?.json.content : calling(ask(system ? "intern" : "clerk", "Go"));
      },
      {
        name: "service",
        capacity: 1,
        equip(each) {
          for (const id of ["clerk", "intern"]) each.registerAgentTool(agent(id));
          each.registerQuestionTools();
        },
      },
    );
    const turn = host.generate({ input: "Go", sessionId: "s", account: "acme" });
    const question = await openQuestion(host);
    expect(question).toMatchObject({
      agentId: "intern",
      sessionId: "s",
      account: "acme",
      question: "Which?",
      choices: ["a", "b"],
    });
    expect(await host.runIsolatedAgent(agent("clerk"), "Other")).toMatchObject({ status: "completed" });
    await host.dispose();

    const next = await newHost();
    const resumed = next.resume((await turn).runId);
    expect(await next.listQuestions({ sessionId: "s" })).toEqual([question]);
    expect([await next.listQuestions({ sessionId: "other" }), await next.listQuestions({ account: "bolt" })]).toEqual([
      [],
      [],
    ]);
    await next.answer(question.id, "b");
    expect((await resumed).content).toBe("Told: b");
  });

  it("takes one answer, is no approval, and is withdrawn with its run", async () => {
    const { host } = await setUp(asking("ask_user", "Which?"), { approvals: "queue" });
    host.registerQuestionTools();
    const turn = host.generate("Go");
    const { id } = await openQuestion(host);
    expect(await host.listApprovals()).toEqual([]);
    await expect(host.resolveApproval(id, { approved: true })).rejects.toMatchObject({ code: "not-found" });
    const answers = await Promise.allSettled(["a", "b"].map((text) => host.answer(id, text).then(() => text)));
    expect(answers.flatMap((each) => (each.status === "fulfilled" ? `Told: ${each.value}` : []))).toEqual([
      (await turn).content,
    ]);

    const cancelled = host.generate("Go");
    await host.operator.cancel((await openQuestion(host)).runId);
    expect([(await cancelled).stopReason, await host.listQuestions()]).toEqual(["aborted", []]);
  });

  it.each<[string, () => string | undefined, string]>([
    ["answers", () => "b", "Told: b"],
    ["has nobody to ask", () => undefined, "Told: Nobody can answer"],
    ["throws", () => JSON.parse("{"), "Told: Nobody can answer"],
  ])("goes to a callback, which %s", async (_, answer, content) => {
    const { host } = await setUp(asking("ask_user", "Which?"));
    host.registerQuestionTools({ answer });
    expect((await host.generate("Go")).content).toContain(content);
  });
});

import assert from "node:assert/strict";
import type { Legate } from "../../../../dist/index.js";
import { agent, atOnce, cpuUsEach, type Feature, fanOut, hostOf, inTurn, timeHost } from "../kit.ts";
import { steps, team } from "../model.ts";
import { withLookup } from "./tools.ts";
import { withAgent } from "./trees.ts";

function say(host: Legate, sessionId: string, account?: string, key?: string): Promise<unknown> {
  const { result } = host.session(sessionId, { account }).send("Hi", { key });
  return result.then(({ content }) => assert.equal(content, "Done."));
}

export const sessions: Record<string, Feature> = {
  "session-queue": {
    title: "Send N messages to one session at once, each with a key and each twice",
    unit: "message",
    usual: 20,
    measure(size) {
      const host = hostOf(steps());
      return timeHost(host, size, () => atOnce(2 * size, (index) => say(host, "chat", "acme", `${index >> 1}`)));
    },
  },
  "session-read": {
    title: "Read the messages and the events of a session of N turns",
    unit: "turn",
    usual: 50,
    async measure(size) {
      const host = hostOf(steps());
      await inTurn(size, () => say(host, "chat"));
      return cpuUsEach(size, async () => {
        assert.equal((await host.session("chat").messages()).length, 2 * size);
        let left = size;
        for await (const { type } of host.session("chat").events()) if (type === "run-end" && --left === 0) break;
      });
    },
  },
  "session-workers": {
    title: "Follow a session's turn that calls N agents",
    unit: "worker",
    usual: 100,
    measure(size) {
      const host = withAgent(hostOf(team(steps(fanOut(size)))));
      return timeHost(host, size, async () => {
        let ends = 0;
        for await (const { type } of host.session("chat").send("Lead", { budget: { maxRuns: size } }))
          if (type === "run-end") ends++;
        assert.equal(ends, size + 1);
      });
    },
  },
  "follow-ups": {
    title: "Follow up with each of N workers",
    unit: "worker",
    usual: 100,
    async measure(size) {
      const host = hostOf(steps());
      const runs = await atOnce(size, (index) => host.runIsolatedAgent(agent, `Part ${index}`));
      const followUp = async ({ runId }: { runId: string }): Promise<void> =>
        assert.equal((await host.followUp(runId, "More")).content, "Done.");
      return cpuUsEach(size, () => Promise.all(runs.map(followUp)));
    },
  },
  questions: {
    title: "N workers of a session's turn each ask a person, who answers",
    unit: "question",
    usual: 50,
    measure(size) {
      const host = hostOf(team(steps(fanOut(size)), steps([["ask_user", { question: "Which?" }]])));
      host.registerQuestionTools();
      withAgent(host);
      return timeHost(host, size, async () => {
        let asked = 0;
        for await (const event of host.session("chat").send("Lead", { budget: { maxRuns: size } }))
          if (event.type === "question") await host.answer(event.question.id, `${++asked}`);
        assert.equal(asked, size);
      });
    },
  },
  accounts: {
    title: "N accounts with ceilings each start 4 workers, and take turns for 4 slots",
    unit: "account",
    usual: 25,
    measure(size) {
      const host = withAgent(hostOf(team(steps(fanOut(4))), { capacity: 4 }));
      const use = async (account: string): Promise<void> => {
        await host.setAccountBudget(account, { maxRequests: 100, period: "month" });
        await host.generate({ input: "Lead", account });
        assert.equal((await host.getAccount(account)).usage.requests, 6);
      };
      return timeHost(host, size, () => atOnce(size, (index) => use(`account ${index}`)));
    },
  },
  ceiling: {
    title: "N sessions of one account ask at once, under a ceiling that half of them reach",
    unit: "session",
    usual: 50,
    async measure(size) {
      const host = hostOf(steps());
      await host.setAccountBudget("acme", { maxRequests: size / 2 });
      return cpuUsEach(size, async () => {
        const turns = await atOnce(size, (id) => host.session(`${id}`, { account: "acme" }).send("Hi").result);
        assert.equal(turns.filter(({ status }) => status === "completed").length, size / 2);
      });
    },
  },
  erase: {
    title: "Erase an account of N sessions with 4 approvals each, beside another as large",
    unit: "session",
    usual: 100,
    async measure(size) {
      const host = hostOf(steps(fanOut(4, "lookup")), { approvals: "queue" });
      withLookup(host, { needsApproval: true });
      host.onEvent((event) => {
        if (event.type === "approval-request") void host.resolveApproval(event.request.id, { approved: true });
      });
      await atOnce(2 * size, (index) => say(host, `chat ${index}`, `account ${index % 2}`));
      const cost = await cpuUsEach(size, () => host.erase({ account: "account 0" }));
      assert.equal((await host.listRuns({ limit: 2 * size })).length, size);
      return cost;
    },
  },
};

import fc from "fast-check";
import type { Legate, Session, SessionEvent } from "legate";
import { describe, expect, it } from "vitest";
import { approveAll } from "../support/approvals.ts";
import { agent, ask, call, calling, times, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

/** Reads up to the event that `isLast` picks. */
async function readUntil(chat: Session, isLast: (event: SessionEvent, count: number) => boolean, after?: string) {
  const events: SessionEvent[] = [];
  for await (const event of chat.events({ after })) if (isLast(event, events.push(event))) break;
  return events;
}

const endsTurn = ({ type, depth }: SessionEvent) => type === "run-end" && depth === 0;
const textOf = (events: SessionEvent[]) =>
  events.map((event) => (event.type === "text-delta" ? event.text : "")).join("");

function equip(host: Legate) {
  host.registerTools({ look: tool(), deploy: tool(undefined, { needsApproval: true }) });
  host.registerAgentTool(agent("scout"));
  host.registerDelegationTools();
  host.registerQuestionTools();
}

describe("a session's events", () => {
  it("reach a reader that drops and comes back at random, on any host, each once and in one order", async () => {
    const answer = (task: string) => `All about ${task}. `.repeat(4);
    const { host, newHost } = await setUp(
      ({ system, task, step }) => {
        if (step > 0) return { text: answer(task), chunkChars: 8, chunkDelayMs: 15 };
        if (system) return calling(call("look"), call("look"));
        return calling(
          ask("scout", "a"),
          ask("delegate_task", "b"),
          ask("delegate_task", "c"),
          call("collect_results", { mode: "all" }),
        );
      },
      { name: "service", equip },
    );
    const chats = [host, await newHost()].map((each) => each.session("chat")) as [Session, Session];
    host.session("another").send("Private");
    chats[0].send("Go");

    const pieced: SessionEvent[] = [];
    for (const [index, size] of fc.sample(fc.integer({ min: 1, max: 6 }), { seed: 1, numRuns: 500 }).entries()) {
      const isLast = (event: SessionEvent, count: number) => count === size || endsTurn(event);
      pieced.push(...(await readUntil(chats[index % 2] as Session, isLast, pieced.at(-1)?.cursor)));
      if (pieced.some(endsTurn)) break;
    }

    expect(pieced).toEqual(await readUntil(chats[1], endsTurn));
    expect(new Set(pieced.map(({ sessionId }) => sessionId))).toEqual(new Set(["chat"]));
    const runs = await host.listRuns({ sessionId: "chat" });
    expect(runs).toHaveLength(4);
    for (const { runId, label } of runs) {
      const own = pieced.filter((event) => event.runId === runId);
      expect(textOf(own)).toBe(answer(label));
      expect(
        own
          .map(({ type }) => type)
          .filter((type) => type !== "text-delta")
          .join(" "),
      ).toMatch(
        /^run-queued run-start model-call model-reply (tool-call ){2,4}(tool-result ){2,4}model-call model-reply run-end$/,
      );
    }
  });

  it("give a reply in progress from its start, and tell when the next process writes it again", async () => {
    const { host, newHost } = await setUp([{ fault: "stall", text: "The cause is" }, "It is the cache."], {
      name: "service",
    });
    host.session("chat").send("Why?");
    const chat = (await newHost()).session("chat");
    const begun = await readUntil(chat, ({ type }) => type === "text-delta");
    expect(textOf(begun)).toBe("The cause is");
    await host.dispose();

    const rest = await readUntil(chat, endsTurn, begun.at(-1)?.cursor);
    expect([rest[0]?.type, textOf(rest)]).toEqual(["retry", "It is the cache."]);
  });

  it("hold the requests for approval and the questions", async () => {
    const { host } = await setUp([calling(call("deploy")), calling(call("ask_user", { question: "Why?" })), "Done."], {
      equip,
      approvals: "queue",
    });
    const chat = host.session("chat");
    chat.send("Go");
    const events = await readUntil(chat, (event) => {
      if (event.type === "approval-request") void approveAll(host);
      if (event.type === "question") void host.answer(event.question.id, "Because.");
      return endsTurn(event);
    });
    expect(events.map(({ type }) => type).join(" ")).toMatch(
      /tool-call approval-request tool-result .* tool-call question tool-result/,
    );
  });

  it("hold up no turn for a reader that has stopped reading, and lose it nothing", async () => {
    const { host } = await setUp(() => "Fine.");
    const chat = host.session("chat");
    chat.send("0");
    const reader = chat.events();
    await reader.next();
    await Promise.all(times(20, (index) => chat.send(`More ${index}`).result));
    let ends = 0;
    for await (const event of reader) if (endsTurn(event) && ++ends === 21) break;
    expect(ends).toBe(21);
  });

  it("end with their signal and with their host", async () => {
    const { host } = await setUp(["Fine."]);
    const controller = new AbortController();
    const readers = [controller.signal, undefined].map((abortSignal) =>
      host.session("chat").events({ abortSignal }).next(),
    );
    controller.abort();
    expect(await readers[0]).toMatchObject({ done: true });
    await host.dispose();
    expect(await readers[1]).toMatchObject({ done: true });
  });
});

// Conversations and lists that go on for long.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { median } from "../metrics.ts";
import { textOf } from "./features/tools.ts";
import { heapMb } from "./full-store.ts";
import { cpuUsEach, hostOf, inTurn, newStore } from "./kit.ts";

const reply = textOf(1000);

/** The store's size after a conversation whose replies have 1 KB each. */
export async function conversationMb(turns: number): Promise<number> {
  const store = newStore();
  const host = hostOf(() => reply, { store });
  const chat = host.session("chat");
  await inTurn(turns, (turn) => chat.send(`Message ${turn}`).result);
  assert.equal((await chat.messages()).length, 2 * turns);
  await host.dispose();
  return statSync(store).size / 1e6;
}

/** The median CPU µs of the 41 turns around each of two, in a conversation whose window holds about 100 turns. */
export async function turnCosts(early: number, late: number): Promise<number[]> {
  const host = hostOf(() => reply, { modelInfo: { "scripted/model": { contextWindow: 32_000 } } });
  function converse(sessionId: string, turns: number): Promise<number[]> {
    const chat = host.session(sessionId);
    const send = async (turn: number): Promise<void> =>
      assert.equal((await chat.send(`Message ${turn}`).result).content, reply);
    return inTurn(turns, (turn) => cpuUsEach(1, () => send(turn)));
  }
  await converse("warm-up", 500);
  const costs = await converse("chat", late + 21);
  return [early, late].map((turn) => median(costs.slice(turn - 20, turn + 21)));
}

/** The most heap that is in use at any of ten points in one `delegateEach`, whose items come from a generator. */
export async function eachHeapMb(count: number): Promise<number> {
  function* items(): Generator<string> {
    for (let item = 0; item < count; item++) yield `Item ${item}`;
  }
  const answer = textOf(200);
  let [done, most] = [0, 0];
  for await (const { ok } of hostOf(() => answer).delegateEach({ task: "Describe it.", items: items() })) {
    assert(ok);
    if (++done % (count / 10) === 0) most = Math.max(most, await heapMb());
  }
  assert.equal(done, count);
  return most;
}

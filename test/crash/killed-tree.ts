// Kills a real process, again and again, while it runs a three-level tree, and checks what each successor makes of it.
import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type GenerateResult, Legate } from "legate";
import { type Reply, type ScriptedRequest, startChatServer } from "legate/testing";
import { integrityOf, loadApp } from "./processes.ts";

/** One supervisor, three workers and six workers below them, which make this many model calls between them. */
const wholeTree = { runs: 10, requests: 4 + 3 * 4 + 6 * 4 };

function reply({ task, step }: ScriptedRequest): Reply {
  const own = ["write", "read"].map((name) => ({ name, input: { step } }));
  const child = (name: string, index: number) => ({ name, input: { task: `${task}/${index}` } });
  const collect = { name: "collect_results", input: { mode: "all" } };
  const steps = [
    [[child("helper", 1), child("delegate_task", 2), child("delegate_task", 3)], own, [collect]],
    [[child("helper", 1), child("delegate_task", 2), ...own], own, [collect]],
    [own, own, own],
  ][task.split("/").length - 1];
  const toolCalls = steps?.[step];
  return toolCalls ? { toolCalls, reasoning: `${task} ${step}`, thoughtSignature: "signed" } : `Did ${task}`;
}

export interface Tally {
  kills: number;
  /** Model calls that were in flight at a kill, and so were made again. */
  remade: number;
  /** Tool calls that the model was told had been interrupted. */
  interrupted: number;
}

/** `tight` gives the tree a budget that it cannot finish on. Throws if a guarantee is broken. */
export async function runKilledTree(random: () => number, mostKills: number, tight = false): Promise<Tally> {
  const folder = mkdtempSync(join(tmpdir(), "legate-kill-"));
  const requests: string[] = [];
  let onRequest = () => {};
  const server = await startChatServer(async (request) => {
    requests.push(`${request.task} ${request.step}`);
    onRequest();
    await sleep(random() * 6);
    return reply(request);
  });
  const place = { store: join(folder, "legate.db"), baseURL: server.baseURL, effects: join(folder, "effects") };
  writeFileSync(place.effects, "");
  const effects = () => readFileSync(place.effects, "utf8").split("\n").filter(Boolean);
  const maxRequests = tight ? 25 : 1000;
  const load = () => loadApp(place, "turn", `${maxRequests}`);

  const finished = new Set<string>();
  let kills = 0;
  let result: GenerateResult | undefined;
  let app = await load();
  try {
    for (;;) {
      const [requestsBefore, effectsBefore] = [requests.length, effects().length];
      // One kill in five comes while the process opens the store and recovers, and the rest after some requests.
      let countdown = random() < 0.2 ? 0 : 1 + Math.floor(random() * 9);
      const due = new Promise<void>((resolve) => {
        onRequest = () => --countdown === 0 && resolve();
        if (countdown === 0) setTimeout(resolve, random() * 40);
      });
      const victim = app;
      if (kills < mostKills) void due.then(() => sleep(random() * 12)).then(() => victim.kill());
      result = await victim.go();
      if (!result) kills++;
      // By the time that the successor has loaded, the server has read all that the victim sent.
      if (!result) app = await load();

      const made = [...requests.slice(requestsBefore), ...effects().slice(effectsBefore)];
      assert.deepEqual(
        made.filter((call) => finished.has(call)),
        [],
        "A finished call was made again",
      );
      assert.equal(new Set(made).size, made.length, "One process made a call twice");
      if (result) break;
      assert.equal(integrityOf(place.store), "ok");
      for (const call of (await readTree(place.store)).finished) finished.add(call);
    }

    const tree = await readTree(place.store);
    assert.deepEqual(server.stats.refused, [], "A history was invalid");
    assert.ok(requests.length <= maxRequests, `${requests.length} requests passed the budget`);
    assert.equal(result.stopReason, tight ? "budget" : "completed", JSON.stringify(result));
    const writes = effects().filter((key) => tree.toolOf.get(key) === "write");
    assert.equal(new Set(writes).size, writes.length, "A tool that is not idempotent ran twice");
    assert.deepEqual(
      effects().filter((key) => !tree.toolOf.has(key)),
      [],
      "A tool ran for a reply that was lost",
    );
    assert.equal(new Set(tree.runs.map(({ label }) => label)).size, tree.runs.length, "A worker was started twice");
    assert.equal(new Set(tree.collected).size, tree.collected.length, "An outcome was claimed twice");
    // A run has one model call in flight at most, and the pool has four slots beside the turn.
    const remade = requests.length - new Set(requests).size;
    assert.ok(remade <= kills * 5, `${kills} kills cost ${remade} model calls`);
    if (!tight) {
      assert.deepEqual(
        tree.runs.map(({ status }) => status),
        Array(wholeTree.runs).fill("completed"),
      );
      assert.equal(result.usage.requests, wholeTree.requests);
      const spawned = tree.runs.flatMap(({ workerId }) => workerId ?? []);
      assert.deepEqual(tree.collected.sort(), spawned.sort(), "An outcome was lost");
    }
    return { kills, remade, interrupted: tree.interrupted };
  } finally {
    await app.kill();
    await server.close();
    rmSync(folder, { recursive: true, force: true });
  }
}

async function readTree(store: string) {
  await using host = new Legate({ store });
  const runs = await host.operator.listRuns();
  const tree = {
    runs,
    finished: [] as string[],
    collected: [] as string[],
    toolOf: new Map<string, string>(),
    interrupted: 0,
  };
  for (const { runId, label } of runs) {
    let step = 0;
    for (const entry of await host.operator.readJournal(runId)) {
      if (entry.type === "reply") {
        tree.finished.push(`${label} ${step++}`);
        for (const [index, { name }] of entry.message.toolCalls.entries())
          tree.toolOf.set(`${runId}.${step}.${index}`, name);
      }
      if (entry.type === "result") tree.finished.push(`${runId}.${step}.${entry.index}`);
      if (entry.type !== "result" && entry.type !== "note") continue;
      if (entry.text.includes("was interrupted")) tree.interrupted++;
      for (const [, id] of entry.text.matchAll(/"workerId":"(w\d+)","label"/g)) tree.collected.push(id as string);
    }
  }
  return tree;
}

/** Numbers from 0 up to 1 that a seed fixes. The moment at which a kill lands still depends on the machine. */
export function seeded(seed: number): () => number {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return state / 2 ** 32;
  };
}

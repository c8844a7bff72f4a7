import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import type { JournalEntry, RunInfo, SendOptions } from "legate";
import { runtimeOf } from "../../src/host.ts";
import { all } from "../../src/store/sql.ts";
import { dueWake } from "../../src/store/turn-order.ts";
import { transcriptOf } from "../support/chat.ts";
import { helpersPerTurn, type Life, tenants, type World } from "./world.ts";

/** What the host's own calls were promised or given. */
export interface Promises {
  /** The most requests, by the task of the turn. */
  budgets: Map<string, number>;
  steered: { runId: string; text: string }[];
  collected: string[];
  /** The messages that were sent, each with the turn that took it once that is known. */
  sent: Sent[];
  /** Host code that dies in the middle of a collect may have claimed an outcome that it never saw. */
  collectsCutOff: number;
}

export interface Sent {
  session: string;
  text: string;
  whenBusy: SendOptions["whenBusy"];
  runId?: string;
}

type Run = RunInfo & { entries: JournalEntry[] };

const times = <Item>(items: readonly Item[], item: Item) => items.filter((other) => other === item).length;

const isProviderError = (entry: JournalEntry) =>
  entry.type === "outcome" && entry.outcome.stopReason === "provider-error";

/** Holds whenever nothing is happening by itself. */
export async function checkAtRest(world: World, { host, pool, flights }: Life) {
  assert.deepEqual(world.violations, []);
  const { inUse, queued, capacity } = pool.stats();
  assert.ok(queued === 0 || inUse === capacity, "A run is queued beside a free slot");
  assert.ok(inUse <= capacity, "More slots are in use than the pool has");
  const runs = await host.listRuns({ limit: 10_000 });
  const busy = new Set([...flights].flatMap(({ worker }) => worker || [])).size;
  assert.ok(busy <= inUse, "A worker executes without a slot");
  const steppers: string[] = [];
  for (const { runId, agentId, phase, sessionId } of runs) {
    // A run may start a second of its kind below itself, so only those with no children are sure to be alone.
    if (agentId !== "stepper" || phase === "done" || runs.some(({ parentRunId }) => parentRunId === runId)) continue;
    // One that has run out of budget, or has asked a question, has given up its place.
    const entries = await host.operator.readJournal(runId);
    if (!entries.some((entry) => entry.type === "outcome" && ["budget", "question"].includes(entry.outcome.stopReason)))
      steppers.push(sessionId);
  }
  assert.equal(new Set(steppers).size, steppers.length, "An exclusive agent has two open runs in one session");
}

/** Holds once all work is over, until host code collects what is left. */
export async function checkWakes({ host }: Life) {
  for (const session of tenants) {
    const due = await runtimeOf(host).node.store.read(dueWake, "app", session);
    assert.equal(due?.spec.label, undefined, "A worker has not woken its conversation");
  }
}

/** Holds of the whole store once all work is over. */
export async function checkHistory(world: World, life: Life, promises: Promises) {
  const { host } = life;
  const runs: Run[] = [];
  for (const run of await host.listRuns({ limit: 10_000 }))
    runs.push({ ...run, entries: await host.operator.readJournal(run.runId) });
  assert.deepEqual(world.violations, []);
  assert.deepEqual(
    Object.values(life.models).flatMap(({ stats }) => stats.refused),
    [],
    "A history was invalid",
  );
  for (const run of runs) checkSettledOnce(world, run, promises);
  checkCalls(world, runs);
  checkTenants(world, runs);
  checkApprovals(world);
  checkLimits(world, runs, promises);
  await checkOutcomes(life, runs, promises);
  await checkConversations(life, promises);
}

function checkSettledOnce(world: World, { runId, label, entries, stopReason }: Run, { steered, sent }: Promises) {
  const endings = entries.filter((entry) => entry.type === "outcome" && entry.outcome.status !== "in_progress");
  // A message that is sent again carries on a turn that its provider failed.
  const retried = sent.some((message) => message.text === label) ? endings.slice(0, -1).filter(isProviderError) : [];
  assert.deepEqual(endings, [...retried, entries.at(-1)], `${label} did not settle exactly once`);
  assert.ok(times(world.endings, runId) <= endings.length, `${label} announced its end twice`);
  const last = endings.at(-1);
  if (last?.type === "outcome" && stopReason === "provider-error")
    assert.match(last.outcome.error ?? "", /400|429|500/, `${label} failed for no fault of its provider`);
  // A message that reaches a worker while it asks something is read as the answer.
  const notes = entries.flatMap((entry) => {
    if (entry.type === "result" && entry.mail) return entry.text.split(/\n+/);
    return entry.type === "note" ? entry.text : [];
  });
  for (const { text } of steered.filter((message) => message.runId === runId)) {
    const reads = times(notes, text);
    assert.ok(reads === 1 || (reads === 0 && stopReason !== "completed"), `${label} read a message ${reads} times`);
  }
}

function checkCalls({ executions, finished }: World, runs: Run[]) {
  const asked = new Set<string>();
  const stored: string[] = [];
  for (const { runId, label, entries } of runs) {
    let step = 0;
    for (const entry of entries) {
      if (entry.type === "result" && !entry.isError) stored.push(`${runId}.${step}.${entry.index}`);
      if (entry.type === "result" && entry.text.startsWith("Answer to "))
        assert.ok(
          entry.text.includes(`${runId}.${step}.${entry.index}`),
          `${label} got the answer to another question`,
        );
      if (entry.type !== "reply") continue;
      const isNext = entry.message.text.startsWith(`${label} ${step++} `);
      assert.ok(isNext || /^(wake|s\d+) /.test(entry.message.text), `${label} repeated or skipped a step`);
      stored.push(entry.message.text);
      for (const index of entry.message.toolCalls.keys()) asked.add(`${runId}.${step}.${index}`);
    }
  }
  for (const name of finished)
    assert.ok(times(finished, name) <= times(stored, name), `The finished call "${name}" was lost or made again`);
  const keys = executions.map(({ key }) => key);
  for (const { tool, key } of executions) {
    assert.ok(asked.has(key), `${tool} ran for a reply that is not in the store`);
    assert.ok(tool === "read" || times(keys, key) === 1, `${tool} ran twice, and is not idempotent`);
  }
}

function checkTenants({ executions, keys }: World, runs: Run[]) {
  for (const { runId, label, sessionId, entries } of runs) {
    // Without a resolver, an agent that host code calls as a tool has the host's model.
    const own = new RegExp(` for (${sessionId}${keys === "aliases" && label === "shared" ? "|host" : ""})$`);
    for (const entry of entries)
      if (entry.type === "reply") assert.match(entry.message.text, own, `${label} was answered on another's key`);
    for (const { tool, token } of executions.filter((execution) => execution.runId === runId))
      assert.equal(token, `secret of ${sessionId}`, `${tool} was given another's secret`);
  }
}

function checkApprovals({ executions }: World) {
  for (const { tool, input, approved } of executions.filter(({ guarded }) => guarded))
    assert.deepEqual(input, approved, `${tool} ran with what nobody had approved`);
}

function checkLimits({ requests }: World, runs: Run[], { budgets }: Promises) {
  const labels = runs.map(({ label }) => label);
  for (const label of labels)
    assert.ok(!/\d/.test(label) || times(labels, label) === 1, `${label} was started twice for one call`);
  const helpers = runs.flatMap(({ agentId, startedAt, treeId }) => (agentId === "helper" && startedAt ? treeId : []));
  for (const treeId of helpers) assert.ok(times(helpers, treeId) <= helpersPerTurn, "A turn passed its cap");
  const roots = requests.map((task) => task.split(".")[0]);
  for (const [task, most] of budgets) assert.ok(times(roots, task) <= most, `${task} passed its budget of ${most}`);
}

async function checkOutcomes({ host }: Life, runs: Run[], { collected, collectsCutOff }: Promises) {
  const texts = runs.flatMap(({ entries }) => entries.flatMap((entry) => ("text" in entry ? entry.text : [])));
  const read = [...texts.join().matchAll(/"workerId":"(w\d+)","label"/g)].map(([, workerId]) => workerId);
  const { store } = runtimeOf(host).node;
  type Row = { id: string; inbox: string; claimant: string | null };
  const workers = await store.read(all<Row>, "SELECT worker_id AS id, inbox, claimed_by AS claimant FROM workers");
  let excuses = collectsCutOff;
  for (const { id, inbox, claimant } of workers) {
    const deliveries = times([...collected, ...read], id);
    if (deliveries === 0 && claimant?.startsWith("call.") && excuses-- > 0) continue;
    // What a worker leaves uncollected stays in its own inbox.
    const due = claimant || tenants.includes(inbox) ? 1 : 0;
    assert.equal(deliveries, due, `The outcome of ${id} was delivered ${deliveries} times`);
  }
  for (const rows of ["claims", "approvals WHERE decision IS NULL", "reservations", "inboxes WHERE pending <> 0"])
    assert.deepEqual(await store.read(all, `SELECT * FROM ${rows}`), [], `Rows are left in ${rows}`);
}

async function checkConversations({ host }: Life, { sent }: Promises) {
  const { store } = runtimeOf(host).node;
  for (const session of tenants) {
    const said = await transcriptOf(host.session(session));
    for (const { text, runId } of sent.filter((message) => message.session === session))
      assert.ok(
        times(said, text) === 1 || (!runId && times(said, text) === 0),
        `${text} is ${times(said, text)} times in its conversation`,
      );
  }
  const unfed = `SELECT label, seq FROM runs JOIN entries ON run_id = id
    WHERE fed = 1 AND json_extract(body, '$.type') IN ('start', 'reply', 'result', 'outcome')
    AND (SELECT COUNT(*) FROM feed WHERE feed.run_id = id AND entry = entries.seq) <> 1`;
  assert.deepEqual(await store.read(all, unfed), [], "The feed has lost or repeated an entry");
  for (const table of ["entries", "workers", "callers", "feed"]) {
    const strays = await store.read(all, `SELECT * FROM ${table} WHERE run_id NOT IN (SELECT id FROM runs)`);
    assert.deepEqual(strays, [], `An erased run has left rows in ${table}`);
  }
}

export async function checkNothingLeft({ clock, path }: World, life: Life) {
  const { host, pool, models } = life;
  const { inUse, queued } = pool.stats();
  const left = {
    inUse,
    queued,
    runs: runtimeOf(host).live.size,
    requests: Object.values(models).reduce((sum, { stats }) => sum + stats.active, 0),
    watchers: life.watchers,
  };
  assert.deepEqual(left, { inUse: 0, queued: 0, runs: 0, requests: 0, watchers: 0 });
  await host.dispose();
  assert.equal(clock.timersLeft(), 0, "A timer is left");
  const hosts = readdirSync(`${path}-hosts`).filter((name) => name !== "rewrite.lock");
  assert.deepEqual(hosts, [], "A connection to the store is left");
}

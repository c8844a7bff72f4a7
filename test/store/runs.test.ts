import { describe, expect, it } from "vitest";
import { newId } from "../../src/core/ids.ts";
import { abandonCalls, cancelRun } from "../../src/store/cancellation.ts";
import { continueRun, readMail, sendMail } from "../../src/store/control.ts";
import { readJournal } from "../../src/store/entries.ts";
import { append, storedOutcome } from "../../src/store/journal.ts";
import { findOrphans, giveUp, type Lease, LeaseLost, takeOver } from "../../src/store/leases.ts";
import { findRun, listRuns } from "../../src/store/queries.ts";
import { topics } from "../../src/store/sql.ts";
import { subtreeUsage } from "../../src/store/usage.ts";
import { host, type Node, note, race, twoNodes } from "./nodes.ts";

describe("admission", () => {
  it("starts one run for rival calls with one fingerprint, and joins the rest to it", async () => {
    const verdicts = await race(await twoNodes(), 10, (node) => node.admit({ fingerprint: "same" }));
    expect(verdicts.filter((verdict) => verdict.started)).toHaveLength(1);
    expect(new Set(verdicts.map((verdict) => verdict.runId)).size).toBe(1);
  });

  it("lets one of the rival calls have an exclusive agent, until that run ends", async () => {
    const nodes = await twoNodes();
    const verdicts = await race(nodes, 10, (node, index) => node.admit({ fingerprint: `${index}`, exclusive: true }));
    const runId = verdicts.find((verdict) => verdict.started)?.runId as string;
    expect(verdicts.filter((verdict) => verdict.refused)).toEqual(
      Array(9).fill({ refused: "open-handle", handle: runId }),
    );
    const [a] = nodes;
    const elsewhere = await a.admit({ fingerprint: "x", exclusive: true, spec: { rootSession: "other" } });
    expect(elsewhere.started).toBe(true);
    await a.settle({ runId, epoch: 0 });
    expect((await a.admit({ fingerprint: "x", exclusive: true })).started).toBe(true);
  });

  it("holds rival calls to a quota, and gives back the share of a run that never started", async () => {
    const nodes = await twoNodes();
    const quotas = [
      { scope: "turn", name: "wide", max: 4 },
      { scope: "turn", name: "narrow", max: 3 },
    ];
    const started = (await race(nodes, 10, (node) => node.admit({ quotas }))).filter((verdict) => verdict.started);
    expect(started).toHaveLength(3);
    await nodes[0].settle({ runId: started[0]?.runId as string, epoch: 0 });
    expect((await nodes[1].admit({ quotas })).started).toBe(true);
    expect(await nodes[1].admit({ quotas })).toMatchObject({ refused: "quota", quota: { name: "narrow" } });
  });

  it("gives a call that is made again the run that it started, even once that has ended", async () => {
    const [a] = await twoNodes();
    const parent = await a.start();
    const link = { callerId: parent.runId, callKey: "1.0/" };
    const child = await a.start({ parent, link });
    await a.settle(child);
    expect(await a.admit({ parent, link })).toMatchObject({ started: false, joined: 0, runId: child.runId });
  });

  it("never joins a run to its own ancestor", async () => {
    const [a] = await twoNodes();
    const parent = await a.start({ fingerprint: "same" });
    expect((await a.admit({ parent, fingerprint: "same", exclusive: true })).started).toBe(true);
  });

  it("starts nothing for a run that has been cancelled", async () => {
    const [a, b] = await twoNodes();
    const parent = await a.start();
    await b.store.write(cancelRun, { runId: parent.runId, reason: "aborted" });
    expect(await a.admit({ parent })).toEqual({ refused: "cancelled" });
  });
});

describe("writes of one moment", () => {
  it("give each run to one of the rival takers, on whichever node and in whichever order they ask", async () => {
    const [a, b] = await twoNodes();
    const runIds = (await race([a], 40, (node) => node.start({ owner: null }))).map(({ runId }) => runId);
    const take = (node: Node, ids: string[]) => ids.map((runId) => node.store.write(takeOver, runId, node.id));
    const twice = runIds.flatMap((runId, index) => (index % 10 ? runId : [runId, runId]));
    const taken = await Promise.all([...take(a, twice), ...take(b, runIds.toReversed())]);
    expect(taken.flatMap((takeover) => takeover?.lease.runId ?? []).sort()).toEqual(runIds.toSorted());
  });

  it("are each stored once, though one of them has lost its lease", async () => {
    const [a] = await twoNodes();
    const leases = await race([a], 5, (node) => node.start());
    await a.store.write(giveUp, leases[2] as Lease);
    const writes = leases.map((lease) => a.store.write(append, { lease, seq: 1, bodies: [note("once")] }));
    const errors = await Promise.all(writes.map((write) => write.then(() => undefined).catch((error) => error)));
    expect(errors).toEqual([undefined, undefined, expect.any(LeaseLost), undefined, undefined]);
    const journals = await Promise.all(leases.map(({ runId }) => a.store.read(readJournal, runId)));
    expect(journals.map(({ length }) => length)).toEqual([2, 2, 1, 2, 2]);
  });
});

describe("a journal", () => {
  it("keeps its entries in order, and any text whole", async () => {
    const [a, b] = await twoNodes();
    const awkward = "NUL \0, half a pair \ud83d, 😀, '?' and $1";
    const lease = await a.start({ spec: { task: awkward, label: awkward } });
    await a.store.write(append, { lease, seq: 1, bodies: [note("first"), note(awkward)] });
    expect(await b.store.read(readJournal, lease.runId)).toMatchObject([
      { type: "start", spec: { task: awkward } },
      { text: "first" },
      { text: awkward },
    ]);
    expect(await b.store.read(readJournal, lease.runId, 1, 1)).toMatchObject([{ text: "first" }]);
  });

  it("ends once, and tells every node", async () => {
    const [a, b] = await twoNodes();
    const lease = await a.start();
    expect(await b.store.read(storedOutcome, lease.runId)).toBeUndefined();
    await a.settle(lease, { content: "first" });
    await expect(a.settle(lease, { content: "second" })).rejects.toThrow(LeaseLost);
    expect(await b.store.read(storedOutcome, lease.runId)).toMatchObject({ content: "first" });
    expect(await b.store.write(takeOver, lease.runId, b.id)).toBeUndefined();
    await expect.poll(() => b.notices).toContainEqual([topics.run(lease.runId)]);
  });

  it("does not end with a message unread", async () => {
    const [a, b] = await twoNodes();
    const lease = await a.start();
    expect(await b.store.write(sendMail, lease.runId, "Wait")).toBe(true);
    expect(await a.settle(lease, {}, { seen: { cancel: null, mail: 0 } })).toMatchObject({ mail: 1 });
    expect(await a.store.read(readMail, lease.runId, 0)).toEqual(["Wait"]);
    expect(await a.settle(lease, {}, { seen: { cancel: null, mail: 1 } })).toBeUndefined();
    expect(await b.store.write(sendMail, lease.runId, "Too late")).toBe(false);
  });

  it("sums usage over a tree, and lists it newest first", async () => {
    const [a] = await twoNodes();
    const parent = await a.start();
    const child = await a.start({ parent, spec: { label: "100% Sure" } });
    const usage = { input: 3, output: 2, total: 5, cachedInput: 1, requests: 1, costUsd: 0.25 };
    for (const lease of [parent, child]) await a.store.write(append, { lease, seq: 1, bodies: [], usage });
    expect(await a.store.read(subtreeUsage, parent.runId)).toMatchObject({ total: 10, requests: 2, costUsd: 0.5 });
    const ids = async (filter: object) => (await a.store.read(listRuns, host, filter)).map((run) => run.runId);
    expect(await ids({ treeId: parent.runId })).toEqual([child.runId, parent.runId]);
    expect(await ids({ search: "% sure" })).toEqual([child.runId]);
    expect(await ids({ before: child.runId })).toEqual([parent.runId]);
  });
});

describe("a lease", () => {
  it("cannot be taken from a living node", async () => {
    const [a, b] = await twoNodes();
    const { runId } = await a.start();
    expect(await b.store.read(findOrphans, host, undefined)).toEqual([]);
    expect(await b.store.write(takeOver, runId, b.id)).toBeUndefined();
  });

  it("passes to one of the rivals for a dead node's run, with the journal", async () => {
    const nodes = await twoNodes();
    const [a] = nodes;
    const lease = await a.start({ owner: "gone" });
    await a.store.write(append, { lease, seq: 1, bodies: [note("kept")] });
    expect(await a.store.read(findOrphans, host, undefined)).toEqual([{ runId: lease.runId, cancelled: false }]);
    expect(await a.store.read(findOrphans, "another", undefined)).toEqual([]);
    expect(await a.store.read(findRun, lease.runId)).toMatchObject({ orphaned: true });

    const taken = await race(nodes, 6, (node) => node.store.write(takeOver, lease.runId, node.id));
    expect(taken.filter(Boolean)).toMatchObject([{ entries: [{ type: "start" }, { text: "kept" }] }]);
  });

  it("lets its earlier holder write nothing more", async () => {
    const [a, b] = await twoNodes();
    const lease = await a.start();
    await b.store.write(takeOver, lease.runId, b.id, a.id);
    const usage = { input: 1, output: 1, total: 2, cachedInput: 0, requests: 1 };
    await expect(a.store.write(append, { lease, seq: 1, bodies: [note("late")] })).rejects.toThrow(LeaseLost);
    await expect(a.store.write(append, { lease, seq: 1, bodies: [], usage })).rejects.toThrow(LeaseLost);
    await expect(a.admit({ parent: lease })).rejects.toThrow(LeaseLost);
    await expect(a.settle(lease)).rejects.toThrow(LeaseLost);
    await a.store.write(giveUp, lease);
    expect(await a.store.read(findOrphans, host, undefined)).toEqual([]);
    expect(await a.store.read(readJournal, lease.runId)).toHaveLength(1);
  });
});

describe("cancelling", () => {
  it("reaches a run's owner and its descendants", async () => {
    const [a, b] = await twoNodes();
    const parent = await a.start();
    const child = await a.start({ parent, owner: "gone" });
    expect(await b.store.write(cancelRun, { runId: parent.runId, reason: "stopped" })).toEqual([
      { runId: parent.runId, orphan: false },
      { runId: child.runId, orphan: true },
    ]);
    await expect.poll(() => a.notices).toContainEqual([topics.control(a.id), parent.runId, "stopped", 0]);
    expect(await b.store.write(takeOver, child.runId, b.id)).toMatchObject({ cancel: "aborted" });
  });

  it("spares a joined run until its last caller has left", async () => {
    const [a] = await twoNodes();
    const [first, second] = [await a.start(), await a.start()];
    const { runId } = await a.start({ parent: first, fingerprint: "same" });
    await a.admit({ parent: second, fingerprint: "same" });
    expect(await a.store.write(abandonCalls, first.runId)).toEqual([]);
    expect(await a.store.write(abandonCalls, second.runId)).toMatchObject([{ runId }]);
  });
});

describe("a paused run", () => {
  const next = (node: Node, runId: string, at: number) =>
    node.store.write(continueRun, { runId, at, link: { callerId: "", callKey: `${newId()}/` }, lineage: [] });

  it("is no orphan, and gets one next leg however many ask", async () => {
    const nodes = await twoNodes();
    const lease = await nodes[0].start();
    await nodes[0].pause(lease, { expiresAt: 5000 });
    expect(await nodes[1].store.read(findOrphans, host, undefined)).toEqual([]);
    const answers = await race(nodes, 4, (node) => next(node, lease.runId, 4999));
    expect(answers.sort()).toEqual(["queued", "underway", "underway", "underway"]);
  });

  it("is taken from an owner that died in its last step, and can be recovered once continued", async () => {
    const [a, b] = await twoNodes();
    const lease = await a.start({ owner: "gone" });
    await a.pause(lease, { keepLease: true });
    expect(await next(b, lease.runId, 3000)).toBe("queued");
    expect(await b.store.read(findOrphans, host, undefined)).toEqual([{ runId: lease.runId, cancelled: false }]);
    await expect(a.settle(lease)).rejects.toThrow(LeaseLost);
  });

  it("expires on time and no sooner", async () => {
    const [a] = await twoNodes();
    const lease = await a.start();
    const { runId } = lease;
    await a.pause(lease, { expiresAt: 5000 });
    expect(await a.store.write(cancelRun, { runId, reason: "handle-expired", ifExpiredAt: 4999 })).toEqual([]);
    expect(await next(a, runId, 5000)).toBe("expired");
    expect(await a.store.write(cancelRun, { runId, reason: "handle-expired", ifExpiredAt: 5000 })).toHaveLength(1);
  });
});

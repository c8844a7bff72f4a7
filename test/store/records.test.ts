import { describe, expect, it } from "vitest";
import { newId } from "../../src/core/ids.ts";
import { decideApproval, openApprovals, readDecision, requestApproval } from "../../src/store/approvals.ts";
import { putArtifact, sliceArtifact } from "../../src/store/artifacts.ts";
import { createBudget, readBudget, reserve, type Standing, settleReservation } from "../../src/store/budgets.ts";
import { editChecklist, readChecklist } from "../../src/store/checklists.ts";
import { takeClaims } from "../../src/store/claims.ts";
import { countInbox, unclaim } from "../../src/store/inboxes.ts";
import { takeOver } from "../../src/store/leases.ts";
import { listRuns } from "../../src/store/queries.ts";
import { pruneTrees } from "../../src/store/retention.ts";
import { one } from "../../src/store/sql.ts";
import { host, type Node, race, session, twoNodes } from "./nodes.ts";

const delivery = { inbox: session };

describe("an inbox", () => {
  it("numbers workers without repeats, and hands each outcome to one of the rival collectors", async () => {
    const nodes = await twoNodes();
    const workers = await race(nodes, 12, (node) => node.admit({ delivery }));
    expect(new Set(workers.map((worker) => worker.workerId)).size).toBe(12);
    await race(nodes, 12, (node, index) => node.settle({ runId: workers[index]?.runId as string, epoch: 0 }));
    const claimed = await race(nodes, 20, (node) => node.claim({ maxCount: 1 }));
    expect(claimed.flat().sort()).toEqual(workers.map((worker) => worker.runId).sort());
    expect(await nodes[0].store.read(countInbox, host, session)).toEqual({ pending: 0, ready: 0 });
  });

  it("gives outcomes in the order of finishing, within the size asked for", async () => {
    const [a] = await twoNodes();
    const [x, y, z] = [await a.start({ delivery }), await a.start({ delivery }), await a.start({ delivery })];
    await a.settle(z);
    await a.settle(x);
    expect(await a.claim({ afterAll: true })).toEqual([]);
    expect(await a.claim({ inbox: "other" })).toEqual([]);
    await a.settle(y);
    expect(await a.claim({ maxSize: 2 })).toEqual([z.runId, x.runId]);
    expect(await a.claim()).toEqual([y.runId]);
  });

  it("gives the same key the same outcomes, until they are put back", async () => {
    const [a, b] = await twoNodes();
    const lease = await a.start({ delivery });
    await a.settle(lease);
    expect(await a.claim({ key: "call" })).toEqual([lease.runId]);
    expect(await b.claim()).toEqual([]);
    expect(await b.claim({ key: "call" })).toEqual([lease.runId]);
    await b.store.write(unclaim, host, "call");
    expect(await b.store.read(countInbox, host, session)).toEqual({ pending: 0, ready: 1 });
    expect(await b.claim()).toEqual([lease.runId]);
  });
});

describe("a budget", () => {
  const charge = { requests: 1, tokens: 100, cost: 0.5 };
  const ask = (node: Node, runId: string) =>
    node.store.write(reserve<{ charge?: typeof charge; budget: Standing }>, runId, ["budget"], (budgets) => {
      const budget = budgets[0] as Standing;
      return { budget, charge: budget.requests < (budget.maxRequests ?? 0) ? charge : undefined };
    });

  it("grants rival reservations no more than it has", async () => {
    const nodes = await twoNodes();
    await nodes[0].store.write(createBudget, "budget", { maxRequests: 5 });
    const decisions = await race(nodes, 12, async (node) => ask(node, (await node.start()).runId));
    expect(decisions.filter((decision) => decision.charge)).toHaveLength(5);
  });

  it("settles a call to its real cost, and keeps the whole charge of one that a crash cut off", async () => {
    const [a, b] = await twoNodes();
    await a.store.write(createBudget, "budget", { maxRequests: 5 });
    const [settled, cutOff] = [await a.start(), await a.start()];
    await ask(a, settled.runId);
    expect((await ask(a, cutOff.runId)).budget.open).toBe(1);
    await a.store.write(settleReservation, settled.runId, { requests: 0, tokens: -60, cost: -0.25 }, () => charge);
    await b.store.write(takeOver, cutOff.runId, b.id, a.id);
    expect(await b.store.read(readBudget, "budget")).toMatchObject({ requests: 2, tokens: 140, cost: 0.75 });
    expect((await ask(b, cutOff.runId)).budget.open).toBe(0);
  });
});

describe("claims on resources", () => {
  const take = (node: Node, holder: string, resources: string[], ancestors: string[] = [], lapsesWith = node.id) =>
    node.store.write(takeClaims, { holder, host, session, label: "A job", lapsesWith }, ancestors, resources);

  it("go to one of the rivals, in whichever order they name them", async () => {
    const held = await race(await twoNodes(), 8, (node, index) =>
      take(node, newId(), index % 2 ? ["x", "y"] : ["y", "x"]),
    );
    expect(held.filter((claim) => claim === undefined)).toHaveLength(1);
  });

  it("are taken whole or not at all, pass descendants, and end with their run", async () => {
    const [a, b] = await twoNodes();
    const lease = await a.start();
    await take(a, lease.runId, ["y", "z"]);
    expect(await take(b, "rival", ["x", "y"])).toMatchObject({ resource: "y", holder: lease.runId });
    expect(await take(b, "third", ["x"])).toBeUndefined();
    expect(await take(b, "child", ["z"], [lease.runId])).toBeUndefined();
    await a.settle(lease);
    expect(await take(b, "rival", ["y"])).toBeUndefined();
  });

  it("lapse with the node that took them", async () => {
    const [a, b] = await twoNodes();
    await take(a, "living", ["x"], [], a.id);
    await take(a, "dead", ["y"], [], "gone");
    expect(await take(b, "rival", ["x"])).toMatchObject({ holder: "living" });
    expect(await take(b, "rival", ["y"])).toBeUndefined();
  });
});

describe("an approval", () => {
  const requestOf = (runId: string) => ({
    id: `${runId}.1.0`,
    runId,
    agentId: "agent",
    sessionId: session,
    toolName: "deploy",
    input: { to: "production" },
    requestedAt: 1500,
  });

  it("is filed once, and keeps the first of the rival decisions", async () => {
    const nodes = await twoNodes();
    const [a, b] = nodes;
    const request = requestOf((await a.start()).runId);
    for (const node of nodes) expect(await node.store.write(requestApproval, host, request)).toBeUndefined();
    expect(await b.store.read(openApprovals, host)).toEqual([request]);
    expect(await b.store.read(openApprovals, "another")).toEqual([]);
    expect(await b.store.write(decideApproval, "another", request.id, { approved: true })).toBe(false);

    const won = await race(nodes, 6, (node, index) =>
      node.store.write(decideApproval, host, request.id, { approved: true, reason: `${index}` }),
    );
    expect(won.filter(Boolean)).toHaveLength(1);
    expect(await a.store.read(readDecision, request.id)).toEqual({ approved: true, reason: `${won.indexOf(true)}` });
    expect(await a.store.write(requestApproval, host, request)).toMatchObject({ approved: true });
    expect(await b.store.read(openApprovals, undefined)).toEqual([]);
  });

  it("is withdrawn when its run ends", async () => {
    const [a] = await twoNodes();
    const lease = await a.start();
    await a.store.write(requestApproval, host, requestOf(lease.runId));
    await a.settle(lease);
    expect(await a.store.read(openApprovals, host)).toEqual([]);
  });
});

describe("an artifact", () => {
  it("gives any slice exactly, also across a pair that two parts share", async () => {
    const [a, b] = await twoNodes();
    const text = `\0${"😀".repeat(40_000)}end`;
    await a.store.write(putArtifact, { id: "a.1", host, session, text });
    expect((await b.store.read(sliceArtifact, "a.1"))?.text).toBe(text);
    expect(await b.store.read(sliceArtifact, "a.1", 32_760, 32_780)).toMatchObject({
      text: text.slice(32_760, 32_780),
      size: text.length,
    });
    expect(await b.store.read(sliceArtifact, "a.2")).toBeUndefined();
  });

  it("is replaced whole by a shorter one", async () => {
    const [a] = await twoNodes();
    for (const text of ["x".repeat(100_000), "y".repeat(32_768)])
      await a.store.write(putArtifact, { id: "a.1", host, session, text });
    expect((await a.store.read(sliceArtifact, "a.1"))?.text).toBe("y".repeat(32_768));
  });
});

describe("a checklist", () => {
  it("loses none of the rival edits", async () => {
    const nodes = await twoNodes();
    await race(nodes, 8, (node) =>
      node.store.write(
        editChecklist,
        host,
        session,
        (items) => [
          ...items,
          { id: `t${items.length + 1}`, title: "An item", status: "pending" as const, callKey: "call" },
        ],
        0,
      ),
    );
    expect((await nodes[0].store.read(readChecklist, host, session)).items.at(-1)?.id).toBe("t8");
  });
});

describe("pruning", () => {
  const prune = async (node: Node, before: number) =>
    (await node.store.write(pruneTrees, { host, before, after: "" })).trees;

  it("keeps a tree that is young, unfinished or unclaimed, and then leaves no row of it", async () => {
    const [a] = await twoNodes();
    const parent = await a.start({ budget: { maxRequests: 5 } });
    const child = await a.start({ parent, delivery });
    await a.settle(parent);
    expect(await prune(a, 9000)).toBe(0);
    await a.settle(child, {}, { report: { id: `${child.runId}.1`, host, session, text: "A report" } });
    expect(await prune(a, 9000)).toBe(0);
    await a.claim();
    expect(await prune(a, 1999)).toBe(0);
    expect(await prune(a, 2000)).toBe(1);
    for (const table of ["runs", "entries", "callers", "workers", "budgets", "artifacts"])
      expect(await a.store.read(one, `SELECT COUNT(*) AS n FROM ${table}`), table).toEqual({ n: 0 });
  });

  it("takes the unfinished trees of a dead host with no name, and no other host's", async () => {
    const [a] = await twoNodes();
    await a.start({ host: "~gone", owner: "gone" });
    await a.start({ host: `~${a.id}` });
    await a.settle(await a.start({ host: "another" }));
    expect(await prune(a, 9000)).toBe(1);
    const left = await a.store.read(listRuns, undefined, {});
    expect(left.map((run) => run.host)).toEqual(["another", `~${a.id}`]);
  });
});

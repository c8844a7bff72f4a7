import { DelegationPool, type Operator, type Span } from "legate";
import { expect, test } from "vitest";
import { ids, restartApp } from "../formats/kept-store.ts";
import { agent, ask, call, calling, doors, supervising, times, tool } from "../support/cast.ts";
import { setUp } from "../support/fixture.ts";

const words = (spans: Span[]) => spans.map(({ kind, reason }) => [kind, reason].filter(Boolean).join(" "));
/** A loaded machine may hold up any model call for long enough to show. */
const past = (spans: Span[]) => words(spans).filter((span) => span !== "queued held");

async function runOf(operator: Operator, label: string) {
  const run = (await operator.listRuns({ limit: 1000 })).find((run) => run.label === label);
  return operator.runTimeline(run?.runId ?? "none");
}

const presentOf = async (operator: Operator, label: string) => words((await runOf(operator, label)).present);

test("use and queue come from the store, and a worker that only waits holds no slot", async () => {
  const door = doors();
  const { host, newHost } = await setUp(
    supervising([[ask("lead", "plan")]], (request) => {
      if (request.system === "digger") return door.held(request);
      return request.step === 0 ? calling(...times(5, (index) => ask("digger", `dig ${index}`))) : "Planned.";
    }),
    { capacity: 2 },
  );
  host.registerAgentTool(agent("lead"));
  host.registerAgentTool(agent("digger"));
  const { operator } = await newHost({ pool: new DelegationPool({ capacity: 9 }) });
  const idle = { working: 0, waiting: 0, queued: 0, paused: 0, orphaned: 0, slotsInUse: 0 };
  expect(await operator.overview()).toEqual(idle);

  const turn = host.generate("job");
  await expect
    .poll(() => operator.overview())
    .toEqual({ ...idle, working: 2, waiting: 2, queued: 3, slotsInUse: 2, capacity: 2 });
  const { runs } = await operator.treeTimeline((await runOf(operator, "plan")).runId);
  expect(runs[1]?.present).toMatchObject([{ kind: "waiting", reason: "worker", calls: 5, tools: ["digger"] }]);
  expect(runs.flatMap((run) => words(run.present)).sort()).toEqual([
    ...times(2, () => "model"),
    ...times(3, () => "queued slot"),
    ...times(2, () => "waiting worker"),
  ]);

  door.open(...times(5, (index) => `dig ${index}`));
  const { usage } = await turn;
  expect(await operator.overview()).toEqual(idle);
  expect(await operator.listTrees()).toMatchObject([{ present: [], tree: { runs: 7, open: 0, failed: 0, usage } }]);
  expect(past((await runOf(operator, "plan")).spans)).toEqual(["queued slot", "model", "waiting worker", "model"]);
  expect(past((await runOf(operator, "job")).spans)).toEqual(["model", "waiting worker", "model"]);
});

test("a step with a tool at work and another awaiting approval shows both, and then each in its past", async () => {
  const door = doors();
  const { host, newHost } = await setUp([calling(call("build"), call("deploy")), "Done."], { approvals: "queue" });
  host.registerTools({
    build: tool(() => door.pass("build")),
    deploy: { ...tool(() => door.pass("deploy")), needsApproval: true },
  });
  const { operator } = await newHost();
  const turn = host.generate("ship");

  await expect.poll(() => presentOf(operator, "ship")).toEqual(["tools", "waiting approval"]);
  expect(await operator.overview()).toMatchObject({ working: 1, waiting: 0, slotsInUse: 0 });
  door.open("build");
  await expect.poll(() => presentOf(operator, "ship")).toEqual(["waiting approval"]);
  await operator.resolveApproval((await operator.listApprovals())[0]?.id ?? "", { approved: true });
  await door.reached("deploy");
  expect((await runOf(operator, "ship")).present).toMatchObject([{ kind: "tools", tools: ["deploy"] }]);

  door.open("deploy");
  await turn;
  const { spans } = await runOf(operator, "ship");
  expect(spans).toContainEqual(expect.objectContaining({ kind: "waiting", reason: "approval", tools: ["deploy"] }));
  expect(new Set(spans.flatMap((span) => (span.kind === "tools" ? span.tools : [])))).toEqual(
    new Set(["build", "deploy"]),
  );
});

test("a join is marked on both runs, and a refusal on the run that met it", async () => {
  const door = doors();
  const { host } = await setUp(supervising([[ask("digger", "dig"), call("absent")]], door.held));
  host.registerAgentTool(agent("digger"));
  const { operator } = host;
  const first = host.generate({ input: "first", sessionId: "s" });
  await door.reached("dig");
  const second = host.generate({ input: "second", sessionId: "s" });
  const { runId } = await runOf(operator, "dig");
  await expect.poll(async () => (await runOf(operator, "second")).present).toMatchObject([{ reason: "join", runId }]);

  door.open("dig");
  const [, joiner] = await Promise.all([first, second]);
  expect((await operator.runTimeline(joiner.runId)).marks).toMatchObject([
    { kind: "refusal", text: "absent: not-found" },
    { kind: "join", runId },
  ]);
  expect((await operator.runTimeline(runId)).marks).toMatchObject([{ kind: "joined", runId: joiner.runId }]);
});

test("a turn waits for its background workers by collecting, or after its answer", async () => {
  const door = doors();
  const { host } = await setUp((request) => {
    if (request.system !== "") return door.held(request);
    if (request.step === 0) return calling(ask("delegate_task", `for ${request.task}`));
    return request.step === 1 && request.task === "collects" ? calling(call("collect_results")) : "Done.";
  });
  host.registerDelegationTools();
  const turns = ["collects", "awaits"].map((input) => host.generate({ input, sessionId: input, awaitDelegates: true }));
  for (const label of ["collects", "awaits"])
    await expect.poll(() => presentOf(host.operator, label)).toEqual(["waiting collect"]);

  door.open("for collects", "for awaits");
  for (const { runId } of await Promise.all(turns))
    expect(words((await host.operator.runTimeline(runId)).spans)).toContain("waiting collect");
});

test("a failed request, a pause and the leg after it each have their span", async () => {
  const { host } = await setUp([{ error: { status: 500, retryAfterMs: 80 } }, calling(call("look")), "Found."]);
  host.registerTool("look", tool());
  const { runId } = await host.runIsolatedAgent(agent("scout"), "scout", { leg: { budgetToolCalls: 1 } });
  expect(await presentOf(host.operator, "scout")).toEqual(["paused tool-budget"]);
  expect(await host.operator.overview()).toMatchObject({ paused: 1, slotsInUse: 0 });

  await host.continueAgent(runId, "Look left.");
  const { spans, marks } = await host.operator.runTimeline(runId);
  const expected = ["queued slot", "model fault", "queued retry", "model", "tools", "paused tool-budget"];
  expect(past(spans).slice(0, 6)).toEqual(expected);
  expect(spans.at(-1)?.kind).toBe("model");
  expect(marks).toMatchObject([{ kind: "error" }, { kind: "steering", text: "Look left." }]);
});

test("a cancelled run's last step keeps its wait apart from the tool that was cut off and the one that failed", async () => {
  const door = doors();
  const { host } = await setUp(supervising([[ask("digger", "dig"), call("hang"), call("crash")]], door.held));
  host.registerAgentTool(agent("digger"));
  host.registerTools({ hang: tool(() => door.pass("hang")), crash: tool(() => Promise.reject(new Error("Broke."))) });
  const turn = host.generate("job");
  await door.reached("dig", "hang");
  await expect.poll(async () => (await runOf(host.operator, "job")).marks).toHaveLength(1);
  await host.operator.cancel((await runOf(host.operator, "job")).runId);
  const { spans, marks } = await host.operator.runTimeline((await turn).runId);
  expect(spans.slice(-3).map(({ kind, reason, tools }) => [kind, reason, tools])).toEqual([
    ["tools", undefined, ["crash"]],
    ["waiting", "worker", ["digger"]],
    ["tools", "cut-off", ["hang"]],
  ]);
  expect(marks).toMatchObject([{ kind: "error", text: expect.stringContaining("Broke.") }]);
});

test("a turn whose host has gone is shown as having no process", async () => {
  const door = doors();
  const { host, newHost } = await setUp(door.held, { name: "reviews" });
  const turn = host.generate("left").catch(() => {});
  await door.reached("left");
  await host.dispose();
  await turn;
  const { operator } = await newHost({ name: "viewer" });
  expect(await presentOf(operator, "left")).toEqual(["queued host"]);
  expect(await operator.overview()).toMatchObject({ orphaned: 1, working: 0, queued: 0 });
});

test("a tree is listed when any of its runs passes the filter, and pages count trees", async () => {
  const { host } = await setUp(({ system, task, step }) => {
    if (system === "")
      return step === 0 ? calling(ask("digger", `${task} 100%`), ask("digger", `${task} rest`)) : "Done.";
    return task === "two rest" ? { error: { status: 400 } } : "Dug.";
  });
  host.registerAgentTool(agent("digger"));
  for (const input of ["one", "two", "three"]) await host.generate({ input, sessionId: `session ${input.length}` });
  const labels = async (filter: object) => (await host.operator.listTrees(filter)).map((root) => root.label);

  const [, second] = await host.operator.listTrees({ limit: 2 });
  expect(second).toMatchObject({ label: "two", status: "completed", tree: { runs: 3, failed: 1 } });
  expect(await labels({ before: second?.runId })).toEqual(["one"]);
  expect(await labels({ status: "error" })).toEqual(["two"]);
  expect(await labels({ search: "THREE 100%" })).toEqual(["three"]);
  expect(await labels({ search: "t%e" })).toEqual([]);
  expect(await labels({ sessionId: "session 3" })).toEqual(["two", "one"]);
  expect(await labels({ open: true })).toEqual([]);
});

test("a tree's pages hold every run once, each after its parent, however many read at once", async () => {
  const { host } = await setUp(
    supervising([times(30, (index) => ask("lead", `lead ${index}`))], ({ system, task, step }) =>
      system === "lead" && step === 0 ? calling(ask("digger", `under ${task}`)) : "Done.",
    ),
  );
  host.registerAgentTool(agent("lead"));
  host.registerAgentTool(agent("digger"));
  const { runId } = await host.generate("job");
  const { operator } = host;

  const [whole, ...pages] = await Promise.all([
    operator.treeTimeline(runId),
    ...[0, 25, 50].map((offset) => operator.treeTimeline(runId, { offset, limit: 25 })),
  ]);
  const { runs } = whole;
  expect(pages.flatMap((page) => page.runs)).toEqual(runs);
  expect(runs.map((run) => run.level)).toEqual([0, ...times(30, () => [1, 2]).flat()]);
  for (const [index, run] of runs.entries()) {
    if (run.level === 2) expect(run.parentRunId).toBe(runs[index - 1]?.runId);
    expect(run.spans.filter((span) => span.kind === "model")).toHaveLength(run.ownUsage.requests);
  }
  expect(await operator.treeTimeline(runId, { around: runs[55]?.runId, limit: 25 })).toMatchObject({
    offset: 50,
    total: 61,
  });
  expect(await operator.treeTimeline(runId, { filter: { agentId: "digger" } })).toMatchObject({ total: 30 });
  await expect(operator.treeTimeline("absent")).rejects.toMatchObject({ code: "not-found" });
});

test("a search finds every word, in any case or spelling of an accent, anywhere in a task or in a run's names", async () => {
  const { host } = await setUp();
  host.registerDelegationTools();
  const tasks = ["Überweisung prüfen\nfür die Straße", "E\u0301valuer ΟΔΟΣ", `Long ${"filler ".repeat(2000)}item-77`];
  for (const input of tasks) await host.generate({ input, sessionId: "Zürich" });
  const { workerId } = await host.spawnDelegate({ task: "dig" });
  const found = async (search: string) => (await host.listRuns({ search })).map((run) => run.label.slice(0, 4));

  for (const search of ["überweisung", "U\u0308BERWEISUNG", "STRASSE", "straße  prüfen", "zürich für"])
    expect(await found(search), search).toEqual(["Über"]);
  for (const search of ["Évaluer", "évaluer", "οδος", "οδοσ"])
    expect(await found(search), search).toEqual(["E\u0301va"]);
  expect(await found("item-77")).toEqual(["Long"]);
  expect(await found(`${workerId} dig`)).toEqual(["dig"]);
  expect(await found("überweisung évaluer")).toEqual([]);
  expect(await found(" ")).toHaveLength(4);
});

test("trees are picked by time and by refusal, ordered by spend, and summed by session", async () => {
  const { host } = await setUp(({ system, task, step }) => {
    if (system !== "") return { text: "Dug.", usage: { input: 500, output: 0 } };
    const first = task === "dear" ? ask("digger", "dig") : call("absent");
    return { ...(step === 0 ? calling(first) : { text: "Done." }), usage: { input: 10, output: 0 } };
  });
  host.registerAgentTool(agent("digger"));
  for (const input of ["dear", "refused"]) await host.generate({ input, sessionId: "acme" });
  const { operator } = host;
  const labels = async (filter: object) => (await operator.listTrees(filter)).map((root) => root.label);
  const [{ createdAt } = { createdAt: 0 }] = await operator.listTrees();

  expect(await labels({ order: "spend" })).toEqual(["dear", "refused"]);
  expect(await labels({ order: "spend", offset: 1 })).toEqual(["refused"]);
  expect(await labels({ refused: true })).toEqual(["refused"]);
  expect(await labels({ since: createdAt, until: createdAt, roots: true })).toEqual(["refused"]);
  expect(await operator.sessionTotals("acme")).toMatchObject({ trees: 2, usage: { total: 540 } });
  expect(await operator.sessionTotals("acme", { search: "dig" })).toMatchObject({ trees: 1, usage: { total: 520 } });
});

test("a run that is cancelled while it awaits approval was never in its tool", async () => {
  const { host } = await setUp([calling(call("deploy"))], { approvals: "queue" });
  host.registerTool("deploy", { ...tool(), needsApproval: true });
  const turn = host.generate("ship");
  await expect.poll(() => host.listApprovals()).toHaveLength(1);
  await host.operator.cancel((await runOf(host.operator, "ship")).runId);
  await turn;
  const { spans, marks } = await runOf(host.operator, "ship");
  expect(past(spans)).toEqual(["model", "waiting approval"]);
  expect(marks).toEqual([]);
});

test("a rate limit holds the run that met it and the one behind it, and neither is in the model", async () => {
  const { host } = await setUp(() => ({ error: { status: 429, retryAfterMs: 60_000 } }));
  const stop = new AbortController();
  const turns = [];
  for (const input of ["first", "second"]) {
    turns.push(host.generate({ input, abortSignal: stop.signal }).catch(() => {}));
    await expect.poll(() => presentOf(host.operator, input)).toEqual(["queued rate-limit"]);
  }
  expect(await host.operator.overview()).toMatchObject({ working: 0, waiting: 2 });
  stop.abort();
  await Promise.all(turns);
  expect(past((await runOf(host.operator, "second")).spans)).toEqual(["queued rate-limit"]);
});

test("an outage keeps the call that was in flight, also if it ends in a cancellation", async () => {
  const door = doors();
  const { host, newHost } = await setUp([calling(call("build"))], { name: "reviews" });
  host.registerTool(
    "build",
    tool(() => door.pass("build")),
  );
  const turn = host.generate("left").catch(() => {});
  await door.reached("build");
  await host.dispose();
  await turn;
  const { operator } = await newHost({ name: "viewer" });
  const inFlight = { kind: "tools", reason: "cut-off", tools: ["build"], unknown: "to" };
  const outage = { kind: "queued", reason: "host", unknown: "from" };
  const { runId, spans, present } = await runOf(operator, "left");
  expect([spans.at(-1), ...present]).toMatchObject([inFlight, outage]);
  await operator.cancel(runId);
  expect((await runOf(operator, "left")).spans.slice(-2)).toMatchObject([outage, inFlight]);
});

test("a store of format 1 is searched by words, and its killed run is drawn with the call that was in flight", async () => {
  const { operator } = (await restartApp()).host;
  expect(await operator.listTrees({ search: "LÖG review TREE" })).toMatchObject([{ runId: ids.tree }]);
  // A fleet takes it over meanwhile, so the call need not be its last span.
  await expect
    .poll(async () => (await runOf(operator, "Charge the card")).spans)
    .toContainEqual(expect.objectContaining({ tools: ["charge"], unknown: "to" }));
  expect((await runOf(operator, "Ship it")).spans.at(-1)?.kind).not.toBe("tools");
});

test("a batch folds into one row with its totals, in a tree and among the trees", async () => {
  const { host } = await setUp(
    supervising([[call("delegate_each", { task: "Mark", items: ["a", "b", "c"] }), ask("digger", "dig")]], () => ({
      text: "Marked.",
      usage: { input: 10, output: 0 },
    })),
  );
  host.registerDelegationTools();
  host.registerAgentTool(agent("digger"));
  const { runId } = await host.generate({ input: "job", account: "acme", sessionId: "s" });
  const { operator } = host;
  const { runs } = await operator.treeTimeline(runId, { openBatches: [] });
  const batch = runs.find((run) => run.batch)?.batch;
  expect(runs).toHaveLength(3);
  expect(batch).toMatchObject({ items: 3, completed: 3, isOpen: false, usage: { total: 30 } });
  expect((await operator.treeTimeline(runId, { openBatches: [batch?.id ?? ""] })).total).toBe(5);

  host.registerAgentTool(agent("sorter"));
  await host.delegateEach({ task: "Sort", agent: "sorter", items: [1, 2] }).result;
  await host.runIsolatedAgent(agent("scout"), "alone");
  const trees = await operator.listTrees({ foldBatches: true });
  expect(trees.map((tree) => tree.batch?.items)).toEqual([undefined, 2, undefined]);
  expect(await operator.listTrees({ batchId: trees[1]?.batch?.id })).toHaveLength(2);
  expect(await operator.listTrees({ account: "acme" })).toMatchObject([{ runId, account: "acme" }]);
  expect(await operator.listAccounts()).toMatchObject([{ account: "acme" }]);
});

test("a session's turn that waits for the one before it says so", async () => {
  const door = doors();
  const { host } = await setUp(({ lastText }) => door.pass(lastText).then(() => "Done."));
  const chat = host.session("chat");
  const first = chat.send("first");
  await door.reached("first");
  const second = chat.send("second");
  await expect.poll(() => presentOf(host.operator, "second")).toEqual(["queued turn"]);
  door.open("first", "second");
  await Promise.all([first.result, second.result]);
  expect(past((await runOf(host.operator, "second")).spans)).toEqual(["queued turn", "model"]);
});

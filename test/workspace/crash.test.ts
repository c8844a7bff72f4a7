import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { Legate } from "legate";
import { startInspector } from "legate/inspector";
import { type ScriptFunction, startChatServer } from "legate/testing";
import { listChangedRuns, undoRun, workspaceTools } from "legate/workspace";
import { expect, it, onTestFinished } from "vitest";
import { coder, delegate, gate, play, read, repository, sh, write } from "./repository.ts";
import { put } from "./set-up.ts";

const program = fileURLToPath(new URL("killed-host.ts", import.meta.url));
const names = ["a", "b", "c", "d"];
const filesEach = 150;

/** Decides from the last message alone, so it can be asked again after any crash. Whatever surprises it, it rereads. */
const script: ScriptFunction = ({ task, step, toolResults: [result] }) => {
  if (task === "lead") return step === 0 ? delegate(...names) : "Done.";
  if (!result || result.isError) return read("index");
  if (result.toolName === "run_command") return "Added.";
  if (result.toolName === "write_file") return sh(`sh fill ${task}`);
  const kept = result.text.replace(/^\d+\t/gm, "").replace(/^[<=>]{7}.*\n/gm, "");
  return write("index", kept.split("\n").includes(task) ? kept : `${kept}${task}\n`);
};

async function setUp() {
  const repo = repository({
    index: "first\n",
    fill: `mkdir -p $1; for n in $(seq ${filesEach}); do echo $1$n > $1/$n; done`,
  });
  put(repo.root, { index: "first\nuncommitted\n" });
  const before = repo.usersState();
  const server = await startChatServer(script);
  onTestFinished(() => server.close());

  /** Runs the host until it ends, or until it is `due` to be killed. Gives whether it was killed. */
  async function live(due: () => boolean): Promise<boolean> {
    const args = ["--import", "tsx", program, repo.root, repo.outside, JSON.stringify(server.hostOptions)];
    const child = spawn(process.execPath, args, { stdio: ["ignore", "inherit", "inherit"] });
    onTestFinished(() => void child.kill("SIGKILL"));
    const exited = once(child, "exit");
    while (child.exitCode === null && child.signalCode === null && !due()) await sleep(1);
    child.kill("SIGKILL");
    const [code] = await exited;
    expect(code ?? 0).toBe(0);
    return code === null;
  }

  const filesOf = (name: string) => (existsSync(repo.at(name)) ? readdirSync(repo.at(name)).length : 0);
  async function expectAllOnce() {
    await live(() => false);
    expect(repo.disk("index").trim().split("\n").sort()).toEqual([...names, "first", "uncommitted"]);
    expect(names.map(filesOf)).toEqual(names.map(() => filesEach));
    expect(readdirSync(repo.root).sort()).toEqual([".git", ...names, "fill", "index"]);
    expect(repo.usersState()).toEqual(before);
    repo.expectNoWorktree();
    const [{ runId = "" } = {}] = await listChangedRuns(repo.root);
    await undoRun(repo.root, runId);
    expect([repo.git("status", "--short"), repo.disk("index")]).toEqual([" M index\n", "first\nuncommitted\n"]);
  }
  return { repo, server, live, filesOf, expectAllOnce };
}

it("takes back a merge that a kill cut in two, and then lands it once", { timeout: 180_000 }, async () => {
  const { repo, live, filesOf, expectAllOnce } = await setUp();
  const isHalfLanded = () => names.some((name) => filesOf(name) > 0 && filesOf(name) < filesEach);
  expect([await live(isHalfLanded), isHalfLanded()]).toEqual([true, true]);
  // Listing the history repairs the checkout, and clears away the dead host's worktrees.
  await listChangedRuns(repo.root);
  expect(isHalfLanded()).toBe(false);
  repo.expectNoWorktree();
  await expectAllOnce();
});

it("leaves a dead host's worktrees alone when the inspector shows a run's changes", { timeout: 60_000 }, async () => {
  const { repo, server, live } = await setUp();
  await live(() => repo.worktrees().length > 0);
  const left = repo.worktrees();
  await using viewer = new Legate({ ...server.hostOptions, store: ":memory:" });
  const { runId } = await viewer.generate({ input: "look", maxSteps: 1 });
  await using inspector = await startInspector(viewer, { root: repo.root });
  const { origin, search } = new URL(inspector.url);
  expect((await fetch(`${origin}/api/runs/${runId}/edits${search}`)).status).toBe(200);
  expect(left).not.toEqual([]);
  expect(repo.worktrees()).toEqual(expect.arrayContaining(left));
});

it("lands each change once, however often the host is killed", { timeout: 300_000 }, async () => {
  const { server, live, expectAllOnce } = await setUp();
  const seed = Number(process.env.LEGATE_SEED ?? 1);
  const moments = fc.sample(fc.noBias(fc.record({ requests: fc.integer({ min: 1, max: 5 }), ms: fc.nat(700) })), {
    seed,
    numRuns: 8,
  });
  let kills = 0;
  for (const { requests, ms } of moments) {
    const last = server.stats.requests + requests;
    let dueAt = Infinity;
    const due = () => {
      if (server.stats.requests >= last) dueAt = Math.min(dueAt, Date.now() + ms);
      return Date.now() >= dueAt;
    };
    if (await live(due)) kills++;
  }
  expect(kills).toBeGreaterThan(2);
  await expectAllOnce();
});

it("leaves a worker to a host that has its checkout, and does not carry it on in another clone", async () => {
  const repo = repository({ a: "" });
  const clone = join(repo.outside, "clone");
  repo.git("clone", ".", clone);
  const wrote = gate();
  await using server = await startChatServer(
    play({
      async *job() {
        yield write("new", "new");
        wrote.open();
        yield { fault: "stall" };
      },
    }),
  );
  const hostAt = (root: string) => {
    const host = new Legate({ ...server.hostOptions, name: "app", store: join(repo.outside, "store.db") });
    host.registerTools(workspaceTools({ root, write: true, isolation: "worktree" }));
    host.registerAgentTool(coder);
    onTestFinished(() => host.dispose());
    return host;
  };
  const first = hostAt(repo.root);
  const { runId, workerId } = await first.spawnDelegate({ task: "job" });
  await wrote.opened;
  await first.dispose();
  repo.expectNoWorktree();

  expect((await hostAt(clone).recover()).skipped).toEqual([{ runId, lacks: expect.stringContaining("checkout") }]);
  // What a file manager leaves does not make it another checkout.
  put(repo.root, { ".git/legate/identity/.DS_Store": "" });
  const last = hostAt(repo.root);
  await last.recover();
  await last.collectDelegates({ workerId, waitMs: Infinity });
  expect([repo.disk("new"), existsSync(join(clone, "new"))]).toEqual(["new", false]);
});

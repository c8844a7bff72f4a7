import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { applyRun, diffRun, listChangedRuns, undoRun } from "legate/workspace";
import { describe, expect, it } from "vitest";
import { delegate, edit, read, repository, sh, team, write } from "./repository.ts";
import { call, hostOn, project, put } from "./set-up.ts";

const original = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

describe.each(["worktree", undefined] as const)("with isolation: %s", (isolation) => {
  /** A turn that edits the first line of a file and has two workers change more, in a checkout that is dirty. */
  async function afterARun() {
    const repo = repository({ list: original, old: "old\n", mine: "1" });
    put(repo.root, { mine: "uncommitted" });
    const parts = {
      async *lead() {
        yield read("list");
        yield edit("list", "1", "one");
        yield delegate("edit");
        yield delegate("command");
      },
      async *edit() {
        yield read("list");
        yield edit("list", "5", "five");
        yield write("dir/new", "new\n");
      },
      async *command() {
        yield sh("rm old");
      },
    };
    const { host } = await team(repo.root, parts, { isolation });
    const ended: { runId: string; changed?: string[] }[] = [];
    host.onEvent((event) => void (event.type === "run-end" && ended.push(event.outcome)));
    await host.generate("lead");
    const [editor = "", , turn = ""] = ended.map(({ runId }) => runId);
    return { ...repo, ended, editor, turn };
  }

  it("tells what each run changed, and shows it", async () => {
    const { root, ended, editor, turn } = await afterARun();
    expect(ended.map(({ changed }) => changed)).toEqual([["dir/new", "list"], ["old"], ["dir/new", "list", "old"]]);
    const changedLines = async (id: string) => (await diffRun(root, id)).match(/^[+-]\w+$/gm);
    expect(await changedLines(editor)).toEqual(["+new", "-5", "+five"]);
    expect(await changedLines(turn)).toEqual(["+new", "-1", "+one", "-5", "+five", "-old"]);
    expect(await listChangedRuns(root)).toMatchObject([{ runId: turn, changed: ["dir/new", "list", "old"] }]);
    await expect(diffRun(root, "../nobody")).rejects.toMatchObject({ code: "not-found" });
  });

  it("undoes one worker, then the whole run, and keeps what came later", async () => {
    const { root, disk, at, git, usersState, editor, turn } = await afterARun();
    put(root, { list: disk("list").replace("9", "nine") });
    git("gc", "--prune=now");
    const before = usersState();
    expect(await undoRun(root, editor)).toEqual({ changed: ["dir/new", "list"] });
    expect([disk("list"), existsSync(at("dir"))]).toEqual([original.replace("1", "one").replace("9", "nine"), false]);
    expect(await undoRun(root, turn)).toEqual({ changed: ["list", "old"] });
    expect(["list", "old", "mine"].map(disk)).toEqual([original.replace("9", "nine"), "old\n", "uncommitted"]);
    expect(await undoRun(root, turn)).toEqual({ changed: [] });
    expect(await applyRun(root, turn)).toEqual({ changed: ["dir/new", "list", "old"] });
    expect(usersState()).toEqual(before);
  });

  it("refuses the whole undo if it would destroy a later change", async () => {
    const { root, disk, turn } = await afterARun();
    put(root, { "dir/new": "new\nand mine\n" });
    expect(await undoRun(root, turn)).toEqual({ changed: [], conflicts: ["dir/new"] });
    expect(disk("list")).toContain("five");
  });
});

it("does not undo what the user may have saved while a command ran, unless it is told to", async () => {
  const repo = repository({ users: "1\n", named: "1\n" });
  const pipe = join(repo.outside, "pipe");
  execFileSync("mkfifo", [pipe]);
  const { host } = await team(repo.root, {
    async *lead() {
      yield sh(`sed -i.bak s/1/2/ named; rm named.bak; echo new > ./new; cat users ${pipe}`);
    },
  });
  const running = host.generate("lead");
  // Opening the pipe waits for the command, which then waits for it to be closed.
  const held = await open(pipe, "w");
  put(repo.root, { users: "saved\n" });
  await held.close();
  const { runId } = await running;

  expect(await undoRun(repo.root, runId)).toEqual({ changed: ["named", "new"], unsure: ["users"] });
  expect(["users", "named"].map(repo.disk)).toEqual(["saved\n", "1\n"]);
  expect(await undoRun(repo.root, runId, { all: true })).toEqual({ changed: ["users"] });
  await applyRun(repo.root, runId);
  expect(["users", "named"].map(repo.disk)).toEqual(["saved\n", "2\n"]);
});

it("shows a worker its own changes, and one that has made none those that it found", async () => {
  const repo = repository({ users: "1\n" });
  put(repo.root, { users: "2\n" });
  const seen: unknown[] = [];
  const { work } = await team(repo.root, {
    async *job() {
      yield sh("true");
      const filesIn = (diff: string) => diff.match(/(?<=^\+\+\+ b\/).*/gm);
      seen.push(filesIn(yield call("show_diff")));
      yield write("own", "own\n");
      seen.push(filesIn(yield call("show_diff")), filesIn(yield call("show_diff", { base: "HEAD" })));
    },
  });
  await work("job");
  expect(seen).toEqual([["users"], ["own"], ["own", "users"]]);
});

it("enforces the limits on lengths without showing them to a model", async () => {
  const { host, server, use } = await hostOn({ root: repository({ a: "" }).root, write: true, shell: true }, ["Hi."]);
  await host.generate("Hello.");
  const sent = JSON.stringify(server.requests[0]);
  expect([sent.includes("minLength"), sent.includes("maxLength")]).toEqual([true, false]);
  const long = "a/".repeat(15_001);
  const calls = [
    ["read_file", "path"],
    ["search_files", "pattern"],
    ["list_files", "glob"],
    ["show_diff", "base"],
    ["run_command", "command"],
  ] as const;
  for (const [tool, field] of calls) {
    const error = expect.stringContaining(`The ${field} is over`);
    expect(await use(tool, { [field]: long })).toMatchObject({ code: "invalid-input", error });
  }
});

it("names what a worker's file tools changed outside a repository", async () => {
  const { root } = project({ a: "a", b: "b" });
  const parts = {
    async *job() {
      yield call("move_file", { from: "a", to: "c" });
      yield write("b", "refused");
    },
  };
  expect((await (await team(root, parts, { isolation: undefined })).work("job")).changed).toEqual(["a", "c"]);
});

it("shows a reviewer the uncommitted changes under the root, and no secret", async () => {
  const { root, at, git } = repository({ "app/a": "1\n", "app/.npmrc": "token=1\n", outside: "1\n" });
  git("checkout", "-b", "feature");
  put(root, { "app/committed": "committed\n" });
  git("add", ".");
  git("commit", "-m", "More");
  put(root, { "app/a": "2\n", "app/new": "new\n", "app/.npmrc": "token=2\n", outside: "2\n" });
  const { use } = await hostOn({ root: at("app"), diff: true });
  const files = async (input: object) => String(await use("show_diff", input)).match(/(?<=^\+\+\+ b\/).*/gm);
  expect(await files({})).toEqual(["a", "new"]);
  expect(await files({ path: "new" })).toEqual(["new"]);
  expect(await files({ base: "main" })).toEqual(["a", "committed", "new"]);
  expect(await use("show_diff", { base: "--output=x" })).toMatchObject({ code: "invalid-input" });
});

it("refuses a diff that is too large to hold, and still merges the work", async () => {
  const repo = repository({ a: "" });
  const seen: string[] = [];
  const { work } = await team(repo.root, {
    async *job() {
      yield sh("seq 9000000 > numbers; echo small > a");
      seen.push(yield call("show_diff", {}), yield call("show_diff", { path: "a" }));
    },
  });
  const { runId, changed } = await work("job");
  expect(changed).toEqual(["a", "numbers"]);
  expect(seen).toEqual([expect.stringContaining("The diff is over"), expect.stringContaining("+small")]);
  await expect(diffRun(repo.root, runId)).rejects.toMatchObject({ code: "invalid-input" });
});

it("is not put off by what a file manager leaves among its records", async () => {
  const repo = repository({ a: "" });
  const { work } = await team(repo.root, {
    async *job() {
      yield write("b", "new");
    },
  });
  const { runId } = await work("job");
  for (const folder of ["runs", `runs/${runId}`, "worktrees"]) {
    put(repo.at(`.git/legate/${folder}`), { ".DS_Store": "", "Thumbs.db": "x", notes: "x", "@eaDir/index": "x" });
  }
  expect(await listChangedRuns(repo.root)).toMatchObject([{ runId, changed: ["b"] }]);
  expect(await undoRun(repo.root, runId)).toEqual({ changed: ["b"] });
});

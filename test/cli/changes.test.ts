import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { latch } from "../support/fixture.ts";
import { call, delegate, newProject } from "./project.ts";

const tenLines = Array.from({ length: 10 }, (_, index) => `line ${index}\r\n`).join("");

/** A repository in which each of two workers changes its own end of one file, while the other is still at work. */
async function twoEditors() {
  const edited = { "line 0": latch(), "line 9": latch() };
  const project = await newProject(
    async ({ task, step }) => {
      if (task === "Whole") return step === 0 ? delegate(...Object.keys(edited)) : "Done.";
      if (step === 0) return call("read_file", { path: "a.txt" });
      if (step === 1) return call("edit_file", { path: "a.txt", oldText: task, newText: task.toUpperCase() });
      edited[task as keyof typeof edited].open();
      await Promise.all(Object.values(edited).map(({ opened }) => opened));
      return "Edited.";
    },
    { "a.txt": tenLines },
  );
  const git = (args: string[], input?: string) =>
    execFileSync("git", args, { cwd: project.folder, input, env: { PATH: process.env.PATH } });
  git(["init", "--quiet"]);
  return { ...project, git };
}

test("in a repository, workers edit one file at once, and diff, undo and apply work on a run or a worker", async () => {
  const { legate, read, git } = await twoEditors();
  const { code, stderr, json } = await legate(["run", "Whole", "--write", "--json"]);
  const { runId, workers, changed } = json();
  const both = tenLines.replace("line 0", "LINE 0").replace("line 9", "LINE 9");
  expect([code, changed, read("a.txt")]).toEqual([0, ["a.txt"], both]);
  expect(stderr).toContain(`Changed 1 file: a.txt\nReview with: legate diff ${runId}`);

  const { stdout: patch } = await legate(["diff"]);
  expect(patch).toMatch(/\+LINE 0\r\n.*\+LINE 9\r\n/s);
  git(["apply", "--reverse", "--check"], patch);
  expect((await legate(["diff", workers[1].runId.slice(-8)])).stdout).not.toContain("LINE 0");

  expect(await legate(["undo", workers[0].runId])).toMatchObject({
    code: 0,
    stdout: "Undid the changes to 1 file:\n  a.txt\n",
  });
  expect(read("a.txt")).toBe(tenLines.replace("line 9", "LINE 9"));
  await legate(["undo", runId]);
  expect(read("a.txt")).toBe(tenLines);
  await legate(["apply", runId]);
  expect(read("a.txt")).toBe(both);
});

test("a worker can be named as the output shows it, and a name that several have is never guessed", async () => {
  const { legate, folder } = await newProject(({ task, step }) => {
    if (step > 0 || task === "Nothing") return "Done.";
    return task.startsWith("Make") ? delegate(task.slice(5)) : call("write_file", { path: task, content: "made" });
  });
  execFileSync("git", ["init", "--quiet", folder], { env: { PATH: process.env.PATH } });
  await legate(["run", "Make a", "--write"]);
  await legate(["run", "Nothing"]);
  expect((await legate(["diff", "w1"])).stdout).toContain("+++ b/a\n");
  await legate(["run", "Make b", "--write", "--concurrency", "2"]);
  expect((await legate(["undo", "w1"])).stdout).toBe("Undid the changes to 1 file:\n  b\n");
  await legate(["run", "Nothing"]);
  expect((await legate(["undo", "w1"])).stderr).toMatch(/More than one worker matches "w1": \w+ \(b\), \w+ \(a\)/);
  expect((await legate(["show", "w2"])).stderr).toContain('There is no run "w2"');
});

test("an undo that would destroy a later change touches nothing", async () => {
  const { legate, read, write } = await twoEditors();
  const { runId } = (await legate(["run", "Whole", "--write", "--json"])).json();
  const mine = read("a.txt").replace("LINE 0", "My own line");
  write("a.txt", mine);
  const { code, stderr } = await legate(["undo", runId]);
  expect([code, read("a.txt")]).toEqual([1, mine]);
  expect(stderr).toMatch(/Nothing was touched.*\n {2}a\.txt\n/);
});

test("with --shared-checkout, only one worker at a time may change a file", async () => {
  const { legate, read } = await twoEditors();
  const { stderr } = await legate(["run", "Whole", "--write", "--shared-checkout"]);
  expect(stderr).toMatch(/edit_file refused \((?:claimed|stale-read)\)/);
  expect(read("a.txt").match(/LINE/g)).toHaveLength(1);
});

test("the work of a worker that was cut short is kept aside, until it is applied", async () => {
  const { legate, folder } = await newProject(({ task, step }) => {
    if (task === "Whole") return step === 0 ? delegate("Part") : "Done.";
    return call("write_file", { path: `${step}.txt`, content: "made" });
  });
  execFileSync("git", ["init", "--quiet", folder], { env: { PATH: process.env.PATH } });
  const { code, stderr } = await legate(["run", "Whole", "--write", "--worker-steps", "3"]);
  const [, worker = ""] = /The work of w1 was not merged.*legate diff (\w+)/.exec(stderr) ?? [];
  expect([code, existsSync(join(folder, "0.txt"))]).toEqual([3, false]);
  expect((await legate(["diff"])).stderr).toContain(`legate apply ${worker}`);
  expect((await legate(["apply", worker])).stdout).toContain("0.txt");
  expect(existsSync(join(folder, "0.txt"))).toBe(true);
});

test("an item of a list whose conflict is not mended is named, and shown as not merged", async () => {
  const written = { pear: latch(), plum: latch() };
  const { legate, folder, read } = await newProject(async ({ task, step }) => {
    if (task === "Whole")
      return step === 0 ? call("delegate_each", { task: "Write", items: ["pear", "plum"] }) : "Done.";
    const item = task.slice(-4) as keyof typeof written;
    if (step === 0) return call("write_file", { path: "fruit.txt", content: item });
    written[item].open();
    await Promise.all(Object.values(written).map(({ opened }) => opened));
    return "Written.";
  });
  execFileSync("git", ["init", "--quiet", folder], { env: { PATH: process.env.PATH } });
  const { code, stderr } = await legate(["run", "Whole", "--write"]);
  expect(code).toBe(3);
  expect(stderr).toMatch(/\[worker: p\w+\] completed.*partial: not merged.*The work of worker: p\w+ was not merged/s);

  const [, worker = ""] = /legate apply (\w+)/.exec(stderr) ?? [];
  expect((await legate(["apply", worker])).stderr).toMatch(/Nothing was touched.*--markers/s);
  const marked = await legate(["apply", worker, "--markers"]);
  expect([marked.code, marked.stderr]).toEqual([1, "error: Mend the conflicts in:\n  fruit.txt\n"]);
  expect(read("fruit.txt")).toContain("<<<<<<<");
});

test("undo leaves alone what changed while a command ran, unless --all is given", async () => {
  const { legate, folder, read } = await newProject([call("run_command", { command: "sh make.sh" }), "Done."], {
    "make.sh": "touch made",
  });
  execFileSync("git", ["init", "--quiet", folder], { env: { PATH: process.env.PATH } });
  const { runId } = (await legate(["run", "Go", "--write", "--shell", "--allow", "sh make.sh", "--json"])).json();
  const { code, stderr } = await legate(["undo", runId]);
  expect([code, stderr, read("made")]).toEqual([3, expect.stringContaining(`legate undo ${runId} --all`), ""]);
  expect((await legate(["undo", runId, "--all"])).code).toBe(0);
  expect(existsSync(join(folder, "made"))).toBe(false);
});

test("outside a repository, --write says what a shared folder cannot protect", async () => {
  const { legate } = await newProject(["Done."]);
  expect((await legate(["run", "Go", "--write"])).stderr).toMatch(
    /^warning: All workers share this folder, because .* is not in a git repository/,
  );
});

import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { applyRun, diffRun, listChangedRuns, undoRun, whyNoIsolation } from "legate/workspace";
import { describe, expect, it } from "vitest";
import { coder, delegate, edit, gate, gitIn, type Part, read, repository, sh, team, write } from "./repository.ts";
import { call, project, put } from "./set-up.ts";

const lines = (...words: string[]) => words.map((word) => `${word}\n`).join("");
const withoutNumbers = (page: string) => page.replace(/^\d+\t/gm, "");
const withoutMarkers = (page: string) => withoutNumbers(page).replace(/^[<=>]{7}.*\n/gm, "");

it("lands eight workers that all add to one index and run the project's tests, with one mend each at most", async () => {
  const names = [..."abcdefgh"];
  const repo = repository({
    ".gitignore": "node_modules/\n",
    "index.js": "exports.zero = 0;\n",
    "test.js": 'require("check")(require("./index.js"));',
    "node_modules/check/index.js": "module.exports = (all) => console.log(Object.keys(all).sort().join());",
  });
  const before = repo.usersState();
  const checks: string[] = [];
  let mends = 0;
  const feature = (name: string): Part =>
    async function* () {
      yield write(`${name}.js`, `module.exports = "${name}";\n`);
      const index = withoutNumbers(yield read("index.js"));
      yield write("index.js", `${index}exports.${name} = require("./${name}.js");\n`);
      for (;;) {
        checks.push(yield sh("node test.js"));
        expect(yield "Added.").toContain("Conflict markers are in index.js");
        mends++;
        yield write("index.js", withoutMarkers(yield read("index.js")));
      }
    };
  let results = "";
  const { host } = await team(repo.root, {
    ...Object.fromEntries(names.map((name) => [name, feature(name)])),
    async *lead() {
      results = yield delegate(...names);
    },
  });
  await host.generate("lead");

  expect(execFileSync("node", ["test.js"], { cwd: repo.root, encoding: "utf8" })).toBe("a,b,c,d,e,f,g,h,zero\n");
  expect(repo.disk("index.js").trim().split("\n")).toHaveLength(9);
  expect(checks.filter((output) => !output.endsWith("[Exit code 0]"))).toEqual([]);
  expect(results.split("\n").map((text) => JSON.parse(text))).toMatchObject(
    names.map((name) => ({ status: "completed", changed: [`${name}.js`, "index.js"] })),
  );
  expect(mends).toBeGreaterThan(0);
  expect(mends).toBeLessThan(8);
  expect(repo.usersState()).toEqual(before);
  repo.expectNoWorktree();
});

it("makes no worktree for a worker that only reads, and keeps a writer's work from the user until it completes", async () => {
  const repo = repository({ a: "one\n" });
  const seen: unknown[] = [];
  const { work } = await team(repo.root, {
    async *job() {
      yield read(repo.at("a"));
      yield sh("git log --oneline | head -1");
      seen.push(repo.worktrees().length);
      expect(yield sh(`echo .${repo.root} ${repo.root}s`)).toContain("Exit code 0");
      yield edit(repo.at("a"), "one", "two");
      seen.push(repo.worktrees().length, repo.disk("a"), yield read("a"));
      seen.push(JSON.parse(yield sh(`cd ${repo.root} && touch b`)).code, JSON.parse(yield sh("git stash")).code);
    },
  });
  expect(await work("job")).toMatchObject({ status: "completed", changed: ["a"] });
  expect(seen).toEqual([0, 1, "one\n", "1\ttwo\n", "not-allowed", "not-allowed"]);
  expect(repo.disk("a")).toBe("two\n");
});

/** What a worker has of an installed package, once it has given this command. */
async function linkOrCopyAfter(repo: ReturnType<typeof repository>, command: string) {
  put(repo.root, { "node_modules/dep/index.js": "" });
  let seen = "";
  const { work } = await team(repo.root, {
    async *job() {
      // Only the line's text counts, so the program need not be installed.
      seen = yield sh(`false && ${command}; test -L node_modules/dep && echo link || echo copy`);
    },
  });
  await work("job");
  return seen;
}

describe("what the user has", () => {
  it("is all seen by the worker, and none of it is lost, even to git reset and git clean", async () => {
    const repo = repository({
      ".gitignore": "*.log\n.legate/\n",
      dirty: "1",
      staged: "1",
      gone: "1",
      hidden: "1",
      stashed: "1",
    });
    put(repo.root, { stashed: "2" });
    repo.git("stash");
    put(repo.root, { staged: "2" });
    repo.git("add", "staged");
    repo.git("update-index", "--assume-unchanged", "hidden");
    put(repo.root, { dirty: "2", staged: "3", hidden: "4", untracked: "5", "a.log": "6", ".legate/x": "" });
    fs.rmSync(repo.at("gone"));
    const before = repo.usersState();
    let seen = "";
    const { work } = await team(repo.root, {
      async *job() {
        seen = yield sh("touch junk; cat dirty staged hidden untracked a.log; ls -d gone .legate 2>/dev/null");
        yield sh(
          "git reset --hard; git clean -fdx; echo new > new; git add -A; git -c user.name=a -c user.email=a@b commit -m Mine",
        );
      },
    });
    expect(await work("job")).toMatchObject({ status: "completed", changed: ["new"] });
    expect(seen).toMatch(/^23456\n\[/);
    expect(["dirty", "staged", "hidden", "untracked", "a.log", "new"].map(repo.disk).join("")).toBe("23456new\n");
    expect([fs.existsSync(repo.at("gone")), repo.usersState()]).toEqual([false, before]);
  });

  it.each(["git reset --hard HEAD~1", "git checkout --detach main~1", "git reset --soft HEAD~1"])(
    "is not taken back by a worker that runs %s",
    async (command) => {
      const repo = repository({ dirty: "1", committed: "1" });
      put(repo.root, { committed: "2" });
      repo.git("commit", "-am", "Second");
      put(repo.root, { dirty: "2", untracked: "2" });
      const { work } = await team(repo.root, {
        async *job() {
          yield sh(`${command} && echo new > new`);
        },
      });
      expect(await work("job")).toMatchObject({ status: "completed", changed: ["new"] });
      expect(["dirty", "committed", "untracked"].map(repo.disk)).toEqual(["2", "2", "2"]);
    },
  );

  it("takes renames, binary files, modes, links, and a file in a folder's place", async () => {
    const text = lines(..."abcdefghij");
    const repo = repository({
      old: text,
      image: Buffer.of(0, 1),
      script: "x",
      private: "x",
      "dir/in": "x",
      "odd ü\n*": "x",
    });
    fs.chmodSync(repo.at("private"), 0o600);
    const { work } = await team(repo.root, {
      async *job() {
        yield call("move_file", { from: "old", to: "moved/new" });
        yield sh(
          "printf '\\0\\377' > image; chmod +x script; echo y > private; ln -s script link; rm -r dir odd*; echo f > dir",
        );
        put(repo.root, { old: text.replace("j", "J") });
      },
    });
    expect((await work("job")).status).toBe("completed");
    expect(fs.readdirSync(repo.root).sort()).toEqual([".git", "dir", "image", "link", "moved", "private", "script"]);
    expect([repo.disk("moved/new"), repo.disk("dir")]).toEqual([text.replace("j", "J"), "f\n"]);
    expect([fs.readFileSync(repo.at("image")), fs.readlinkSync(repo.at("link"))]).toEqual([
      Buffer.of(0, 255),
      "script",
    ]);
    expect([fs.statSync(repo.at("script")).mode & 0o100, fs.statSync(repo.at("private")).mode & 0o777]).toEqual([
      0o100, 0o600,
    ]);
  });

  it.each(["false", "true", "input"])("keeps CRLF where core.autocrlf is %s", async (autocrlf) => {
    const repo = repository();
    repo.git("config", "core.autocrlf", autocrlf);
    put(repo.root, { a: "1\r\n2\r\n3\r\n4\r\n" });
    repo.git("add", "a");
    repo.git("commit", "-m", "Begin");
    const { work } = await team(repo.root, {
      async *job() {
        yield read("a");
        yield edit("a", "1\n", "one\nmore\n");
        put(repo.root, { a: "1\r\n2\r\n3\r\nfour\r\n" });
      },
    });
    await work("job");
    expect(repo.disk("a")).toBe("one\r\nmore\r\n2\r\n3\r\nfour\r\n");
  });

  it("carries a submodule's files both ways", async () => {
    const repo = repository({ a: "" });
    const library = join(repo.outside, "library");
    put(library, { code: "1\n", other: "1\n" });
    for (const args of [["init"], ["add", "."], ["commit", "-m", "Begin"]]) gitIn(library)(...args);
    repo.git("submodule", "add", library, "lib");
    repo.git("commit", "-m", "Add the library");
    put(repo.root, { "lib/other": "dirty\n" });
    const before = repo.usersState();
    const { work } = await team(repo.root, {
      async *job() {
        yield sh("cat lib/other >> lib/code");
      },
    });
    expect(await work("job")).toMatchObject({ status: "completed", changed: ["lib/code"] });
    expect(gitIn(repo.at("lib"))("status", "--short")).toBe(" M code\n M other\n");
    expect([repo.disk("lib/code"), repo.usersState()]).toEqual(["1\ndirty\n", before]);
  });

  it("works in a subfolder of a repository that has no commit", async () => {
    const repo = repository();
    put(repo.root, { shared: "top\n", "app/a": "a\n" });
    const { work } = await team(repo.at("app"), {
      async *job() {
        yield sh("cat ../shared a > b");
        yield write("c", "c");
      },
    });
    expect(await work("job")).toMatchObject({ status: "completed", changed: ["b", "c"] });
    expect([repo.disk("app/b"), repo.git("branch", "--all")]).toEqual(["top\na\n", ""]);
    repo.expectNoWorktree();
  });

  it("works while the user is in the middle of a merge of their own", async () => {
    const repo = repository({ a: "1\n" });
    for (const branch of ["left", "right"]) {
      repo.git("checkout", "-b", branch, "main");
      put(repo.root, { a: branch });
      repo.git("commit", "-am", branch);
    }
    expect(() => repo.git("merge", "left")).toThrow();
    const before = repo.usersState();
    const { work } = await team(repo.root, {
      async *job() {
        yield sh("grep -c ======= a > count");
      },
    });
    await work("job");
    expect([repo.disk("count"), repo.usersState()]).toEqual(["1\n", before]);
  });

  it("lands an ignored file that the worker writes, and not what its commands build or stop tracking", async () => {
    const repo = repository({ ".gitignore": "out/\n*.local\n", tracked: "kept" });
    put(repo.root, { "notes.local": lines(..."1234") });
    const { work } = await team(repo.root, {
      async *job() {
        yield write("out/report", "report");
        yield read("notes.local");
        yield edit("notes.local", "1", "one");
        yield sh("touch out/built; echo tracked >> .gitignore; git rm --cached tracked");
        put(repo.root, { "notes.local": lines(..."123", "four") });
      },
    });
    expect((await work("job")).changed).toEqual([".gitignore", "notes.local", "out/report"]);
    expect([repo.disk("notes.local"), repo.disk("tracked")]).toEqual([lines("one", ..."23", "four"), "kept"]);
  });

  it("lends its packages, so that a monorepo tests the worker's code and nothing empties them", async () => {
    const repo = repository({ ".gitignore": "node_modules\n", "packages/own/index.js": "console.log(1)" });
    put(repo.root, { "node_modules/@scope/dep/index.js": "dep" });
    fs.symlinkSync("../../packages/own", repo.at("node_modules/@scope/own"));
    const seen: string[] = [];
    const { work } = await team(repo.root, {
      async *job() {
        seen.push(yield sh("echo 'console.log(2)' > packages/own/index.js; node -e 'require(\"@scope/own\")'"));
        seen.push(yield read("node_modules/@scope/dep/index.js"));
        seen.push(JSON.parse(yield write("node_modules/@scope/dep/index.js", "")).code);
        yield sh("rm -r node_modules/*; rm .gitignore");
      },
    });
    expect((await work("job")).changed).toEqual([".gitignore", "packages/own/index.js"]);
    expect(seen).toEqual(["2\n[Exit code 0]", "1\tdep", "not-allowed"]);
    expect(repo.disk("node_modules/@scope/dep/index.js")).toBe("dep");
  });

  it.each([
    "echo new > node_modules/@scope/dep/index.js",
    "sed -i.bak s/old/new/ node_modules/*/*/index.js",
    "cd node_modules/@scope/dep && node -e \"fs.writeFileSync('index.js', 'new\\n')\"",
    "sh -c 'echo new > node_modules/@scope/dep/index.js'",
    "npm run --silent postinstall",
    "npm test --silent",
    "npm t --silent",
    "env CI=1 npm test --silent",
    "env CI=1 npm run --silent prepare",
    "npm --prefix app run --silent fix",
    "npm run --silent fix -w app",
    "npm run --silent all",
    "npm run --silent enter --workspaces",
    "npm --prefix=node_modules/@scope/dep run --silent build",
  ])("keeps its packages as they are when a worker runs %s", async (command) => {
    const file = "node_modules/@scope/dep/index.js";
    const scripts = {
      postinstall: `echo new > ${file}`,
      patch: `echo new > ${file}`,
      pretest: "npm run patch",
      test: "true",
      prepare: `node -e "fs.writeFileSync('${file}', 'new\\n')"`,
      all: "cd app && npm run fix",
    };
    const appScripts = {
      fix: `echo new > ../${file}`,
      enter: "cd .. && cd node_modules/@scope && echo new > dep/index.js",
    };
    const repo = repository({
      ".gitignore": "node_modules\n",
      "package.json": JSON.stringify({ workspaces: ["app"], scripts }),
      "app/package.json": JSON.stringify({ name: "app", scripts: appScripts }),
    });
    const manifest = JSON.stringify({ scripts: { build: "echo new > index.js" } });
    put(repo.root, { [file]: "old\n", "node_modules/@scope/dep/package.json": manifest });
    let seen = "";
    const { work } = await team(repo.root, {
      async *job() {
        yield sh(command);
        seen = yield read(file);
      },
    });
    expect((await work("job")).changed ?? []).toEqual([]);
    expect([seen, repo.disk(file)]).toEqual(["1\tnew\n", "old\n"]);
  });

  it.each([
    ["python manage.py migrate", "link"],
    ["python manage.py generate", "link"],
    ["npm run migrate", "link"],
    ["npm run bundle", "link"],
    ["npx prisma migrate dev", "copy"],
    ["python -m pip install dep", "copy"],
    ["timeout 60 npm install", "copy"],
  ])("gives %s a %s of a package that it does not name", async (command, expected) => {
    expect(await linkOrCopyAfter(repository({ ".gitignore": "node_modules\n" }), command)).toContain(expected);
  });

  it.each([
    ["npx turbo run patch", "copy"],
    ["turbo run app#patch", "copy"],
    ["lerna run patch --scope=app", "copy"],
    ["nx run app:patch", "copy"],
    ["nx run app:patch:production", "copy"],
    ["nx run app:fix:deps", "copy"],
    ["nx run-many --targets=lint,patch", "copy"],
    ["npm-run-all lint fix:*", "copy"],
    ["turbo run app#lint", "link"],
    ["nx run app:lint", "link"],
  ])(
    "reads the scripts that %s starts, and gives it a %s of a package that some write in",
    async (command, expected) => {
      const write = "echo new > ../node_modules/dep/index.js";
      const manifest = JSON.stringify({ name: "app", scripts: { patch: write, "fix:deps": write, lint: "true" } });
      const repo = repository({ ".gitignore": "node_modules\n", "app/package.json": manifest });
      expect(await linkOrCopyAfter(repo, command)).toContain(expected);
    },
  );

  it("survives the user saving a file in the middle of the merge", async () => {
    const repo = repository({ a: "a\n", b: lines(..."12345"), ".gitattributes": "z filter=editor\n" });
    // git runs this filter while the merged files are being staged, which is after it has looked at the user's.
    const save = `test -e ${repo.outside}/armed && rm ${repo.outside}/armed && echo six >> ${repo.at("b")}; cat`;
    repo.git("config", "filter.editor.smudge", save);
    const { work } = await team(repo.root, {
      async *job() {
        yield sh("echo A > a; (echo zero; cat b) > c; mv c b; echo z > z");
        put(repo.outside, { armed: "" });
      },
    });
    expect((await work("job")).status).toBe("completed");
    expect(["a", "b", "z"].map(repo.disk)).toEqual(["A\n", lines("zero", ..."12345", "six"), "z\n"]);
  });
});

it("merges a nested worker into its caller's files, and those into the user's", async () => {
  const repo = repository({ a: "" });
  const seen: unknown[] = [];
  const { work } = await team(repo.root, {
    async *outer() {
      yield delegate("first");
      seen.push(fs.existsSync(repo.at("one")), yield read("one"));
      yield write("two", "2");
      yield delegate("second");
    },
    async *first() {
      yield write("one", "1");
    },
    async *second() {
      yield sh("cat one two > three");
    },
  });
  expect(await work("outer")).toMatchObject({ status: "completed", changed: ["one", "three", "two"] });
  expect([...seen, repo.disk("three")]).toEqual([false, "1\t1", "12"]);
  repo.expectNoWorktree();
});

it("isolates only the agent whose definition asks for it, and refuses to where there is no repository", async () => {
  const [repo, plain] = [repository({ a: "" }), project()];
  const seen: unknown[] = [];
  const writer = (name: string): Part =>
    async function* () {
      seen.push(yield write(name, ""), fs.existsSync(repo.at(name)));
    };
  const parts = { shared: writer("shared"), own: writer("own") };
  const { work } = await team(repo.root, parts, { isolation: undefined });
  const outcomes = [await work("shared"), await work("own", { isolation: "worktree" })];
  expect(outcomes.map(({ changed }) => changed)).toEqual([["shared"], ["own"]]);
  expect(seen).toEqual(["Created shared.", true, "Created own.", false]);

  await (await team(plain.root, parts)).work("own");
  expect(seen[4]).toContain("not in a git repository");
  expect([await whyNoIsolation(repo.root), await whyNoIsolation(plain.root)]).toEqual([
    undefined,
    expect.stringContaining("not in a git"),
  ]);
});

describe("work that does not land", () => {
  it.each([
    ["markers that it leaves", "text", "text\n"],
    ["a binary conflict that it ignores", "image", Buffer.of(0, 3)],
  ])("is kept whole after %s, and none of it reaches the user", async (_, path, users) => {
    const repo = repository({ text: "1\n", image: Buffer.of(0, 1) });
    let note = "";
    const { work } = await team(repo.root, {
      async *job() {
        yield sh("echo mine > text; printf '\\0\\2' > image; echo extra > extra");
        put(repo.root, { [path]: users });
        note = yield "Done.";
      },
    });
    const outcome = await work("job");
    expect(note).toContain(path);
    expect(outcome).toMatchObject({ status: "partial", conflicts: [path], changed: ["extra", "image", "text"] });
    expect([fs.readFileSync(repo.at(path)), fs.existsSync(repo.at("extra"))]).toEqual([Buffer.from(users), false]);
    repo.git("gc", "--prune=now");
    expect(repo.git("show", `${outcome.kept}:text`)).toBe("mine\n");
    expect(await diffRun(repo.root, outcome.runId)).toContain("+extra");
    expect(await applyRun(repo.root, outcome.runId)).toEqual({ changed: [], conflicts: [path] });
    repo.expectNoWorktree();
  });

  it("can be taken with markers, and then undone", async () => {
    const repo = repository({ text: "1\n", image: Buffer.of(0, 1) });
    const { work } = await team(repo.root, {
      async *job() {
        yield sh("echo mine > text; printf '\\0\\2' > image; echo extra > extra");
        put(repo.root, { text: "users\n", image: Buffer.of(0, 3) });
      },
    });
    const { runId } = await work("job");
    const before = repo.usersState();
    const { changed, conflicts } = await applyRun(repo.root, runId, { markers: true });
    expect([changed, conflicts]).toEqual([
      ["extra", expect.stringMatching(/^image~run-/), "text"],
      ["image", "text"],
    ]);
    expect([...changed, "image"].map(repo.disk)).toEqual([
      "extra\n",
      "\0\x02",
      "<<<<<<< YOUR_FILES\nusers\n=======\nmine\n>>>>>>> THE_RUN\n",
      "\0\x03",
    ]);
    expect([repo.usersState(), repo.git("for-each-ref", "refs/legate/kept")]).toEqual([before, ""]);
    expect([await undoRun(repo.root, runId), repo.disk("text")]).toEqual([{ changed }, "users\n"]);
  });

  /** A worker whose work conflicts, and which goes on as `then` after it has been told so. */
  async function inConflict(then: () => ReturnType<Part>) {
    const repo = repository({ text: "1\n" });
    const made = await team(repo.root, {
      async *job() {
        yield sh("echo mine > text");
        put(repo.root, { text: "theirs\n" });
        yield "Done.";
        yield* then();
      },
    });
    return { repo, ...made, outcome: await made.work("job") };
  }

  it("lands after all if its worker mends it when reminded", async () => {
    let reminder = "";
    const { repo, outcome } = await inConflict(async function* () {
      reminder = yield "Done, really.";
      yield write("text", withoutMarkers(yield read("text")));
    });
    expect(reminder).toContain("markers are still in text");
    expect([outcome.status, repo.disk("text")]).toEqual(["completed", "theirs\nmine\n"]);
  });

  it("has its markers and the notice waiting for a follow-up, after one reminder only", async () => {
    const heard: string[] = [];
    const { repo, host, server, outcome } = await inConflict(async function* () {
      yield "No.";
      heard.push(yield "Still no.");
      heard.push(withoutNumbers(yield read("text")));
      yield write("text", "both\n");
    });
    expect([outcome.conflicts, server.requests.length]).toEqual([["text"], 4]);
    put(repo.root, { text: "later\n" });
    const mended = await host.followUp(outcome.runId, "Mend the conflict.");
    expect(heard).toEqual([
      "Mend the conflict.",
      "<<<<<<< OTHERS_CHANGES\nlater\n=======\nmine\n>>>>>>> YOUR_CHANGES\n",
    ]);
    expect(JSON.stringify(server.requests[4])).toMatch(/Still no\..*Conflict markers are in text/);
    expect([mended.status, mended.kept, repo.disk("text")]).toEqual(["completed", undefined, "both\n"]);
    repo.expectNoWorktree();
  });

  it("is kept when its worker is stopped, and can be applied later", async () => {
    const repo = repository({ a: "" });
    const [wrote, controller] = [gate(), new AbortController()];
    const { host } = await team(repo.root, {
      async *job() {
        yield write("half", "half");
        wrote.open();
        yield { fault: "stall" };
      },
    });
    const running = host.runIsolatedAgent(coder, "job", {
      abortSignal: controller.signal,
    });
    await wrote.opened;
    controller.abort();
    const { runId, kept } = await running;
    expect([kept, fs.existsSync(repo.at("half"))]).toEqual([`refs/legate/kept/${runId}`, false]);
    repo.expectNoWorktree();
    expect(await listChangedRuns(repo.root)).toMatchObject([{ runId, changed: [], kept: [runId] }]);
    expect(await applyRun(repo.root, runId)).toEqual({ changed: ["half"] });
    expect([repo.disk("half"), repo.git("for-each-ref", "refs/legate/kept")]).toEqual(["half", ""]);
  });

  it("lands after all if its worker mends it across a pause", async () => {
    const repo = repository({ text: "1\n" });
    const notes: string[] = [];
    const { host } = await team(repo.root, {
      async *job() {
        yield sh("echo mine > text");
        put(repo.root, { text: "theirs\n" });
        notes.push(yield "Done.");
        yield write("text", withoutMarkers(yield read("text")));
        notes.push(yield "Mended.");
      },
    });
    let outcome = await host.runIsolatedAgent(coder, "job", { leg: { budgetToolCalls: 1 } });
    while (outcome.handle) outcome = await host.continueAgent(outcome.handle);
    expect([outcome.status, notes.length, repo.disk("text")]).toEqual(["completed", 1, "theirs\nmine\n"]);
  });

  it("waits in git while its worker is paused, and lands when that goes on", async () => {
    const repo = repository({ a: "" });
    const { host } = await team(repo.root, {
      async *job() {
        yield write("first", "1");
        yield sh("cat first first > second");
      },
    });
    const paused = await host.runIsolatedAgent(coder, "job", {
      leg: { budgetToolCalls: 1 },
    });
    expect([paused.status, fs.existsSync(repo.at("first"))]).toEqual(["in_progress", false]);
    repo.expectNoWorktree();
    let outcome = paused;
    while (outcome.handle) outcome = await host.continueAgent(outcome.handle);
    expect([outcome.changed, repo.disk("second")]).toEqual([["first", "second"], "11"]);
  });
});

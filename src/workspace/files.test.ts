import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { workspaceTools } from "legate/workspace";
import { describe, expect, it, onTestFinished } from "vitest";
import { storePath } from "../core/tool.ts";

/** Calls the tools as a host does, but as any run that the test names. The tests in test/workspace go through the host itself. */
function workspace(files: Record<string, string | Buffer> = {}, store = ".legate/legate.db") {
  const outside = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "legate-files-")));
  onTestFinished(() => fs.rmSync(outside, { recursive: true }));
  const root = join(outside, "root");
  const at = (name: string) => join(root, name);
  fs.mkdirSync(root);
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(at(name)), { recursive: true });
    fs.writeFileSync(at(name), content);
  }
  const tools = workspaceTools({ root, write: true });
  const facts = { sessionId: "s", rootSessionId: "s", agentDepth: 0, idempotencyKey: "k", [storePath]: at(store) };
  const contextOf = (runId: string) => ({ ...facts, runId, abortSignal: new AbortController().signal });
  const tool = (name: string, runId: string) => async (input: object) =>
    (await tools[name]?.execute(input, contextOf(runId))) as string;
  const as = (runId: string) => ({
    read: (path: string, page = {}) => tool("read_file", runId)({ path, ...page }),
    list: (input = {}) => tool("list_files", runId)(input),
    search: (pattern: string, input = {}) => tool("search_files", runId)({ pattern, ...input }),
    write: (path: string, content: string) => tool("write_file", runId)({ path, content }),
    edit: (path: string, oldText: string, newText: string, replaceAll = false) =>
      tool("edit_file", runId)({ path, oldText, newText, replaceAll }),
  });
  const claims = async (path: string) => (await tools.write_file?.claims?.({ path }, contextOf("run"))) ?? [];
  return { ...as("run"), as, at, claims, outside, disk: (name: string) => fs.readFileSync(at(name), "utf8") };
}

const refuses = (call: Promise<unknown>, code: string, words = /./) =>
  expect(call).rejects.toMatchObject({ code, message: expect.stringMatching(words) });
const numbered = (count: number) => Array.from({ length: count }, (_, n) => `line ${n + 1}\n`).join("");

it("only reads unless told otherwise, and touches no disk until called", () => {
  expect(Object.keys(workspaceTools({ root: "/no/such" }))).toEqual(["read_file", "list_files", "search_files"]);
  expect(() => workspaceTools({ root: ".", shell: "false" as never })).toThrow(/true or false/);
  expect(() => workspaceTools({ root: "" })).toThrow(/needs a folder/);
});

describe("the boundary", () => {
  it("refuses every way out of the root", async () => {
    const w = workspace({ "../secret": "hidden", "../root-2/secret": "hidden" });
    fs.symlinkSync("../secret", w.at("link"));
    fs.symlinkSync("..", w.at("up"));
    fs.symlinkSync("../unborn", w.at("dangling"));
    fs.symlinkSync("dangling", w.at("chain"));
    const ways = ["../secret", "../secret/x", "../root-2/secret", join(w.outside, "secret"), "link", "up/secret"];
    for (const path of [...ways, "up/new/deep", "dangling", "dangling/deep/er", "chain"]) {
      for (const call of [w.read, (p: string) => w.write(p, "x"), (p: string) => w.list({ path: p }), w.claims]) {
        await refuses(call(path), "not-allowed", /outside/);
      }
    }
    expect(await w.search("hidden", { glob: "**" })).toMatch(/^No matches/);
    expect(fs.readdirSync(w.outside).sort()).toEqual(["root", "root-2", "secret"]);
  });

  it("keeps out of .env files, git and the store, whatever the glob", async () => {
    const closed = [".env", "app/.env.local", ".ENV", "prod.env", ".envrc", ".git/config", "lib/.git/hooks/pre-push"];
    closed.push(".legate/legate.db", "data/s[1].db", "data/s[1].db-wal", "data/s[1].db-hosts/one");
    const open = [".env.example", ".github/ci.yml", "data/s1.db", "environment.ts"];
    const w = workspace(Object.fromEntries([...closed, ...open].map((name) => [name, "needle"])), "data/s[1].db");
    fs.symlinkSync(".env", w.at("alias"));
    for (const path of [...closed, "alias", "new/.env", "data/s[1].db-shm"]) {
      for (const call of [w.read, (p: string) => w.write(p, "x"), (p: string) => w.search("needle", { path: p })]) {
        await refuses(call(path), "not-allowed", /off limits/);
      }
    }
    for (const glob of [undefined, "*", "**/*", "!nothing"]) {
      expect(await w.list({ glob })).toBe(open.join("\n"));
      expect(await w.search("needle", { glob })).toBe(open.map((name) => `${name}:1:needle`).join("\n"));
    }
    for (const glob of [".env", "*.env", ".legate/**", "*-wal"]) expect(await w.list({ glob })).toMatch(/^No files/);
  });

  it("knows a git folder under another name", async () => {
    const w = workspace({ "mirror/HEAD": "", "mirror/objects/x": "", "mirror/refs/x": "" });
    await refuses(w.write("mirror/hooks/post-update", "x"), "not-allowed", /git/);
  });

  it("gives paths that name one file a claim in common, and other paths none", async () => {
    const w = workspace({ "src/a.ts": "", "src/A.ts": "", b: "" });
    fs.symlinkSync("src", w.at("linked"));
    fs.symlinkSync("src/new.ts", w.at("dangling"));
    fs.linkSync(w.at("b"), w.at("hard"));
    const collide = async (one: string, other: string) => {
      const held = await w.claims(one);
      return (await w.claims(other)).some((claim) => held.includes(claim));
    };
    expect(await w.claims("./linked//a.ts")).toContain(`file:${w.at("src/a.ts")}`);
    expect([await collide("dangling", "linked/new.ts"), await collide("b", "hard")]).toEqual([true, true]);
    expect(await collide("b", "src/a.ts")).toBe(false);
    expect(await collide("src/N.ts", "src/n.ts")).toBe(fs.existsSync(w.at("SRC")));
    // To the probe, a folder that answers to a second spelling is a disk that ignores case.
    if (!fs.existsSync(w.at("Src"))) fs.symlinkSync("src", w.at("Src"));
    expect(await collide("src/N.ts", "src/n.ts")).toBe(true);
    expect((await w.claims("deep/".repeat(200).concat("x")))[0]?.length).toBeLessThan(512);
  });
});

describe("reading", () => {
  it("pages by lines, and within a huge line, without losing or splitting a character", async () => {
    const text = `${numbered(5_000)}a${"😀".repeat(40_000)}\nend`;
    const w = workspace({ big: text });
    expect(await w.read("big", { offset: 2, limit: 2 })).toBe("line 2\nline 3\n[Lines 2-3 of 5002. Next: offset 4.]");
    let joined = "";
    for (let next: object | undefined = {}; next; ) {
      const page = await w.read("big", next);
      expect(page.length).toBeLessThan(30_000);
      expect(page).not.toMatch(/\p{Surrogate}/u);
      const footer = /(?:\n\[Line |\[Lines ).*offset (\d+)(?:, column (\d+))?\.\]$/.exec(page);
      joined += page.slice(0, footer?.index);
      next = footer ? { offset: Number(footer[1]), column: Number(footer[2] ?? 1) } : undefined;
    }
    expect(joined).toBe(text);
    expect(await w.write("big", "short")).toBe("Replaced big.");
  });

  it("answers at once for what is not text", async () => {
    const w = workspace({ image: Buffer.from([137, 0, 1]), huge: "", empty: "", "dir/a": "a" });
    fs.truncateSync(w.at("huge"), 2 ** 32);
    fs.symlinkSync("loop", w.at("loop"));
    execFileSync("mkfifo", [w.at("pipe")]);
    const causes = { image: /binary/, huge: /over the limit/, pipe: /pipe/, dir: /folder/, loop: /loop/, "a\0": /NUL/ };
    for (const [path, cause] of Object.entries({ ...causes, "empty/x": /file where a folder/ })) {
      await refuses(w.read(path), "invalid-input", cause);
      await refuses(w.write(path, "x"), "invalid-input", cause);
    }
    await refuses(w.search("x", { path: "pipe" }), "invalid-input", /pipe/);
    await refuses(w.read("gone"), "not-found");
    await refuses(w.read("dir/a", { offset: 2 }), "invalid-input", /has 1 lines/);
    expect(await w.read("empty")).toBe("[The file is empty.]");
  });
});

describe("listing and searching", () => {
  it("respects .gitignore under any glob, unless the path names the ignored folder", async () => {
    const w = workspace({ ".gitignore": "dist\n*.gen.ts", "dist/a.ts": "x", "a.gen.ts": "x", "src/(app)/a.ts": "x" });
    for (const glob of ["*.ts", "**/*.{ts,js}", "./src/**", "src/", "src/(app)/*", "!.*"]) {
      expect(await w.list({ glob })).toBe("src/(app)/a.ts");
    }
    for (const glob of ["*/a.ts", "src/**/a.ts"]) expect(await w.list({ path: "src", glob })).toBe("src/(app)/a.ts");
    expect(await w.search("x", { path: "dist" })).toBe("dist/a.ts:1:x");
  });

  it("finds all that lies under a glob's leading folders, and nothing beside them", async () => {
    const w = workspace({ "a-b/c.d/e/f": "x", "a-b/c.d/.g": "x", "a-b/c.de/f": "x", "a-b/c/f": "x", "a/f": "x" });
    expect(await w.search("x", { glob: "a-b/c.d/**" })).toBe("a-b/c.d/.g:1:x\na-b/c.d/e/f:1:x");
  });

  it("ignores a .gitignore from above the repository", async () => {
    expect(await workspace({ "../.gitignore": "*", ".git/HEAD": "", a: "" }).list()).toBe("a");
  });

  it("takes what looks like a flag as text", async () => {
    const w = workspace({ "--files": "--version\r\n", "-": "=x\n", "two\nlines": "=x\n" });
    expect(await w.search("--version$", { path: "--files", glob: "--files" })).toBe("--files:1:--version");
    expect(await w.search("=X", { ignoreCase: true })).toBe('-:1:=x\n"two\\nlines":1:=x');
    expect(await w.list({ glob: "--no-ignore" })).toMatch(/^No files/);
    await refuses(w.search("a("), "invalid-input", /unclosed group/);
    await refuses(w.search("a\nb"), "invalid-input", /within one line/);
    await refuses(w.list({ glob: "*?".repeat(20) }), "invalid-input", /simpler/);
  });

  it("pages matches in a fixed order, with a true total", async () => {
    const w = workspace({ a: numbered(30), b: numbered(190), c: `line ${"x".repeat(1e6)}`, d: Buffer.from("\0line") });
    const pages = await Promise.all([0, 100, 200].map((offset) => w.search("line", { offset })));
    expect(pages[0]).toMatch(/^a:1:line 1\n[\s\S]*b:70:line 70\n\[1-100 of 221 matches. Next: offset 100/);
    expect(pages[1]).toMatch(/^b:71:[\s\S]*b:170:line 170\n\[101-200/);
    expect(pages[2]).toMatch(/^b:171:[\s\S]*\nc:1:line x{295} \[cut; match near column 1\]$/);
    expect(await w.search("line", { filesOnly: true })).toBe("a (30)\nb (190)\nc (1)");
    await refuses(w.search("line", { offset: 221 }), "invalid-input", /221 matches/);
  });

  it("maps the folders of a tree that is too large for one page", async () => {
    const w = workspace(Object.fromEntries(Array.from({ length: 501 }, (_, n) => [`${n ? "a" : "z"}/${n}`, ""])));
    expect(await w.list()).toMatch(/\[1-500 of 501 files. Next: offset 500.*a\/ \(500\), z\/ \(1\)\]$/);
    expect(await w.list({ offset: 500 })).toBe("z/0");
  });
});

describe("writing", () => {
  it("needs this run to have read what the file now holds", async () => {
    const w = workspace({ a: "one" });
    await w.as("other").read("a");
    await refuses(w.write("a", "x"), "stale-read");
    await w.read("a");
    const { atime, mtime } = fs.statSync(w.at("a"));
    fs.writeFileSync(w.at("a"), "two");
    fs.utimesSync(w.at("a"), atime, mtime);
    await refuses(w.edit("a", "two", "x"), "stale-read");
    await w.read("a");
    await w.edit("a", "two", "three");
    await w.write("a", "four");
    expect(w.disk("a")).toBe("four");
  });

  it("lets a run edit a file that it has read in part, but not replace it", async () => {
    const w = workspace({ a: numbered(4) });
    await w.read("a", { limit: 2 });
    await refuses(w.write("a", "x"), "stale-read", /offset 3/);
    await w.edit("a", "line 1", "first");
    await refuses(w.write("a", "x"), "stale-read", /only part/);
    await Promise.all([w.read("a", { offset: 3 }), w.read("a", { limit: 2 })]);
    expect(await w.write("a", "x")).toBe("Replaced a.");
  });

  it("lands all of a run's parallel edits, in order, with reads among them", async () => {
    const w = workspace({ a: "<0>" });
    await w.read("a");
    const calls = Array.from({ length: 30 }, (_, n) => [w.edit("a", `<${n}>`, `<${n + 1}>`), w.read("a")]);
    for (const seen of await Promise.all(calls.flat())) expect(seen).toMatch(/^(<\d+>|Edited a\.)$/);
    expect([w.disk("a"), fs.readdirSync(w.at("."))]).toEqual(["<30>", ["a"]]);
  });

  it("lets one of many racing runs create a file", async () => {
    const w = workspace();
    const results = await Promise.allSettled([..."abcdef"].map((run) => w.as(run).write("new/file", run)));
    const outcomes = results.map((result) => (result.status === "fulfilled" ? w.disk("new/file") : result.reason.code));
    expect(outcomes.filter((outcome) => outcome !== "stale-read")).toEqual([w.disk("new/file")]);
  });

  it("keeps the mode, the byte-order mark, the line endings and a link", async () => {
    const w = workspace({ script: "\uFEFFa\r\nb\r\n", mixed: "a\r\nb\nc\r\n" });
    fs.chmodSync(w.at("script"), 0o751);
    fs.symlinkSync("script", w.at("link"));
    expect(await w.read("link")).toBe("a\nb\n");
    await w.edit("link", "a\nb", "$&\nx\nb");
    expect(w.disk("script")).toBe("\uFEFF$&\r\nx\r\nb\r\n");
    await w.write("script", "new\n");
    expect([w.disk("link"), fs.statSync(w.at("script")).mode & 0o777]).toEqual(["\uFEFFnew\r\n", 0o751]);
    await w.read("mixed");
    await w.write("mixed", "a\nb\nnew\nc\n");
    expect(w.disk("mixed")).toBe("a\r\nb\nnew\r\nc\r\n");
  });

  it("changes nothing outside the text that an edit replaces", async () => {
    const w = workspace();
    const text = fc.string({ unit: fc.constantFrom("a", "é", "😀", "\n", "\r\n", "\r") });
    const property = fc.asyncProperty(text, text, async (before, after) => {
      fs.writeFileSync(w.at("f"), `${before}OLD${after}OLD`);
      await w.read("f");
      await w.edit("f", "OLD", "new", true);
      expect(w.disk("f")).toBe(`${before}new${after}new`);
    });
    await fc.assert(property, { seed: 1, numRuns: 50 });
  });

  it("refuses a change that is ambiguous or would corrupt the file", async () => {
    const latin1 = Buffer.from("café au lait", "latin1");
    const w = workspace({ latin1, a: "x x === 😀" });
    expect(await w.read("latin1")).toContain("Not UTF-8");
    await refuses(w.edit("latin1", "lait", "x"), "invalid-input", /not UTF-8/);
    await w.read("a");
    await refuses(w.edit("a", "x", "y"), "invalid-input", /2 times/);
    await refuses(w.edit("a", "==", "y"), "invalid-input", /more than once/);
    await refuses(w.edit("a", "z", "y"), "invalid-input", /not in the file/);
    await refuses(w.edit("a", "\ud83d", "y"), "invalid-input", /half a character/);
    expect([fs.readFileSync(w.at("latin1")), w.disk("a")]).toEqual([latin1, "x x === 😀"]);
  });

  it.skipIf(process.getuid?.() === 0)("leaves a read-only file alone (skipped as root)", async () => {
    const w = workspace({ a: "one" });
    fs.chmodSync(w.at("a"), 0o444);
    await w.read("a");
    await refuses(w.write("a", "two"), "not-allowed", /permissions/);
  });
});

it("refuses an edit of more places than the limit", async () => {
  const { read, edit, disk } = workspace({ a: "x".repeat(100_001) });
  await read("a");
  await refuses(edit("a", "x", "y", true), "invalid-input", /100001 times, over the limit/);
  expect(disk("a")).not.toContain("y");
});

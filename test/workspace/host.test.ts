import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Legate } from "legate";
import { type Script, startChatServer } from "legate/testing";
import { loadAgentFiles, workspaceTools } from "legate/workspace";
import { describe, expect, it, onTestFinished, vi } from "vitest";

async function setUp(script: Script = [], options = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "legate-workspace-")));
  const server = await startChatServer(script);
  const host = new Legate({ ...server.hostOptions, store: join(root, "state.db"), approvals: () => true, ...options });
  host.registerTools(workspaceTools({ root, write: true, shell: { env: { GIVEN_TOKEN: "on purpose" } } }));
  onTestFinished(async () => {
    await host.dispose();
    await server.close();
    vi.unstubAllEnvs();
    rmSync(root, { recursive: true });
  });
  const run = async (command: string, more = {}) => String(await host.executeTool("run_command", { command, ...more }));
  return { root, server, host, run };
}

const call = (name: string, input: object) => ({ toolCalls: [{ name, input }] });
const agent = (id: string) => ({ id, description: id, instructions: id });

function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** A shell and a child of it, both deaf to SIGTERM, that write down their ids. */
const stubborn = "trap '' TERM; sleep 300 & echo $$ $! > pids.tmp; mv pids.tmp pids; wait";

/** A command that fails is told which variables were withheld, and that depends on where the tests run. */
const withoutWithheld = (output: unknown) => String(output).replace(/\[These variables are withheld.*\n/, "");

async function startedIn(root: string) {
  await expect.poll(() => existsSync(join(root, "pids"))).toBe(true);
  return readFileSync(join(root, "pids"), "utf8").trim().split(" ");
}

function alive(pids: string[]) {
  const states = spawnSync("ps", ["-o", "stat=", "-p", pids.join(",")], { encoding: "utf8" }).stdout;
  return states.split("\n").filter((state) => /^\s*[^Z\s]/.test(state)).length;
}

it("lands one of two workers' writes to a file, and tells the other who holds it", async () => {
  const [bothRead, bothWrote] = [gate(), gate()];
  const results = new Map();
  let readers = 0;
  const { host, root, server } = await setUp(async ({ system, task, step, toolResults }) => {
    if (!system.includes("editor")) {
      const toolCalls = ["use tabs", "use spaces"].map((task) => ({ name: "editor", input: { task } }));
      return step === 0 ? { toolCalls } : "Done.";
    }
    const [style, path] = task.includes("tabs") ? ["use tabs", "style.txt"] : ["use spaces", "./link"];
    if (step === 0) return call("read_file", { path });
    if (step === 1) {
      if (++readers === 2) bothRead.open();
      await bothRead.opened;
      return call("write_file", { path, content: style });
    }
    if (results.set(style, toolResults[0]).size === 2) bothWrote.open();
    await bothWrote.opened;
    return "Finished.";
  });
  writeFileSync(join(root, "style.txt"), "undecided");
  symlinkSync("style.txt", join(root, "link"));
  host.registerAgentTool(agent("editor"));
  await host.generate({ input: { text: "Settle the style." }, sessionId: "s" });

  const winner = readFileSync(join(root, "style.txt"), "utf8");
  expect(results.get(winner).text).toBe("Replaced style.txt.");
  results.delete(winner);
  expect([...results.values()][0].json).toMatchObject({ code: "claimed", error: expect.stringContaining(winner) });
  server.assertDone();
});

it("gives a model each refusal with its code, and hides a store that lies in the root", async () => {
  const toolCalls = [
    { name: "read_file", input: { path: "state.db-wal" } },
    { name: "write_file", input: { path: "../out", content: "" } },
    { name: "write_file", input: { path: "state.db", content: "" } },
    { name: "write_file", input: { path: "a.txt", content: "" } },
    { name: "read_file", input: { path: "gone" } },
    { name: "read_file", input: { path: "a.txt", lines: 3 } },
    { name: "list_files", input: { glob: "*" } },
  ];
  const { host, root, server } = await setUp([{ toolCalls }, "Done."], { name: "named" });
  writeFileSync(join(root, "a.txt"), "a");
  await host.generate("Look around.");
  expect(server.requests[1]?.toolResults.map(({ json, text }) => json?.code ?? text)).toEqual([
    ...["not-allowed", "not-allowed", "not-allowed", "stale-read", "not-found", "invalid-input"],
    "a.txt",
  ]);
});

it("lands every edit that one step makes to a file", async () => {
  const edits = [..."abcdef"].map((letter) => ({ path: "f", oldText: letter, newText: letter.toUpperCase() }));
  const toolCalls = edits.map((input) => ({ name: "edit_file", input }));
  const { host, root } = await setUp([call("write_file", { path: "f", content: "abcdef" }), { toolCalls }, "Done."]);
  await host.generate("Shout.");
  expect(readFileSync(join(root, "f"), "utf8")).toBe("ABCDEF");
});

it("runs an agent from a file with its own tools and its alias's model", async () => {
  const script = [call("quick", { task: "a" }), "A.", call("plain", { task: "b" }), "B.", "Done."];
  const { host, root, server } = await setUp(script, { models: { haiku: "scripted/small" } });
  writeFileSync(
    join(root, "quick.md"),
    "---\ndescription: Q\nmodel: haiku\ntools: Read, mcp__db\ndisallowedTools: mcp__db__drop*\n---\nQ",
  );
  writeFileSync(join(root, "plain.md"), "---\ndescription: P\nmodel: opus\ndisallowedTools: Bash, Task\n---\nP");
  for (const name of ["mcp__db__query", "mcp__db__drop_table"]) {
    host.registerTool(name, { description: name, inputSchema: { type: "object" }, execute: () => "" });
  }
  for (const definition of (await loadAgentFiles(root)).agents) host.registerAgentTool(definition);
  await host.generate("Ask both.");
  const [turn, quick, , plain] = server.requests;
  expect([quick?.model, quick?.tools.toSorted()]).toEqual([
    "small",
    ["mcp__db__query", "read_file", "retrieve_context"],
  ]);
  expect(plain?.model).toBe(turn?.model);
  expect(["write_file", "run_command", "quick"].filter((tool) => plain?.tools.includes(tool))).toEqual(["write_file"]);
});

describe("run_command", () => {
  it("does not run without approval", async () => {
    const script = [call("run_command", { command: "touch ran" }), "Done."];
    const { host, root, server } = await setUp(script, { approvals: undefined });
    await host.generate("Go.");
    expect([server.requests[1]?.toolResults[0]?.json.code, existsSync(join(root, "ran"))]).toEqual(["denied", false]);
  });

  it("starts in the root with no stdin, and gives both streams in order and the exit code", async () => {
    const { run, root } = await setUp();
    expect(withoutWithheld(await run("cat; pwd; echo bad >&2; printf '\\033[31mred'; exit 3"))).toBe(
      `${root}\nbad\nred\n[Exit code 3]`,
    );
    expect(withoutWithheld(await run("kill -KILL $$"))).toBe("[Ended by SIGKILL]");
  });

  it("keeps the head and the tail of long output", async () => {
    const output = await (await setUp()).run("printf first; yes 😀😀 | head -n 1000000; echo last");
    expect(output).toMatch(/^first😀[\s\S]*\[\d+ characters left out[\s\S]*😀\nlast\n\[Exit code 0\]$/);
    expect(output).not.toMatch(/\p{Surrogate}|\uFFFD/u);
    expect(output.length).toBeLessThan(25_000);
  });

  it("passes on no secret, whether known by its name, its form or its twin", async () => {
    const { run } = await setUp();
    const names = ["OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_GENERATIVE_AI_API_KEY", "OPENROUTER_API_KEY"];
    names.push("AWS_SECRET_ACCESS_KEY", "GH_TOKEN", "PGPASSWORD", "LEGATE_STORE", "npm_config__authToken");
    for (const name of names) vi.stubEnv(name, `hush-${name}-0123456789`);
    vi.stubEnv("TWIN", "Bearer hush-GH_TOKEN-0123456789");
    vi.stubEnv("DB", "postgres://hush/db");
    vi.stubEnv("CACHE", "redis://:hush@cache");
    vi.stubEnv("LLM", "sk-hush0123456789abcdef");
    for (const name of ["GIT_AUTHOR_NAME", "KEYBOARD", "TOKENIZERS_PARALLELISM"]) vi.stubEnv(name, "plain");
    expect(await run("env | grep -c hush; env | grep -c =plain$; echo $GIVEN_TOKEN")).toMatch(/^0\n3\non purpose\n/);
  });

  it("ends what a command left in the background", async () => {
    const [pid = ""] = (await (await setUp()).run("sleep 300 & echo $!")).split("\n");
    expect(pid).toMatch(/^\d+$/);
    await expect.poll(() => alive([pid])).toBe(0);
  });

  it("ends the whole group at the timeout, and keeps the output", async () => {
    const { run, root } = await setUp();
    expect(withoutWithheld(await run(`echo begun; ${stubborn}`, { timeoutMs: 2_000 }))).toMatch(
      /^begun\n\[Timed out after 2000 ms/,
    );
    const pids = await startedIn(root);
    await expect.poll(() => alive(pids)).toBe(0);
  });

  it("ends with an aborted turn, as do the workers that are streaming or queued", async () => {
    const { host, root, server } = await setUp(async ({ task, step }) => {
      if (task.includes("Run it")) return call("run_command", { command: stubborn });
      if (task.includes("job")) return { fault: "stall" };
      if (step === 0) return call("delegate_task", { task: "Run it" });
      // A worker gives up its slot while it waits for approval, so the pool is filled only after that.
      await running.opened;
      return { toolCalls: Array.from({ length: 7 }, (_, n) => ({ name: "worker", input: { task: `job ${n}` } })) };
    });
    const running = gate();
    host.registerDelegationTools();
    host.registerAgentTool(agent("worker"));
    const controller = new AbortController();
    const turn = host.generate({ input: { text: "Go." }, abortSignal: controller.signal });
    const pids = await startedIn(root);
    running.open();
    await expect.poll(() => server.stats.active).toBe(3);
    expect(alive(pids)).toBe(2);
    const requests = server.stats.requests;
    expect(requests).toBe(6);

    controller.abort();
    expect((await turn).stopReason).toBe("aborted");
    await expect.poll(() => [alive(pids), server.stats.active]).toEqual([0, 0]);
    expect(server.stats.requests).toBe(requests);
  });

  it("ends when its host is killed outright", async () => {
    const { root } = await setUp();
    const program = `
      import { Legate } from "legate";
      import { workspaceTools } from "legate/workspace";
      const host = new Legate({ store: ":memory:", approvals: () => true });
      host.registerTools(workspaceTools({ root: process.argv[1], shell: true }));
      await host.executeTool("run_command", { command: process.argv[2] });`;
    const child = spawn(process.execPath, ["--import", "tsx", "--input-type=module", "-e", program, root, stubborn]);
    onTestFinished(() => void child.kill("SIGKILL"));
    const pids = await startedIn(root);
    expect(alive(pids)).toBe(2);
    child.kill("SIGKILL");
    await once(child, "exit");
    await expect.poll(() => alive(pids)).toBe(0);
  });
});

import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { latch, temporaryFolder } from "../support/fixture.ts";
import { call, configFile, delegate, mcpFiles, never, newProject } from "./project.ts";
import { hasPseudoTerminals, onTerminal } from "./terminal.ts";

const outage = { error: { status: 400, message: "Not today" } };

test("Ctrl-C keeps the step in flight, and resume goes on from it in the same folder with the same tools", async () => {
  const [asked, release] = [latch(), latch()];
  const { start, legate, server, folder, read } = await newProject(async ({ task, step, lastText }) => {
    if (task === "Whole") return step === 0 ? delegate("Part") : lastText.includes("Wrote both") ? "Done." : "Waiting.";
    if (step === 0) asked.open();
    await release.opened;
    return step < 2 ? call("write_file", { path: `${step}.txt`, content: "made" }) : "Wrote both.";
  });
  const { child, says, ended } = start(["run", "Whole", "--write"]);
  await asked.opened;
  child.kill("SIGINT");
  await says(/Carry on with: legate resume \w{16}\n/);
  release.open();
  expect(await ended).toMatchObject({ code: 130, stdout: "" });
  expect((await legate(["runs"])).stdout).toContain("interrupted");

  const elsewhere = { cwd: temporaryFolder(), env: { LEGATE_MODEL: "openai/another" } };
  const resumed = await legate(["resume", "--store", join(folder, ".legate/legate.db")], elsewhere);
  expect(resumed).toMatchObject({ code: 0, stdout: "Done.\n" });
  expect([read("0.txt"), read("1.txt")]).toEqual(["made", "made"]);
  const calls = server.requests.filter(({ task }) => task === "Part");
  expect(calls.map(({ step }) => step)).toEqual([0, 1, 2]);
  expect(calls[2]).toMatchObject({ tools: calls[0]?.tools, model: "model" });
});

test("the files of an interrupted run are free for a new one", async () => {
  const { start, legate, read } = await newProject(({ task, step }) => {
    if (task === "First") return step === 0 ? delegate("Part") : "Waiting.";
    if (task === "Part") return step === 0 ? call("write_file", { path: "a.txt", content: "first" }) : never;
    if (step === 0) return call("read_file", { path: "a.txt" });
    return step === 1 ? call("write_file", { path: "a.txt", content: "second" }) : "Done.";
  });
  const { child, says, ended } = start(["run", "First", "--write"]);
  await expect.poll(() => read("a.txt")).toBe("first");
  child.kill("SIGINT");
  await says(/Carry on/);
  child.kill("SIGINT");
  await ended;
  expect((await legate(["run", "Second", "--write"])).code).toBe(0);
  expect(read("a.txt")).toBe("second");
});

test("a second Ctrl-C exits at once, and resume takes up that run's tree alone", async () => {
  let isStuck = true;
  const { start, legate, server } = await newProject(({ task, step }) => {
    if (task.startsWith("Part")) return isStuck ? never : "Part done.";
    return step === 0 ? delegate(`Part of ${task}`) : "Done.";
  });
  const ids: string[] = [];
  for (const task of ["first", "second"]) {
    const { child, says, ended } = start(["run", task, "--json"]);
    await expect.poll(() => server.requests.some((request) => request.task === `Part of ${task}`)).toBe(true);
    const [{ runId }] = (await legate(["runs", "--json"])).json();
    expect((await legate(["resume", runId])).stderr).toContain("still running");
    child.kill("SIGINT");
    await says(/Carry on/);
    child.kill("SIGINT");
    const result = await ended;
    expect([result.code, result.json().status]).toEqual([130, "interrupted"]);
    ids.push(result.json().runId);
  }
  isStuck = false;
  const before = server.requests.length;
  expect((await legate(["resume", `${ids[0]}`])).code).toBe(0);
  expect(server.requests.slice(before).filter(({ task }) => task.includes("second"))).toEqual([]);
  expect((await legate(["runs", "--open", "--json"])).json()).toMatchObject([{ runId: ids[1], orphaned: true }]);
});

test("a spent budget is partial, and the command that it prints finishes the job", async () => {
  const { legate, server } = await newProject(
    ({ task, step, lastText }) => {
      if (task === "Part") return step < 4 ? call("list_files", { glob: `*${step}` }) : "Part done.";
      return step === 0 ? delegate("Part") : lastText.includes("Part done") ? "Done." : "Not yet.";
    },
    { f0: "", f1: "", f2: "", f3: "" },
  );
  const first = await legate(["run", "Whole", "--max-requests", "6", "--json"]);
  expect([first.code, first.json().stopReason]).toEqual([3, "budget"]);
  expect(server.stats.requests).toBeLessThanOrEqual(6);
  expect((await legate(["resume"])).stderr).toMatch(/^error: .*Give a larger/);
  expect(await legate(first.json().resume.split(" ").slice(1))).toMatchObject({ code: 0, stdout: "Done.\n" });

  const requests = server.stats.requests;
  expect(await legate(["resume", first.json().runId])).toMatchObject({ code: 0, stdout: "Done.\n" });
  expect(server.stats.requests).toBe(requests);
});

test("resume gives no agent more than it had", async () => {
  const agent = (tools: string) => `---\ndescription: Looks\ntools: ${tools}\n---\nLook.`;
  const { legate, write, server } = await newProject([outage, "Done."], { ".claude/agents/scout.md": agent("Read") });
  await legate(["run", "Go", "--write"]);
  write(".claude/agents/scout.md", agent("Read, Write"));
  expect(await legate(["resume"])).toMatchObject({ code: 2, stderr: expect.stringContaining("other tools") });
  write(".claude/agents/scout.md", agent("Read"));
  write(".claude/agents/newcomer.md", agent("Write"));
  expect((await legate(["resume"], { env: { OPENAI_BASE_URL: "" } })).stderr).toContain("another server");
  expect((await legate(["resume"])).code).toBe(0);
  expect(server.requests[1]?.tools).toEqual(server.requests[0]?.tools);
});

test("a killed run goes on only with all of its permissions, so that its tests are still run", async () => {
  let isStuck = true;
  const { start, legate, server } = await newProject(({ step, lastText }) => {
    if (isStuck) return never;
    return step === 0 ? call("run_command", { command: "printenv CI_TOKEN" }) : lastText;
  });
  const grants = ["--allow", "printenv CI_TOKEN", "--allow", "ls", "--allow-file", ".npmrc", "--env", "CI_TOKEN"];
  const env = { CI_TOKEN: "passed" };
  const { child, ended } = start(["run", "Go", "--shell", ...grants], { env });
  await expect.poll(() => server.stats.requests).toBe(1);
  child.kill("SIGKILL");
  await ended;
  isStuck = false;
  for (const some of [[], grants.slice(2), grants.slice(0, -2)]) {
    const { code, stderr } = await legate(["resume", ...some], { env });
    expect([code, server.stats.requests]).toEqual([2, 1]);
    expect(stderr).toContain("Add --allow 'printenv CI_TOKEN' --allow ls --allow-file .npmrc --env CI_TOKEN");
  }
  expect(await legate(["resume", ...grants], { env })).toMatchObject({ code: 0, stdout: "passed\n[Exit code 0]\n" });
});

test.skipIf(!hasPseudoTerminals)(
  "a run that asked on a terminal is not resumed where nobody can be asked",
  async () => {
    const project = await newProject([outage, "Done."]);
    await onTerminal(project, ["run", "Go", "--shell"]).ended;
    expect(await project.legate(["resume"])).toMatchObject({ code: 2, stderr: expect.stringContaining("--approvals") });
    expect((await project.legate(["resume", "--approvals", "deny"])).code).toBe(0);
  },
);

test("resume starts MCP servers only if their unchanged file is named again", async () => {
  const { legate, write, folder } = await newProject([outage, "Done."], mcpFiles);
  const named = ["--mcp-config", ".mcp.json"];
  expect((await legate(["run", "Go", ...named])).stderr).toMatch(/legate resume \w+ --mcp-config \.mcp\.json/);
  rmSync(join(folder, "started"));
  expect((await legate(["resume"])).stderr).toContain("Add --mcp-config .mcp.json");
  write(".mcp.json", mcpFiles[".mcp.json"].replace("echo", "other"));
  expect((await legate(["resume", ...named])).stderr).toContain("not the MCP config that the run began with");
  expect(existsSync(join(folder, "started"))).toBe(false);
  write(".mcp.json", mcpFiles[".mcp.json"]);
  expect((await legate(["resume", ...named])).code).toBe(0);
});

test("resume loads a config file only if it is named again", async () => {
  const { legate } = await newProject([outage, call("stock"), ({ lastText }) => lastText], { "host.ts": configFile });
  await legate(["run", "Go", "--config", "host.ts"]);
  expect((await legate(["resume", "--store", "depot.db"])).stderr).toMatch(/^error: .*--config.*\n$/);
  expect(await legate(["resume", "--config", "host.ts"])).toMatchObject({ code: 0, stdout: "12\n" });
});

test("an address with a secret in it stays out of the store", async () => {
  const { legate, server, read, folder } = await newProject([outage, "Done."]);
  const address = ["--base-url", `${server.baseURL}?key=very-secret`];
  expect((await legate(["run", "Go", "-m", "small", ...address])).stderr).not.toContain("very-secret");
  const files = readdirSync(join(folder, ".legate")).filter((name) => /\.db(?:-wal)?$/.test(name));
  const stored = files.map((name) => read(`.legate/${name}`)).join();
  expect([stored.includes("server/small"), stored.includes("very-secret")]).toEqual([true, false]);
  expect((await legate(["resume"])).stderr).toContain("Give it again");
  expect((await legate(["resume", ...address])).code).toBe(0);
});

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Legate } from "legate";
import type { ScriptFunction } from "legate/testing";
import { expect, onTestFinished, test } from "vitest";
import { call, delegate, never, newProject } from "./project.ts";

test("looking at a folder with no store creates none", async () => {
  const { legate, folder } = await newProject([]);
  const commands = [
    ["runs", "--json"],
    ["approvals", "--json"],
    ["prune"],
    ["agents"],
    ["show"],
    ["resume"],
    ["cancel", "x"],
  ];
  const results = await Promise.all(commands.map((args) => legate(args)));
  expect(results.map(({ code }) => code)).toEqual([0, 0, 0, 0, 2, 2, 2]);
  expect([results[0]?.json(), results[1]?.json()]).toEqual([[], []]);
  expect(readdirSync(folder)).toEqual([]);
});

test("a run can be listed, shown, read in full and pruned", async () => {
  const findings = "Line of findings é😀\r\n".repeat(12_000);
  const { legate } = await newProject(({ task, step }) =>
    task === "Part" ? { text: findings, chunkChars: 50_000 } : step === 0 ? delegate("Part") : "Done.",
  );
  const { runId, workers, usage } = (await legate(["run", "Whole", "--json", "--store", "s.db"])).json();
  const look = (...args: string[]) => legate([...args, "--store", "s.db"]);
  const workerId = workers[0].runId;

  expect((await look("runs", "--json")).json()).toMatchObject([{ runId, status: "completed", usage }]);
  expect((await look("show")).stdout).toMatch(
    new RegExp(`supervisor +${runId}.*\n└ ✓ w1 +${workerId} +Part +completed`),
  );
  expect((await look("report", runId)).stdout).toBe("Done.\n");
  const report = (await look("report", workerId.slice(0, 11))).stdout;
  expect(report.includes(findings.trimEnd())).toBe(true);
  expect((await look("show", runId.slice(0, 2))).stderr).toMatch(/^error: More than one run matches/);

  expect((await look("prune", "--json")).json()).toEqual({ pruned: 0 });
  expect((await look("prune", "--older-than", "0s", "--json")).json()).toEqual({ pruned: 1 });
  expect((await look("show", runId)).stderr).toContain("There is no run");
});

test("a run can be exported with its workers", async () => {
  const { legate } = await newProject(({ task, step }) =>
    task === "Whole" && step === 0 ? delegate("Part") : `${task} is done.`,
  );
  await legate(["run", "Whole"]);
  const { code, stdout, json } = await legate(["export"]);
  expect([code, json().runs.length]).toEqual([0, 2]);
  expect(stdout).toContain("Part is done.");
});

test("cancel reaches a run in another process", async () => {
  const { start, legate, server } = await newProject(({ task, step }) =>
    task === "Part" ? never : step === 0 ? delegate("Part") : "Waiting.",
  );
  const running = start(["run", "Whole"]);
  await expect.poll(() => server.stats.requests).toBe(3);
  const [{ runId }] = (await legate(["runs", "--json"])).json();
  expect((await legate(["cancel", runId])).stdout).toBe("Cancelled 2 runs.\n");
  expect(await running.ended).toMatchObject({ code: 3, stderr: expect.stringContaining("partial: Was cancelled") });
  expect((await legate(["cancel", runId])).stdout).toContain("had ended already");
});

const twoCommands: ScriptFunction = ({ step, toolResults }) =>
  step === 0
    ? { toolCalls: ["one", "two"].map((name) => ({ name: "run_command", input: { command: `touch ${name}` } })) }
    : toolResults.map(({ text }) => text).join("\n");

test("with no terminal, a command is denied at once", async () => {
  const { start, folder } = await newProject(twoCommands);
  const { ended } = start(["run", "Go", "--shell"], { input: "y\ny\n" });
  expect((await ended).stderr).toMatch(/run_command refused \(denied\).*--approvals queue/);
  expect(readdirSync(folder)).toEqual([".legate"]);
});

test("queued approvals are decided from another process", async () => {
  const { start, legate, folder } = await newProject(twoCommands);
  const running = start(["run", "Go", "--shell", "--approvals", "queue"]);
  await running.says(/waits for approval/);
  expect((await legate(["approvals"])).stdout).toContain("│ command: touch one");
  const [one] = (await legate(["approvals", "--json"])).json();
  await legate(["approvals", "approve", one.id.slice(-4), "--store", ".legate/legate.db"]);
  await running.says(/(?:waits for approval.*){2}/s);
  const [two] = (await legate(["approvals", "--json"])).json();
  await legate(["approvals", "deny", two.id, "--reason", "not that one"]);
  expect((await running.ended).stdout).toMatch(/Exit code 0.*not that one/s);
  expect(readdirSync(folder)).toEqual([".legate", "one"]);
  expect((await legate(["approvals", "approve", two.id])).code).toBe(2);
});

test("an application's runs and approvals are shown with their sessions", async () => {
  const { legate, folder, server } = await newProject([call("pay")]);
  const host = new Legate({ ...server.hostOptions, store: join(folder, ".legate/legate.db"), approvals: "queue" });
  onTestFinished(() => host.dispose());
  host.registerTool("pay", {
    description: "Pays.",
    inputSchema: { type: "object" },
    needsApproval: true,
    execute() {},
  });
  void host.generate({ input: "Settle up", sessionId: "acme" });
  await expect.poll(() => host.listApprovals()).toHaveLength(1);

  expect((await legate(["approvals"])).stdout).toContain("in session acme");
  expect((await legate(["runs"])).stdout).toMatch(/SESSION +TASK\n.* acme +Settle up/);
  expect((await legate(["show"])).stdout).toMatch(/Session +acme/);
});

test("no command passes on a control character", async () => {
  const hostile = "a\x1b[2Jb\x1b]0;title\x07c\rd\x08e\x9b31mf\x7f\u202eg\x1bc";
  const { legate } = await newProject(
    ({ task, step }) => {
      if (task.startsWith("Whole")) return step === 0 ? delegate(`Part ${hostile}`, "Broken") : hostile;
      if (task === "Broken") return { error: { status: 400, message: hostile } };
      return [call("read_file", { path: "a.txt" }), call("read_file", { path: hostile })][step] ?? hostile;
    },
    { "a.txt": hostile, [`.claude/agents/x${hostile}.md`]: `---\ndescription: ${JSON.stringify(hostile)}\n---\nHi.` },
  );
  const first = await legate(["run", `Whole ${hostile}`]);
  const shown = await legate(["show", "--json"]);
  const commands = [
    ["runs", "--all"],
    ["show"],
    ["report", shown.json().workers[0].runId],
    ["agents"],
    ["show", hostile],
    [hostile],
  ];
  for (const { stdout, stderr } of [first, shown, ...(await Promise.all(commands.map((args) => legate(args))))]) {
    expect(stdout + stderr).toMatch(/b.*e/);
    expect(stdout + stderr).not.toMatch(/(?![\t\n])[\p{Cc}\u202e]/u);
  }
  expect(shown.json().content).toBe(hostile);
});

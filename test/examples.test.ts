import { execFile, execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { type Script, startChatServer } from "legate/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { latch, temporaryFolder } from "./support/fixture.ts";

const inProject = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const tsx = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;

/** Runs an example as a program, against a scripted model. */
async function run(example: string, args: string[], cwd: string, script: Script, typed = "") {
  const server = await startChatServer(script);
  onTestFinished(() => server.close());
  const env = {
    PATH: process.env.PATH,
    LEGATE_MODEL: "openai/model",
    OPENAI_BASE_URL: server.baseURL,
    TSX_TSCONFIG_PATH: inProject("tsconfig.json"),
  };
  const argv = ["--import", tsx, inProject(`examples/${example}.ts`), ...args];
  const { code, stdout, stderr } = await new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) => {
    const child = execFile(process.execPath, argv, { cwd, env }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
    child.stdin?.end(typed);
  });
  expect([stderr, ...server.stats.refused]).toEqual([""]);
  return { code, stdout, stats: server.stats };
}

const call = (name: string, input: object, text?: string) => ({ text, toolCalls: [{ name, input }] });

describe("the pull-request review", () => {
  const prices = ["--input-price", "3", "--output-price", "15"];

  function branchChanging(files: Record<string, string>) {
    const folder = temporaryFolder();
    const settings = ["user.name=Test", "user.email=test@example.com", "commit.gpgsign=false"].flatMap((s) => [
      "-c",
      s,
    ]);
    const git = (...args: string[]) => execFileSync("git", [...settings, ...args], { cwd: folder });
    git("init", "-qb", "main");
    git("commit", "-qm", "Start", "--allow-empty");
    git("switch", "-qc", "change");
    for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
    git("add", ".");
    git("commit", "-qm", "Change");
    return folder;
  }

  const script: Script = ({ task, step, lastText, toolResults }) => {
    if (task.startsWith("The changed files")) {
      const paths = task.split("\n").slice(1);
      if (step === 0) return { toolCalls: paths.map((path) => ({ name: "reviewer", input: { path } })) };
      return `Findings: ${toolResults.flatMap(({ json }) => json?.data?.findings ?? []).map(({ problem }) => problem)}`;
    }
    if (step === 0) return call("file_diff", JSON.parse(task));
    return JSON.stringify({
      findings: (lastText.match(/^\+.*eval.*$/gm) ?? []).map((problem) => ({ line: 1, problem })),
    });
  };

  it("reviews each file of a real diff, and reports what that cost", async () => {
    const folder = branchChanging({ "a.js": "eval(input);\n", "b é.js": "fine();\n", "[c].js": "fine();\n" });
    const { code, stdout, stats } = await run("review-pull-request", prices, folder, script);
    const cost = (stats.inputTokens * 3 + stats.outputTokens * 15) / 1e6;
    expect(stdout).toBe(`Findings: +eval(input);\n\nReviewed 3 of 3 files for $${cost.toFixed(4)}.\n`);
    expect(code).toBe(0);
  });

  it("stays under its ceiling, and names the files that it could not afford", async () => {
    const files = Array.from({ length: 12 }, (_, index) => [`${index}.js`, "fine();\n".repeat(2000)]);
    const folder = branchChanging(Object.fromEntries(files));
    const { code, stdout, stats } = await run("review-pull-request", [...prices, "--max-cost", "0.15"], folder, script);
    expect((stats.inputTokens * 3 + stats.outputTokens * 15) / 1e6).toBeLessThanOrEqual(0.15);
    expect(stdout).toMatch(/^Findings:.*\n\nReviewed \d of 12 files.*\nNot reviewed: \d+\.js/);
    expect(code).toBe(1);
  });
});

it("two workers edit one file of a checkout, and neither's change is lost", async () => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "config.txt"), "host=old\nport=80\n");
  const [hostEdited, portRefused] = [latch(), latch()];
  const { code, stdout } = await run(
    "share-a-checkout",
    ["Change the host", "Change the port"],
    folder,
    async ({ task, step, toolResults }) => {
      const isHost = task.includes("host");
      if (step === 0) return call("read_file", { path: "config.txt" });
      if (step === 1) {
        if (!isHost) await hostEdited.opened;
        const [oldText, newText] = isHost ? ["old", "new"] : ["80", "443"];
        return call("edit_file", { path: "config.txt", oldText, newText });
      }
      (isHost ? hostEdited : portRefused).open();
      await portRefused.opened;
      return toolResults[0]?.isError ? "The file is held." : "Edited.";
    },
  );

  expect(stdout.trimEnd().split("\n")).toEqual([
    expect.stringMatching(/^Refused: .*config\.txt is held by another run/),
    "Change the host (completed): Edited.",
    "Change the port (completed): The file is held.",
    "Change the port (completed): Edited.",
  ]);
  expect(readFileSync(join(folder, "config.txt"), "utf8")).toBe("host=new\nport=443\n");
  expect(code).toBe(0);
});

describe("the leashed researcher", () => {
  const script: Script = ({ step, lastText }) => {
    if (step < 3) return call("search_files", { pattern: `guess${step}` }, `I will try guess ${step + 1}.`);
    if (step === 3) return call("read_file", { path: /\w+\.md/.exec(lastText)?.[0] });
    return `The notes say: ${lastText}`;
  };

  function research(typed: string) {
    const folder = temporaryFolder();
    writeFileSync(join(folder, "notes.md"), "Four retries.");
    return run("leashed-researcher", ["How many retries?"], folder, script, typed);
  }

  it("pauses with its plan, and follows the guidance that it is given", async () => {
    const { code, stdout } = await research("Look in notes.md\n");
    expect(stdout).toMatch(/^Paused \(tool-budget\) after:\n(.*search_files.*\n){3}Its plan: I will try guess 3\./);
    expect(stdout).toContain("completed, after 4 tool calls:\nThe notes say: 1\tFour retries.");
    expect(code).toBe(0);
  });

  it("ends with what it has when nobody answers", async () => {
    const { code, stdout, stats } = await research("");
    expect(stdout).toContain("partial, after 3 tool calls:");
    expect([code, stats.requests]).toEqual([1, 3]);
  });
});

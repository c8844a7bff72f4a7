// The command line, timed on the wall clock as its user would: from starting the process to its exit.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { clockMs, median } from "../metrics.ts";
import { textOf } from "./features/tools.ts";
import { hostOf, inTurn } from "./kit.ts";
import { steps } from "./model.ts";

const program = fileURLToPath(new URL("../../../dist/cli/main.js", import.meta.url));

async function wallMs(words: string[], expected: RegExp, cwd = "."): Promise<number> {
  const times = await inTurn(3, async () => {
    const before = clockMs();
    const { stdout, stderr } = await promisify(execFile)(process.execPath, [program, ...words], { cwd });
    assert.match(stdout + stderr, expected);
    return clockMs() - before;
  });
  return median(times);
}

export async function listingMs(store: string): Promise<Record<string, number>> {
  const [newest] = await hostOf(steps(), { store }).operator.listRuns({ status: "completed", limit: 1 });
  const id = newest?.runId ?? "";
  const commands: [words: string, expected: RegExp][] = [
    ["runs", /Part/],
    ["runs --open", /No run matches/],
    ["runs --search absent", /No run matches/],
    ["show", /Part/],
    ["show <start of an id>", /Part/],
    ["report <id>", /Plain words/],
    ["approvals", /./],
    ["prune", /Deleted 0/],
  ];
  const costs: Record<string, number> = {};
  for (const [words, expected] of commands) {
    const typed = words.replace("<id>", id).replace("<start of an id>", id.slice(0, -2));
    costs[words] = await wallMs([...typed.split(" "), "--store", store], expected);
  }
  return costs;
}

/** `legate run`, whose four workers each list, search and read a repository of 2 KB files. */
export async function repositoryMs(files: number): Promise<number> {
  const root = "scratch";
  const text = textOf(2000);
  for (let index = 0; index < files; index++) {
    const folder = join(root, `package${Math.floor(index / 50)}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `file${index}.ts`), index === 0 ? `${text}needle\n` : text);
  }
  const work = [
    { name: "list_files", input: {} },
    { name: "search_files", input: { pattern: "needle" } },
    { name: "search_files", input: { pattern: "result" } },
    { name: "read_file", input: { path: "package0/file0.ts" } },
  ];
  const parts = ["a", "b", "c", "d"].map((task) => ({ name: "delegate_task", input: { task } }));
  let answers = 0;
  const { startChatServer } = await import("../../../dist/testing/index.js");
  await using server = await startChatServer(({ task, step, toolResults }) => {
    if (task === "Lead") return step === 0 ? { toolCalls: parts } : "Done.";
    if (step === 0) return { toolCalls: work };
    if (toolResults.every(({ text }) => /file0|needle/.test(text))) answers++;
    return "Done.";
  });
  const ms = await wallMs(["run", "Lead", "--base-url", server.baseURL, "--model", "model"], /Done\./, root);
  assert.equal(answers, 3 * parts.length);
  return ms;
}

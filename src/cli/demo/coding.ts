// The scene in which two workers add a line to the same place in one file, and the later one mends the conflict.
import { spawnSync } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ScriptedAnswer, ScriptedRequest, ScriptFunction } from "../../testing/index.ts";
import { diffRun, whyNoIsolation, workspaceTools } from "../../workspace/index.ts";
import { colorDiff } from "../terminal/diff.ts";
import { stderr } from "../terminal/output.ts";
import { paceMs, remark, type Scene, withoutLineNumbers } from "./scene.ts";

const files = {
  "index.mjs": 'export * from "./add.mjs";\n',
  "add.mjs": "export const add = (a, b) => a + b;\n",
  "test.mjs": 'console.log("Exported:", Object.keys(await import("./index.mjs")).join(", "));\n',
};
const features = Object.entries({ subtract: "a - b", multiply: "a * b" }).map(([name, formula]) => ({
  task: `Add ${name}`,
  path: `${name}.mjs`,
  content: `export const ${name} = (a, b) => ${formula};\n`,
}));
const testCommand = "node test.mjs";
const runTest = { name: "run_command", input: { command: testCommand } };
const conflictMarker = /^(?:<{7}|\|{7}|={7}|>{7}).*\n?/gm;

/** The scene, or the reason why git cannot play it here. */
export async function codingScene(): Promise<Scene | string> {
  const folder = mkdtempSync(join(tmpdir(), "legate-demo-"));
  const root = join(folder, "calculator");
  mkdirSync(root);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(root, name), text);
  const close = (): void => rmSync(folder, { recursive: true, force: true });
  // A variable such as GIT_DIR, which git sets for its hooks, would point this at another repository.
  const { error } = spawnSync("git", ["init", root], { env: { PATH: process.env.PATH } });
  const obstacle = error ? "git is not installed" : await whyNoIsolation(root);
  if (obstacle) {
    close();
    return obstacle;
  }
  return {
    title: "two workers change one file of a temporary git repository, each in a worktree of its own",
    task: "Add subtract and multiply",
    script: codingScript(),
    tools: workspaceTools({
      root,
      write: true,
      shell: { allow: [testCommand] },
      isolation: "worktree",
      worktrees: { folder: join(folder, "worktrees") },
    }),
    narrator: (progress) => (event) => {
      if (event.type === "run-end" && event.outcome.changed?.length && event.parentRunId) {
        remark(
          progress,
          "green",
          "merged",
          `${progress.nameOf(event.runId)}'s changes to ${event.outcome.changed.join(" and ")} have landed.`,
        );
      }
      if (event.type !== "tool-result" || event.isError) return;
      if (event.toolName === "read_file" && event.resultText.includes("<<<<<<<")) {
        remark(
          progress,
          "yellow",
          "conflict",
          `${progress.nameOf(event.runId)} came second, and is shown the markers in its own worktree.`,
        );
      }
    },
    async epilogue(runId) {
      stderr.print(["", "What `legate diff` shows:", ...colorDiff(await diffRun(root, runId), stderr)]);
    },
    close,
  };
}

function codingScript(): ScriptFunction {
  // Neither worker ends before both have edited, so that there is a conflict however slow the machine.
  const edits = new EventEmitter();
  const allEdited = Promise.all(features.map(({ task }) => once(edits, task)));
  return async (request) => {
    const feature = features.find(({ task }) => task === request.task);
    const reply = feature ? workerReply(feature, request) : supervisorReply(request);
    if (feature && reply.text) {
      edits.emit(feature.task);
      await allEdited;
    }
    return { ...reply, delayMs: paceMs };
  };
}

function supervisorReply({ step, lastText }: ScriptedRequest): ScriptedAnswer {
  const delegations = features.map(({ task }) => ({ name: "delegate_task", input: { task } }));
  if (step === 0) return { toolCalls: delegations };
  if (step === 1) return { toolCalls: [{ name: "collect_results", input: { mode: "all" } }] };
  return step === 2 ? { toolCalls: [runTest] } : { text: `On the merged files, ${testCommand} says:\n${lastText}` };
}

function workerReply({ path, content }: (typeof features)[number], request: ScriptedRequest): ScriptedAnswer {
  const [first, ...others] = request.toolResults;
  // With no result at hand, it has just been given its task, or been told of the conflict.
  if (!first) return { toolCalls: [{ name: "read_file", input: { path: "index.mjs" } }] };
  if (first.toolName !== "read_file") return { text: (others.at(-1) ?? first).text };
  const index = withoutLineNumbers(first.text);
  const mended = index.replace(conflictMarker, "");
  const writes =
    mended === index
      ? { [path]: content, "index.mjs": `${index}export * from "./${path}";\n` }
      : { "index.mjs": mended };
  const calls = Object.entries(writes).map(([path, content]) => ({ name: "write_file", input: { path, content } }));
  return { toolCalls: [...calls, runTest] };
}

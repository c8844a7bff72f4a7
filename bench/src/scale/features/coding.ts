// Work on a git repository. Most of it is done by git, so these are timed on the wall clock.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { applyRun, diffRun, undoRun, type WorkspaceOptions, workspaceTools } from "../../../../dist/workspace/index.js";
import { clockMs } from "../../metrics.ts";
import { agent, type Feature, hostOf, times } from "../kit.ts";
import { type Call, steps } from "../model.ts";
import { makeRepository } from "../worktree.ts";

function repositoryOf(files: number): string {
  const root = resolve("scratch", randomUUID());
  makeRepository(root, files, 1);
  return root;
}

async function wallUsEach(units: number, work: () => Promise<unknown>): Promise<number> {
  const before = clockMs();
  await work();
  return ((clockMs() - before) * 1000) / units;
}

/** One worker makes these calls, none of which may fail. */
async function work(options: WorkspaceOptions, calls: Call[]): Promise<{ runId: string; changed?: string[] }> {
  const host = hostOf(steps(calls));
  host.registerTools(workspaceTools({ write: true, worktrees: { folder: "scratch/worktrees" }, ...options }));
  let succeeded = 0;
  host.onEvent((event) => {
    if (event.type === "tool-result" && !event.isError) succeeded++;
  });
  const outcome = await host.runIsolatedAgent(agent, "Work");
  assert.deepEqual([outcome.status, succeeded], ["completed", calls.length]);
  return outcome;
}

export const coding: Record<string, Feature> = {
  edits: {
    title: "N edits of one file in the user's checkout, each recorded for undo (wall time)",
    unit: "edit",
    usual: 15,
    measure(size) {
      const root = repositoryOf(2000);
      const edits = times(size, (index): Call => {
        return ["edit_file", { path: "a", oldText: `<${index}>`, newText: `<${index + 1}>` }];
      });
      return wallUsEach(size, async () => {
        await work({ root }, [["write_file", { path: "a", content: "<0>" }], ...edits]);
        assert.equal(readFileSync(join(root, "a"), "utf8"), `<${size}>`);
      });
    },
  },
  "command-rules": {
    title: "20 commands that only read, under N rules that allow and N that deny (wall time)",
    unit: "command",
    usual: 20,
    measure(size) {
      const shell = { allow: [...times(size, (n) => `may${n} *`), "echo *"], deny: times(size, (n) => `not${n} *`) };
      const root = repositoryOf(1);
      const commands = times(20, (index): Call => ["run_command", { command: `echo ${index}` }]);
      return wallUsEach(commands.length, () => work({ root, shell }, commands));
    },
  },
  "merge-and-undo": {
    title: "Change N files in a worktree, then merge, diff, undo and apply (wall time)",
    unit: "file",
    usual: 200,
    measure(size) {
      const root = repositoryOf(size);
      writeFileSync(join(root, "change.sh"), 'for file in src/*/*; do echo changed >> "$file"; done');
      const command = "sh change.sh";
      return wallUsEach(size, async () => {
        const options = { root, isolation: "worktree", shell: { allow: [command] } } as const;
        const { runId, changed } = await work(options, [["run_command", { command }]]);
        const added = (await diffRun(root, runId)).match(/^\+changed$/gm);
        const lists = [changed, added, (await undoRun(root, runId)).changed, (await applyRun(root, runId)).changed];
        for (const list of lists) assert.equal(list?.length, size);
      });
    },
  },
};

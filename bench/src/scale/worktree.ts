// What a worker's worktree costs in a large repository, beside git's own commands.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { workspaceTools } from "../../../dist/workspace/index.js";
import { clockMs, median } from "../metrics.ts";
import { agent, hostOf, inTurn } from "./kit.ts";

const settings = ["-c", "user.name=Bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"];

function gitMs(root: string, ...args: string[]): number {
  const before = clockMs();
  execFileSync("git", [...settings, ...args], { cwd: root, stdio: "ignore" });
  return clockMs() - before;
}

export function makeRepository(root: string, files: number, packages: number): void {
  for (let file = 0; file < files; file++) {
    mkdirSync(join(root, `src/${file % 400}`), { recursive: true });
    writeFileSync(join(root, `src/${file % 400}/${file}.ts`), `export const value = ${file};\n`.repeat(60));
  }
  for (let name = 0; name < packages; name++) mkdirSync(join(root, `node_modules/${name}/lib`), { recursive: true });
  writeFileSync(join(root, "node_modules/0/index.js"), "");
  writeFileSync(join(root, ".gitignore"), "node_modules/\n");
  for (const args of [["init"], ["add", "."], ["commit", "-m", "Begin"], ["gc"], ["status"]]) gitMs(root, ...args);
}

/** The median wall ms of git's command and of Legate's counterpart, to begin a worktree and to end one. */
export async function worktreeMs(files: number): Promise<{ begin: number[]; end: number[] }> {
  const root = resolve("scratch/project");
  makeRepository(root, files, 500);
  const askedAt: number[] = [];
  const host = hostOf(({ task, step }) => {
    askedAt[step] = clockMs();
    return step === 0 ? [["write_file", { path: task, content: task }]] : "Done.";
  });
  const worktrees = { folder: resolve("scratch/worktrees") };
  host.registerTools(workspaceTools({ root, write: true, isolation: "worktree", worktrees }));

  const plain = resolve("scratch/plain");
  const rounds = await inTurn(11, async (round) => {
    const [add, remove] = [gitMs(root, "worktree", "add", "--detach", plain), gitMs(root, "worktree", "remove", plain)];
    await host.runIsolatedAgent(agent, `new-${round}`);
    const [first = 0, second = 0] = askedAt;
    assert(existsSync(join(root, `new-${round}`)));
    return { add, remove, write: second - first, merge: clockMs() - second };
  });
  const middle = (key: keyof (typeof rounds)[number]): number => median(rounds.map((round) => round[key]));
  return { begin: [middle("add"), middle("write")], end: [middle("remove"), middle("merge")] };
}

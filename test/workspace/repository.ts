import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Reply, ScriptedRequest, ScriptFunction } from "legate/testing";
import type { WorkspaceOptions } from "legate/workspace";
import { expect } from "vitest";
import { call, type Files, hostOn, project } from "./set-up.ts";

export function gitIn(folder: string) {
  const settings = [
    "user.name=User",
    "user.email=user@example.com",
    "protocol.file.allow=always",
    "init.defaultBranch=main",
  ];
  return (...args: string[]) =>
    execFileSync("git", [...settings.flatMap((one) => ["-c", one]), ...args], {
      cwd: folder,
      encoding: "utf8",
      stdio: "pipe",
    });
}

/** A repository in which these files, if there are any, are committed. */
export function repository(files: Files = {}) {
  const place = project(files);
  const git = gitIn(place.root);
  git("init");
  git("add", "--all");
  if (Object.keys(files).length > 0) git("commit", "-m", "Begin");
  const worktreesHome = join(place.home, ".local/state/legate/worktrees");
  const worktrees = () => (existsSync(worktreesHome) ? readdirSync(worktreesHome) : []);
  return {
    ...place,
    git,
    worktrees,
    worktreesHome,
    /** All that is the user's alone. */
    usersState: () => [
      git("for-each-ref", "refs/heads", "refs/stash", "refs/tags"),
      ...["HEAD", "index"].map(
        (name) => existsSync(place.at(`.git/${name}`)) && readFileSync(place.at(`.git/${name}`), "hex"),
      ),
    ],
    expectNoWorktree() {
      expect(worktrees()).toEqual([]);
      expect(git("worktree", "list").trim().split("\n")).toHaveLength(1);
    },
  };
}

/** What a scripted model does: it yields each reply, and is given the result or the note that follows it. */
export type Part = (first: ScriptedRequest) => AsyncGenerator<Reply, void, string>;

/** Plays the part that each conversation's task names. A part that is over says "Done." */
export function play(parts: Record<string, Part>): ScriptFunction {
  const playing = new Map<string, ReturnType<Part>>();
  return async (request) => {
    const name = Object.keys(parts).find((one) => request.task.split("\n")[0] === one) ?? "";
    const part = playing.get(name) ?? (parts[name] as Part)(request);
    playing.set(name, part);
    const heard = request.toolResults.map(({ text }) => text).join("\n") || request.lastText;
    return (await part.next(heard)).value ?? "Done.";
  };
}

export const coder = { id: "coder", description: "Codes.", instructions: "Code." };
export const sh = (command: string) => call("run_command", { command });
export const read = (path: string) => call("read_file", { path });
export const write = (path: string, content: string) => call("write_file", { path, content });
export const edit = (path: string, oldText: string, newText: string) => call("edit_file", { path, oldText, newText });
export const delegate = (...tasks: string[]) => ({
  toolCalls: tasks.map((task) => ({ name: "coder", input: { task } })),
});

/** A host whose workers have worktrees. `work` runs one of the parts as a worker. */
export async function team(root: string, parts: Record<string, Part>, options: Partial<WorkspaceOptions> = {}) {
  const made = await hostOn({ root, write: true, shell: true, isolation: "worktree", ...options }, play(parts));
  made.host.registerAgentTool(coder, { maxDepth: 3 });
  return {
    ...made,
    work: (task: string, definition = {}) => made.host.runIsolatedAgent({ ...coder, ...definition }, task),
  };
}

export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { LegateError } from "../../core/errors.ts";
import { clip } from "../../core/text.ts";

export interface GitOptions {
  input?: string;
  /** An index file to use in place of the checkout's own. */
  index?: string;
  /** Whether status 1 is an answer, such as "nothing matched", and not a failure. */
  mayDecline?: boolean;
  /** Takes git's output, in place of reading all of it. */
  read?(output: Readable): Promise<string>;
}

/** Set when Legate runs inside a git hook. They would point every git command at the user's own index. */
export const gitLocationVariables = Object.fromEntries(
  ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"].map((name) => [name, undefined]),
);

const settings = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.ignoreStat=false",
  "core.quotePath=false",
  "core.safecrlf=false",
  "core.splitIndex=false",
  "index.sparse=false",
  "submodule.recurse=false",
  // Some of the trees that are merged hold only a few files, from which git would infer that a whole folder moved.
  "merge.directoryRenames=false",
  "user.name=Legate",
  "user.email=legate@localhost",
].flatMap((setting) => ["-c", setting]);

/** Runs git in `folder` and gives its output. It runs no hook, and never refreshes the user's index. */
export async function git(folder: string, args: string[], options: GitOptions = {}): Promise<string> {
  const { read = text } = options;
  const child = spawn("git", [...settings, ...args], {
    cwd: folder,
    env: { ...process.env, ...gitLocationVariables, GIT_INDEX_FILE: options.index, GIT_OPTIONAL_LOCKS: "0" },
    // A signal to the host's process group would make git leave its lock files behind.
    detached: process.platform !== "win32",
    windowsHide: true,
  });
  // If git stops reading, its status says why.
  child.stdin.on("error", () => {}).end(options.input);
  const [output, errors, [status]] = await Promise.all([read(child.stdout), text(child.stderr), once(child, "close")]);
  if (status === 0 || (status === 1 && options.mayDecline)) return output;
  throw new LegateError("failed", `git ${args[0]} failed: ${clip(errors.trim(), 500)}`);
}

/** For a command that answers with one line. */
export async function gitLine(folder: string, args: string[], options?: GitOptions): Promise<string> {
  return (await git(folder, args, options)).trimEnd();
}

/** For a command that was given `-z`. */
export async function gitList(folder: string, args: string[], options?: GitOptions): Promise<string[]> {
  return (await git(folder, args, options)).split("\0").slice(0, -1);
}

/** The input of a command that was given `-z`. */
export function nulSeparated(items: Iterable<string>): string {
  return Array.from(items, (item) => `${item}\0`).join("");
}

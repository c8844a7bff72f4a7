import { resolve } from "node:path";
import { invalid, is, listOf, oneOf, shape } from "../core/checks.ts";
import type { ToolLifecycle, ToolSet } from "../core/tool.ts";
import { showsFiles } from "../core/tool.ts";
import { Boundary } from "./access/boundary.ts";
import type { FileRules } from "./access/off-limits.ts";
import { BackgroundCommands, commandOutputTool } from "./commands/background.ts";
import { runCommandTool, type ShellOptions } from "./commands/run-command.ts";
import { FileChanges } from "./files/changes.ts";
import { moveTools } from "./files/move-files.ts";
import { readFileTool } from "./files/read-file.ts";
import { ReadLog } from "./files/read-log.ts";
import { writeTools } from "./files/write-files.ts";
import { Instructions } from "./instructions/instructions.ts";
import { Checkouts, type IsolationOptions } from "./isolation/checkouts.ts";
import { showDiffTool } from "./isolation/show-diff.ts";
import { listFilesTool } from "./search/list-files.ts";
import { searchFilesTool } from "./search/search-files.ts";

/** What `workspaceTools` offers, and where. */
export interface WorkspaceOptions extends FileRules, IsolationOptions {
  /** The folder that the file tools stay inside, and in which commands start. */
  root: string;
  /** Adds `write_file`, `edit_file`, `move_file` and `delete_file`. */
  write?: boolean;
  /** Adds `run_command`, whose calls need approval unless a rule allows them, and `command_output`. */
  shell?: boolean | ShellOptions;
  /** Adds `show_diff`. It is on by default with `write`. */
  diff?: boolean;
  /** Tells every run with these tools the project's AGENTS.md and CLAUDE.md, its skills, folder, platform and git state. */
  instructions?: boolean;
}

const texts = listOf(is.task);
const checkShell = shape({ env: is.object, passEnv: texts, allow: texts, deny: texts });
const checkOptions = shape({
  root: is.anything,
  // The text "false", as an environment variable gives it, must not switch anything on.
  write: is.flag,
  shell: (value, name) => (typeof value === "object" ? checkShell : is.flag)(value, name),
  diff: is.flag,
  instructions: is.flag,
  isolation: oneOf("worktree"),
  worktrees: shape({ folder: is.task, link: texts }),
  allowFiles: texts,
  denyFiles: texts,
});

/**
 * File and shell tools over one folder. They only read unless told otherwise.
 *
 * @example
 * host.registerTools(workspaceTools({ root: ".", write: true, isolation: "worktree", shell: { allow: ["npm test*"] } }));
 */
export function workspaceTools(options: WorkspaceOptions): ToolSet {
  if (typeof options?.root !== "string" || options.root === "") {
    throw invalid('workspaceTools needs a folder, as in workspaceTools({ root: "." }).');
  }
  checkOptions(options, "workspaceTools");
  const { write, shell, isolation, diff = write } = options;
  const root = resolve(options.root);
  const checkouts = new Checkouts(root, options);
  const boundary = new Boundary(root, options, write || shell ? checkouts : undefined);
  const instructions = options.instructions ? new Instructions(boundary, checkouts, !!isolation) : undefined;
  const changes = write ? new FileChanges(boundary, checkouts, new ReadLog()) : undefined;
  const background = new BackgroundCommands();

  const tools: ToolSet = {
    read_file: readFileTool(boundary, changes?.reads, (path) => instructions?.boundaryOf(path)),
    list_files: listFilesTool(boundary),
    // An agent that is given only tools to look with, such as a reviewer, is thus given the diff too.
    search_files: { ...searchFilesTool(boundary), ...(diff && { requires: ["show_diff"] }) },
    ...(diff && { show_diff: showDiffTool(boundary, checkouts) }),
    ...(changes && { ...writeTools(changes), ...moveTools(changes) }),
    ...(shell && {
      run_command: runCommandTool(boundary, checkouts, background, shell === true ? {} : shell),
      command_output: commandOutputTool(background),
    }),
  };
  const lifecycle: ToolLifecycle = {
    ...(instructions && { instructions: (context) => instructions.for(context) }),
    ...((write || shell) && settling(checkouts, background)),
  };
  for (const tool of Object.values(tools)) {
    tool[showsFiles] = true;
    if (Object.keys(lifecycle).length > 0) tool.lifecycle = lifecycle;
  }
  return tools;
}

/** A run's commands end first, since they may still be writing to the files that are about to be merged or removed. */
function settling(checkouts: Checkouts, background: BackgroundCommands): ToolLifecycle {
  return {
    place: (isolation) => checkouts.place(isolation),
    beforeGoingOn: (context) => checkouts.reopen(context),
    beforeEnd: (context, end) => background.endAll(context.runId).then(() => checkouts.settle(context, end)),
    release: (context) => background.endAll(context.runId).then(() => checkouts.release(context)),
  };
}

import { invalid, is, listOf, shape } from "../core/checks.ts";
import type { ToolSet } from "../core/tool.ts";
import { Boundary } from "./access/boundary.ts";
import type { FileRules } from "./access/off-limits.ts";
import { runCommandTool, type ShellOptions } from "./commands/run-command.ts";
import { readFileTool } from "./files/read-file.ts";
import { ReadLog } from "./files/read-log.ts";
import { writeTools } from "./files/write-files.ts";
import { listFilesTool } from "./search/list-files.ts";
import { searchFilesTool } from "./search/search-files.ts";

/** What `workspaceTools` offers, and where. */
export interface WorkspaceOptions extends FileRules {
  /** The folder that the file tools stay inside, and in which commands start. */
  root: string;
  /** Adds `write_file` and `edit_file`. */
  write?: boolean;
  /** Adds `run_command`, each call of which needs approval. */
  shell?: boolean | ShellOptions;
}

const patterns = listOf(is.task);
const checkNames = shape({
  root: is.anything,
  write: is.anything,
  shell: is.anything,
  allowFiles: patterns,
  denyFiles: patterns,
});
const checkShell = shape({ env: is.object, passEnv: patterns });

/** File and shell tools over one folder, for `host.registerTools()`. They only read unless told otherwise. */
export function workspaceTools(options: WorkspaceOptions): ToolSet {
  if (typeof options?.root !== "string" || options.root === "") {
    throw invalid('workspaceTools needs a folder, as in workspaceTools({ root: "." }).');
  }
  checkNames(options, "workspaceTools");
  const { root, write = false, shell = false } = options;
  // The text "false", as an environment variable gives it, must not switch anything on.
  if (typeof write !== "boolean" || !["boolean", "object"].includes(typeof shell)) {
    throw invalid("workspaceTools takes true or false for write and shell.");
  }
  if (shell && shell !== true) checkShell(shell, "workspaceTools.shell");
  const boundary = new Boundary(root, options);
  const reads = write ? new ReadLog() : undefined;
  return {
    read_file: readFileTool(boundary, reads),
    list_files: listFilesTool(boundary),
    search_files: searchFilesTool(boundary),
    ...(reads && writeTools(boundary, reads)),
    ...(shell && { run_command: runCommandTool(boundary, shell === true ? {} : shell) }),
  };
}

import { type ExecFileException, execFile } from "node:child_process";
import { promisify } from "node:util";
import { invalid } from "../../core/checks.ts";
import { requireInstalled } from "../../core/installed.ts";
import { clip } from "../../core/text.ts";
import { checkoutTop } from "../access/real-path.ts";
import { workspaceLimits } from "../limits.ts";

/**
 * Runs ripgrep in `root` and gives its output. Text from a model may appear only as the value in a `--flag=value`,
 * or among `names`.
 */
export async function ripgrep(root: string, flags: string[], names: string[], signal: AbortSignal): Promise<string> {
  const { rgPath } = requireInstalled<typeof import("@vscode/ripgrep")>("@vscode/ripgrep", ["@vscode/ripgrep*"]);
  const always = ["--no-config", "--no-messages", "--no-ignore-messages", "--hidden", "--null", "--path-separator=/"];
  // Inside a repository this flag would let a .gitignore from above the repository hide its files.
  if (!checkoutTop(root)) always.push("--no-require-git");
  const args = [...always, "--glob=!.git", ...flags, "--", ...names.map((name) => `./${name}`)];
  const { ripgrepBytes: maxBuffer, ripgrepMs: timeout } = workspaceLimits;
  try {
    return (await promisify(execFile)(rgPath, args, { cwd: root, signal, maxBuffer, timeout })).stdout;
  } catch (error) {
    signal.throwIfAborted();
    const { code, killed, stdout = "", stderr = "" } = error as ExecFileException;
    if (killed || code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") {
      throw invalid("There is too much to look through. Narrow the path.");
    }
    // Status 1 is "no match", and a silent 2 is "some files could not be read".
    if (code === 1 || (code === 2 && !stderr)) return stdout;
    if (code !== 2) throw error;
    const cause = clip(stderr.replace(/^rg: |\n\nConsider [\s\S]*/g, "").trim(), 500);
    throw invalid(`${cause}\nMend the pattern: it must match within one line.`);
  }
}

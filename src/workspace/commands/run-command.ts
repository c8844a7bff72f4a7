import { stripVTControlCharacters } from "node:util";
import { invalid } from "../../core/checks.ts";
import { boundary as characterBoundary, head } from "../../core/text.ts";
import type { ToolDefinition } from "../../core/tool.ts";
import type { Boundary } from "../access/boundary.ts";
import { inputOf } from "../input.ts";
import { workspaceLimits } from "../limits.ts";
import { runInGroup } from "./process-group.ts";
import { commandEnvironment, type EnvironmentOptions, placeholder, withheldNote } from "./withholding.ts";

/** How `run_command` runs commands. */
export type ShellOptions = EnvironmentOptions;

const { commandChars, commandMs, commandOutputChars, longestCommandMs } = workspaceLimits;

export function runCommandTool(boundary: Boundary, options: ShellOptions): ToolDefinition {
  const approvalNote = (): string | undefined => withheldNote(commandEnvironment(options).withheld);
  const described = approvalNote();
  return {
    description:
      `Run a shell command in the workspace root. It has no stdin; background processes end with it. ${described ?? ""}`.trim(),
    inputSchema: inputOf(
      {
        command: { type: "string", minLength: 1, maxLength: commandChars },
        timeoutMs: { type: "integer", minimum: 1, maximum: longestCommandMs, description: `Default ${commandMs}` },
      },
      "command",
    ),
    ordered: true,
    // The command has its own limit, which keeps its output.
    timeoutMs: longestCommandMs + 60_000,
    needsApproval: true,
    approvalNote,
    async execute({ command, timeoutMs = commandMs }: { command: string; timeoutMs?: number }, { abortSignal }) {
      if (command.includes("\0")) throw invalid("The command holds a NUL. Remove it.");
      const cwd = await boundary.realRoot();
      const { variables: env, withheld } = commandEnvironment(options);
      const output = new HeadAndTail();
      const ending = await runInGroup({ command, cwd, env, timeoutMs, signal: abortSignal, onOutput: output.add });
      const verdict =
        ending === "timeout"
          ? `Timed out after ${timeoutMs} ms and was killed. Run less, or raise timeoutMs.`
          : `${typeof ending === "number" ? "Exit code" : "Ended by"} ${ending}`;
      const text = stripVTControlCharacters(output.text()).trimEnd();
      const note = withheldNote(withheld);
      const mayMatter = ending !== 0 || text.includes(placeholder) || note !== described;
      return [text, mayMatter && note && `[${note}]`, `[${verdict}]`].filter(Boolean).join("\n");
    },
  };
}

/** Keeps both ends of a stream of any length: the first error is near one, and the summary at the other. */
class HeadAndTail {
  #head = "";
  #tail = "";
  #length = 0;

  readonly add = (chunk: string): void => {
    const half = commandOutputChars / 2;
    const first = this.#tail ? "" : head(chunk, half - this.#head.length);
    const rest = this.#tail + chunk.slice(first.length);
    this.#head += first;
    this.#tail = rest.slice(characterBoundary(rest, Math.max(0, rest.length - half)));
    this.#length += chunk.length;
  };

  text(): string {
    const missing = this.#length - this.#head.length - this.#tail.length;
    const gap = missing ? `\n[${missing} characters left out. Filter the output, or send it to a file.]\n` : "";
    return this.#head + gap + this.#tail;
  }
}

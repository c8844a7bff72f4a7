import { invalid } from "../../core/checks.ts";
import type { ToolContext, ToolDefinition } from "../../core/tool.ts";
import type { Boundary } from "../access/boundary.ts";
import { gitLocationVariables } from "../git/git.ts";
import { checkText, inputOf } from "../input.ts";
import { type Checkouts, runsOf } from "../isolation/checkouts.ts";
import { workspaceLimits } from "../limits.ts";
import type { BackgroundCommands } from "./background.ts";
import { HeadAndTail, withRemarks } from "./output.ts";
import { type CommandRules, isAllowed, plainly, refuseEscape, refuseForbidden } from "./permission.ts";
import { runInGroup, verdictOf } from "./process-group.ts";
import { onlyReads, type ParsedCommand, parseCommand, targetsOf } from "./shell-syntax.ts";
import { commandEnvironment, type EnvironmentOptions, placeholder, withheldNote } from "./withholding.ts";

/** Which commands `run_command` runs, and with which variables. */
export interface ShellOptions extends CommandRules, EnvironmentOptions {}

interface CommandInput {
  command: string;
  timeoutMs?: number;
  background?: boolean;
}

const { commandChars, commandMs, longestCommandMs } = workspaceLimits;
/** A reviewer would otherwise take an empty `git diff` for "nothing has changed". */
const ownHead = "In your copy, HEAD includes what was uncommitted when you began. HEAD~ is the last real commit.";

export function runCommandTool(
  boundary: Boundary,
  checkouts: Checkouts,
  backgroundCommands: BackgroundCommands,
  options: ShellOptions,
): ToolDefinition {
  const approvalNote = (): string | undefined => withheldNote(commandEnvironment(options).withheld);
  const describedNote = approvalNote();
  const allowed = options.allow?.length
    ? `These need no approval, ${plainly}: ${options.allow.join(", ")}.`
    : undefined;

  /** Asked before the approver is, and again before the command starts, since the rules may have changed between. */
  async function check(command: string, context: ToolContext): Promise<ParsedCommand> {
    checkText(command, "command", commandChars);
    const parsed = await parseCommand(command);
    await refuseForbidden(boundary, options, parsed, context);
    const top = (await checkouts.isolates(context)) && checkouts.repository?.top;
    if (top) refuseEscape(command, parsed, top);
    return parsed;
  }

  async function execute(input: CommandInput, context: ToolContext): Promise<string> {
    const { command, timeoutMs = commandMs, background } = input;
    const parsed = await check(command, context);
    const changes = !onlyReads(parsed);
    const ownRoot = await checkouts.rootFor(context, changes);
    const cwd = ownRoot ?? boundary.realRoot();
    const { variables, withheld } = commandEnvironment(options);
    // Without the second, even `git status` rewrites the user's index.
    const env = { ...variables, ...(ownRoot && gitLocationVariables), ...(!changes && { GIT_OPTIONAL_LOCKS: "0" }) };
    if (ownRoot && changes) await checkouts.copyPackagesFor(context, parsed);
    if (background) {
      if ((await runsOf(context)).length === 0) throw invalid("A background command needs a run to end with.");
      return backgroundCommands.start(context.runId, { command, cwd, env });
    }
    const output = new HeadAndTail();
    const run = () => runInGroup({ command, cwd, env, timeoutMs, signal: context.abortSignal, onOutput: output.add });
    const intent = { names: targetsOf(parsed), isCommand: true };
    const ending = await (changes ? checkouts.change(context, intent, run) : run());
    const text = output.take();
    const note = withheldNote(withheld);
    const mayMatter = ending !== 0 || text.includes(placeholder) || note !== describedNote;
    const mayMislead =
      !!ownRoot &&
      parsed.commands.some((words) => words[0] === "git" && words.some((word) => /^(?:diff|status)$/.test(word)));
    const timedOut = `Timed out after ${timeoutMs} ms and was killed. Run less, or raise timeoutMs.`;
    return withRemarks(
      text,
      mayMatter && note,
      mayMislead && ownHead,
      ending === "timeout" ? timedOut : verdictOf(ending),
    );
  }

  return {
    description: [
      "Run a shell command in the workspace root. It has no stdin, and what it starts ends with it.",
      allowed,
      describedNote,
    ]
      .filter(Boolean)
      .join(" "),
    inputSchema: inputOf(
      {
        command: { type: "string", minLength: 1 },
        timeoutMs: { type: "integer", minimum: 1, maximum: longestCommandMs, description: `Default ${commandMs}` },
        background: { type: "boolean", description: "Keep it running until you finish, as for a server" },
      },
      "command",
    ),
    ordered: true,
    requires: ["command_output"],
    // The command has its own limit, which keeps its output.
    timeoutMs: longestCommandMs + 60_000,
    needsApproval: async ({ command }: CommandInput, context) =>
      !(await isAllowed(boundary, options, await check(command, context), context)),
    approvalNote,
    adviceIfDenied: allowed,
    execute,
  };
}

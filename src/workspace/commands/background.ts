import { atMost } from "../../core/abort.ts";
import { invalid } from "../../core/checks.ts";
import { systemClock } from "../../core/clock.ts";
import { LegateError, messageOf } from "../../core/errors.ts";
import type { ToolDefinition } from "../../core/tool.ts";
import { inputOf } from "../input.ts";
import { workspaceLimits } from "../limits.ts";
import { HeadAndTail, withRemarks } from "./output.ts";
import { runInGroup, type ShellJob, verdictOf } from "./process-group.ts";

interface Background {
  output: HeadAndTail;
  stopper: AbortController;
  ended: Promise<void>;
  /** Set once it has ended. */
  verdict?: string;
  onOutput?(): void;
}

/** Long enough for most servers to say that they listen, or why they cannot. */
const firstOutputMs = 2_000;

/** The commands that go on while their runs do other things. */
export class BackgroundCommands {
  readonly #byRun = new Map<string, Background[]>();

  async start(runId: string, job: Pick<ShellJob, "command" | "cwd" | "env">): Promise<string> {
    const commands = this.#byRun.get(runId) ?? [];
    if (commands.filter(({ verdict }) => !verdict).length >= workspaceLimits.backgroundCommands) {
      throw invalid(`${workspaceLimits.backgroundCommands} commands run in the background already. Stop one first.`);
    }
    const [output, stopper] = [new HeadAndTail(), new AbortController()];
    const onOutput = (text: string): void => {
      output.add(text);
      command.onOutput?.();
    };
    const ended = runInGroup({ ...job, timeoutMs: Infinity, signal: stopper.signal, onOutput })
      .then(verdictOf, (error) => (stopper.signal.aborted ? "Stopped" : messageOf(error)))
      .then((verdict) => {
        command.verdict = verdict;
      });
    const command: Background = { output, stopper, ended };
    const id = commands.push(command);
    this.#byRun.set(runId, commands);
    return this.read(runId, { id, waitMs: firstOutputMs });
  }

  /** Gives the output since the last look, and waits up to `waitMs` if there is none. */
  async read(
    runId: string,
    { id, waitMs = 0, stop }: { id: number; waitMs?: number; stop?: boolean },
  ): Promise<string> {
    const command = this.#byRun.get(runId)?.[id - 1];
    if (!command)
      throw new LegateError("not-found", `You have no background command ${id}. A pause or restart ends them.`);
    if (stop) await end(command);
    let output = command.output.take();
    if (!output) {
      const spoke = new Promise<void>((resolve) => {
        command.onOutput = resolve;
      });
      await atMost(systemClock, waitMs, Promise.race([spoke, command.ended]));
      output = command.output.take();
    }
    return withRemarks(output, command.verdict ?? `Running in the background as ${id}`);
  }

  async endAll(runId: string): Promise<void> {
    const commands = this.#byRun.get(runId) ?? [];
    this.#byRun.delete(runId);
    await Promise.all(commands.map(end));
  }
}

function end({ stopper, ended }: Background): Promise<void> {
  stopper.abort();
  return ended;
}

export function commandOutputTool(background: BackgroundCommands): ToolDefinition {
  return {
    description: "Read the new output of a background command, or stop it.",
    inputSchema: inputOf(
      {
        id: { type: "integer", minimum: 1 },
        waitMs: {
          type: "integer",
          minimum: 0,
          maximum: workspaceLimits.commandMs,
          description: "If there is none yet",
        },
        stop: { type: "boolean" },
      },
      "id",
    ),
    ordered: true,
    execute: (input: { id: number }, { runId }) => background.read(runId, input),
  };
}

import type { Operator, RunDetail, RunInfo } from "../../index.ts";
import { exitCodes } from "../exit.ts";
import { counted } from "../terminal/figures.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { safeText } from "../terminal/text.ts";
import { branchesOf, drawTotal, drawTree } from "../terminal/tree.ts";

export interface ResultOptions {
  json?: boolean;
  /** The command that carries the turn on. Absent where none can. */
  resumeCommand?(run: RunInfo): string | undefined;
  /** The command that shows its tree. */
  showCommand(runId: string): string;
}

/** Whether `resume` would do more for this turn, given a larger budget where that is what stopped it. */
export function isResumable({ kind, orphaned, phase, stopReason = "completed" }: RunInfo): boolean {
  return (
    kind === "turn" && (orphaned || (phase === "done" && ["provider-error", "stalled", "budget"].includes(stopReason)))
  );
}

function verdictOf(turn: RunDetail, unfinished: number): "completed" | "partial" | "failed" {
  if (turn.status === "error" || turn.status === "insufficient_data") return "failed";
  return turn.status === "completed" && unfinished === 0 ? "completed" : "partial";
}

const whyStopped: Record<string, string> = {
  budget: "The budget ran out.",
  "time-limit": "The time limit was reached.",
  "step-cap": "The supervisor reached its step limit.",
  aborted: "The run was cancelled.",
  length: "The answer was cut off at the model's output limit.",
  "content-filter": "The provider's filter stopped the answer.",
  waste: "The supervisor kept repeating itself.",
};

function reasonsOf({ error, status, stopReason = "completed", usage }: RunDetail, unfinished: number): string[] {
  if (stopReason === "budget" && usage.requests === 0)
    return ["The budget is too small for a first call, which reserves about four times what its prompt takes."];
  const own =
    stopReason === "completed" ? status !== "completed" && "The model gave no answer." : whyStopped[stopReason];
  return [error ?? own, unfinished > 0 && `${counted(unfinished, "worker")} did not complete.`].filter(
    (reason) => typeof reason === "string",
  );
}

/** Prints the usage and the answer of a turn that has ended, and gives its exit code. */
export async function printResult(operator: Operator, runId: string, options: ResultOptions): Promise<number> {
  const turn = (await operator.getRun(runId)) as RunDetail;
  const branches = branchesOf(await operator.listRuns({ treeId: runId }), runId);
  const workers = branches.slice(1).map(({ run }) => run);
  const unfinished = workers.filter((run) => run.phase !== "done" || run.status !== "completed").length;
  const status = verdictOf(turn, unfinished);
  const resume = isResumable(turn) ? options.resumeCommand?.(turn) : undefined;
  const { content = "", stopReason, usage, error } = turn;

  stderr.print(["", ...drawTree(branches, { out: stderr }), drawTotal(branches, stderr)]);
  if (options.json) stdout.json({ runId, status, stopReason, content, error, usage, workers, resume });
  else if (content && status !== "failed") {
    if (stdout.stream.isTTY) stderr.print();
    stdout.print(safeText(content).trimEnd());
  }
  if (status === "completed") return exitCodes.completed;

  const heading = status === "failed" ? stderr.paint("red", "error:") : stderr.paint("yellow", "partial:");
  const next = resume
    ? `Carry on with: ${resume}`
    : workers.length > 0 && `See more with: ${options.showCommand(runId)}`;
  stderr.print(["", `${heading} ${safeText(reasonsOf(turn, unfinished).join(" "))}`, ...(next ? [next] : [])]);
  return exitCodes[status];
}

import { isResumable, type Operator, type RunDetail, type RunInfo, statusWord, whyStopped } from "../../index.ts";
import { exitCodes } from "../exit.ts";
import { keptWorkHint } from "../terminal/diff.ts";
import { errorText } from "../terminal/errors.ts";
import { cacheLines, counted } from "../terminal/figures.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { safeLine, safeText } from "../terminal/text.ts";
import { branchesOf, drawTotal, drawTree, fullNameOf, type StatusLabel, statusLabelOf } from "../terminal/tree.ts";

export interface ResultOptions {
  json?: boolean;
  /** Whether a person at this terminal decided the approvals, and so knows what was denied. */
  isAttended?: boolean;
  /** Whether `diff` and `undo` are sure to have a record of its changes. */
  isRecorded?: boolean;
  /** The command that carries the turn on. Absent where none can. */
  resumeCommand?(run: RunInfo): string | undefined;
  /** Another command on the same store. */
  command(words: string): string;
}

/** Whether `resume` would do more for this turn, given a larger budget where that is what stopped it. */
export function canResume({ kind, orphaned, phase, stopReason }: RunInfo): boolean {
  return kind === "turn" && (orphaned || (phase === "done" && isResumable(stopReason)));
}

/** Prints the usage and the answer of a turn that has ended, and gives its exit code. */
export async function printResult(operator: Operator, runId: string, options: ResultOptions): Promise<number> {
  const turn = (await operator.getRun(runId)) as RunDetail;
  const branches = branchesOf(await operator.listRuns({ treeId: runId }), runId);
  const workers = branches.slice(1).map(({ run }) => run);
  const unfinished = workers.filter((run) => run.phase !== "done" || run.status !== "completed");
  const details = await Promise.all(unfinished.map((run) => operator.getRun(run.runId)));
  const kept = details.filter((run): run is RunDetail => run?.kept !== undefined);
  const denied = await countDenials(operator, runId);
  const shortfalls = [
    turn.status !== "completed" && whyUnfinished(turn),
    unfinished.length > 0 && `${counted(unfinished.length, "worker")} did not complete.`,
    denied > 0 && !options.isAttended && `${counted(denied, "call was", "calls were")} denied.`,
  ].filter((shortfall) => shortfall !== false);
  const hasFailed = turn.status === "error" || turn.status === "insufficient_data";
  const status = hasFailed ? "failed" : shortfalls.length > 0 ? "partial" : "completed";
  const resume = canResume(turn) ? options.resumeCommand?.(turn) : undefined;
  const { content = "", stopReason, usage, error, changed } = turn;

  stderr.print([
    "",
    ...drawTree(branches, { out: stderr, statusLabel: (run) => labelAmong(kept, run) }),
    drawTotal(branches, stderr),
    ...cacheLines(usage).map((line) => stderr.paint("dim", line)),
  ]);
  if (options.json) stdout.json({ runId, status, stopReason, content, error, usage, denied, workers, changed, resume });
  else if (content && !hasFailed) {
    if (stdout.stream.isTTY) stderr.print();
    stdout.print(safeText(content).trimEnd());
  }
  const changes = [
    ...describeChanges(turn, options),
    ...kept.map((run) => keptWorkHint(fullNameOf(run), run.runId, options.command)),
  ];
  if (changes.length > 0) stderr.print(["", ...changes]);
  if (status === "completed") return exitCodes.completed;

  const next = resume
    ? `Carry on with: ${resume}`
    : workers.length > 0 && `See more with: ${options.command(`show ${runId}`)}`;
  stderr.print(["", shortfallLine(status, shortfalls), ...(next ? [next] : [])]);
  return exitCodes[status];
}

export function shortfallLine(status: "partial" | "failed", shortfalls: string[]): string {
  return `${status === "failed" ? stderr.paint("red", "error:") : stderr.paint("yellow", "partial:")} ${shortfalls.join(" ")}`;
}

/** A worker whose changes conflict has given its answer, so its record alone does not say why it is partial. */
function labelAmong(kept: readonly RunDetail[], run: RunInfo): StatusLabel {
  const label = statusLabelOf(run);
  const hasConflicts = kept.some(({ runId, conflicts }) => runId === run.runId && conflicts?.length);
  return hasConflicts ? { ...label, word: `${statusWord(run)}: not merged` } : label;
}

function describeChanges({ runId, changed = [] }: RunDetail, { command, isRecorded }: ResultOptions): string[] {
  if (changed.length === 0) return [];
  const summary = `Changed ${counted(changed.length, "file")}: ${safeLine(changed.join(", "))}`;
  return isRecorded ? [summary, `Review with: ${command(`diff ${runId}`)}`] : [summary];
}

function whyUnfinished({ error, stopReason = "completed", usage }: RunDetail): string {
  if (error) return errorText(error);
  if (stopReason === "budget" && usage.requests === 0) return "The budget is too small for a first call.";
  return `${whyStopped(stopReason)}.`;
}

/** The journals also hold what was denied before a resume, or on another node. */
export async function countDenials(operator: Operator, treeId: string): Promise<number> {
  let denied = 0;
  for (const { runId } of await operator.listRuns({ treeId, refused: true })) {
    const journal = await operator.readJournal(runId);
    denied += journal.filter((entry) => entry.type === "result" && entry.code === "denied").length;
  }
  return denied;
}

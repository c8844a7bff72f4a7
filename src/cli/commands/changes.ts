// The commands that show, take back and merge what runs changed in this folder.
import { applyRun, type Changes, diffRun, listChangedRuns, undoRun } from "../../workspace/index.ts";
import { exitCodes } from "../exit.ts";
import { findRun } from "../find.ts";
import type { ListingFlags } from "../flags.ts";
import { commandLine, withOperator } from "../hosts/store.ts";
import { colorDiff, keptWorkHint } from "../terminal/diff.ts";
import { counted } from "../terminal/figures.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { safeLine } from "../terminal/text.ts";

export async function diff(typed: string | undefined, flags: ListingFlags): Promise<void> {
  const recorded = await listChangedRuns(".");
  const runId = typed === undefined ? recorded[0]?.runId : await findChangedRun(typed, flags);
  const patch = runId ? await diffRun(".", runId) : "";
  const kept = recorded.find((run) => run.runId === runId)?.kept ?? [];
  if (flags.json) return stdout.json({ runId, patch, kept });
  if (!runId) return stderr.print("No run has changed this folder.");

  if (!patch) stderr.print(`No change of run ${safeLine(runId)} is in your files.`);
  // Only an exact patch can be applied.
  else if (!stdout.stream.isTTY) stdout.stream.write(patch);
  else stdout.print([stdout.paint("dim", `The changes of run ${safeLine(runId)}:`), ...colorDiff(patch, stdout)]);
  for (const worker of kept) stderr.print(keptWorkHint(safeLine(worker), worker, (words) => commandLine(words, flags)));
}

export async function undo(typed: string, flags: ListingFlags): Promise<number> {
  const runId = await findChangedRun(typed, flags);
  const changes = await undoRun(".", runId);
  const code = printChanges(runId, changes, "undo", flags);
  if (changes.changed.length > 0)
    stderr.print(`Bring them back with: ${commandLine(`apply ${safeLine(runId)}`, flags)}`);
  return code;
}

export async function apply(typed: string, flags: ListingFlags): Promise<number> {
  const runId = await findChangedRun(typed, flags);
  return printChanges(runId, await applyRun(".", runId), "apply", flags);
}

/** The repository keeps its own record of whole runs, which outlives a store that was pruned or is elsewhere. */
async function findChangedRun(typed: string, flags: ListingFlags): Promise<string> {
  const recorded = (await listChangedRuns(".")).map(({ runId }) => runId);
  if (recorded.includes(typed)) return typed;
  return withOperator(flags, async (operator) => (await findRun(operator, typed, flags)).runId);
}

function printChanges(runId: string, changes: Changes, verb: "undo" | "apply", flags: ListingFlags): number {
  const { changed, conflicts = [] } = changes;
  const listed = (paths: string[]): string[] => paths.map((path) => `  ${safeLine(path, 4096)}`);
  if (flags.json) stdout.json({ runId, ...changes });
  if (conflicts.length > 0) {
    stderr.print([
      `${stderr.paint("red", "error:")} Nothing was touched, because later changes to these files are in the way:`,
      ...listed(conflicts),
      `See what the run did with: ${commandLine(`diff ${safeLine(runId)}`, flags)}`,
    ]);
    return exitCodes.failed;
  }
  const done = `${verb === "undo" ? "Undid" : "Applied"} the changes to ${counted(changed.length, "file")}:`;
  if (!flags.json) stdout.print(changed.length > 0 ? [done, ...listed(changed)] : `There is nothing to ${verb}.`);
  return exitCodes.completed;
}

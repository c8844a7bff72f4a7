// The commands that show, take back and merge what runs changed in this folder.
import { applyRun, type Changes, diffRun, listChangedRuns, undoRun } from "../../workspace/index.ts";
import { exitCodes } from "../exit.ts";
import { findRun } from "../find.ts";
import type { ListingFlags } from "../flags.ts";
import { commandLine, withOperator } from "../hosts/store.ts";
import { colorDiff, keptWorkHint } from "../terminal/diff.ts";
import { counted } from "../terminal/figures.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { safeLine, shellWord } from "../terminal/text.ts";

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

export async function undo(typed: string, flags: ListingFlags & { all?: boolean }): Promise<number> {
  const runId = await findChangedRun(typed, flags);
  const changes = await undoRun(".", runId, { all: flags.all });
  const command = (verb: string, more = ""): string => commandLine(`${verb} ${shellWord(runId)}${more}`, flags);
  const { changed, conflicts, unsure = [] } = changes;
  const code = printChanges(runId, changes, "undo", flags);
  if (conflicts?.length) stderr.print(`See what the run did with: ${command("diff")}`);
  if (changed.length > 0) stderr.print(`Bring them back with: ${command("apply")}`);
  if (unsure.length === 0) return code;
  stderr.print([
    "These changed while a command ran, perhaps by your hand, and were left alone:",
    ...listed(unsure),
    `Take them back too with: ${command("undo", " --all")}`,
  ]);
  return code || exitCodes.partial;
}

export async function apply(typed: string, flags: ListingFlags & { markers?: boolean }): Promise<number> {
  const runId = await findChangedRun(typed, flags);
  const changes = await applyRun(".", runId, { markers: flags.markers });
  const code = printChanges(runId, changes, "apply", flags);
  if (changes.conflicts?.length && !flags.markers) {
    stderr.print(`Take it with conflict markers: ${commandLine(`apply ${shellWord(runId)} --markers`, flags)}`);
  }
  return code;
}

/** The repository keeps its own record of whole runs, which outlives a store that was pruned or is elsewhere. */
async function findChangedRun(typed: string, flags: ListingFlags): Promise<string> {
  const recorded = (await listChangedRuns(".")).map(({ runId }) => runId);
  if (recorded.includes(typed)) return typed;
  return withOperator(flags, async (operator) => (await findRun(operator, typed, flags)).runId);
}

function listed(paths: string[]): string[] {
  return paths.map((path) => `  ${safeLine(path, 4096)}`);
}

function printChanges(runId: string, changes: Changes, verb: "undo" | "apply", flags: ListingFlags): number {
  const { changed, conflicts = [] } = changes;
  const done = `${verb === "undo" ? "Undid" : "Applied"} the changes to ${counted(changed.length, "file")}:`;
  if (flags.json) stdout.json({ runId, ...changes });
  else if (changed.length > 0) stdout.print([done, ...listed(changed)]);
  else if (conflicts.length === 0) stdout.print(`There is nothing to ${verb}.`);
  if (conflicts.length === 0) return exitCodes.completed;
  const problem =
    changed.length > 0
      ? "Mend the conflicts in:"
      : "Nothing was touched, because later changes to these files are in the way:";
  stderr.print([`${stderr.paint("red", "error:")} ${problem}`, ...listed(conflicts)]);
  return exitCodes.failed;
}

// The commands that list, show and end runs, whichever process started them.
import type { RunDetail } from "../../index.ts";
import { findRun, noRuns } from "../find.ts";
import type { ListingFlags } from "../flags.ts";
import { commandLine, withOperator } from "../hosts/store.ts";
import { errorText } from "../terminal/errors.ts";
import { ago, cacheLines, cost, counted, number } from "../terminal/figures.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { table } from "../terminal/table.ts";
import { safeLine } from "../terminal/text.ts";
import { branchesOf, drawTotal, drawTree, sessionOf, statusLabelOf, timeOf } from "../terminal/tree.ts";

interface RunsFlags extends ListingFlags {
  open?: boolean;
  all?: boolean;
  search?: string;
  limit?: number;
}

export async function runs(flags: RunsFlags): Promise<void> {
  const { open, all, search, limit = 20 } = flags;
  const found = await withOperator(flags, async (operator) => {
    const infos = await operator.listRuns({ open, search, roots: !all, limit: limit + 1 });
    if (infos.length > limit) stderr.print(`These are the newest ${limit}. Raise --limit for more.`);
    return Promise.all(
      infos.slice(0, limit).map(async (info) => ({ ...info, usage: (await operator.getRun(info.runId))?.usage })),
    );
  });
  if (flags.json) return stdout.json(found);
  if (found.length === 0) return stderr.print(open || search ? "No run matches." : noRuns(flags));

  const rows = found.map((run) => {
    const { mark, word, color } = statusLabelOf(run);
    const usage = run.usage ?? run.ownUsage;
    const status = stdout.paint(color, `${mark} ${word}`);
    const figures = [ago(run.createdAt), timeOf(run), number(usage.total), cost(usage)];
    return [safeLine(run.runId), status, ...figures, sessionOf(run), safeLine(run.label, 100)];
  });
  const headings = ["RUN", "STATUS", "STARTED", "TIME", "TOKENS", "COST", "SESSION", "TASK"].map((word, index) =>
    rows.some((row) => row[index]) ? word : "",
  );
  const [figure, words] = [{ right: true }, { least: 10 }];
  const columns = [{}, {}, figure, figure, figure, figure, words, words];
  stdout.print(table([headings.map((word) => stdout.paint("dim", word)), ...rows], columns, stdout.width));
}

export function show(typed: string | undefined, flags: ListingFlags): Promise<void> {
  return withOperator(flags, async (operator) => {
    const run = await findRun(operator, typed, flags);
    const branches = branchesOf(await operator.listRuns({ treeId: run.treeId }), run.runId);
    if (flags.json) return stdout.json({ ...run, workers: branches.slice(1).map((branch) => branch.run) });
    stdout.print([
      ...factsOf(run),
      "",
      ...drawTree(branches, { out: stdout, ids: true }),
      drawTotal(branches, stdout),
      ...cacheLines(run.usage),
    ]);
    const last = safeLine(branches.findLast((branch) => branch.run.status)?.run.runId ?? "");
    if (last && stdout.isLive)
      stderr.print(["", `Read any of them in full, as in: ${commandLine(`report ${last}`, flags)}`]);
  });
}

function factsOf(run: RunDetail): string[] {
  const { task, model, createdAt, parentRunId, error } = run;
  const facts = {
    Task: safeLine(task, 400),
    Model: safeLine(model),
    Session: sessionOf(run),
    Started: `${new Date(createdAt).toISOString().replace(/\.\d+/, "")} (${ago(createdAt)})`,
    Parent: parentRunId && safeLine(parentRunId),
    Error: error && errorText(error),
  };
  return Object.entries(facts).flatMap(([name, fact]) =>
    fact ? `${stdout.paint("dim", name.padEnd(8))} ${fact}` : [],
  );
}

export function cancel(typed: string, flags: ListingFlags): Promise<void> {
  return withOperator(flags, async (operator) => {
    const { runId, treeId } = await findRun(operator, typed, flags);
    // A turn that has ended can still have workers that are paused or were interrupted.
    const open = branchesOf(await operator.listRuns({ treeId }), runId).filter(({ run }) => run.phase !== "done");
    const ids = new Set(open.map(({ run }) => run.runId));
    const tops = open.filter(({ run }) => !ids.has(run.parentRunId ?? ""));
    const counts = await Promise.all(tops.map(({ run }) => operator.cancel(run.runId)));
    const cancelled = counts.reduce((sum, count) => sum + count, 0);
    if (flags.json) stdout.json({ runId, cancelled });
    else
      stdout.print(cancelled > 0 ? `Cancelled ${counted(cancelled, "run")}.` : `${safeLine(runId)} had ended already.`);
  });
}

export async function prune(flags: ListingFlags & { olderThan?: number }): Promise<void> {
  const pruned = await withOperator(flags, (operator) => operator.prune({ olderThanMs: flags.olderThan }));
  if (flags.json) stdout.json({ pruned });
  else stdout.print(`Deleted ${counted(pruned, "finished run")}.`);
}

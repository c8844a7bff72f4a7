// The commands that print what a run said.
import type { Operator, RunDetail } from "../../index.ts";
import { UsageError } from "../exit.ts";
import { findRun } from "../find.ts";
import type { ListingFlags, StoreFlags } from "../flags.ts";
import { commandLine, withOperator } from "../hosts/store.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { safeText } from "../terminal/text.ts";
import { statusLabelOf } from "../terminal/tree.ts";

export function report(typed: string | undefined, flags: ListingFlags): Promise<void> {
  return withOperator(flags, async (operator) => {
    const run = await findRun(operator, typed, flags);
    const { runId, status, stopReason } = run;
    if (!status) {
      const command = commandLine(`show ${runId}`, flags);
      throw new UsageError(
        `${runId} is ${statusLabelOf(run).word}, and has no report yet. See how far it is with: ${command}`,
      );
    }
    let text = "";
    let last = "";
    for await (const page of pagesOf(operator, run)) {
      if (flags.json) text += page;
      // Waits for each page to leave, so that a slow reader never has the whole report held in memory.
      else if (await new Promise((resolve) => stdout.stream.write(safeText(page), resolve))) return;
      last = page;
    }
    if (flags.json) stdout.json({ runId, status, stopReason, text });
    else if (!last.endsWith("\n")) stdout.print();
  });
}

/** A turn has an answer where a worker has a report. */
async function* pagesOf(operator: Operator, { report, content = "" }: RunDetail): AsyncIterable<string> {
  if (!report) return yield content;
  let carried = "";
  for (let offset: number | undefined = 0; offset !== undefined; ) {
    const page = await operator.readPage(report.artifactId, { offset, limit: 200_000 });
    const text: string = carried + page.content;
    offset = page.nextOffset;
    // Half of a line end would pass for a control character.
    carried = offset !== undefined && text.endsWith("\r") ? "\r" : "";
    yield text.slice(0, text.length - carried.length);
  }
}

export function exportRun(typed: string | undefined, flags: StoreFlags): Promise<void> {
  return withOperator(flags, async (operator) => {
    const tree = await operator.exportTree((await findRun(operator, typed, flags)).runId);
    stdout.json(tree);
    if (tree.runs.every((run) => run.tools)) return;
    stderr.print(
      "The store has no descriptions of tools, so a replay will not notice a change in one. An export with --config has them.",
    );
  });
}

import type { Operator, RunDetail, RunSpec } from "../index.ts";
import { UsageError } from "./exit.ts";
import type { StoreFlags } from "./flags.ts";
import { commandLine, storeName } from "./hosts/store.ts";

/** The one id that `typed` is, begins or ends. */
export function matchId(ids: readonly string[], typed: string, what: string): string | undefined {
  if (ids.includes(typed)) return typed;
  const matches = typed ? ids.filter((id) => id.startsWith(typed) || id.endsWith(typed)) : [];
  if (matches.length < 2) return matches[0];
  const shown = `${matches.slice(0, 4).join(", ")}${matches.length > 4 ? ", …" : ""}`;
  throw new UsageError(`More than one ${what} matches "${typed}": ${shown}. Give more of the id.`);
}

/** The run that `typed` stands for, or with nothing typed the latest tree's root. */
export async function findRun(operator: Operator, typed: string | undefined, flags: StoreFlags): Promise<RunDetail> {
  const exact = typed && (await operator.getRun(typed));
  if (exact) return exact;
  let runId: string | undefined;
  if (typed === undefined) runId = (await operator.listRuns({ roots: true, limit: 1 }))[0]?.runId;
  else if (typed) {
    const ids = (await operator.listRuns({ search: typed, limit: Infinity })).map((run) => run.runId);
    runId = matchId(ids, typed, "run");
  }
  const run = runId && (await operator.getRun(runId));
  if (run) return run;
  if (typed === undefined) throw new UsageError(noRuns(flags));
  throw new UsageError(
    `There is no run "${typed}" in ${storeName(flags)}. \`${commandLine("runs", flags)}\` lists them.`,
  );
}

export async function specOf(operator: Operator, runId: string): Promise<RunSpec> {
  const [start] = await operator.readJournal(runId, { limit: 1 });
  return (start as { spec: RunSpec }).spec;
}

export function noRuns(flags: StoreFlags): string {
  return `There are no runs in ${storeName(flags)}. Start one with \`legate run\` or \`legate demo\`, or name another --store.`;
}

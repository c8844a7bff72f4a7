import type { Operator, RunDetail, RunSpec } from "../index.ts";
import { UsageError } from "./exit.ts";
import type { StoreFlags } from "./flags.ts";
import { commandLine, storeName } from "./hosts/store.ts";
import { safeLine } from "./terminal/text.ts";

/** The one id that `typed` is, begins or ends. */
function matchId(ids: readonly string[], typed: string, what: string): string | undefined {
  if (ids.includes(typed)) return typed;
  const matches = typed ? ids.filter((id) => id.startsWith(typed) || id.endsWith(typed)) : [];
  if (matches.length < 2) return matches[0];
  throw ambiguous(what, typed, matches);
}

function ambiguous(what: string, typed: string, matches: string[]): UsageError {
  const shown = `${matches.slice(0, 4).join(", ")}${matches.length > 4 ? ", …" : ""}`;
  return new UsageError(`More than one ${what} matches "${typed}": ${shown}. Give the whole id.`);
}

/** The approval or question, among those that are `open`, that `typed` stands for. */
export function findOpen<Waiting extends { id: string }>(
  open: Waiting[],
  typed: string,
  what: "approval" | "question",
  flags: StoreFlags,
): Waiting {
  const byId = new Map(open.map((waiting) => [waiting.id, waiting]));
  const found = byId.get(matchId([...byId.keys()], typed, what) ?? "");
  if (found) return found;
  throw new UsageError(`No ${what} "${typed}" is open. \`${commandLine(`${what}s`, flags)}\` lists those that are.`);
}

/** The run that an id or a worker's name stands for, or with nothing typed the latest tree's root. */
export async function findRun(operator: Operator, typed: string | undefined, flags: StoreFlags): Promise<RunDetail> {
  const exact = typed && (await operator.getRun(typed));
  if (exact) return exact;
  const runId = await (typed === undefined ? latestRoot(operator) : idOf(operator, typed));
  const run = runId && (await operator.getRun(runId));
  if (run) return run;
  if (typed === undefined) throw new UsageError(noRuns(flags));
  throw new UsageError(
    `There is no run "${typed}" in ${storeName(flags)}. \`${commandLine("runs", flags)}\` lists them.`,
  );
}

async function latestRoot(operator: Operator): Promise<string | undefined> {
  return (await operator.listRuns({ roots: true, limit: 1 }))[0]?.runId;
}

async function idOf(operator: Operator, typed: string): Promise<string | undefined> {
  const found = typed ? await operator.listRuns({ search: typed, limit: Infinity }) : [];
  const ids = found.map(({ runId }) => runId);
  if (!/^w\d+$/.test(typed)) return matchId(ids, typed, "run");
  // Each host numbers its own workers, so a store can have several of one name.
  const workers = found.filter(({ workerId }) => workerId === typed);
  const latest = await latestRoot(operator);
  const meant = workers.length > 1 ? workers.find(({ treeId }) => treeId === latest) : workers[0];
  if (meant || workers.length === 0) return meant?.runId;
  throw ambiguous(
    "worker",
    typed,
    workers.map(({ runId, label }) => `${runId} (${safeLine(label, 40)})`),
  );
}

export async function specOf(operator: Operator, runId: string): Promise<RunSpec> {
  const [start] = await operator.readJournal(runId, { limit: 1 });
  return (start as { spec: RunSpec }).spec;
}

export function noRuns(flags: StoreFlags): string {
  return `There are no runs in ${storeName(flags)}. Start one with \`legate run\` or \`legate demo\`, or name another --store.`;
}

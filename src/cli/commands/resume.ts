import type { Legate, Operator, RunInfo } from "../../index.ts";
import { UsageError } from "../exit.ts";
import { findRun, specOf } from "../find.ts";
import {
  type ApprovalFlags,
  type BudgetFlags,
  budgetOf,
  type ConnectionFlags,
  type GrantFlags,
  type ListingFlags,
} from "../flags.ts";
import { withHost } from "../hosts/build.ts";
import { restoreSetup, setupOf } from "../hosts/setup.ts";
import { commandLine, isPostgres, openStore, storeName, work } from "../hosts/store.ts";
import { stderr } from "../terminal/output.ts";
import { safeLine } from "../terminal/text.ts";
import { hasName, prepareWatch } from "../watch/prepare.ts";
import { canResume, printResult } from "../watch/result.ts";
import { watchTurn } from "../watch/turn.ts";

type ResumeFlags = ListingFlags & BudgetFlags & ApprovalFlags & ConnectionFlags & GrantFlags;

export async function resume(typed: string | undefined, flags: ResumeFlags): Promise<number> {
  const reader = await openStore(flags);
  try {
    const { operator } = reader;
    const turn = typed === undefined ? await latestResumable(operator, flags) : await findRun(operator, typed, flags);
    const { runId, treeId } = turn;
    if (turn.kind !== "turn" || runId !== treeId) {
      throw new UsageError(`${runId} is a worker, and only a whole run can be resumed. Give its tree's id, ${treeId}.`);
    }
    if (canResume(turn)) return await carryOn(reader, turn, flags);
    if (turn.phase !== "done") {
      throw new UsageError(`${runId} is still running. Watch it with: ${commandLine(`show ${runId}`, flags)}`);
    }
    stderr.print(`${safeLine(runId)} has ended, and there is nothing to carry on. This is its result.`);
    return await printResult(operator, runId, { ...flags, command: (words) => commandLine(words, flags) });
  } finally {
    await reader.dispose();
  }
}

async function latestResumable(operator: Operator, flags: ResumeFlags): Promise<RunInfo> {
  const turns = await operator.listRuns({ roots: true, kind: "turn", limit: 1000 });
  const turn = turns.find((run) => canResume(run) && hasName(run));
  if (turn) return turn;
  throw new UsageError(
    `No run in ${storeName(flags)} is waiting to be resumed. \`${commandLine("runs", flags)}\` lists them.`,
  );
}

async function carryOn(reader: Legate, turn: RunInfo, flags: ResumeFlags): Promise<number> {
  const { runId } = turn;
  const budget = budgetOf(flags);
  if (!hasName(turn))
    throw new UsageError(`${runId} cannot be resumed, because its host had no name. Start a new run.`);
  if (turn.phase === "done" && turn.stopReason === "budget" && !budget) {
    throw new UsageError(
      `${runId} ran out of budget. Give a larger --max-cost, --max-tokens or --max-requests, counting what it has spent.`,
    );
  }
  const spec = await specOf(reader.operator, runId);
  const setup = setupOf(spec);
  const settings = await restoreSetup(spec, flags);
  const queued = setup?.approvals === "ask" ? undefined : setup?.approvals;
  const { asking, begin } = prepareWatch({ ...flags, approvals: flags.approvals ?? queued });

  const reach = [settings.write && "--write", settings.shell && "--shell"].filter(Boolean).join(" ") || "read-only";
  const where = flags.config ? "" : ` in ${safeLine(settings.root, 4096)} (${reach})`;
  stderr.print(`Resuming ${safeLine(runId)}${where}: ${safeLine(turn.label, 60)}`);
  // A config file runs once, so its host is the one that read the store.
  const configured = flags.config ? reader : undefined;
  return withHost({ ...settings, name: turn.host, ...asking, configured }, async (host) => {
    if (!(await host.getRun(runId))) {
      throw new UsageError(
        `${runId} belongs to the host named "${turn.host}". Give --config the file that exports it.`,
      );
    }
    const watch = begin(setup);
    watch.progress.runId = runId;
    const carry = async (): Promise<unknown> => {
      if (isPostgres(flags.store) && !setup?.onFleet) await work(host);
      return host.resume(runId, { budget });
    };
    return watchTurn(host, carry, watch);
  });
}

import type { Legate, Operator, RunInfo, RunSpec } from "../../index.ts";
import { Mistake } from "../exit.ts";
import { findRun } from "../find.ts";
import type { ApprovalFlags, BudgetFlags, ConnectionFlags, ListingFlags } from "../flags.ts";
import { withHost } from "../hosts/equip.ts";
import { restoreSetup, setupOf } from "../hosts/setup.ts";
import { commandLine, isPostgres, openStore, placeOf } from "../hosts/store.ts";
import { stderr } from "../terminal/output.ts";
import { inertLine } from "../terminal/text.ts";
import { attend, budgetOf, hasName } from "../watch/attend.ts";
import { conclude, isResumable } from "../watch/conclude.ts";
import { supervise } from "../watch/supervise.ts";

type ResumeFlags = ListingFlags & BudgetFlags & ApprovalFlags & ConnectionFlags;

export async function resume(typed: string | undefined, flags: ResumeFlags): Promise<number> {
  const reader = await openStore(flags);
  try {
    const { operator } = reader;
    const turn = typed === undefined ? await latestResumable(operator, flags) : await findRun(operator, typed, flags);
    const { runId, treeId } = turn;
    if (turn.kind !== "turn" || runId !== treeId) {
      throw new Mistake(`${runId} is a worker, and only a whole run can be resumed. Give its tree's id, ${treeId}.`);
    }
    if (isResumable(turn)) return await carryOn(reader, turn, flags);
    if (turn.phase !== "done") {
      throw new Mistake(`${runId} is still running. Watch it with: ${commandLine(`show ${runId}`, flags)}`);
    }
    stderr.print(`${inertLine(runId)} has ended, and there is nothing to carry on. This is its result.`);
    return await conclude(operator, runId, { ...flags, showCommand: () => commandLine(`show ${runId}`, flags) });
  } finally {
    await reader.dispose();
  }
}

async function latestResumable(operator: Operator, flags: ResumeFlags): Promise<RunInfo> {
  const turns = await operator.listRuns({ roots: true, kind: "turn", limit: 1000 });
  const turn = turns.find((run) => isResumable(run) && hasName(run));
  if (turn) return turn;
  throw new Mistake(
    `No run in ${placeOf(flags)} is waiting to be resumed. \`${commandLine("runs", flags)}\` lists them.`,
  );
}

async function carryOn(reader: Legate, turn: RunInfo, flags: ResumeFlags): Promise<number> {
  const { runId } = turn;
  const budget = budgetOf(flags);
  if (!hasName(turn)) throw new Mistake(`${runId} cannot be resumed, because its host had no name. Start a new run.`);
  if (turn.phase === "done" && turn.stopReason === "budget" && !budget) {
    throw new Mistake(
      `${runId} ran out of budget. Give a larger --max-cost, --max-tokens or --max-requests, counting what it has spent.`,
    );
  }
  const [start] = await reader.operator.readJournal(runId, { limit: 1 });
  const { spec } = start as { spec: RunSpec };
  const setup = setupOf(spec);
  const equipment = await restoreSetup(spec, flags);
  const queued = setup?.approvals === "ask" ? undefined : setup?.approvals;
  const { approvals, begin } = attend({ ...flags, approvals: flags.approvals ?? queued });

  const reach = [equipment.write && "--write", equipment.shell && "--shell"].filter(Boolean).join(" ") || "read-only";
  const where = flags.config ? "" : ` in ${inertLine(equipment.root, 4096)} (${reach})`;
  stderr.print(`Resuming ${inertLine(runId)}${where}: ${inertLine(turn.label, 60)}`);
  // A config file runs once, so its host is the one that read the store.
  const configured = flags.config ? reader : undefined;
  return withHost({ ...equipment, name: turn.host, approvals, configured }, async (host) => {
    if (!(await host.getRun(runId))) {
      throw new Mistake(`${runId} belongs to the host named "${turn.host}". Give --config the file that exports it.`);
    }
    const supervision = begin(setup);
    supervision.progress.runId = runId;
    const carry = async (): Promise<unknown> => {
      if (isPostgres(flags.store) && !setup?.onFleet) await host.work();
      return host.resume(runId, { budget });
    };
    return supervise(host, carry, supervision);
  });
}

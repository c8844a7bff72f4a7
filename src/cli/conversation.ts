// Finds the turn that `run --continue` carries on from.
import { defaultSession, type Operator, type RunInfo } from "../index.ts";
import { UsageError } from "./exit.ts";
import { findRun, specOf } from "./find.ts";
import type { ModelFlags, StoreFlags } from "./flags.ts";
import { checkConfig, checkServer, type Setup, setupOf } from "./hosts/setup.ts";
import { commandLine } from "./hosts/store.ts";
import { hasName } from "./watch/prepare.ts";

export interface EarlierTurn extends RunInfo {
  setup: Setup | undefined;
}

/** The word after `--continue` names a run only if it looks like an id. Otherwise it is the task, or begins it. */
export function namesARun(word: string): boolean {
  return /^(?:[a-z\d]{16}|(?=.*\d)[a-z\d]{6,})$/.test(word);
}

/** The last turn of the conversation that `typed` is part of, or else of this folder's latest. */
export async function findEarlierTurn(
  operator: Operator,
  typed: string | undefined,
  flags: StoreFlags,
): Promise<EarlierTurn> {
  const turn = typed === undefined ? await latestHere(operator, flags) : await lastTurnOf(operator, typed, flags);
  const { runId } = turn;
  const setup = setupOf(await specOf(operator, runId));
  if (!hasName(turn)) throw new UsageError(`${runId} cannot be continued, because its host had no name.`);
  checkConfig(setup, flags.config);
  if (turn.phase === "done") return { ...turn, setup };
  const [resume, cancel] = ["resume", "cancel"].map((verb) => commandLine(`${verb} ${runId}`, flags));
  throw new UsageError(
    `${runId} has not ended. ${turn.orphaned ? `Finish it with \`${resume}\`` : "Wait for it"}, or end it with \`${cancel}\`.`,
  );
}

async function latestHere(operator: Operator, flags: StoreFlags): Promise<RunInfo> {
  for (const turn of await operator.listRuns({ roots: true, kind: "turn", limit: 1000 })) {
    if (setupOf(await specOf(operator, turn.runId))?.root === process.cwd()) return turn;
  }
  throw new UsageError(
    `This folder has no conversation to continue. \`${commandLine("runs", flags)}\` lists the runs.`,
  );
}

async function lastTurnOf(operator: Operator, typed: string, flags: StoreFlags): Promise<RunInfo> {
  const root = await findRun(operator, (await findRun(operator, typed, flags)).treeId, flags);
  if (root.kind !== "turn") throw new UsageError(`${root.runId} is a worker, and is part of no conversation.`);
  if (root.sessionId === defaultSession) return root;
  const turns = await operator.listRuns({ sessionId: root.sessionId, roots: true, kind: "turn" });
  return turns.find(({ host }) => host === root.host) ?? root;
}

/** A conversation stays with its model, unless the flags name one. */
export function withEarlierModel<Flags extends ModelFlags>(flags: Flags, setup: Setup | undefined): Flags {
  if (!setup || flags.model) return flags;
  const { model, price, contextWindow, fallback, alias, baseUrl } = setup;
  checkServer(setup, flags.baseUrl);
  return { model, price, contextWindow, fallback, alias, baseUrl, ...flags };
}

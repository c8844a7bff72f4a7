import type { Budget } from "../core/run.ts";
import type { Operation } from "../core/store.ts";
import { type AccountInfo, readAccount } from "../store/accounts.ts";
import { type BudgetRow, readBudget } from "../store/budgets.ts";
import { readMail } from "../store/control.ts";
import { findRun, readSpec } from "../store/queries.ts";
import { isAbandoned } from "../store/retention.ts";
import { countOpenBelow } from "../store/trees.ts";
import type { RunTimeline } from "./timelines.ts";

/** A budget that binds a run. */
export interface RunBudget {
  /** The run that was given it. */
  runId: string;
  limits: Omit<Budget, "maxRuns">;
  /** Calls in flight count with all that they have reserved. */
  used: { requests: number; tokens: number; costUsd: number };
  /** Whether it has stopped a run since it was last raised. */
  spent: boolean;
}

/** What stands between a run and its going on, and what it has left undone. */
export interface RunNeeds {
  /** Outermost first. That of a batch is left out, since it is raised by running the batch again. */
  budgets: RunBudget[];
  accountInfo?: AccountInfo;
  /** Whether it is paused by a budget that has not been raised since. */
  lacksBudget: boolean;
  /** Whether its host had no name and has gone, so that no process can ever carry it on. */
  abandoned: boolean;
  /** The messages that it was sent and has not read. */
  unread: string[];
  /** How many of the runs below it are unfinished. */
  openWorkers: number;
}

export function* needsOf(run: RunTimeline, now: number): Operation<RunNeeds> {
  const { runId, host, account, phase, stopReason, messagesRead } = run;
  const budgets: RunBudget[] = [];
  let isStarved = false;
  for (const id of (yield* readSpec(runId))?.budgets ?? []) {
    const row = yield* readBudget(id);
    isStarved ||= row?.starved === 1;
    if (row && (yield* findRun(id))) budgets.push(toBudget(row));
  }
  return {
    budgets,
    accountInfo: account === undefined ? undefined : yield* readAccount(host, account, now),
    lacksBudget: phase === "paused" && stopReason === "budget" && isStarved,
    abandoned: yield* isAbandoned(host),
    unread: yield* readMail(runId, messagesRead),
    openWorkers: yield* countOpenBelow(runId),
  };
}

function toBudget({ id, maxRequests, maxTokens, maxCost, requests, tokens, cost, starved }: BudgetRow): RunBudget {
  return {
    runId: id,
    limits: {
      maxRequests: maxRequests ?? undefined,
      maxTokens: maxTokens ?? undefined,
      maxCostUsd: maxCost ?? undefined,
    },
    used: { requests, tokens, costUsd: cost },
    spent: starved === 1,
  };
}

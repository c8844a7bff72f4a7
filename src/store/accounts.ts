// An account's ceiling, and its spending by the day. Any period is a sum of days, so a new one needs no reset.
import { hash } from "node:crypto";
import type { Operation } from "../core/store.ts";
import { addUsage, noUsage, type Spend, type Usage } from "../core/usage.ts";
import { all, execute, lock, notify, one, topics } from "./sql.ts";

/** A hard ceiling on all the runs of an account together. A limit that is left out does not apply. */
export interface AccountBudget {
  maxCostUsd?: number;
  maxTokens?: number;
  maxRequests?: number;
  /** Counts only the current day or month, in UTC. Without it, all that the account has ever spent counts. */
  period?: "day" | "month";
}

/** An account's ceiling, if it has one, and what it has used in the current period. */
export interface AccountInfo {
  budget: AccountBudget | undefined;
  /** What providers have reported. Bill from this. */
  usage: Usage;
  /** What counts against the ceiling: the same, and the most that calls in flight or cut off can have cost. */
  counted: { requests: number; tokens: number; costUsd: number };
}

const dayMs = 86_400_000;

/** It sorts before the ids of runs, since an account is outermost and is locked first. */
export function accountId(host: string, account: string): string {
  return `!${hash("sha256", JSON.stringify([host, account]), "base64url")}`;
}

export function dayOf(time: number): number {
  return Math.floor(time / dayMs);
}

function firstDayOf(period: AccountBudget["period"], now: number): number {
  if (period === undefined) return 0;
  return dayOf(period === "day" ? now : new Date(now).setUTCDate(1));
}

function* countedIn(id: string, budget: AccountBudget | undefined, now: number): Operation<Spend> {
  return (yield* one<Spend>(
    `SELECT COALESCE(SUM(requests), 0) AS requests, COALESCE(SUM(tokens), 0) AS tokens, COALESCE(SUM(cost), 0) AS cost
     FROM account_days WHERE id = ? AND day >= ?`,
    id,
    firstDayOf(budget?.period, now),
  )) as Spend;
}

export function* budgetOf(id: string): Operation<AccountBudget | undefined> {
  const row = yield* one<{ budget: string }>("SELECT budget FROM account_budgets WHERE id = ?", id);
  return row && JSON.parse(row.budget);
}

/** Replaces the ceiling, or lifts it. What was spent stays spent. */
export function* setAccountBudget(host: string, account: string, budget: AccountBudget | undefined): Operation<void> {
  const id = accountId(host, account);
  yield* lock("account", id);
  yield* execute("DELETE FROM account_budgets WHERE id = ?", id);
  const json = JSON.stringify(budget, (_, value) => (value === Infinity ? undefined : value));
  if (budget) yield* execute("INSERT INTO account_budgets (id, budget) VALUES (?, ?)", id, json);
  yield* notify(topics.budget(id));
}

export function* readAccount(host: string, account: string, now: number): Operation<AccountInfo> {
  const id = accountId(host, account);
  const budget = yield* budgetOf(id);
  const days = yield* all<{ usage: string }>(
    "SELECT usage FROM account_days WHERE id = ? AND day >= ? AND usage IS NOT NULL",
    id,
    firstDayOf(budget?.period, now),
  );
  const usage = noUsage();
  for (const day of days) addUsage(usage, JSON.parse(day.usage));
  const { requests, tokens, cost } = yield* countedIn(id, budget, now);
  return { budget, usage, counted: { requests, tokens, costUsd: Math.max(0, cost) } };
}

export function* deleteAccount(host: string, account: string): Operation<void> {
  const id = accountId(host, account);
  yield* setAccountBudget(host, account, undefined);
  yield* execute("DELETE FROM account_days WHERE id = ?", id);
  yield* execute("DELETE FROM reservations WHERE budget_id = ?", id);
}

/** Locks the account, and gives its ceiling with what is charged to it in the current period. */
export function* lockCeiling(id: string, now: number): Operation<(AccountBudget & Spend) | undefined> {
  yield* lock("account", id);
  const budget = yield* budgetOf(id);
  return budget && { ...budget, ...(yield* countedIn(id, budget, now)) };
}

/** A call belongs to the day on which it was reserved, whenever it settles. `usage` is what its provider reported. */
export function* chargeAccount(id: string, day: number, spend: Spend, usage?: Usage): Operation<void> {
  yield* lock("account", id);
  const row =
    usage && (yield* one<{ usage: string | null }>("SELECT usage FROM account_days WHERE id = ? AND day = ?", id, day));
  const sum: Usage = row?.usage ? JSON.parse(row.usage) : noUsage();
  if (usage) addUsage(sum, usage);
  yield* execute(
    `INSERT INTO account_days AS known (id, day, requests, tokens, cost, usage) VALUES (?, ?, ?, ?, ?, ?)
     ON CONFLICT (id, day) DO UPDATE SET requests = known.requests + excluded.requests,
       tokens = known.tokens + excluded.tokens, cost = known.cost + excluded.cost,
       usage = COALESCE(excluded.usage, known.usage)`,
    id,
    day,
    spend.requests,
    spend.tokens,
    spend.cost,
    usage ? JSON.stringify(sum) : null,
  );
}

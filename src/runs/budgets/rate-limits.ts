// When a model's rate limits let the next request go: arithmetic alone.
import type { RateAsk } from "../../loop/prompt.ts";
import type { Revision } from "../../store/traffic.ts";

/** A minute, and a margin for requests that take unequal times to arrive. */
const minuteMs = 61_500;
/** A request that has waited may go this much behind its time, so that late timers do not lower the rate. */
const catchUpMs = 250;

export interface RateLog {
  /** The earliest time for the next request. */
  nextAt: number;
  /** The tokens of the last minute, by the second in which they were counted. */
  tokens: Record<number, number>;
}

/**
 * Gives the time at which the request may go, or undefined while the last minute's tokens leave no room for it.
 * Requests are spaced evenly, since providers enforce a limit for the minute over single seconds too.
 */
export function book(stored: RateLog | undefined, ask: RateAsk, now: number): Revision<RateLog, number | undefined> {
  const { requestsPerMinute = Infinity, tokensPerMinute } = ask.limits;
  const log = recentPart(stored, now);
  const due = Math.max(log.nextAt, ask.since, now - catchUpMs);
  const at = Math.max(due, now);
  if (tokensPerMinute) {
    const used = Object.values(log.tokens).reduce((sum, tokens) => sum + tokens, 0);
    // A request that is larger than the limit goes alone, and the provider may judge it.
    if (used > 0 && used + ask.tokens > tokensPerMinute) return revision(log, now, undefined);
    count(log, at, ask.tokens);
  }
  log.nextAt = due + minuteMs / requestsPerMinute;
  return revision(log, now, at);
}

/** Adds tokens to the log, or takes back some that were booked and not used. */
export function correct(
  stored: RateLog | undefined,
  changes: readonly (readonly [at: number, tokens: number])[],
  now: number,
): Revision<RateLog, void> {
  const log = recentPart(stored, now);
  for (const [at, tokens] of changes) count(log, at, tokens);
  return revision(log, now, undefined);
}

function count({ tokens }: RateLog, at: number, more: number): void {
  const second = Math.ceil(at / 1000);
  tokens[second] = Math.max(0, (tokens[second] ?? 0) + more);
}

function recentPart(log: RateLog | undefined, now: number): RateLog {
  const recent = Object.entries(log?.tokens ?? {}).filter(([second]) => Number(second) * 1000 + minuteMs > now);
  return { nextAt: log?.nextAt ?? 0, tokens: Object.fromEntries(recent) };
}

function revision<Result>(state: RateLog, now: number, result: Result): Revision<RateLog, Result> {
  return { state, expiresAt: Math.max(now, state.nextAt) + 2 * minuteMs, result };
}

/** What providers reported for a run's calls, or for a tree's. */
export interface Usage {
  /** All input, cached or not. */
  input: number;
  /** All output, reasoning included. */
  output: number;
  total: number;
  /** The part of `input` that a provider's cache served. */
  cachedInput: number;
  /** The part of `input` that was written to a cache, where a provider counts that. */
  cacheWrite?: number;
  /** Every request sent, failed ones included. */
  requests: number;
  /** The whole cost. It is absent unless the cost of every reply is known. */
  costUsd?: number;
  /** Takes the place of `costUsd` when only some replies have a known cost, and is the cost of those. */
  partialCostUsd?: number;
  /** How much less the input cost than it would have with no cache. It is negative if writes were not read again. */
  cacheSavedUsd?: number;
}

/** An amount of everything that a budget measures. */
export interface Spend {
  requests: number;
  tokens: number;
  cost: number;
}

/** A sum of no calls, to add to. */
export function noUsage(): Usage {
  return { input: 0, output: 0, total: 0, cachedInput: 0, requests: 0 };
}

/** Adds `more` to `sum` in place. A sum that lacks the cost of some replies has `partialCostUsd`, and no `costUsd`. */
export function addUsage(sum: Usage, more: Usage): void {
  const isWhole = !lacksCost(sum) && !lacksCost(more);
  const cost = plus(knownCost(sum), knownCost(more));
  sum.input += more.input;
  sum.output += more.output;
  sum.total += more.total;
  sum.cachedInput += more.cachedInput;
  sum.requests += more.requests;
  if (more.cacheWrite) sum.cacheWrite = plus(sum.cacheWrite, more.cacheWrite);
  if (more.cacheSavedUsd) sum.cacheSavedUsd = plus(sum.cacheSavedUsd, more.cacheSavedUsd);
  if (cost === undefined) return;
  if (!isWhole) delete sum.costUsd;
  sum[isWhole ? "costUsd" : "partialCostUsd"] = cost;
}

/** The cost of the replies that have one. */
export function knownCost({ costUsd, partialCostUsd }: Usage): number | undefined {
  return costUsd ?? partialCostUsd;
}

function lacksCost({ costUsd, partialCostUsd, total }: Usage): boolean {
  return costUsd === undefined && (total > 0 || partialCostUsd !== undefined);
}

function plus(one: number | undefined, other: number | undefined): number | undefined {
  return one === undefined ? other : one + (other ?? 0);
}

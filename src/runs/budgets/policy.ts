// What a budget allows one call, and what it holds back for its owner: arithmetic alone.
import type { Spend } from "../../core/usage.ts";
import { pointerBytes } from "../../loop/pointers.ts";
import type { Prices } from "../../loop/pricing.ts";
import type { BudgetRow, BudgetState, OutputCharge } from "../../store/budgets.ts";

/** Tokens of output: too few to be worth a call, the smallest share that goes side by side, and a whole answer. */
const leastOutput = 16;
const leastShare = 512;
export const answerTokens = 1024;
/** A budget that can pay for this many whole calls is not shared out. */
const mostSharers = 64;
/** An account's calls are strangers that may all be long, so they take turns sooner than they share. */
const leastAccountShare = 8192;
/** Of more than this, a worker takes half, since others may be about to start. */
const roomyShare = 32_768;
/** The least that another round is taken to add: a call, its result and a few words in the end. */
const roundTokens = 256;
/** What one result adds to a prompt, once it is cut to a pointer and when it is whole. */
const resultTokens = { least: pointerBytes + 80, most: 5000 };
/** The largest shares of a budget that are held back to read results with, and to answer with. */
const heldShares = { results: 0.25, answer: 0.1 };

export interface Ask {
  /** Undefined for a summary, which may neither use what is held back for an answer nor stop the job. */
  runId: string | undefined;
  /** No fewer tokens than the prompt holds. */
  input: number;
  /** About as many as it holds. */
  estimate: number;
  /** How much of `input` could be cut from results that the model has not read. */
  spare: number;
  /** Whether they have been cut already. */
  trimmed: boolean;
  output: number;
  /** The output that may be billed on top of the cap. */
  beyondCap: number;
  /** The cap that cut this call's last try short, or 0. */
  outgrown: number;
  /** Whether no call is expected after this one. */
  isFinal: boolean;
  /** The most runs that can be at work at once. */
  slots: number;
  prices: Prices;
  hasPrice: boolean;
}

export type Decision = { starved?: string[] } & (
  | { verdict: "last-call" | "spent" | "unpriced"; charge?: undefined }
  | { verdict: "wait"; on: BudgetState; charge?: undefined }
  | { verdict: "trim"; tokens: number; charge?: undefined }
  /** `cap` is undefined when no budget limits tokens. */
  | { verdict: "granted"; cap: number | undefined; charge: Spend; output: OutputCharge; forbidTools: boolean }
);

export function decide(ask: Ask, budgets: BudgetState[]): Decision {
  const lacks = (budget: BudgetState, output: number, input = ask.input): boolean =>
    requestsIn(budget, ask) < 1 || outputIn(budget, ask, input) < Math.min(output, ask.output);
  const isUnsettled = (budget: BudgetState): boolean => budget.open > 0;
  if (!ask.hasPrice && budgets.some(({ maxCost }) => maxCost !== null)) return { verdict: "unpriced" };
  const on = budgets.find(
    (budget) => isUnsettled(budget) && lacks(budget, ask.outgrown ? Infinity : leastShareIn(budget)),
  );
  if (on) return { verdict: "wait", on };

  const least = ask.outgrown + leastOutput;
  const spent = budgets.filter((budget) => lacks(budget, least, ask.input - ask.spare)).map(({ id }) => id);
  if (spent.length > 0) return { verdict: "spent", starved: ask.runId ? spent : [] };
  const excess = Math.max(...budgets.map((budget) => (isUnsettled(budget) ? 0 : excessIn(budget, ask, least))));
  if (excess > 0 && ask.spare > 0) return { verdict: "trim", tokens: excess };

  const own = budgets.find(({ id }) => id === ask.runId);
  if (own && !ask.isFinal && isLastCall(own, ask)) return { verdict: "last-call" };

  const cap = Math.min(ask.output, ...budgets.map((budget) => shareIn(budget, ask)));
  const limitsTokens = budgets.some(({ maxTokens, maxCost }) => maxTokens !== null || maxCost !== null);
  // An answer from results that were cut, with no call left to read the rest, is not the whole job.
  const isShortChanged = own !== undefined && ask.isFinal && (own.starved === 1 || ask.trimmed);
  return {
    verdict: "granted",
    cap: limitsTokens ? cap : undefined,
    charge: spendOn(ask.input, cap + ask.beyondCap, ask.prices),
    output: { tokens: cap + ask.beyondCap, price: ask.prices.output },
    forbidTools: isShortChanged,
    starved: isShortChanged ? [own.id] : undefined,
  };
}

/** Whether it is worth counting who else needs the budget. */
export function isScarce(budget: BudgetRow, ask: Ask): boolean {
  if (budget.starved || requestsIn(budget, ask) < 1) return true;
  return outputIn(budget, ask, ask.input * mostSharers) < ask.output * mostSharers;
}

/** The most that one request of this size can cost. */
export function spendOn(input: number, output: number, prices: Prices): Spend {
  const cost = prices.request + input * inputPrice(prices) + output * prices.output;
  return { requests: 1, tokens: input + output, cost };
}

/** What a supervisor will need for one more call: its conversation, its workers' results and an answer. */
export function holdFor(budget: BudgetRow, ask: Ask, conversation: number, workers: number): Spend {
  const { prices, beyondCap } = ask;
  const hold = (limit: number | null, input: number, output: number): number => {
    const part = (share: number, least: number, most: number): number =>
      Math.max(least, Math.min(most, limit === null ? most : limit * share));
    return (
      (conversation + roundTokens) * input +
      beyondCap * output +
      part(heldShares.results, workers * resultTokens.least * input, workers * resultTokens.most * input) +
      part(heldShares.answer, roundTokens * output, answerTokens * output)
    );
  };
  return {
    requests: 1,
    tokens: Math.ceil(hold(budget.maxTokens, 1, 1)),
    cost: prices.request + hold(budget.maxCost, inputPrice(prices), prices.output),
  };
}

/** The dearest that a token of input can be. */
function inputPrice(prices: Prices): number {
  return Math.max(prices.input, prices.cacheWrite);
}

/** Goes by estimates, since the next call will be charged for this one's real size. */
function isLastCall(own: BudgetState, ask: Ask): boolean {
  if (requestsIn(own, ask) === 1) return true;
  if (own.open > 0) return false;
  // Once workers have had to stop, what was held back is for the answer and not for another round.
  const asker = own.starved ? { ...ask, runId: undefined } : ask;
  return outputIn(own, asker, 2 * ask.estimate + roundTokens) < Math.min(roundTokens, ask.output);
}

/** An equal share with the rivals that have no call in flight, so that a small budget still works side by side. */
function shareIn(budget: BudgetState, ask: Ask): number {
  const whole = outputIn(budget, ask, ask.input);
  // An account expects as many more calls as it has in flight.
  const askers = budget.isAccount ? budget.open + 1 : Math.max(1, Math.min(budget.rivals, ask.slots) - budget.open);
  const share = Math.floor(outputIn(budget, ask, ask.input * askers) / askers);
  const taken = budget.id === ask.runId ? share : Math.min(share, Math.max(roomyShare, Math.floor(share / 2)));
  return ask.outgrown ? whole : Math.min(whole, Math.max(leastShareIn(budget), taken));
}

function leastShareIn({ isAccount }: BudgetState): number {
  return isAccount ? leastAccountShare : leastShare;
}

/** The input that must go, for a reply to have a fair part of what is left. */
function excessIn(budget: BudgetRow, ask: Ask, least: number): number {
  const fair = Math.min(answerTokens, Math.floor(outputIn(budget, ask, ask.input - ask.spare) / 2));
  const output = Math.min(ask.output, Math.max(least, fair));
  const { tokens, cost } = leftIn(budget, ask);
  const affordable = quotient(cost - output * ask.prices.output, inputPrice(ask.prices));
  return Math.ceil(ask.input - Math.min(tokens - output, affordable));
}

function requestsIn(budget: BudgetRow, ask: Ask): number {
  return leftIn(budget, ask).requests;
}

/** The output that a budget can pay for after `input`. */
function outputIn(budget: BudgetRow, ask: Ask, input: number): number {
  const { tokens, cost } = leftIn(budget, ask);
  return Math.floor(Math.min(tokens - input, quotient(cost - input * inputPrice(ask.prices), ask.prices.output)));
}

/** What is left for a call's input and capped output. Only a budget's owner may use what it holds back. */
function leftIn(budget: BudgetRow, { runId, beyondCap, prices }: Ask): Spend {
  const fixed = spendOn(0, beyondCap, prices);
  const held = budget.id === runId ? 0 : 1;
  return {
    requests: (budget.maxRequests ?? Infinity) - budget.requests - held * budget.heldRequests,
    tokens: (budget.maxTokens ?? Infinity) - budget.tokens - held * budget.heldTokens - fixed.tokens,
    cost: (budget.maxCost ?? Infinity) - budget.cost - held * budget.heldCost - fixed.cost,
  };
}

/** The tokens that `cost` buys, which may be free. */
function quotient(cost: number, price: number): number {
  if (price > 0) return cost / price;
  return cost < 0 ? -Infinity : Infinity;
}

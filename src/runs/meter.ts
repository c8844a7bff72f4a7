import { Halt } from "../core/abort.ts";
import type { Usage } from "../core/run.ts";
import { notes } from "../core/wording.ts";
import { estimateTokens, sizeOf } from "../loop/fit.ts";
import { type Prices, pricesOf } from "../loop/pricing.ts";
import type { Meter, Prompt, Reservation } from "../loop/run.ts";
import { type BudgetRow, reserve, type Spend, type Standing, settleReservation } from "../store/budgets.ts";
import { topics } from "../store/sql.ts";
import type { Activation } from "./activation.ts";
import { writeFor } from "./caller.ts";
import { deliverOutcomes } from "./collect.ts";
import { until } from "./waits.ts";

/** The cap on a call's output when a budget needs one and nobody has set it. */
const usualOutputCap = 8192;
/** A call with less room than this to answer in is not worth making. */
const leastOutput = 16;
/** For what a provider adds around a request. */
const framingTokens = 64;
/** What a supervisor's answer is allowed, and the most that one worker's result can add to its prompt. */
const answerTokens = 1024;
const resultTokens = 5000;
/** The largest share of a budget that is held back to read results with. */
const resultShare = 0.3;

const free: Prices = { input: 0, output: 0, cachedInput: 0, cacheWrite: 0 };

interface Ask {
  runId: string;
  /** No fewer tokens than the prompt holds. */
  input: number;
  /** About what the next call's prompt would be charged, if this were not the last. Absent once it is known to be. */
  nextInput: number | undefined;
  output: number;
  prices: Prices;
}

interface Decision {
  verdict: "granted" | "wait" | "last-call" | "spent";
  /** Undefined when no budget limits tokens. */
  cap?: number;
  charge?: Spend;
  starved?: string[];
  forbidTools?: boolean;
}

/** Holds one run's model calls to every budget above it. */
export class BudgetMeter implements Meter {
  readonly #run: Activation;

  constructor(run: Activation) {
    this.#run = run;
  }

  async reserve(prompt: Prompt): Promise<Reservation | undefined> {
    const run = this.#run;
    const { runtime, spec, signal } = run;
    const ask = this.#askFor(prompt);
    // The outermost budget hears of every call that settles below it.
    const decision = await until(
      { runtime, signal },
      {
        topic: topics.budget(spec.budgets[0] as string),
        check: async () => {
          const decided = await writeFor({ runtime, run }, reserve<Decision>, run.id, spec.budgets, (budgets) =>
            decide(ask, budgets),
          );
          return decided.verdict === "wait" ? undefined : decided;
        },
      },
    );
    if (decision.verdict === "granted") return this.#reservation(ask, decision);
    if (decision.verdict === "last-call") {
      if (run.spawned) await deliverOutcomes(run, "last-call");
      run.note("last-call", notes.lastCall);
      return undefined;
    }
    // A supervisor's answer is worth more than its oldest results.
    if (decision.cap !== undefined && run.mayHaveChildren && spec.budgets.includes(run.id) && (await prompt.shrink?.()))
      return undefined;
    throw new Halt("budget");
  }

  #askFor(prompt: Prompt): Ask {
    const { id, spec, route, state, concluding } = this.#run;
    const { tokens, bytes } = sizeOf(prompt);
    const estimate = estimateTokens(prompt);
    const windowLeft = Math.max(answerTokens, (route.info.contextWindow ?? Infinity) - estimate);
    return {
      runId: id,
      input: tokens + bytes + framingTokens,
      nextInput: concluding || state.hurried || prompt.tools.length === 0 ? undefined : estimate,
      output: spec.maxOutputTokens ?? Math.min(route.info.maxOutputTokens ?? usualOutputCap, windowLeft),
      prices: pricesOf(route) ?? free,
    };
  }

  #reservation(ask: Ask, { cap, charge, forbidTools = false }: Decision): Reservation {
    const run = this.#run;
    const charged = charge as Spend;
    return {
      maxOutputTokens: cap,
      squeezed: cap !== undefined && cap < ask.output,
      forbidTools,
      settle: (usage, toolCalls) => {
        const used = usage ? spendOf(usage) : charged;
        const change = {
          requests: used.requests - 1,
          tokens: used.tokens - charged.tokens,
          cost: used.cost - charged.cost,
        };
        const workers = toolCalls + (run.spawned?.size ?? 0);
        const hold = (budget: BudgetRow): Spend => holdFor(budget, ask.prices, usage?.total || ask.input, workers);
        run.journal.attach(() => settleReservation(run.id, change, hold));
      },
    };
  }
}

function spendOf({ requests, total, costUsd = 0 }: Usage): Spend {
  return { requests, tokens: total, cost: costUsd };
}

/** The dearest that a token of input can be. */
function inputPrice(prices: Prices): number {
  return Math.max(prices.input, prices.cacheWrite);
}

function decide(ask: Ask, budgets: Standing[]): Decision {
  const rooms = budgets.map((budget) => ({ budget, ...roomIn(budget, ask) }));
  const short = rooms.filter(({ requests, output }) => requests < 1 || output < ask.output);
  if (short.some(({ budget }) => budget.unsettled)) return { verdict: "wait" };

  const room = Math.min(...rooms.map(({ output }) => output));
  const spent = short.filter(({ requests, output }) => requests < 1 || output < Math.min(leastOutput, ask.output));
  const own = rooms.find(({ budget }) => budget.id === ask.runId);
  if (spent.length > 0) {
    const starved = spent.map(({ budget }) => budget.id).filter((id) => id !== ask.runId);
    return { verdict: "spent", starved, cap: spent.every(({ requests }) => requests >= 1) ? room : undefined };
  }
  if (own && ask.nextInput !== undefined) {
    const afterNext = roomIn(own.budget, { ...ask, input: ask.input + ask.nextInput }).output;
    if (own.requests === 1 || (afterNext < answerTokens / 2 && !own.budget.unsettled)) return { verdict: "last-call" };
  }

  const cap = Math.min(ask.output, room);
  const charge = {
    requests: 1,
    tokens: ask.input + cap,
    cost: ask.input * inputPrice(ask.prices) + cap * ask.prices.output,
  };
  const forbidTools = own?.budget.starved === 1 && ask.nextInput === undefined;
  const limitsTokens = budgets.some(({ maxTokens, maxCost }) => maxTokens !== null || maxCost !== null);
  return { verdict: "granted", cap: limitsTokens ? cap : undefined, charge, forbidTools };
}

/** The requests that a budget has left for this run, and the output that it can pay for after the prompt. */
function roomIn(budget: BudgetRow, { runId, input, prices }: Ask): { requests: number; output: number } {
  const held = budget.id === runId ? 0 : 1;
  const tokens = (budget.maxTokens ?? Infinity) - budget.tokens - held * budget.heldTokens - input;
  const cost = (budget.maxCost ?? Infinity) - budget.cost - held * budget.heldCost - input * inputPrice(prices);
  const affordable = prices.output > 0 ? cost / prices.output : cost < 0 ? -1 : Infinity;
  return {
    requests: (budget.maxRequests ?? Infinity) - budget.requests - held * budget.heldRequests,
    output: Math.floor(Math.min(tokens, affordable)),
  };
}

/** What a supervisor will need for one more call: its conversation, its workers' results and an answer. */
function holdFor(budget: BudgetRow, prices: Prices, conversation: number, workers: number): Spend {
  const results = workers * resultTokens;
  const resultsCost = Math.min(results * inputPrice(prices), (budget.maxCost ?? Infinity) * resultShare);
  return {
    requests: 1,
    tokens: Math.ceil(conversation + Math.min(results, (budget.maxTokens ?? Infinity) * resultShare) + answerTokens),
    cost: conversation * inputPrice(prices) + resultsCost + answerTokens * prices.output,
  };
}

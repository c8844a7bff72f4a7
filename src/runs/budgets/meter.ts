import { Halt } from "../../core/abort.ts";
import type { ReplyEntry } from "../../core/entries.ts";
import type { RunSpec } from "../../core/run.ts";
import type { Operation, OperationOf } from "../../core/store.ts";
import type { Usage } from "../../core/usage.ts";
import { notes } from "../../core/wording.ts";
import { spareBytes, trimUnread } from "../../loop/fit.ts";
import { type Prices, pricesOf } from "../../loop/pricing.ts";
import type { Meter, Prompt, Reservation } from "../../loop/prompt.ts";
import type { Run } from "../../loop/run.ts";
import { estimateTokens, sizeOf } from "../../loop/size.ts";
import { type BudgetRow, reserve, type Spend, settleReservation } from "../../store/budgets.ts";
import { topics } from "../../store/sql.ts";
import type { Wait } from "../base/waits.ts";
import { type Ask, answerTokens, type Decision, decide, holdFor, isScarce, spendOn } from "./policy.ts";

/** For what a provider adds around a request. */
const framingTokens = 64;
/** A worker that cannot afford this much of each result pauses. A budget's supervisor answers whatever is left. */
const leastWorthReading = 2000;

const free: Prices = { input: 0, output: 0, cachedInput: 0, cacheWrite: 0 };

/** What a meter needs of its run, besides what the loop does. */
export interface MeteredRun extends Run {
  readonly id: string;
  readonly spec: RunSpec;
  /** Whether its loop is over, so that only extraction passes are left. */
  readonly concluding: boolean;
  readonly mayHaveChildren: boolean;
  /** The background workers whose outcomes it has yet to read. */
  readonly spawned: ReadonlySet<string> | undefined;
  /** The most runs that can be at work at once. */
  readonly slots: number;
  /** Fails if the run has moved to another node. */
  write<Args extends unknown[], Result>(operation: OperationOf<Args, Result>, ...args: Args): Promise<Result>;
  /** Makes `rider` part of the run's next commit. */
  attach(rider: () => Operation<void>): void;
  /** Waits without giving up the run's slot. */
  until<Value>(wait: Wait<Value>): Promise<Value>;
  deliverOutcomes(occasion: "last-call"): Promise<boolean>;
}

/** Holds one run's model calls to every budget above it. */
export class BudgetMeter implements Meter {
  readonly #run: MeteredRun;
  /** The cap on a call's output when nobody has set one. Every model takes this much, and it grows when outgrown. */
  #usualCap = 8192;
  /** The step whose results were cut to fit. */
  #trimmedStep: number | undefined;

  constructor(run: MeteredRun) {
    this.#run = run;
  }

  async reserve(prompt: Prompt, outgrown: number): Promise<Reservation | undefined> {
    const run = this.#run;
    const { spec } = run;
    this.#usualCap = Math.max(this.#usualCap, outgrown * 4);
    const ask = this.#askFor(prompt, outgrown);
    const decision = await run.until({
      // The outermost budget hears of every call that settles below it.
      topic: topics.budget(spec.budgets[0] as string),
      // A budget's owner may use what is held back, so it waits behind nobody.
      line: spec.budgets.includes(run.id) ? undefined : spec.budgets.at(-1),
      check: async () => {
        const decided = await run.write(
          reserve<Decision>,
          run.id,
          spec.budgets,
          (budgets) => decide(ask, budgets),
          (budget) => isScarce(budget, ask),
        );
        return decided.verdict === "wait" ? undefined : decided;
      },
    });
    if (decision.verdict === "granted") return this.#reservation(ask, decision);
    if (decision.verdict === "spent") throw Halt.for("budget");
    if (decision.verdict === "trim") {
      this.#trimmedStep = run.state.replies;
      await trimUnread(run, decision.bytes, this.#leastKept);
    } else {
      if (run.spawned) await run.deliverOutcomes("last-call");
      run.note("last-call", notes.lastCall);
    }
    return undefined;
  }

  get #leastKept(): number {
    const { id, spec, mayHaveChildren } = this.#run;
    return spec.budgets.includes(id) && (spec.kind === "turn" || mayHaveChildren) ? 0 : leastWorthReading;
  }

  #askFor(prompt: Prompt, outgrown: number): Ask & { ceiling: number } {
    const { id, spec, route, state, concluding, slots } = this.#run;
    const size = sizeOf(prompt);
    const estimate = estimateTokens(size);
    const windowLeft = Math.max(answerTokens, (route.info.contextWindow ?? Infinity) - estimate);
    const chosen = spec.maxOutputTokens ?? route.info.maxOutputTokens;
    const ceiling = spec.maxOutputTokens ?? Math.min(chosen ?? Infinity, windowLeft);
    return {
      runId: id,
      input: size.tokens + size.bytes + framingTokens,
      estimate,
      spare: concluding ? 0 : spareBytes(state, this.#leastKept),
      trimmed: this.#trimmedStep === state.replies,
      output: Math.min(ceiling, chosen ?? this.#usualCap),
      ceiling,
      outgrown,
      isFinal: concluding || state.hurried || prompt.tools.length === 0,
      slots,
      prices: pricesOf(route) ?? free,
    };
  }

  #reservation(ask: Ask & { ceiling: number }, granted: Decision & { verdict: "granted" }): Reservation {
    const run = this.#run;
    const { cap, charge, forbidTools } = granted;
    return {
      maxOutputTokens: cap,
      squeezed: cap !== undefined && cap < ask.ceiling,
      forbidTools,
      settle: (usage, message) => {
        const used = usage ? spendOf(usage) : message ? mostSpentOn(message, ask, cap) : charge;
        const change = {
          requests: used.requests - 1,
          tokens: used.tokens - charge.tokens,
          cost: used.cost - charge.cost,
        };
        const workers = (message?.toolCalls.length ?? 0) + (run.spawned?.size ?? 0);
        const hold = (budget: BudgetRow): Spend => holdFor(budget, ask.prices, usage?.total || ask.input, workers);
        run.attach(() => settleReservation(run.id, change, hold));
      },
    };
  }
}

function spendOf({ requests, total, costUsd = 0 }: Usage): Spend {
  return { requests, tokens: total, cost: costUsd };
}

/** For a reply that came with no usage. */
function mostSpentOn(message: ReplyEntry["message"], { input, prices }: Ask, cap = Infinity): Spend {
  return spendOn(input, Math.min(cap, Buffer.byteLength(JSON.stringify(message))), prices);
}

import { Halt } from "../../core/abort.ts";
import { ModelError } from "../../core/model.ts";
import type { RunSpec } from "../../core/run.ts";
import type { Operation, OperationOf } from "../../core/store.ts";
import type { Spend } from "../../core/usage.ts";
import { notes } from "../../core/wording.ts";
import { held } from "../../loop/held.ts";
import { spareIn, trimUnread } from "../../loop/pointers.ts";
import { type Prices, pricesOf } from "../../loop/pricing.ts";
import type { Bill, Meter, Prompt, Reservation } from "../../loop/prompt.ts";
import type { Route } from "../../loop/route.ts";
import type { Run } from "../../loop/run.ts";
import { estimateTokens, uncountedIn } from "../../loop/size.ts";
import { mostTokensIn, mostTokensInResult } from "../../loop/token-bound.ts";
import { accountId } from "../../store/accounts.ts";
import { type BudgetRow, mostWrittenIn, reserve, settleReservation } from "../../store/budgets.ts";
import { topics } from "../../store/sql.ts";
import type { Wait } from "../base/waits.ts";
import { type Ask, answerTokens, type Decision, decide, holdFor, isScarce, spendOn } from "./policy.ts";

/** The cap on a call's output when nobody has set one: as much as nearly any model can write. */
const usualCap = 128_000;
/** More than this is not reserved on top of a cap, or one long thought would shut out every small budget. */
const mostBeyondCap = 16_384;
/** A worker that cannot afford this much of each result pauses. A budget's supervisor answers whatever is left. */
const leastWorthReading = 2000;

const free: Prices = { input: 0, output: 0, cachedInput: 0, cacheWrite: 0, request: 0 };

type Granted = Decision & { verdict: "granted" };

/** What a meter needs of its run, besides what the loop does. */
export interface MeteredRun extends Run {
  readonly id: string;
  readonly host: string;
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

/** Holds one run's model calls to every budget above it, and to its account's ceiling. */
export class BudgetMeter implements Meter {
  readonly #run: MeteredRun;
  /** The step whose results were cut to fit. */
  #trimmedStep: number | undefined;

  constructor(run: MeteredRun) {
    this.#run = run;
  }

  async reserve(route: Route, prompt: Prompt, outgrown: number): Promise<Reservation | undefined> {
    const run = this.#run;
    const ask = this.#askFor(route, prompt, outgrown);
    const decision = await this.#decide(ask);
    if (decision.verdict === "granted") return this.#reservation(route, prompt, ask, decision);
    if (decision.verdict === "spent") throw Halt.for("budget");
    if (decision.verdict === "unpriced") {
      const advice = "Give its inputPrice and outputPrice in the host's modelInfo.";
      throw new ModelError("fatal", `The account's maxCostUsd needs a price for ${route.model.name}. ${advice}`);
    }
    if (decision.verdict === "trim") {
      this.#trimmedStep = run.state.replies;
      const bytesPerToken = spareIn(run.state, this.#leastKept, Buffer.byteLength) / ask.spare;
      await trimUnread(run, decision.tokens * bytesPerToken, this.#leastKept);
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

  async #decide(ask: Ask): Promise<Decision> {
    const run = this.#run;
    const { budgets } = run.spec;
    const account = run.spec.account === undefined ? undefined : accountId(run.host, run.spec.account);
    const askStore = (): Promise<Decision> =>
      run.write(
        reserve<Decision>,
        run.id,
        budgets,
        (states) => decide(ask, states),
        (budget) => isScarce(budget, ask),
        account ? { id: account, now: run.clock.now() } : undefined,
      );
    const first = await askStore();
    if (first.verdict !== "wait") return first;

    // The outermost budget hears of every call that settles below it.
    const topic = topics.budget(account ?? (budgets[0] as string));
    // A budget's owner may use what is held back, so it waits behind nobody in its own tree.
    const line = first.on.isAccount ? account : budgets.includes(run.id) ? undefined : budgets.at(-1);
    const check = (): Promise<Decision | undefined> =>
      askStore().then((next) => (next.verdict === "wait" ? undefined : next));
    return held(run, "budget", run.until({ topic, line, check }));
  }

  #askFor(route: Route, prompt: Prompt, outgrown: number): Ask & { ceiling: number } {
    const { id, spec, state, concluding, slots, clock } = this.#run;
    const { info, model } = route;
    const input = mostTokensIn(prompt, route);
    const { counted } = uncountedIn(prompt, model);
    const roughly = estimateTokens(prompt, model);
    // The bound is about twice the true count of prose, so for long prose it gives the closer estimate.
    const estimate = Math.min(roughly, Math.ceil(counted + (input - counted) / 2));
    const windowLeft = Math.max(answerTokens, (info.contextWindow ?? Infinity) - roughly);
    const chosen = spec.maxOutputTokens ?? info.maxOutputTokens;
    const ceiling = spec.maxOutputTokens ?? Math.min(chosen ?? Infinity, windowLeft);
    // Some providers count a request's cap against the tokens of a minute.
    const usual = Math.max(outgrown * 4, Math.min(usualCap, Math.ceil((info.tokensPerMinute ?? Infinity) / 4)));
    const prices = pricesOf(route, input, { at: clock.now(), settings: spec.call });
    return {
      runId: prompt.kind === "summary" ? undefined : id,
      input,
      estimate,
      spare:
        prompt.kind === "conversation" ? spareIn(state, this.#leastKept, (text) => mostTokensInResult(text, route)) : 0,
      trimmed: this.#trimmedStep === state.replies,
      output: Math.min(ceiling, chosen ?? usual),
      beyondCap: route.beyondCap,
      ceiling,
      outgrown,
      isFinal: concluding || state.hurried || prompt.tools.length === 0,
      slots,
      prices: prices ?? free,
      hasPrice: prices !== undefined,
    };
  }

  #reservation(route: Route, prompt: Prompt, ask: Ask & { ceiling: number }, granted: Granted): Reservation {
    const run = this.#run;
    const { cap, charge, forbidTools } = granted;
    return {
      maxOutputTokens: cap,
      squeezed: cap !== undefined && cap < ask.ceiling,
      forbidTools,
      settle: (bill, message) => {
        const { usage } = bill;
        if (usage.input > ask.input)
          route.countsBytes ||= usage.input <= mostTokensIn(prompt, route, Buffer.byteLength);
        if (route.beyondCap > 0 || usage.output > (cap ?? Infinity))
          route.beyondCap = Math.max(route.beyondCap, Math.min(mostBeyondCap, usage.output));

        const used = spendOf(bill, ask, granted);
        const change = {
          requests: used.requests - 1,
          tokens: used.tokens - charge.tokens,
          cost: used.cost - charge.cost,
        };
        const workers = (message?.toolCalls.length ?? 0) + (run.spawned?.size ?? 0);
        const hold = (budget: BudgetRow): Spend => holdFor(budget, ask, usage.total || ask.input, workers);
        run.attach(() => settleReservation(run.id, change, hold, usage));
      },
    };
  }
}

/** With no count from the provider, the most that it can have billed. */
function spendOf({ usage, uncounted }: Bill, { input, prices }: Ask, { output }: Granted): Spend {
  if (!uncounted) return { requests: usage.requests, tokens: usage.total, cost: usage.costUsd ?? 0 };
  const { writtenBytes, unfinishedMs } = uncounted;
  const written = unfinishedMs === undefined ? writtenBytes : mostWrittenIn(unfinishedMs, writtenBytes);
  return spendOn(input, Math.min(output.tokens, written), prices);
}

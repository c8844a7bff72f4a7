import type { RateAsk, Traffic } from "../../loop/prompt.ts";
import { claimPrefixes, prefixTopic, releasePrefixes, reviseTraffic } from "../../store/traffic.ts";
import type { MeteredRun } from "./meter.ts";
import { book, correct, type RateLog } from "./rate-limits.ts";

/** A first request that has not begun its response by then holds up the others no longer. */
const longestLeadMs = 10_000;

/** One run's part in what all the store's nodes agree on. */
export class StoredTraffic implements Traffic {
  readonly #run: Pick<MeteredRun, "clock" | "write" | "until">;

  constructor(run: Pick<MeteredRun, "clock" | "write" | "until">) {
    this.#run = run;
  }

  book(id: string, ask: RateAsk): Promise<number | undefined> {
    const now = this.#run.clock.now();
    return this.#run.write(reviseTraffic<RateLog, number | undefined>, id, now, (log) => book(log, ask, now));
  }

  correct(id: string, changes: Parameters<Traffic["correct"]>[1]): Promise<void> {
    const now = this.#run.clock.now();
    return this.#run.write(reviseTraffic<RateLog, void>, id, now, (log) => correct(log, changes, now));
  }

  claim(tenant: string, prefixes: readonly string[]): Promise<string[]> {
    const run = this.#run;
    return run.until({
      topic: prefixTopic(tenant),
      timeoutMs: longestLeadMs,
      check: async (late) => {
        const now = run.clock.now();
        return late ? [] : run.write(claimPrefixes, tenant, prefixes, now, now + longestLeadMs);
      },
    });
  }

  release(tenant: string, prefixes: readonly string[], warmUntil: number): Promise<void> {
    return this.#run.write(releasePrefixes, tenant, prefixes, warmUntil);
  }
}

import type { ModelError, ModelFault } from "../core/model.ts";
import type { Route } from "./route.ts";

/** A provider that asks for a longer wait is out of service, as far as a running job goes. */
export const longestWaitMs = 600_000;
/** Where another model could answer, no longer wait is worth it. */
export const longestWaitWithFallbackMs = 10_000;
const mostAdaptations = 10;
/** A try that is lost after minutes of thinking may be billed, so the time that such tries take is limited too. */
const mostLostMs: Partial<Record<ModelFault, number>> = { stalled: 300_000, broken: 900_000 };

/** The failed tries at one model call, and whether another may follow. */
export class Tries {
  readonly #route: Route;
  readonly #maxRetries: number;
  #lostMs = 0;
  #failures = 0;
  #rateLimits = 0;
  #adaptations = 0;
  #successesSeen: number;

  constructor(route: Route, hasFallback: boolean) {
    this.#route = route;
    this.#maxRetries = hasFallback && route.down ? 0 : route.retry.maxRetries;
    this.#successesSeen = route.gate.successes;
  }

  /** Doubles with each failure, and has jitter. */
  backOffMs(): number {
    return this.#route.retry.baseDelayMs * 2 ** (this.#failures + this.#rateLimits) * (0.5 + Math.random());
  }

  /** Counts a change to the request that the server's complaint called for. */
  mayAdapt(): boolean {
    return this.#adaptations++ < mostAdaptations;
  }

  /** Counts a fault that may pass with time. */
  mayRetry({ fault }: ModelError, durationMs: number): boolean {
    const { gate } = this.#route;
    if (fault in mostLostMs) this.#lostMs += durationMs;
    if (this.#lostMs >= (mostLostMs[fault] ?? Infinity)) return false;
    const limited = fault === "rate-limit";
    if (limited) this.#rateLimits++;
    else this.#failures++;
    // A rate limit that lets others through is a queue, not a failure.
    if (gate.successes > this.#successesSeen) this.#rateLimits = 0;
    this.#successesSeen = gate.successes;
    return this.#failures + this.#rateLimits <= this.#maxRetries || (limited && gate.busy);
  }
}

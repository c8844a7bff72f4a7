import type { ResultEntry } from "../core/entries.ts";
import { fingerprintOf } from "../core/json.ts";
import type { ToolCall } from "../core/messages.ts";
import type { WasteOptions, WasteSignal } from "../core/run.ts";
import { results } from "../core/wording.ts";
import { readJson } from "../schemas/json-text.ts";

export interface FinishedCall {
  call: ToolCall;
  result: ResultEntry;
}

const emptyTexts = new Set([results.nothing, "[]", "{}", "null"]);

function isEmpty({ text, isError }: ResultEntry): boolean {
  return !isError && (emptyTexts.has(text) || text.trim() === "");
}

/** A banked result names its artifact, which is new each time. */
function essenceOf({ text, artifactId }: ResultEntry): string {
  return artifactId ? text.replace(artifactId, "") : text;
}

/** The same for calls that differ only in white space and the order of keys. */
function identityOf({ name, arguments: text }: ToolCall): string {
  return fingerprintOf(name, readJson(text) ?? text);
}

/** Spots a worker that is going in circles. It sees only the journal, so a recovered run is judged alike. */
export class WasteWatch {
  /** Every signal that has tripped. */
  readonly signals = new Set<WasteSignal>();
  /** Tripped for the first time, and not yet told to the worker. */
  warnings: WasteSignal[] = [];
  /** Whether a signal has tripped again after its warning. */
  exhausted = false;
  readonly #limits: Required<WasteOptions>;
  readonly #onlyDuplicatesEnd: boolean;
  /** For each result, the first call that gave it and, once it has come again, how often each call has. */
  readonly #seen = new Map<string, { first: ToolCall; counts?: Map<string, number> }>();
  readonly #streaks = new Map<WasteSignal, number>();

  constructor(options: WasteOptions | undefined, onlyDuplicatesEnd: boolean) {
    this.#limits = {
      duplicateCallLimit: options?.duplicateCallLimit ?? 2,
      emptyResultStreakLimit: options?.emptyResultStreakLimit ?? 3,
      errorStreakLimit: options?.errorStreakLimit ?? 3,
      noNewResultsLimit: options?.noNewResultsLimit ?? 8,
    };
    this.#onlyDuplicatesEnd = onlyDuplicatesEnd;
  }

  observe(step: readonly FinishedCall[]): void {
    const calls = step.filter(({ result }) => !result.bookkeeping);
    if (calls.length === 0) return;
    const limits = this.#limits;
    this.#streak(
      "empty-results",
      limits.emptyResultStreakLimit,
      calls.every(({ result }) => isEmpty(result)),
    );
    this.#streak(
      "error-streak",
      limits.errorStreakLimit,
      calls.every(({ result }) => result.isError),
    );
    this.#streak(
      "no-new-results",
      limits.noNewResultsLimit,
      calls.every(({ result }) => this.#seen.has(essenceOf(result))),
    );
    const mostRepeats = calls.reduce((most, finished) => Math.max(most, this.#count(finished)), 0);
    if (mostRepeats > limits.duplicateCallLimit) this.#trip("duplicate-calls");
  }

  #count({ call, result }: FinishedCall): number {
    const essence = essenceOf(result);
    const givers = this.#seen.get(essence);
    if (!givers) {
      this.#seen.set(essence, { first: call });
      return 1;
    }
    givers.counts ??= new Map([[identityOf(givers.first), 1]]);
    const identity = identityOf(call);
    const count = (givers.counts.get(identity) ?? 0) + 1;
    givers.counts.set(identity, count);
    return count;
  }

  #streak(signal: WasteSignal, limit: number, goesOn: boolean): void {
    const length = goesOn ? (this.#streaks.get(signal) ?? 0) + 1 : 0;
    this.#streaks.set(signal, length % limit);
    if (length === limit) this.#trip(signal);
  }

  #trip(signal: WasteSignal): void {
    if (!this.signals.has(signal)) this.warnings.push(signal);
    else if (signal === "duplicate-calls" || !this.#onlyDuplicatesEnd) this.exhausted = true;
    this.signals.add(signal);
  }
}

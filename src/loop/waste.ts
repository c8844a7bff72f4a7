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

interface Repeats {
  count: number;
  /** The number of changes when the call was last made. */
  changes: number;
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
  readonly #seen = new Map<string, { first: ToolCall; changes: number; repeats?: Map<string, Repeats> }>();
  /** How many new calls may have changed things. A repeat after one of them is no waste, since its result could differ. */
  #changes = 0;
  /** How many of them each unmarked tool made. Asking one tool something else is no reason to ask it the same again. */
  readonly #unsureChanges = new Map<string, number>();
  #lastTools: string[] = [];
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
    const seenBefore = calls.every(({ result }) => this.#seen.has(essenceOf(result)));
    let mostRepeats = 0;
    let progressed = false;
    for (const finished of calls) {
      const before = this.#changes;
      mostRepeats = Math.max(mostRepeats, this.#count(finished));
      const isSure = finished.result.changed?.surely || this.#lastTools.some((name) => name !== finished.call.name);
      progressed ||= this.#changes > before && isSure;
    }
    this.#lastTools = calls.map(({ call }) => call.name);
    const empty = calls.every(({ result }) => isEmpty(result));
    const failed = calls.every(({ result }) => result.isError);
    this.#streak("empty-results", limits.emptyResultStreakLimit, empty && !progressed);
    this.#streak("error-streak", limits.errorStreakLimit, failed);
    this.#streak("no-new-results", limits.noNewResultsLimit, seenBefore && !progressed);
    if (mostRepeats > limits.duplicateCallLimit) this.#trip("duplicate-calls");
  }

  /** How often in a row this call has given this result, with no change in between. */
  #count({ call, result }: FinishedCall): number {
    const essence = essenceOf(result);
    const givers = this.#seen.get(essence);
    if (!givers) {
      this.#noteNew(call, result);
      this.#seen.set(essence, { first: call, changes: this.#changesFor(call) });
      return 1;
    }
    givers.repeats ??= new Map([[identityOf(givers.first), { count: 1, changes: givers.changes }]]);
    const identity = identityOf(call);
    const last = givers.repeats.get(identity);
    if (!last) this.#noteNew(call, result);
    const changes = this.#changesFor(call);
    const count = last?.changes === changes ? last.count + 1 : 1;
    givers.repeats.set(identity, { count, changes });
    return count;
  }

  #noteNew({ name }: ToolCall, { changed }: ResultEntry): void {
    if (changed) this.#changes++;
    if (changed?.surely === false) this.#unsureChanges.set(name, (this.#unsureChanges.get(name) ?? 0) + 1);
  }

  #changesFor({ name }: ToolCall): number {
    return this.#changes - (this.#unsureChanges.get(name) ?? 0);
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

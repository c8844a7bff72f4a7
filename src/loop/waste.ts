import type { ResultEntry } from "../core/entries.ts";
import { fingerprintOf } from "../core/json.ts";
import type { ToolCall } from "../core/messages.ts";
import type { RunSpec, WasteOptions, WasteSignal } from "../core/run.ts";
import { results } from "../core/wording.ts";
import { readJson } from "../schemas/json-text.ts";

export interface FinishedCall {
  call: ToolCall;
  result: ResultEntry;
}

/** What a search gives that has found nothing. A tool that acts is more likely to say "ok", or nothing at all. */
const nothingFound = new Set(["[]", "{}", "null"]);

function isEmpty({ text, isError }: ResultEntry): boolean {
  return !isError && (nothingFound.has(text) || text === results.nothing || text.trim() === "");
}

/** A banked result names its artifact, which is new each time. */
function essenceOf({ text, artifactId }: ResultEntry): string {
  return artifactId ? text.replace(artifactId, "") : text;
}

/** The same for calls that differ only in white space and the order of keys. */
function identityOf({ name, arguments: text }: ToolCall): string {
  return fingerprintOf(name, readJson(text) ?? text);
}

const defaultLimits: Required<WasteOptions> = {
  duplicateCallLimit: 2,
  emptyResultStreakLimit: 3,
  errorStreakLimit: 3,
  noNewResultsLimit: 8,
};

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
  readonly #options: WasteOptions | undefined;
  readonly #hasLegs: boolean;
  /** For each result, the first call that gave it and, once it has come again, how often each call has. */
  readonly #seen = new Map<string, { first: ToolCall; changes: number; repeats?: Map<string, Repeats> }>();
  /** How many new calls may have changed things. A repeat after one of them is no waste, since its result could differ. */
  #changes = 0;
  /** How many of them each unmarked tool made. Asking one tool something else is no reason to ask it the same again. */
  readonly #unsureChanges = new Map<string, number>();
  #lastTools: string[] = [];
  readonly #streaks = new Map<WasteSignal, number>();

  constructor({ waste, leg }: Pick<RunSpec, "waste" | "leg">) {
    this.#options = waste;
    this.#hasLegs = Boolean(leg);
  }

  observe(step: readonly FinishedCall[]): void {
    const calls = step.filter(({ result }) => !result.bookkeeping);
    if (calls.length === 0) return;
    const seenBefore = calls.every(({ result }) => this.#seen.has(essenceOf(result)));
    let mostRepeats = 0;
    let progressed = false;
    let mayHaveWorked = false;
    for (const finished of calls) {
      const before = this.#changes;
      mostRepeats = Math.max(mostRepeats, this.#count(finished));
      if (this.#changes === before) continue;
      progressed ||= finished.result.changed?.surely || this.#lastTools.some((name) => name !== finished.call.name);
      mayHaveWorked ||= !nothingFound.has(finished.result.text);
    }
    this.#lastTools = calls.map(({ call }) => call.name);
    const empty = calls.every(({ result }) => isEmpty(result));
    const failed = calls.every(({ result }) => result.isError);
    this.#streak("empty-results", "emptyResultStreakLimit", empty && !progressed, mayHaveWorked);
    this.#streak("error-streak", "errorStreakLimit", failed, false);
    this.#streak("no-new-results", "noNewResultsLimit", seenBefore && !progressed, mayHaveWorked);
    if (mostRepeats > this.#limit("duplicateCallLimit")) this.#trip("duplicate-calls", true);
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

  #limit(option: keyof WasteOptions): number {
    return this.#options?.[option] ?? defaultLimits[option];
  }

  #streak(signal: WasteSignal, option: keyof WasteOptions, goesOn: boolean, mayHaveWorked: boolean): void {
    const length = goesOn ? (this.#streaks.get(signal) ?? 0) + 1 : 0;
    this.#streaks.set(signal, length % this.#limit(option));
    if (length !== this.#limit(option)) return;
    // A pause loses nothing. To end what may be real work halfway takes a limit that the user chose.
    const isAskedFor = mayHaveWorked ? this.#options?.[option] : this.#options;
    this.#trip(signal, this.#hasLegs || Boolean(isAskedFor));
  }

  #trip(signal: WasteSignal, mayEnd: boolean): void {
    if (!this.signals.has(signal)) this.warnings.push(signal);
    else if (mayEnd) this.exhausted = true;
    this.signals.add(signal);
  }
}

import { baseIn, type JournalEntry, specIn } from "../../core/entries.ts";
import type { Store } from "../../core/store.ts";
import { RunState } from "../../loop/state.ts";
import { readBases, readJournal } from "../../store/entries.ts";

/** A run's state, with how much of its journal that covers and where in it each result stands. */
export interface Folded {
  state: RunState;
  length: number;
  places: Map<JournalEntry, number>;
}

/** Folds a whole journal. Without `earlier`, the state of its base, it has only the run's own messages. */
export function fold(entries: readonly JournalEntry[], earlier?: RunState): Folded {
  const state = new RunState(specIn(entries));
  if (earlier) state.inherit(earlier, baseIn(entries) ?? {});
  return foldOn({ state, length: 0, places: new Map() }, entries);
}

/** Folds a journal on top of those that it goes on from, which come oldest first. */
export function foldChain(bases: readonly JournalEntry[][], entries: readonly JournalEntry[]): Folded {
  return fold(
    entries,
    bases.reduce<RunState | undefined>((earlier, journal) => fold(journal, earlier).state, undefined),
  );
}

export function foldOn(folded: Folded, entries: readonly JournalEntry[]): Folded {
  for (const entry of entries) {
    folded.state.apply(entry);
    if (entry.type === "result") folded.places.set(entry, folded.length);
    folded.length++;
  }
  return folded;
}

/** Spares a next leg or turn the fold of all those before it, for as long as the memory is not wanted elsewhere. */
export class RecentFolds {
  readonly #store: Store;
  readonly #folds = new Map<string, WeakRef<Folded>>();
  readonly #collected = new FinalizationRegistry(
    (runId: string) => this.#folds.get(runId)?.deref() ?? this.#folds.delete(runId),
  );

  constructor(store: Store) {
    this.#store = store;
  }

  keep(runId: string, folded: Folded): void {
    this.#folds.set(runId, new WeakRef(folded));
    this.#collected.register(folded, runId);
  }

  /** For a run that is about to go on, and so to change it. */
  take(runId: string): Folded | undefined {
    const folded = this.#folds.get(runId)?.deref();
    this.#folds.delete(runId);
    return folded;
  }

  /** A run as the store has it now, with its whole conversation. Undefined if it has been deleted. */
  async load(runId: string): Promise<Folded | undefined> {
    const kept = this.#folds.get(runId)?.deref();
    const length = kept?.length;
    if (length && (await this.#store.read(readJournal, runId, length - 1, 2)).length === 1 && kept.length === length)
      return kept;
    const entries = await this.#store.read(readJournal, runId);
    return entries.length > 0 ? foldChain(await this.#store.read(readBases, entries), entries) : undefined;
  }
}

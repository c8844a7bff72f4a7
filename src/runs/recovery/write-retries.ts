import { LegateError, messageOf } from "../../core/errors.ts";
import { clip } from "../../core/text.ts";
import type { Lease } from "../../store/leases.ts";
import { unownedEpoch } from "../../store/queries.ts";
import { dropSetbacks, findSetbacks, readProgress, recordSetback } from "../../store/write-failures.ts";
import type { Runtime } from "../runtime.ts";

const putOffMs = { first: 1000, longest: 600_000 };
/** Those who wait for a worker sit out fewer failures than this. */
const triesBeforeTelling = 3;
const longestMessage = 2000;

class Setback extends LegateError {
  constructor(runId: string, message: string, cause?: unknown) {
    super("store-error", message, { runId, cause });
  }
}

/** A fleet's workers whose writes fail: when this node may try each again, and which of them their waiters must hear of. */
export class Setbacks {
  readonly #runtime: Runtime;
  /** Each further try may cost a model call, so they grow rarer. */
  readonly #putOff = new Map<string, { tries: number; until: number; progress: number }>();
  /** From any node. `unshared` is where the run lies, until the store has that for the other nodes. */
  readonly #lasting = new Map<string, { error: Setback; unshared?: Lease }>();
  #latest: Promise<unknown> = Promise.resolve();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  get size(): number {
    return this.#lasting.size;
  }

  get(runId: string): { error: unknown } | undefined {
    return this.#lasting.get(runId);
  }

  forget(runId: string): void {
    this.#lasting.delete(runId);
  }

  isPutOff(runId: string): boolean {
    return (this.#putOff.get(runId)?.until ?? 0) > this.#runtime.clock.now();
  }

  /** Puts off the next try, and says whether the run's waiters should hear of this failure. Progress wipes the slate. */
  async count(runId: string, error: unknown): Promise<boolean> {
    const { clock, listeners, live, store } = this.#runtime;
    const stored = await store.read(readProgress, runId).catch(() => 0);
    const now = clock.now();
    // A run that is being tried is kept, or one whose every try is slow would never be reported.
    for (const [id, { until }] of this.#putOff)
      if (until + putOffMs.longest < now && !live.has(id)) this.#putOff.delete(id);
    const last = this.#putOff.get(runId);
    const { tries: earlier, progress } = last && stored <= last.progress ? last : { tries: 0, progress: stored };
    const tries = earlier + 1;
    this.#putOff.set(runId, {
      tries,
      progress,
      until: now + Math.min(putOffMs.first * 2 ** earlier, putOffMs.longest),
    });
    listeners.warn(wordsFor(runId, error), runId);
    // One that it only heard of, from a run that it waits for, has had its tries.
    return tries >= triesBeforeTelling || error instanceof Setback;
  }

  /** Fails the waits for a run for as long as it lies at this epoch: here at once, and elsewhere after a sweep. */
  tell(unshared: Lease, cause: unknown): void {
    const { runId } = unshared;
    const error = cause instanceof Setback ? cause : new Setback(runId, wordsFor(runId, cause), cause);
    this.#lasting.set(runId, { error, unshared });
    this.#runtime.stranded.announce(runId);
  }

  /** Taking a run over is a write too, and its failure reaches no caller by itself. */
  async countIfFails<Taken>(runId: string, taking: Promise<Taken>): Promise<Taken | undefined> {
    try {
      return await taking;
    } catch (error) {
      if (!this.#runtime.fleet || !LegateError.is(error, "store-error")) throw error;
      if (!(await this.count(runId, error))) return undefined;
      const epoch = await this.#runtime.store.read(unownedEpoch, runId).catch(() => 0);
      if (epoch !== undefined) this.tell({ runId, epoch }, error);
      return undefined;
    }
  }

  /** Tells the other nodes what is new here, and learns what holds now. */
  share(): Promise<void> {
    return this.#inTurn(() => this.#share());
  }

  /** For when the cause is said to be mended: these runs are waited for again, and this node may try them at once. */
  async lift(runIds: readonly string[]): Promise<void> {
    if (this.#runtime.fleet && runIds.length > 0) await this.#inTurn(() => this.#lift(runIds));
  }

  /** Or a share that was under way would bring back what has been lifted. */
  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#latest.then(work);
    this.#latest = done.catch(() => {});
    return done;
  }

  async #share(): Promise<void> {
    const { store, host, live, stranded } = this.#runtime;
    await Promise.allSettled(
      [...this.#lasting.values()].map(async (setback) => {
        if (setback.unshared) await store.write(recordSetback, host, setback.unshared, setback.error.message);
        setback.unshared = undefined;
      }),
    );
    const found = await store.read(findSetbacks, host);
    const holding = new Set(found.map(({ runId }) => runId));
    for (const [runId, { unshared }] of this.#lasting) if (!unshared && !holding.has(runId)) this.forget(runId);
    const news = found.filter(({ runId }) => !this.#lasting.has(runId) && !live.has(runId));
    for (const { runId, message } of news) {
      this.#lasting.set(runId, { error: new Setback(runId, message) });
      stranded.announce(runId);
    }
  }

  async #lift(runIds: readonly string[]): Promise<void> {
    await this.#runtime.store.write(dropSetbacks, runIds);
    for (const runId of runIds) {
      this.forget(runId);
      this.#putOff.delete(runId);
    }
  }
}

function wordsFor(runId: string, error: unknown): string {
  return `Run ${runId} will be tried again: ${clip(messageOf(error), longestMessage)}`;
}

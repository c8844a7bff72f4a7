import type { JournalEntry } from "../../core/entries.ts";
import type { EventBody } from "../../core/events.ts";
import type { Store } from "../../core/store.ts";
import type { RunState } from "../../loop/state.ts";
import { append, type Batch, type Settlement, settle } from "../../store/journal.ts";
import type { Control, Lease } from "../../store/leases.ts";
import { FeedWriter } from "./feed-writer.ts";
import type { Folded } from "./folds.ts";

export interface JournalOwner {
  readonly lease: Lease;
  readonly host: string;
  readonly state: RunState;
  /** Each write brings back what others have asked of the run. */
  heed(control: Control): void;
  interrupt(error: unknown): void;
}

/** Writes one run's entries in order, with one write in flight and all that has gathered behind it in the next. */
export class JournalWriter {
  readonly #store: Store;
  readonly #owner: JournalOwner;
  #seq: number;
  /** The latest try at settling. */
  #settling: Promise<boolean> | undefined;
  #entries: JournalEntry[] = [];
  readonly #places: Map<JournalEntry, number>;
  #lastReply: Batch["lastReply"];
  #heard: Control | undefined;
  #usageChanged = false;
  #startedAt: number | undefined;
  #rider: Batch["rider"];
  /** The latest write. Once one has failed, so does every later one: a journal has no gaps. */
  #latest: Promise<unknown> = Promise.resolve();
  #inFlight = 0;
  #commitWaits = false;
  /** Made once the store has said that the run's session has a feed. */
  #feed: FeedWriter | undefined;

  constructor(store: Store, owner: JournalOwner, { length, places }: Omit<Folded, "state">) {
    this.#store = store;
    this.#owner = owner;
    this.#seq = length;
    this.#places = places;
  }

  /** Only true of the store while nothing is unwritten. */
  get folded(): Folded {
    return { state: this.#owner.state, length: this.#seq, places: this.#places };
  }

  /** Whether the try at settling that is under way, or was last made, has stored the outcome. */
  async isSettled(): Promise<boolean> {
    return (await this.#settling?.catch(() => false)) ?? false;
  }

  record(entry: JournalEntry): void {
    this.#owner.state.apply(entry);
    this.#entries.push(entry);
    this.#feed?.addEntry(entry);
    if ("usage" in entry) this.#usageChanged = true;
    if (entry.type === "leg") this.#startedAt = entry.at;
  }

  get isFed(): boolean {
    return this.#feed !== undefined;
  }

  openFeed(): void {
    this.#feed ??= new FeedWriter(() => this.commit(), this.#entries);
  }

  /** Sends an event to the session's feed, unless an entry stands for it. */
  tell(event: EventBody): void {
    this.#feed?.addEvent(event);
  }

  /** Where a result stands in the journal, once it has been sent there. */
  placeOf(result: JournalEntry): number | undefined {
    return this.#places.get(result);
  }

  /** Makes `rider` part of the next commit. */
  attach(rider: Batch["rider"]): void {
    this.#rider = rider;
  }

  /** Its failure also interrupts the run, so it need not be awaited. */
  commit(): Promise<unknown> {
    if ((this.#entries.length === 0 && !this.#rider && this.#feed?.isEmpty !== false) || this.#commitWaits)
      return this.#latest;
    this.#commitWaits = true;
    return this.#send(() => {
      this.#commitWaits = false;
      return this.#store.write(append, this.#takeBatch());
    });
  }

  /** Commits everything with the outcome. False if the run was asked something meanwhile, and must look again. */
  settle(settlement: Settlement): Promise<boolean> {
    this.#settling = this.#settle(settlement);
    return this.#settling;
  }

  async #settle(settlement: Settlement): Promise<boolean> {
    const refused = await this.#send(async () => {
      const control = await this.#store.write(settle, this.#takeBatch(), settlement);
      if (!control) this.#seq++;
      return control;
    });
    if (!refused) this.#owner.state.apply({ type: "outcome", at: settlement.at, outcome: settlement.outcome });
    return !refused;
  }

  #send(write: () => Promise<Control | undefined>): Promise<Control | undefined> {
    const sent = this.#inFlight++ === 0 ? write() : this.#latest.then(write);
    // Registered first, so that the run has heeded the answer before anyone who awaits the write goes on.
    sent.then(this.#onWritten, this.#onFailed);
    this.#latest = sent;
    return sent;
  }

  readonly #onWritten = (control: Control | undefined): void => {
    this.#inFlight--;
    if (!control) return;
    this.#heard = control;
    this.#owner.heed(control);
  };

  readonly #onFailed = (error: unknown): void => this.#owner.interrupt(error);

  #takeBatch(): Batch {
    const { lease, host, state } = this.#owner;
    const entries = this.#entries;
    const seq = this.#seq;
    this.#place(entries);
    const items = this.#feed?.take(entries, seq);
    const batch: Batch = {
      // The store may know of a feed that this run has yet to hear of.
      feed: () => [
        { host, session: state.spec.rootSession, runId: lease.runId },
        items ?? new FeedWriter(() => {}, entries).take(entries, seq),
      ],
      lease,
      heard: this.#heard,
      seq,
      lastReply: this.#lastReply,
      bodies: entries.map((entry) => JSON.stringify(entry)),
      usage: this.#usageChanged ? { ...state.usage } : undefined,
      startedAt: this.#startedAt,
      refused: entries.some((entry) => entry.type === "result" && !!entry.code && entry.code !== "failed"),
      rider: this.#rider,
    };
    this.#entries = [];
    this.#usageChanged = false;
    this.#startedAt = undefined;
    this.#rider = undefined;
    return batch;
  }

  #place(entries: readonly JournalEntry[]): void {
    for (const entry of entries) {
      if (entry.type === "result") this.#places.set(entry, this.#seq);
      else if (entry.type === "reply") this.#lastReply = { seq: this.#seq, text: entry.message.text };
      this.#seq++;
    }
  }
}

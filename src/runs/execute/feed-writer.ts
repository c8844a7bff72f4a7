import type { JournalEntry } from "../../core/entries.ts";
import type { EventBody } from "../../core/events.ts";
import type { FeedItem } from "../../store/feed.ts";

/** The pieces of a reply that come within this time are stored as one. */
const gatherMs = 50;

const fedEntries = new Set<JournalEntry["type"]>(["leg", "reply", "result", "note"]);
const eventsWithNoEntry = new Set<EventBody["type"]>([
  "model-call",
  "text-delta",
  "reasoning-delta",
  "retry",
  "run-joined",
]);

type Pending = { entry: JournalEntry; shown?: number } | { event: EventBody };

/** Keeps one run's events in their order among its entries, until the next commit takes both. */
export class FeedWriter {
  readonly #commit: () => unknown;
  #pending: Pending[] = [];
  /** Whether listeners have been given text of the reply that is being written. */
  #streamed = false;
  #timer: NodeJS.Timeout | undefined;

  /** `unwritten` are the entries that were recorded before the run learnt that it has a feed. */
  constructor(commit: () => unknown, unwritten: readonly JournalEntry[]) {
    this.#commit = commit;
    for (const entry of unwritten) this.addEntry(entry);
  }

  get isEmpty(): boolean {
    return this.#pending.length === 0;
  }

  addEvent(event: EventBody): void {
    if (!eventsWithNoEntry.has(event.type)) return;
    const last = this.#pending.at(-1);
    if (event.type === "text-delta" || event.type === "model-call") this.#streamed = event.type === "text-delta";
    if ("text" in event && last && "event" in last && last.event.type === event.type) last.event.text += event.text;
    else this.#pending.push({ event: { ...event } });
    this.#timer ??= setTimeout(this.#commit, gatherMs).unref();
  }

  addEntry(entry: JournalEntry): void {
    if (!fedEntries.has(entry.type)) return;
    if (entry.type !== "reply" || !this.#streamed) return void this.#pending.push({ entry });
    // The end of the text is in the reply itself, so a quick reply is stored only once.
    const last = this.#pending.at(-1);
    const rest = last && "event" in last && last.event.type === "text-delta" ? last.event.text : "";
    const isEnd = rest !== "" && entry.message.text.endsWith(rest);
    if (isEnd) this.#pending.pop();
    this.#pending.push({ entry, shown: entry.message.text.length - (isEnd ? rest.length : 0) });
    this.#streamed = false;
  }

  /** `entries` are those of the commit, the first of which goes to `seq` in the journal. */
  take(entries: readonly JournalEntry[], seq: number): FeedItem[] {
    const places = new Map(entries.map((entry, index) => [entry, seq + index]));
    clearTimeout(this.#timer);
    this.#timer = undefined;
    return this.#pending
      .splice(0)
      .map((item) =>
        "event" in item ? { body: item.event } : { entry: places.get(item.entry) as number, body: item.shown },
      );
  }
}

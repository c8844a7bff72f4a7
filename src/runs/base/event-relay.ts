import type { LegateEvent } from "../../core/events.ts";
import type { RunSpec } from "../../core/run.ts";
import type { Notice, Store } from "../../core/store.ts";
import { notifyAll, topics } from "../../store/sql.ts";

/** Deltas that come within this time travel together. */
const gatherMs = 20;

/** Carries the events of runs that execute here to the other nodes that listen to their trees. */
export class EventRelay {
  readonly #nodeId: string;
  readonly #store: Store;
  #gathered: Notice[] = [];
  #timer: NodeJS.Timeout | undefined;
  #sent: Promise<unknown> = Promise.resolve();

  constructor(nodeId: string, store: Store) {
    this.#nodeId = nodeId;
    this.#store = store;
  }

  noticesFor({ audience = [], ancestors }: RunSpec, event: LegateEvent): Notice[] {
    const others = audience.filter((node) => node !== this.#nodeId);
    return others.map((node) => [topics.events(node), ancestors.join(), JSON.stringify(event)]);
  }

  send(spec: RunSpec, event: LegateEvent): void {
    if (this.#gathered.push(...this.noticesFor(spec, event)) > 0)
      this.#timer ??= setTimeout(() => this.flush(), gatherMs).unref();
  }

  /** Settles once all that was sent has left. Events that the store cannot take are dropped. */
  flush(): Promise<unknown> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#sent = this.#sent.then(async () => {
      const notices = this.#gathered;
      this.#gathered = [];
      if (notices.length > 0) await this.#store.write(notifyAll, notices).catch(() => {});
    });
    return this.#sent;
  }
}

export function relayedEvent([, ancestors, event]: Notice): { event: LegateEvent; ancestors: string[] } {
  return { event: JSON.parse(event as string), ancestors: (ancestors as string).split(",") };
}

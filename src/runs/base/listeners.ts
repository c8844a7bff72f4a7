import type { EventListener, LegateEvent } from "../../core/events.ts";
import { outsideAnyCall } from "./caller.ts";

/** Those who hear everything that a host does. */
export class Listeners {
  readonly #all = new Set<EventListener>();
  readonly #warned = new Set<string>();

  get size(): number {
    return this.#all.size;
  }

  /** Gives the function that removes it. A listener that is added twice hears each event twice. */
  add(listener: EventListener): () => void {
    const entry: EventListener = (event) => listener(event);
    this.#all.add(entry);
    return () => void this.#all.delete(entry);
  }

  /** Those who listen to the event's own tree hear it first. */
  emit(event: LegateEvent, treeListeners: readonly EventListener[] = []): void {
    outsideAnyCall(() => {
      for (const listener of treeListeners) tell(listener, event);
      for (const listener of this.#all) tell(listener, event);
    });
  }

  /** Tells the process when nobody listens. */
  warn(message: string, runId = ""): void {
    if (this.size === 0) process.emitWarning(message, "LegateWarning");
    else this.emit({ type: "warning", message, runId, parentRunId: undefined, agentId: "host", depth: 0 });
  }

  warnOnce(message: string): void {
    if (!this.#warned.has(message)) this.warn(message);
    this.#warned.add(message);
  }
}

/** A listener's failure is its own. */
function tell(listener: EventListener, event: LegateEvent): void {
  try {
    const returned = listener(event);
    if (returned instanceof Promise) returned.catch(() => {});
  } catch {}
}

import type { EventBody, EventListener, LegateEvent } from "../../core/events.ts";
import type { RunSpec } from "../../core/run.ts";
import { outsideAnyCall } from "./call-frames.ts";

export function eventOf(
  runId: string,
  { ancestors, agentId, rootSession, depth }: RunSpec,
  body: EventBody,
): LegateEvent {
  const parentRunId = ancestors.at(-1);
  // Nearly all events are these, and a spread would cost more than the rest of their way to a listener.
  if (body.type === "text-delta")
    return { runId, parentRunId, agentId, sessionId: rootSession, depth, type: body.type, text: body.text };
  return { runId, parentRunId, agentId, sessionId: rootSession, depth, ...body };
}

export function queuedEvent({ kind, label }: RunSpec, workerId: string | null): EventBody {
  return { type: "run-queued", kind, label, workerId: workerId ?? undefined };
}

/** Those who hear everything that a host does. */
export class Listeners {
  readonly #all = new Set<EventListener>();
  readonly #warned = new Set<string>();
  readonly #warnsProcess: boolean;

  constructor(warnsProcess: boolean) {
    this.#warnsProcess = warnsProcess;
  }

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

  /** The process is told as well, since a listener may be there for other events alone. */
  warn(message: string, runId = ""): void {
    if (this.#warnsProcess) process.emitWarning(message, "LegateWarning");
    this.emit({ type: "warning", message, runId, parentRunId: undefined, agentId: "host", sessionId: "", depth: 0 });
  }

  warnOnce(message: string, runId?: string): void {
    if (!this.#warned.has(message)) this.warn(message, runId);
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

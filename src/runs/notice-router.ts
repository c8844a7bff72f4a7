import type { Notice, StoreListener } from "../core/store.ts";
import { type Control, checkLease, LeaseLost } from "../store/leases.ts";
import { topics } from "../store/sql.ts";
import type { LiveRun } from "./base/caller.ts";
import { relayedEvent } from "./base/event-relay.ts";
import { place } from "./recovery/placement.ts";
import type { RecoveryPorts } from "./recovery/ports.ts";

/** Those who listen to a run that has these ancestors. */
export function listenersBelow({ live }: RecoveryPorts, ancestors: readonly string[]): LiveRun["listeners"] {
  return live.get(ancestors.findLast((runId) => live.has(runId)) ?? "")?.listeners ?? [];
}

/** Hears the store, and passes each notice to the part of this host that it concerns. */
export class NoticeRouter implements StoreListener {
  readonly #ports: RecoveryPorts;
  /** Cancellations that overtook the activation of their run. */
  readonly #early = new Map<string, Control>();

  constructor(ports: RecoveryPorts) {
    this.#ports = ports;
  }

  notice(notice: Notice): void {
    const { id, host, listeners, waits, tasks, closing } = this.#ports.node;
    const [topic, runId, cancel, mail] = notice;
    if (topic === topics.control(id)) this.#control(runId as string, { cancel, mail } as Control);
    else if (topic === topics.work(id) || topic === topics.work(host)) {
      if (!closing) tasks.own(place(this.#ports, runId as string));
    } else if (topic === topics.events(id)) {
      const { event, ancestors } = relayedEvent(notice);
      listeners.emit(event, listenersBelow(this.#ports, ancestors));
    } else waits.wake(topic);
  }

  /** Some notices may have been missed, so all that they could have said is read from the store. */
  gap(): void {
    const { node, live, failures } = this.#ports;
    node.waits.wakeAll();
    failures.returnLeases();
    for (const run of live.values()) node.tasks.own(this.#readControl(run));
  }

  /** Tells a new activation what was asked of its run before it was here. */
  deliverEarly(run: LiveRun): void {
    const control = this.#early.get(run.id);
    this.#early.delete(run.id);
    if (control) run.heed(control);
  }

  /** Whether a topic's news could be the death of another process, which sends no notice. */
  mayNeverCome(topic: string): boolean {
    const { node, live } = this.#ports;
    if (topic.startsWith(topics.budget("")) || topic.startsWith(topics.turns(node.host, ""))) return true;
    const runPrefix = topics.run("");
    // A fleet has a sweep of its own for runs.
    return !node.fleet && topic.startsWith(runPrefix) && !live.has(topic.slice(runPrefix.length));
  }

  #control(runId: string, control: Control): void {
    const run = this.#ports.live.get(runId);
    if (run) run.heed(control);
    else if (control.cancel) this.#early.set(runId, control);
  }

  async #readControl(run: LiveRun): Promise<void> {
    try {
      run.heed(await this.#ports.node.store.read(checkLease, run.lease));
    } catch (error) {
      if (error instanceof LeaseLost && run.phase !== "concluding") run.interrupt(error);
    }
  }
}

import type { Notice } from "../core/store.ts";
import { type Control, checkLease, LeaseLost } from "../store/leases.ts";
import { topics } from "../store/sql.ts";
import type { Activation } from "./execute/activation.ts";
import { place } from "./recovery/placement.ts";
import type { Runtime } from "./runtime.ts";

/** Hears the store, and passes each notice to the part of this host that it concerns. */
export class Notices {
  readonly #runtime: Runtime;
  /** Cancellations that overtook the activation of their run. */
  readonly #early = new Map<string, Control>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  hear(notice: Notice): void {
    const { node, host, relay, waits } = this.#runtime;
    const [topic, runId, cancel, mail] = notice;
    if (topic === topics.control(node)) this.#control(runId as string, { cancel, mail } as Control);
    else if (topic === topics.work(node) || topic === topics.work(host)) this.#work(runId as string);
    else if (topic === topics.events(node)) relay.receive(notice);
    else waits.wake(topic);
  }

  /** Some notices may have been missed, so all that they could have said is read from the store. */
  catchUp(): void {
    const { live, stranded, tasks, waits } = this.#runtime;
    waits.wakeAll();
    stranded.returnLeases();
    for (const run of live.values()) tasks.own(this.#readControl(run));
  }

  /** Tells a new activation what was asked of its run before it was here. */
  deliverEarly(run: Activation): void {
    const control = this.#early.get(run.id);
    this.#early.delete(run.id);
    if (control) run.heed(control);
  }

  /** Whether a topic's news could be the death of another process, which sends no notice. */
  mayNeverCome(topic: string): boolean {
    const { fleet, live } = this.#runtime;
    if (topic.startsWith(topics.budget(""))) return true;
    const runPrefix = topics.run("");
    // A fleet has a sweep of its own for runs.
    return !fleet && topic.startsWith(runPrefix) && !live.has(topic.slice(runPrefix.length));
  }

  #control(runId: string, control: Control): void {
    const run = this.#runtime.live.get(runId);
    if (run) run.heed(control);
    else if (control.cancel) this.#early.set(runId, control);
  }

  #work(runId: string): void {
    const { closing, tasks } = this.#runtime;
    if (!closing) tasks.own(place(this.#runtime, runId));
  }

  async #readControl(run: Activation): Promise<void> {
    try {
      run.heed(await this.#runtime.store.read(checkLease, run.lease));
    } catch (error) {
      if (error instanceof LeaseLost && !run.concluding) run.interrupt(error);
    }
  }
}

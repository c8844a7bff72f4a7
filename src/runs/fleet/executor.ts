import type { Executor, Orphan, Ticket } from "../../core/dispatcher.ts";
import type { RunSpec } from "../../core/run.ts";
import { cancelRun } from "../../store/cancellation.ts";
import { LeaseLost } from "../../store/leases.ts";
import { readSpec } from "../../store/queries.ts";
import { isAlive, topics } from "../../store/sql.ts";
import { awaitCancelled } from "../control/cancel.ts";
import type { ExecutionPorts } from "../execute/ports.ts";
import { place, tryTakeOver } from "../recovery/placement.ts";

/** How long a node leaves a run to others that may have a tool which it lacks. */
const toolGraceMs = 10_000;

/** What a fleet may ask of this node. */
export class FleetExecutor implements Executor {
  readonly #ports: ExecutionPorts;
  /** When each tool was first missed in a run whose own node was gone. */
  readonly #missedSince = new Map<string, number>();

  constructor(ports: ExecutionPorts) {
    this.#ports = ports;
  }

  async canExecute(runId: string): Promise<boolean> {
    const { node, binder, retries } = this.#ports;
    if (retries.isPutOff(runId)) return false;
    const spec = await node.store.read(readSpec, runId);
    const missing = spec && ((await binder.lacks(runId, spec))?.lacks ?? (await this.#toolThatOthersMayHave(spec)));
    if (missing) this.warn(`This node leaves some runs to others, since it lacks ${missing}.`);
    return !missing;
  }

  async adopt(runId: string, ticket: Ticket): Promise<boolean> {
    const { node } = this.#ports;
    return !node.closing && node.tasks.track(tryTakeOver(this.#ports, runId, { ticket }));
  }

  evict(runId: string): void {
    this.#ports.live.get(runId)?.interrupt(new LeaseLost(runId));
  }

  timeOut(runId: string): void {
    const { store, tasks } = this.#ports.node;
    const cancelling = store.write(cancelRun, { runId, reason: "queue-timeout", ifNeverTaken: true });
    tasks.own(cancelling.then((cancelled) => awaitCancelled(this.#ports, cancelled)));
  }

  attend(orphans: Orphan[]): void {
    this.#ports.failures.returnLeases();
    this.#ports.node.tasks.own(Promise.all(this.#sweep(orphans)));
  }

  warn(message: string): void {
    this.#ports.node.listeners.warnOnce(message);
  }

  *#sweep(orphans: Orphan[]): Iterable<Promise<unknown>> {
    const ports = this.#ports;
    const { node, live, failures, handles } = ports;
    const working = node.fleet?.working;
    yield failures.share();
    if (working) yield handles.sweep();
    for (const { runId, kind, cancelled } of orphans) {
      const awaitedHere = node.waits.isWatched(topics.run(runId));
      if (live.has(runId) || failures.get(runId)?.dropped) continue;
      if (cancelled && (working || awaitedHere)) yield tryTakeOver(ports, runId);
      // A turn runs in a process that asks for its result.
      else if (!cancelled && (kind === "worker" || awaitedHere)) yield place(ports, runId, { resumed: true });
      else if (!cancelled && working) yield this.#placeIfSent(runId);
    }
  }

  /** Nobody need ask for the result of a turn of a session's conversation, whose readers only follow its events. */
  async #placeIfSent(runId: string): Promise<void> {
    if ((await this.#ports.node.store.read(readSpec, runId))?.sent) await place(this.#ports, runId);
  }

  /** Nodes may differ, so a tool counts as gone only when the node that admitted the run is, and no other has come for it. */
  async #toolThatOthersMayHave(spec: RunSpec): Promise<string | undefined> {
    const { node, binder } = this.#ports;
    const tool = spec.tools.find((name) => !binder.catalog.get(name));
    if (!tool || spec.node === node.id) return undefined;
    if (await node.store.read(isAlive, spec.node)) this.#missedSince.delete(tool);
    else if (!this.#missedSince.has(tool)) this.#missedSince.set(tool, node.clock.now());
    const missedMs = node.clock.now() - (this.#missedSince.get(tool) ?? Infinity);
    return missedMs >= toolGraceMs ? undefined : `the tool "${tool}"`;
  }
}

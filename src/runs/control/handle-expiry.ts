import { cancelRun } from "../../store/cancellation.ts";
import { expiringHandles } from "../../store/retention.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";
import { awaitCancelled } from "./cancel.ts";

/** A timer may fire a millisecond early by the wall clock. */
const timerSlackMs = 2;

/** Ends a paused run, if the store agrees that its time is up. */
export async function expireHandle(ports: RecoveryPorts, runId: string): Promise<void> {
  const { store, clock } = ports.node;
  await awaitCancelled(
    ports,
    await store.write(cancelRun, { runId, reason: "handle-expired", ifExpiredAt: clock.now() }),
  );
}

/** Ends the paused runs that nobody continues in time. */
export class HandleExpiry {
  readonly #ports: RecoveryPorts;
  readonly #timers = new Map<string, () => void>();

  constructor(ports: RecoveryPorts) {
    this.#ports = ports;
  }

  /** With no time, the run has ended or will wait for ever. */
  set(runId: string, expiresAt: number | null): void {
    const { clock, tasks } = this.#ports.node;
    this.#timers.get(runId)?.();
    this.#timers.delete(runId);
    if (expiresAt === null) return;
    const timeUp = (): void => {
      this.#timers.delete(runId);
      tasks.own(expireHandle(this.#ports, runId));
    };
    this.#timers.set(runId, clock.after(expiresAt - clock.now() + timerSlackMs, timeUp));
  }

  /** Ends the paused runs whose time is up, and sets a timer for those that paused in another process. */
  async sweep(): Promise<void> {
    const { node, live } = this.#ports;
    const handles = await node.store.read(expiringHandles, node.host);
    await Promise.all(
      handles.map(async ({ runId, expiresAt }) => {
        if (expiresAt <= node.clock.now()) await expireHandle(this.#ports, runId);
        else if (!this.#timers.has(runId) && !live.has(runId)) this.set(runId, expiresAt);
      }),
    );
  }

  clear(): void {
    for (const runId of this.#timers.keys()) this.set(runId, null);
  }
}

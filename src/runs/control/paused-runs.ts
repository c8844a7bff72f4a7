import { cancelRun } from "../../store/cancellation.ts";
import { expiringHandles } from "../../store/retention.ts";
import type { Activation, Bindings } from "../execute/activation.ts";
import type { Runtime } from "../runtime.ts";
import { seeThrough } from "./cancel.ts";

/** A timer may fire a millisecond early by the wall clock. */
const timerSlackMs = 2;

/** Runs that may go on later, with the live objects that they will need and the timers that end their handles. */
export class RestingRuns {
  readonly #runtime: Runtime;
  readonly #runs = new Map<string, { bindings: Bindings | undefined; cancelTimer(): void }>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  bindingsOf(runId: string): Bindings | undefined {
    return this.#runs.get(runId)?.bindings;
  }

  /** Keeps what a paused run will need until `expiresAt`. With no such time, forgets a run that has ended. */
  note(run: Activation, expiresAt: number | undefined): void {
    const { fleet, node } = this.#runtime;
    this.#runs.get(run.id)?.cancelTimer();
    this.#runs.delete(run.id);
    if (expiresAt === undefined) return;
    // Even a plain object is the application's own, which tools may write to: the journal's copy would not do.
    const holdsObjects = !fleet && Object.values(run.spec.context).some((value) => typeof value === "object");
    const bindings = run.spec.home === node || holdsObjects ? run.bindings : undefined;
    if (bindings || expiresAt !== Infinity) this.#keep(run.id, expiresAt, bindings);
  }

  /** Ends a paused run, if the store agrees that its time is up. */
  async expire(runId: string): Promise<void> {
    const { store, clock } = this.#runtime;
    const cancelled = await store.write(cancelRun, { runId, reason: "handle-expired", ifExpiredAt: clock.now() });
    await seeThrough(this.#runtime, cancelled);
  }

  /** Ends the paused runs whose time is up, and sets a timer for those that paused in another process. */
  async expireHandles(): Promise<void> {
    const { store, host, clock, live } = this.#runtime;
    const handles = await store.read(expiringHandles, host);
    await Promise.all(
      handles.map(async ({ runId, expiresAt }) => {
        if (expiresAt <= clock.now()) await this.expire(runId);
        else if (!this.#runs.has(runId) && !live.has(runId)) this.#keep(runId, expiresAt);
      }),
    );
  }

  clear(): void {
    for (const { cancelTimer } of this.#runs.values()) cancelTimer();
    this.#runs.clear();
  }

  #keep(runId: string, expiresAt: number, bindings?: Bindings): void {
    const { clock } = this.#runtime;
    const cancelTimer = clock.after(expiresAt - clock.now() + timerSlackMs, () => this.#timeUp(runId));
    this.#runs.set(runId, { bindings, cancelTimer });
  }

  #timeUp(runId: string): void {
    const { live, tasks } = this.#runtime;
    const run = live.get(runId);
    // A run in overtime has been announced as paused. Any other that is here has been continued.
    if (run && !run.overtime) return;
    const forget = (): void => {
      if (!live.has(runId)) this.#runs.delete(runId);
    };
    tasks.own(this.expire(runId).finally(forget));
  }
}

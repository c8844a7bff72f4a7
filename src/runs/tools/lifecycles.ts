import { callKeys } from "../../core/call-key.ts";
import { messageOf } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import type { Changes } from "../../core/lifecycle.ts";
import type { ToolLifecycle } from "../../core/tool.ts";
import type { Caller, LiveRun } from "../base/caller.ts";
import { until } from "../base/until.ts";
import { isInterruption } from "./invoke.ts";
import type { ToolPorts } from "./ports.ts";
import { contextOf } from "./tool-context.ts";

/** What the lifecycles of a run's tools had to say at its end. */
export type EndVerdict = { retry: string } | (Partial<Changes> & { retry?: undefined; error?: string });

/** Calls on the lifecycles of one run's tools. */
export class Lifecycles {
  readonly #ports: ToolPorts;
  readonly #run: LiveRun;
  readonly #all: readonly ToolLifecycle[];

  constructor(ports: ToolPorts, run: LiveRun, all: readonly ToolLifecycle[]) {
    this.#ports = ports;
    this.#run = run;
    this.#all = all;
  }

  instructions(): Promise<(string | undefined)[]> {
    return this.#run.call(callKeys.fresh(), (caller) =>
      Promise.all(this.#all.map((lifecycle) => lifecycle.instructions?.(contextOf(this.#ports, caller)))),
    );
  }

  async beforeGoingOn(): Promise<void> {
    const notices = await this.#run.call(callKeys.fresh(), (caller) =>
      Promise.all(this.#all.map((lifecycle) => lifecycle.beforeGoingOn?.(contextOf(this.#ports, caller)))),
    );
    for (const notice of notices) if (notice) this.#run.note("mend", notice);
  }

  beforeEnd(completed: boolean): Promise<EndVerdict> {
    return this.#run.call(callKeys.fresh(), async (caller) => {
      const changes: Partial<Changes> = {};
      try {
        for (const lifecycle of this.#all) {
          const verdict = await this.#hear(lifecycle, caller, completed);
          if (verdict && "retry" in verdict) return verdict;
          Object.assign(changes, verdict, verdict && { changed: [...(changes.changed ?? []), ...verdict.changed] });
        }
        return changes;
      } catch (error) {
        if (isInterruption(error)) throw error;
        return { ...changes, error: messageOf(error) };
      }
    });
  }

  async release(): Promise<void> {
    await this.#run
      .call(callKeys.fresh(), (caller) =>
        Promise.all(this.#all.map((lifecycle) => lifecycle.release?.(contextOf(this.#ports, caller)))),
      )
      .catch((error) => this.#ports.node.listeners.warn(messageOf(error), this.#run.id));
  }

  async #hear(
    lifecycle: ToolLifecycle,
    caller: Caller,
    completed: boolean,
  ): Promise<{ retry: string } | Changes | undefined> {
    const { signal, state } = this.#run;
    for (;;) {
      const end = { completed: completed && !signal.aborted, retries: state.leg.mends };
      const verdict = await lifecycle.beforeEnd?.(contextOf(this.#ports, caller), end);
      if (!verdict || !("after" in verdict)) return verdict;
      await withoutSlot({ ...caller, passive: false }, verdict.after).catch((error) => {
        if (isInterruption(error)) throw error;
      });
    }
  }
}

function withoutSlot(caller: Caller, work: Promise<unknown>): Promise<true> {
  const topic = newId();
  let done: true | undefined;
  const finish = (): void => {
    done = true;
    caller.node.waits.wake(topic);
  };
  work.then(finish, finish);
  return until(caller, { topic, check: async () => done });
}

import { onAbort } from "../../core/abort.ts";
import { disposedError } from "../../core/errors.ts";
import { windDownMs } from "../../loop/call-tools.ts";
import type { HostNode } from "./node.ts";
import type { Activity } from "./slot-holder.ts";
import type { Wait } from "./waits.ts";

export interface Waiter {
  node: HostNode;
  /** The enclosing tool call, which may be another host's: waiting there frees a slot too. */
  activity?: Activity;
  /** The enclosing run's. */
  signal?: AbortSignal;
  /** Cancels only this call. */
  ownSignal?: AbortSignal;
  /** Whether nothing but handing in a result follows a wait. */
  passive?: boolean;
}

/** The one way to wait: check, sleep until the topic is announced, check again. A sleeping call needs no slot. */
export async function until<Value>(waiter: Waiter, wait: Wait<Value>): Promise<Value> {
  const { node, activity, signal, ownSignal } = waiter;
  let late = wait.timeoutMs === 0;
  let changed = false;
  let endSleep: (() => void) | undefined;
  // Synchronous, so that a parent asks for its slot before the child that woke it lets that slot go.
  const rouse = (): void => {
    changed = true;
    if (endSleep) activity?.wake();
    endSleep?.();
    endSleep = undefined;
  };
  const timeUp = (): void => {
    late = true;
    rouse();
  };
  const undo = [
    wait.line ? node.waits.watchInLine(wait.topic, wait.line, rouse) : node.waits.watch(wait.topic, rouse),
    signal && onAbort(signal, rouse),
    ownSignal && onAbort(ownSignal, rouse),
    wait.timeoutMs ? node.clock.after(wait.timeoutMs, timeUp) : undefined,
  ];
  node.waits.hold();
  try {
    for (;;) {
      signal?.throwIfAborted();
      ownSignal?.throwIfAborted();
      const lastChance = node.waits.over;
      changed = false;
      const value = await wait.check(late);
      if (value !== undefined) return value;
      if (lastChance) throw disposedError();
      if (changed) continue;
      await new Promise<void>((resolve) => {
        endSleep = resolve;
        activity?.sleep(wait.awaited);
      });
    }
  } finally {
    for (const stop of undo) stop?.();
    node.waits.unhold();
    if (activity && !waiter.passive) await activity.resume();
  }
}

/** Waits for the application's code, which may never return. Once a signal has fired, it has a moment to wind down. */
export function unlessCutOff<Value>(waiter: Waiter, work: Promise<Value>): Promise<Value> {
  let unwatch!: () => void;
  const result = new Promise<Value>((resolve, reject) => {
    unwatch = onCutOff(waiter, reject);
    work.then(resolve, reject);
  });
  result.then(unwatch, unwatch);
  return result;
}

/** Calls back when that moment is over. Keeps the process alive until the function that it returns is first called. */
export function onCutOff({ node, signal, ownSignal }: Waiter, callback: (reason: unknown) => void): () => void {
  const stops = [() => node.waits.unhold()];
  node.waits.hold();
  for (const cause of [signal, ownSignal, node.lifetime.signal])
    if (cause) stops.push(onAbort(cause, () => stops.push(node.clock.after(windDownMs, () => callback(cause.reason)))));
  return () => {
    while (stops.length > 0) stops.pop()?.();
  };
}

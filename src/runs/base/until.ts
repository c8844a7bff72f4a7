import { onAbort } from "../../core/abort.ts";
import { windDownMs } from "../../loop/call-tools.ts";
import { disposedError, type HostNode } from "./node.ts";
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
export function unlessCutOff<Value>({ node, signal, ownSignal }: Waiter, work: Promise<Value>): Promise<Value> {
  const stops: (() => void)[] = [];
  node.waits.hold();
  const result = new Promise<Value>((resolve, reject) => {
    for (const cause of [signal, ownSignal, node.lifetime.signal])
      if (cause) stops.push(onAbort(cause, () => stops.push(node.clock.after(windDownMs, () => reject(cause.reason)))));
    work.then(resolve, reject);
  });
  const end = (): void => {
    for (const stop of stops) stop();
    node.waits.unhold();
  };
  result.then(end, end);
  return result;
}

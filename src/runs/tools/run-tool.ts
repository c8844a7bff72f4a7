import { InnerAbort } from "../../core/abort.ts";
import { LegateError } from "../../core/errors.ts";
import type { ToolDefinition } from "../../core/tool.ts";
import { refusals } from "../../core/wording.ts";
import { within } from "../base/call-frames.ts";
import type { Caller } from "../base/caller.ts";
import { onCutOff } from "../base/until.ts";
import { abandonCall } from "../control/cancel.ts";
import { secretsOf } from "./context-secrets.ts";
import type { ToolPorts } from "./ports.ts";
import { contextOf, signalOf } from "./tool-context.ts";

const defaultTimeoutMs = 1_800_000;

/** Runs the application's own code. Whether or not that ever returns, this does. */
export function runTool(ports: ToolPorts, caller: Caller, name: string, tool: ToolDefinition, input: unknown): unknown {
  const { node, run, activity } = caller;
  const outer = signalOf(caller);
  const inner = new InnerAbort(outer);
  caller.toolAbort = inner;
  caller.passive = false;
  caller.givenSecrets = secretsOf(caller);
  const returned = within(caller, () => resultOf(tool.execute(input, contextOf(ports, caller))));
  // What a tool leaves running ends with its run, so in a run the signal stays tied after the call.
  if (!(returned instanceof Promise)) {
    if (!run) inner.untie();
    return returned;
  }

  const { timeoutMs = defaultTimeoutMs } = tool;
  const dueAt = node.clock.now() + timeoutMs;
  return new Promise((resolve, reject) => {
    let hasEnded = false;
    let cancelTimer: (() => void) | undefined;
    let unwatch: (() => void) | undefined;
    const end = (): void => {
      hasEnded = true;
      cancelTimer?.();
      unwatch?.();
      if (!run) inner.untie();
    };
    const fail = (error: unknown): void => {
      end();
      const isDisposed = error === node.lifetime.signal.reason;
      const isCutOff = error !== undefined && (isDisposed ? run : error === outer.reason);
      reject(isCutOff ? new LegateError("failed", refusals.interrupted(name)) : error);
    };
    const timeUp = (): void => {
      // A call that waits for workers or people is not stuck, so its time starts again.
      if (activity?.takeWaited()) {
        cancelTimer = node.clock.after(timeoutMs, timeUp);
        return;
      }
      const error = new LegateError("failed", refusals.timedOut(name, timeoutMs));
      fail(error);
      inner.abort(error);
      if (run) node.tasks.own(abandonCall(ports, caller));
    };
    returned.then((value) => {
      end();
      resolve(value);
    }, fail);
    // An async function that had nothing to wait for has ended by then, and needs no watching.
    void Promise.resolve().then(() => {
      if (hasEnded) return;
      cancelTimer = node.clock.after(Math.max(0, dueAt - node.clock.now()), timeUp);
      unwatch = onCutOff(caller, fail);
    });
  });
}

/** As in the AI SDK, a tool may yield values as it goes, and the last is its result. */
function resultOf(returned: unknown): unknown {
  if (typeof returned !== "object" || returned === null) return returned;
  if ("then" in returned) return Promise.resolve(returned);
  return Symbol.asyncIterator in returned ? lastOf(returned as AsyncIterable<unknown>) : returned;
}

async function lastOf(values: AsyncIterable<unknown>): Promise<unknown> {
  let last: unknown;
  for await (const value of values) last = value;
  return last;
}

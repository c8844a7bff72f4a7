import { InnerAbort } from "../../core/abort.ts";
import { LegateError } from "../../core/errors.ts";
import type { ToolDefinition } from "../../core/tool.ts";
import { refusals } from "../../core/wording.ts";
import { within } from "../base/call-frames.ts";
import type { Caller } from "../base/caller.ts";
import { unlessCutOff } from "../base/until.ts";
import { abandonCall } from "../control/cancel.ts";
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
  const returned = within(caller, () => resultOf(tool.execute(input, contextOf(ports, caller))));
  let cancelTimer: (() => void) | undefined;
  const end = (): void => {
    cancelTimer?.();
    // What a tool leaves running ends with its run, so in a run the signal stays tied after the call.
    if (!run) inner.untie();
  };
  if (!(returned instanceof Promise)) {
    end();
    return returned;
  }

  const { timeoutMs = defaultTimeoutMs } = tool;
  const inTime = new Promise((resolve, reject) => {
    const timeUp = (): void => {
      // A call that waits for workers or people is not stuck, so its time starts again.
      if (activity?.takeWaited()) {
        cancelTimer = node.clock.after(timeoutMs, timeUp);
        return;
      }
      const error = new LegateError("failed", refusals.timedOut(name, timeoutMs));
      reject(error);
      inner.abort(error);
      if (run) node.tasks.own(abandonCall(ports, caller));
    };
    cancelTimer = node.clock.after(timeoutMs, timeUp);
    returned.then(resolve, reject);
  });
  return unlessCutOff(caller, inTime).then(
    (value) => {
      end();
      return value;
    },
    (error) => {
      end();
      const isDisposed = error === node.lifetime.signal.reason;
      const isCutOff = error !== undefined && (isDisposed ? run : error === outer.reason);
      throw isCutOff ? new LegateError("failed", refusals.interrupted(name)) : error;
    },
  );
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

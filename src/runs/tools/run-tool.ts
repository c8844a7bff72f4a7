import { onAbort } from "../../core/abort.ts";
import { LegateError } from "../../core/errors.ts";
import type { ToolDefinition } from "../../core/tool.ts";
import { refusals } from "../../core/wording.ts";
import { windDownMs } from "../../loop/call-tools.ts";
import { within } from "../base/call-frames.ts";
import type { Caller } from "../base/caller.ts";
import { abandonCall } from "../control/cancel.ts";
import type { RecoveryPorts } from "../recovery/ports.ts";
import { contextOf, signalOf } from "./tool-context.ts";

const defaultTimeoutMs = 1_800_000;

/** Runs the application's own code. Whether or not that ever returns, this does. */
export function runTool(
  ports: RecoveryPorts,
  caller: Caller,
  name: string,
  tool: ToolDefinition,
  input: unknown,
): unknown {
  const { node, run, activity } = caller;
  const outer = signalOf(caller);
  const controller = new AbortController();
  caller.toolSignal = controller.signal;
  caller.passive = false;
  // What a tool leaves running ends with its run, so in a run the signal stays tied after the call.
  const untie = onAbort(outer, () => controller.abort(outer.reason));
  const returned = within(caller, () => resultOf(tool.execute(input, contextOf(ports, caller))));
  if (!(returned instanceof Promise)) {
    if (!run) untie();
    return returned;
  }

  const { timeoutMs = defaultTimeoutMs } = tool;
  const stops: (() => void)[] = run ? [] : [untie];
  return new Promise((resolve, reject) => {
    const timeUp = (): void => {
      // A call that waits for workers or people is not stuck, so its time starts again.
      if (activity?.takeWaited()) return void stops.push(node.clock.after(timeoutMs, timeUp));
      const error = new LegateError("failed", refusals.timedOut(name, timeoutMs));
      reject(error);
      controller.abort(error);
      if (run) node.tasks.own(abandonCall(ports, caller));
    };
    const cutOff = (): void => reject(new LegateError("failed", refusals.interrupted(name)));
    stops.push(node.clock.after(timeoutMs, timeUp));
    for (const signal of new Set([outer, node.lifetime.signal]))
      stops.push(onAbort(signal, () => stops.push(node.clock.after(windDownMs, cutOff))));
    if (!run) {
      node.waits.hold();
      stops.push(() => node.waits.unhold());
    }
    returned.then(resolve, reject);
  }).finally(() => {
    for (const stop of stops) stop();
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

import { Halt, sleep } from "../core/abort.ts";
import type { ReplyEntry } from "../core/entries.ts";
import { ModelError } from "../core/model.ts";
import { noUsage } from "../core/usage.ts";
import { attempt } from "./attempt.ts";
import { held } from "./held.ts";
import type { Prompt } from "./prompt.ts";
import { lookUp, type Route } from "./route.ts";
import type { Run } from "./run.ts";
import { longestWaitMs, longestWaitWithFallbackMs, Tries } from "./tries.ts";

/** Gets one reply. One that a budget cut short is asked for again, for as long as the budget can give it more room. */
export async function callModel(run: Run, prompt: Prompt): Promise<ReplyEntry> {
  let reply = await callInOrder(run, prompt, 0);
  while (reply.finishReason === "budget") {
    const { model, usage, startedAt, durationMs } = reply;
    const error = "The reply ran into the output cap that the budget had set.";
    run.record({ type: "fault", model, error, usage, startedAt, durationMs });
    try {
      reply = await callInOrder(run, prompt, reply.cap as number);
    } catch (thrown) {
      if (run.signal.aborted || !(thrown instanceof Halt)) throw thrown;
      return { ...reply, usage: noUsage() };
    }
  }
  return reply;
}

/** Every call starts with the run's first model, and goes on to the next when one fails for good. */
async function callInOrder(run: Run, prompt: Prompt, outgrown: number): Promise<ReplyEntry> {
  const errors: ModelError[] = [];
  for (let next = 0, route: Route | undefined = run.route; route; route = run.fallbacks[next++]) {
    const hasFallback = next < run.fallbacks.length;
    if (hasFallback && route.gate.heldMs > longestWaitWithFallbackMs) continue;
    const result = await callWithRetries(run, route, prompt, outgrown, hasFallback);
    if (!(result instanceof ModelError)) return result;
    errors.push(result);
    if (hasFallback) run.emit({ type: "retry", fault: result.fault, error: result.message, delayMs: 0 });
  }
  const last = errors.at(-1) as ModelError;
  if (errors.length === 1) throw last;
  throw new ModelError(last.fault, errors.map(({ message }) => message).join("\n"), last.retryAfterMs);
}

/** Goes through the budget and as many tries as the model's faults deserve. Gives the fault that ended them. */
async function callWithRetries(
  run: Run,
  route: Route,
  prompt: Prompt,
  outgrown: number,
  hasFallback: boolean,
): Promise<ReplyEntry | ModelError> {
  const lookingUp = lookUp(route);
  if (lookingUp) await lookingUp;
  const tries = new Tries(route, hasFallback);
  for (;;) {
    await run.ready();
    const reservation = run.meter && (await run.meter.reserve(route, prompt, outgrown));
    if (run.meter && !reservation) continue;
    if (outgrown) run.emit({ type: "retry", fault: "adapted", error: "The reply needs more room.", delayMs: 0 });

    const backOffMs = tries.backOffMs();
    const result = await attempt({ run, route, prompt, reservation }, backOffMs);
    if (!result) continue;
    if (!("error" in result)) {
      route.down = false;
      return result;
    }

    // Others may be waiting for what this try had reserved.
    void run.commit();
    const { error, durationMs } = result;
    const { fault, message, retryAfterMs = 0 } = error;
    if (retryAfterMs > longestWaitMs) return new ModelError("quota", message, retryAfterMs);
    if (fault === "fatal" || fault === "quota") return error;
    if (fault === "adapted") {
      if (!tries.mayAdapt()) return error;
    } else if (fault === "overflow") {
      if (!(await prompt.shrink?.())) return error;
    } else if (fault === "crowded") {
      // The gate has narrowed, and a call that ends up alone meets an overflow instead.
      run.emit({ type: "retry", fault, error: message, delayMs: 0 });
    } else {
      if (!tries.mayRetry(error, durationMs) || (hasFallback && retryAfterMs > longestWaitWithFallbackMs)) {
        route.down = true;
        return error;
      }
      const delayMs = Math.round(error.retryAfterMs ?? backOffMs);
      run.emit({ type: "retry", fault, error: message, delayMs });
      // After a rate limit, the gate does the waiting.
      if (fault !== "rate-limit" && delayMs > 0) await held(run, "retry", sleep(run.clock, delayMs, run.signal));
    }
  }
}

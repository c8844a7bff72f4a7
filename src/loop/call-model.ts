import { Halt, sleep } from "../core/abort.ts";
import type { ReplyEntry } from "../core/entries.ts";
import { messageOf } from "../core/errors.ts";
import { limits } from "../core/limits.ts";
import type { AssistantMessage } from "../core/messages.ts";
import { ModelError, type ModelFault, type ModelReply, type ModelRequest } from "../core/model.ts";
import { noUsage, type Usage } from "../core/usage.ts";
import { usageOf } from "./pricing.ts";
import type { Prompt, Reservation } from "./prompt.ts";
import type { Run } from "./run.ts";
import { longestWaitMs, Tries } from "./tries.ts";

/** Gets one reply. One that a budget cut short is asked for again, for as long as the budget can give it more room. */
export async function callModel(run: Run, prompt: Prompt): Promise<ReplyEntry> {
  let reply = await callWithRetries(run, prompt, 0);
  while (reply.finishReason === "budget") {
    const { usage, startedAt, durationMs } = reply;
    const error = "The reply ran into the output cap that the budget had set.";
    run.record({ type: "fault", error, usage, startedAt, durationMs });
    try {
      reply = await callWithRetries(run, prompt, reply.cap as number);
    } catch (thrown) {
      if (run.signal.aborted || !(thrown instanceof Halt)) throw thrown;
      return { ...reply, usage: noUsage() };
    }
  }
  return reply;
}

/** Goes through the budget, the model's gate and as many tries as its faults deserve. */
async function callWithRetries(run: Run, prompt: Prompt, outgrown: number): Promise<ReplyEntry> {
  const tries = new Tries(run.route);
  for (;;) {
    await run.ready();
    const reservation = run.meter && (await run.meter.reserve(prompt, outgrown));
    if (run.meter && !reservation) continue;
    if (outgrown) run.emit({ type: "retry", fault: "adapted", error: "The reply needs more room.", delayMs: 0 });

    const backOffMs = tries.backOffMs();
    const result = await attempt(run, prompt, reservation, backOffMs);
    if (!result) continue;
    if (!(result instanceof ModelError)) return result;

    // Others may be waiting for what this try had reserved.
    void run.commit();
    const { fault, message, retryAfterMs } = result;
    if (fault === "fatal" || fault === "quota" || (retryAfterMs ?? 0) > longestWaitMs) throw result;
    if (fault === "adapted") {
      if (!tries.mayAdapt()) throw result;
    } else if (fault === "overflow") {
      if (!(await prompt.shrink?.())) throw result;
    } else {
      if (!tries.mayRetry(result)) throw result;
      const delayMs = Math.round(retryAfterMs ?? backOffMs);
      run.emit({ type: "retry", fault, error: message, delayMs });
      // After a rate limit, the gate does the waiting.
      if (fault !== "rate-limit" && delayMs > 0) await sleep(run.clock, delayMs, run.signal);
    }
  }
}

/** Makes at most one request. Undefined if a steering message came while it waited, which must go in first. */
async function attempt(
  run: Run,
  prompt: Prompt,
  reservation: Reservation | undefined,
  backOffMs: number,
): Promise<ReplyEntry | ModelError | undefined> {
  const { route, clock, signal } = run;
  let entered = route.gate.tryEnter();
  let startedAt: number | undefined;
  let billed: Usage | undefined = noUsage();
  let message: AssistantMessage | undefined;
  try {
    if (!entered) await route.gate.enter(signal);
    entered = true;
    signal.throwIfAborted();
    if (run.hasMail) return undefined;

    startedAt = clock.now();
    const request = requestFor(run, prompt, reservation);
    const reply = await (run.trace?.chat(request, () => route.model.call(request)) ?? route.model.call(request));
    route.gate.succeeded();
    const entry = toEntry(run, reply, reservation, startedAt);
    billed = reply.usage && entry.usage;
    message = entry.message;
    if (run.heard) run.emit({ type: "model-reply", text: entry.message.text, usage: entry.usage });
    return entry;
  } catch (thrown) {
    if (startedAt === undefined) throw thrown;
    const error = thrown instanceof ModelError ? thrown : new ModelError("fatal", messageOf(thrown));
    const usage = error.fault === "unreachable" ? noUsage() : usageOf(route, undefined);
    billed = signal.aborted || mayBeBilled.has(error.fault) ? undefined : usage;
    run.record({ type: "fault", error: error.message, usage, startedAt, durationMs: clock.now() - startedAt });
    signal.throwIfAborted();
    if (error.fault === "rate-limit" && (error.retryAfterMs ?? 0) <= longestWaitMs) {
      route.gate.throttled(error.retryAfterMs ?? backOffMs);
    }
    return error;
  } finally {
    if (entered) route.gate.leave();
    reservation?.settle(billed, message);
  }
}

const mayBeBilled = new Set<ModelFault>(["broken", "stalled"]);

function requestFor(run: Run, { system, messages, tools }: Prompt, reservation: Reservation | undefined): ModelRequest {
  const { spec } = run.state;
  const streamed = run.heard;
  if (streamed) run.emit({ type: "model-call", model: run.route.model.name });
  return {
    system,
    messages,
    tools,
    forbidTools: reservation?.forbidTools,
    maxOutputTokens: reservation?.maxOutputTokens ?? spec.maxOutputTokens,
    temperature: spec.temperature,
    stallTimeoutMs: spec.stallTimeoutMs,
    stream: spec.streamed,
    signal: run.signal,
    onDelta: streamed
      ? (kind, text) => run.emit({ type: kind === "text" ? "text-delta" : "reasoning-delta", text })
      : undefined,
  };
}

function toEntry(run: Run, reply: ModelReply, reservation: Reservation | undefined, startedAt: number): ReplyEntry {
  const { message, finishReason, usage } = reply;
  const cap = reservation?.squeezed ? reservation.maxOutputTokens : undefined;
  // A reply that stops well short of the cap has met a limit of the model's own.
  const isSqueezed = finishReason === "length" && cap !== undefined && (usage?.output ?? cap) >= cap * 0.9;
  // One call past the limit is kept, to carry the refusal.
  if (message.toolCalls.length > limits.callsPerStep) message.toolCalls.length = limits.callsPerStep + 1;
  return {
    type: "reply",
    // The calls of a reply that the provider filtered are not to be trusted.
    message: finishReason === "content-filter" ? { role: "assistant", text: message.text, toolCalls: [] } : message,
    finishReason: isSqueezed ? "budget" : finishReason,
    cap: isSqueezed ? cap : undefined,
    usage: usageOf(run.route, usage),
    startedAt,
    durationMs: run.clock.now() - startedAt,
  };
}

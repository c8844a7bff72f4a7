import { Halt } from "../core/abort.ts";
import type { ReplyEntry } from "../core/entries.ts";
import { messageOf } from "../core/errors.ts";
import { ModelError, type ModelFault } from "../core/model.ts";
import { noUsage } from "../core/usage.ts";
import type { Pass } from "./gate.ts";
import { held } from "./held.ts";
import { type Booking, correctBooking, isPaced, pace } from "./pace.ts";
import { failedUsage } from "./pricing.ts";
import type { Bill } from "./prompt.ts";
import { type Call, entryOf, isHeard, type Progress, requestFor } from "./request.ts";
import type { Run } from "./run.ts";
import { CacheUse } from "./shared-prefix.ts";
import { estimateTokens } from "./size.ts";
import { longestWaitMs } from "./tries.ts";

export interface Failure {
  error: ModelError;
  durationMs: number;
}

/** What became of a request that was sent. */
interface Sent {
  result: ReplyEntry | Failure;
  bill: Bill;
}

const mayBeBilled = new Set<ModelFault>(["broken", "stalled"]);

/**
 * Makes at most one request, once the cache, the rate limits and the gate let it go. Undefined if a steering message
 * came meanwhile, which must go in first.
 */
export async function attempt(call: Call, backOffMs: number): Promise<ReplyEntry | Failure | undefined> {
  const { run, route, prompt, reservation } = call;
  const { gate, model } = route;
  const cache = model.traits.cache && new CacheUse(run, route, prompt, model.traits.cache);
  let booking: Booking | undefined;
  let pass: Pass | undefined;
  let sent: Sent | undefined;
  try {
    if (cache) await cache.waitForWriter();
    if (isPaced(route)) booking = await pace(run, route, prompt);
    let estimate: number | undefined;
    const tokens = (): number => (estimate ??= estimateTokens(prompt, model));
    pass = gate.tryEnter(tokens) ?? (await held(run, "rate-limit", gate.enter(run.signal, tokens)));
    run.signal.throwIfAborted();
    if (run.hasMail) return undefined;

    sent = await send(call, cache);
    const { result } = sent;
    if (!("error" in result)) {
      gate.succeeded();
      return result;
    }
    run.signal.throwIfAborted();
    const { fault, message, retryAfterMs = backOffMs } = result.error;
    if (fault === "rate-limit" && retryAfterMs <= longestWaitMs) gate.throttled(retryAfterMs);
    if (fault === "crowded" && !gate.crowded(pass)) result.error = new ModelError("overflow", message);
    return result;
  } finally {
    if (pass) gate.leave(pass);
    const bill: Bill = sent?.bill ?? { usage: noUsage() };
    if (cache) await cache.end();
    if (booking && !bill.uncounted) await correctBooking(run, route, booking, bill.usage);
    reservation?.settle(bill, sent && "message" in sent.result ? sent.result.message : undefined);
  }
}

/** A failure is journalled here. A reply is left to the caller, who knows what it is for. */
async function send(call: Call, cache: CacheUse | undefined): Promise<Sent> {
  const { run, route, prompt } = call;
  const { clock, signal } = run;
  const { model } = route;
  const progress: Progress = { shown: "", bytes: 0 };
  const startedAt = clock.now();
  try {
    const request = requestFor(call, progress, cache);
    const reply = await (run.trace?.chat(request, () => model.call(request), model.name) ?? model.call(request));
    cache?.written(startedAt);
    const entry = entryOf(call, reply, startedAt);
    const { message, usage } = entry;
    if (isHeard(call)) announce(run, entry, progress.shown);
    const uncounted = reply.usage ? undefined : { writtenBytes: Buffer.byteLength(JSON.stringify(message)) };
    return { result: entry, bill: { usage, uncounted } };
  } catch (thrown) {
    const error = thrown instanceof ModelError ? thrown : new ModelError("fatal", messageOf(thrown));
    const usage = error.fault === "unreachable" ? noUsage() : failedUsage(route);
    const durationMs = clock.now() - startedAt;
    const ended = { model: model.name, usage, startedAt, durationMs };
    // Any other abort leaves the run to be taken up again, and then the call is made afresh.
    if (signal.reason instanceof Halt && prompt.kind === "conversation" && progress.shown.trim()) {
      const message = { role: "assistant" as const, text: progress.shown, toolCalls: [] };
      run.record({ type: "reply", message, finishReason: "interrupted", ...ended });
    } else run.record({ type: "fault", error: error.message, ...ended });
    const isUnfinished = signal.aborted || mayBeBilled.has(error.fault);
    const uncounted = isUnfinished ? { writtenBytes: progress.bytes, unfinishedMs: durationMs } : undefined;
    return { result: { error, durationMs }, bill: { usage, uncounted } };
  }
}

/** Thinking with no opening tag is known for what it is only at its end, so what was shown of it is taken back. */
function announce(run: Run, { message, usage }: ReplyEntry, shown: string): void {
  const { text } = message;
  const thinking = shown.endsWith(text) ? shown.slice(0, shown.length - text.length).trim() : "";
  if (thinking) {
    run.emit({ type: "retry", fault: "adapted", error: "The reply began with thinking.", delayMs: 0 });
    run.emit({ type: "reasoning-delta", text: thinking.replace(/<\/[\w:]+>$/, "") });
    if (text) run.emit({ type: "text-delta", text });
  }
  run.emit({ type: "model-reply", text, usage });
}

// What the loop hands to a model, and what it makes of the reply.
import type { ReplyEntry } from "../core/entries.ts";
import { limits } from "../core/limits.ts";
import type { ModelReply, ModelRequest, ToolChoice } from "../core/model.ts";
import { usageOf } from "./pricing.ts";
import type { Prompt, Reservation } from "./prompt.ts";
import type { Route } from "./route.ts";
import type { Run } from "./run.ts";
import type { CacheUse } from "./shared-prefix.ts";

/** One try at one model. */
export interface Call {
  run: Run;
  route: Route;
  prompt: Prompt;
  reservation: Reservation | undefined;
}

/** What has come of a reply so far. */
export interface Progress {
  /** The text that listeners were given. */
  shown: string;
  /** Its text and reasoning together. */
  bytes: number;
}

export function isHeard({ run, prompt }: Call): boolean {
  return run.heard && prompt.kind !== "summary";
}

export function requestFor(call: Call, progress: Progress, cache: CacheUse | undefined): ModelRequest {
  const { run, route, prompt, reservation } = call;
  const { spec } = run.state;
  const heard = isHeard(call);
  if (heard) run.emit({ type: "model-call", model: route.model.name });
  const onDelta: ModelRequest["onDelta"] = (kind, text) => {
    if (reservation) progress.bytes += Buffer.byteLength(text);
    if (!heard) return;
    if (kind === "text") progress.shown += text;
    run.emit({ type: kind === "text" ? "text-delta" : "reasoning-delta", text });
  };
  return {
    runId: run.id,
    system: prompt.system,
    messages: prompt.messages,
    tools: prompt.tools,
    reasoning: spec.call?.reasoning,
    providerOptions: spec.call?.providerOptions,
    toolChoice: toolChoiceFor(call),
    forbidTools: reservation?.forbidTools,
    maxOutputTokens: reservation?.maxOutputTokens ?? spec.maxOutputTokens,
    temperature: spec.temperature,
    stallTimeoutMs: spec.stallTimeoutMs,
    stream: spec.streamed,
    signal: run.signal,
    readFile: (id) => run.readFile(id),
    cacheKey: cache?.key,
    onResponseStart: cache?.leads ? () => cache.written(run.clock.now()) : undefined,
    onDelta: heard || reservation ? onDelta : undefined,
  };
}

/** A call is forced only in the first reply, or the run could never end. */
function toolChoiceFor({ run: { state }, prompt }: Call): ToolChoice | undefined {
  const choice = prompt.tools.length > 0 ? state.spec.call?.toolChoice : undefined;
  return choice === "none" || (state.replies === 0 && !state.hurried) ? choice : undefined;
}

export function entryOf({ run, route, reservation }: Call, reply: ModelReply, startedAt: number): ReplyEntry {
  const { message, finishReason, usage } = reply;
  const cap = reservation?.squeezed ? reservation.maxOutputTokens : undefined;
  // A reply that stops well short of the cap has met a limit of the model's own.
  const isSqueezed = finishReason === "length" && cap !== undefined && (usage?.output ?? cap) >= cap * 0.9;
  // One call past the limit is kept, to carry the refusal.
  if (message.toolCalls.length > limits.callsPerStep) message.toolCalls.length = limits.callsPerStep + 1;
  return {
    type: "reply",
    model: route.model.name,
    // The calls of a reply that the provider filtered are not to be trusted.
    message: finishReason === "content-filter" ? { role: "assistant", text: message.text, toolCalls: [] } : message,
    finishReason: isSqueezed ? "budget" : finishReason,
    cap: isSqueezed ? cap : undefined,
    usage: usageOf(route, reply, { at: startedAt, settings: run.state.spec.call }),
    startedAt,
    durationMs: run.clock.now() - startedAt,
  };
}

import type { ToolCall } from "../core/messages.ts";
import type { FinishReason } from "../core/model.ts";
import { boundary } from "../core/text.ts";
import { bytesPerToken, messageBytes } from "./request.ts";
import type { ScriptedAnswer } from "./script.ts";

/** A scripted answer with everything settled, ready for either wire format. */
export interface Answer {
  text: string;
  reasoning: string;
  thoughtSignature: string | undefined;
  /** An id is empty when the script omits it. */
  toolCalls: ToolCall[];
  finishReason: Exclude<FinishReason, "paused" | "unmade-call">;
  usage: { input: number; output: number; cachedInput: number; cacheWrite?: number; costUsd?: number };
  reportsUsage: boolean;
  chunkChars: number;
  chunkDelayMs: number;
  zeroCallIndexes: boolean;
}

export function settleAnswer(reply: ScriptedAnswer, input: number, cap: number, newCallId: () => string): Answer {
  const { text = "", reasoning = "", usage } = reply;
  const toolCalls = (reply.toolCalls ?? []).map((call) => ({
    id: reply.omitCallIds ? "" : (call.id ?? newCallId()),
    name: call.name,
    arguments: call.arguments ?? JSON.stringify(call.input ?? {}),
  }));
  const bytes = messageBytes({ role: "assistant", text, toolCalls, replay: { reasoning } });
  const output = usage?.output ?? Math.ceil(bytes / bytesPerToken);
  const answer: Answer = {
    text,
    reasoning,
    thoughtSignature: reply.thoughtSignature,
    toolCalls,
    finishReason: reply.finishReason ?? "stop",
    usage: {
      ...usage,
      input: usage?.input ?? input,
      output: Math.min(output, cap),
      cachedInput: usage?.cachedInput ?? 0,
    },
    reportsUsage: usage !== null,
    chunkChars: reply.chunkChars ?? 16,
    chunkDelayMs: reply.chunkDelayMs ?? 0,
    zeroCallIndexes: reply.zeroCallIndexes ?? false,
  };
  if (output <= cap) return answer;
  // A scripted token count spreads evenly over the output, so the cap cuts it in proportion.
  return cutOff(answer, usage?.output === undefined ? cap * bytesPerToken : Math.floor((bytes * cap) / output));
}

/** Keeps the first bytes, in the order that a model writes them. */
function cutOff(answer: Answer, bytes: number): Answer {
  let room = bytes;
  const take = (text: string): string => {
    const { read, written } = new TextEncoder().encodeInto(text, new Uint8Array(room));
    room = read < text.length ? 0 : room - written;
    return text.slice(0, read);
  };
  const reasoning = take(answer.reasoning);
  const text = take(answer.text);
  const toolCalls: ToolCall[] = [];
  for (const call of answer.toolCalls) {
    // Empty arguments would read as a whole call that takes none.
    const written = take(call.name) === call.name && take(call.arguments);
    if (written) toolCalls.push({ ...call, arguments: written });
  }
  return { ...answer, reasoning, text, toolCalls, finishReason: "length" };
}

/** Pieces of about `size` characters, none of which splits a character. */
export function* chunksOf(text: string, size: number): Generator<string> {
  for (let start = 0; start < text.length; ) {
    const end = boundary(text, start + size);
    const next = end > start ? end : start + 2;
    yield text.slice(start, next);
    start = next;
  }
}

import type { ToolCall } from "../core/messages.ts";
import { type Answer, chunksOf } from "./answer.ts";

export function completionBody(answer: Answer, model: string): string {
  const { text, reasoning, toolCalls } = answer;
  const message = {
    role: "assistant",
    content: text || (toolCalls.length > 0 ? null : ""),
    reasoning_content: reasoning || undefined,
    tool_calls: toolCalls.length > 0 ? toolCalls.map((call, index) => wireCall(answer, call, index)) : undefined,
  };
  const choice = JSON.stringify({ index: 0, message, finish_reason: finishReason(answer) });
  return `${opening("chat.completion", model)}${choice}]${answer.reportsUsage ? usageField(answer) : ""}}`;
}

/** The events that carry the answer's content, one for each chunk. */
export function* contentEvents(answer: Answer, model: string): Generator<string> {
  const event = deltaWriter(model);
  for (const chunk of chunksOf(answer.reasoning, answer.chunkChars)) yield event({ reasoning_content: chunk });
  for (const chunk of chunksOf(answer.text, answer.chunkChars)) yield event({ content: chunk });
  for (const [position, call] of answer.toolCalls.entries()) {
    const index = answer.zeroCallIndexes ? 0 : position;
    yield event({ tool_calls: [{ index, ...wireCall(answer, { ...call, arguments: "" }, position) }] });
    for (const chunk of chunksOf(call.arguments, answer.chunkChars)) {
      yield event({ tool_calls: [{ index, function: { arguments: chunk } }] });
    }
  }
}

export function firstEvent(model: string, content = ""): string {
  return deltaWriter(model)({ role: "assistant", content });
}

export function lastEvents(answer: Answer, model: string, usageWanted: boolean): string {
  const start = `data: ${opening("chat.completion.chunk", model)}`;
  const finish = `${start}{"index":0,"delta":{},"finish_reason":"${finishReason(answer)}"}]}\n\n`;
  const usage = usageWanted && answer.reportsUsage ? `${start}]${usageField(answer)}}\n\n` : "";
  return `${finish}${usage}data: [DONE]\n\n`;
}

/** The start of a body that is not streamed, broken off inside its text. */
export function brokenBody(model: string, text: string): string {
  const content = JSON.stringify(text).slice(0, -1);
  return `${opening("chat.completion", model)}{"index":0,"message":{"role":"assistant","content":${content}`;
}

/** Serializes the envelope once, because a load run writes millions of chunks. */
function deltaWriter(model: string): (delta: object) => string {
  const start = `data: ${opening("chat.completion.chunk", model)}{"index":0,"delta":`;
  return (delta) => `${start}${JSON.stringify(delta)},"finish_reason":null}]}\n\n`;
}

function opening(object: string, model: string): string {
  const created = Math.floor(Date.now() / 1000);
  return `{"id":"chatcmpl-scripted","object":"${object}","created":${created},"model":${JSON.stringify(model)},"choices":[`;
}

function wireCall({ thoughtSignature }: Answer, call: ToolCall, position: number): object {
  return {
    id: call.id || undefined,
    type: "function",
    function: { name: call.name, arguments: call.arguments },
    extra_content: position === 0 && thoughtSignature ? { google: { thought_signature: thoughtSignature } } : undefined,
  };
}

function finishReason({ finishReason, toolCalls }: Answer): string {
  if (finishReason === "content-filter") return "content_filter";
  return finishReason === "stop" && toolCalls.length > 0 ? "tool_calls" : finishReason;
}

function usageField({ usage: { input, output, cachedInput, cacheWrite, costUsd } }: Answer): string {
  return `,"usage":${JSON.stringify({
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens: cachedInput, cache_write_tokens: cacheWrite },
    cost: costUsd,
  })}`;
}

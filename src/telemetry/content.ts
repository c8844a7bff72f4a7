import type { Attributes } from "@opentelemetry/api";
import { type Message, textIn } from "../core/messages.ts";
import type { ModelReply, ModelRequest } from "../core/model.ts";

/** A message in the form that the GenAI conventions give. */
function conventional(message: Message): { role: string; parts: object[] } {
  const { role } = message;
  const text = textIn(message);
  if (role === "tool") return { role, parts: [{ type: "tool_call_response", id: message.callId, response: text }] };
  const calls = role === "assistant" ? message.toolCalls.map((call) => ({ type: "tool_call", ...call })) : [];
  return { role, parts: [...(text ? [{ type: "text", content: text }] : []), ...calls] };
}

export function requestContent({ system, messages }: ModelRequest): Attributes {
  return {
    "gen_ai.system_instructions": system && JSON.stringify([{ type: "text", content: system }]),
    "gen_ai.input.messages": JSON.stringify(messages.map(conventional)),
  };
}

export function replyContent(reply: ModelReply): Attributes {
  return {
    "gen_ai.output.messages": JSON.stringify([{ ...conventional(reply.message), finish_reason: finishOf(reply) }]),
  };
}

export function finishOf({ message, finishReason }: ModelReply): string {
  return finishReason === "stop" && message.toolCalls.length > 0 ? "tool_call" : finishReason.replace("-", "_");
}

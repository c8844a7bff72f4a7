import type { Attributes } from "@opentelemetry/api";
import { isRecord, textOf } from "../core/json.ts";
import { type FilePart, type Message, textIn } from "../core/messages.ts";
import type { ModelReply, ModelRequest } from "../core/model.ts";

/** A message in the form that the GenAI conventions give. */
function conventional(message: Message): { role: string; parts: object[] } {
  const { role } = message;
  const text = textIn(message);
  const words = text ? [{ type: "text", content: text }] : [];
  if (role === "assistant") {
    return { role, parts: [...words, ...message.toolCalls.map((call) => ({ type: "tool_call", ...call }))] };
  }
  const said = role === "tool" ? [{ type: "tool_call_response", id: message.callId, response: text }] : words;
  return { role, parts: [...said, ...message.content.filter((part) => part.type === "file").map(reference)] };
}

/** A span names a file by its id in the store, and never holds its bytes. */
function reference({ id, mediaType }: FilePart): object {
  const modality = /^(image|audio|video)\//.exec(mediaType)?.[1] ?? "document";
  return { type: "file", modality, mime_type: mediaType, file_id: id };
}

/** A tool's value as text. Host code is given a result's files whole, and their bytes are left out. */
export function toolContent(value: unknown): string {
  const parts = isRecord(value) && value.type === "content" && value.value;
  return textOf(Array.isArray(parts) ? parts.map((part) => ({ ...part, data: undefined })) : value);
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

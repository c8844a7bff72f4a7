import { parseJson } from "../core/json.ts";
import type { ScriptedMessage, ScriptedToolMessage } from "./message.ts";
import type { ScriptedRequest, ScriptedToolResult } from "./script.ts";

/** The fields of an assistant message that its provider wants back. They stand in the message's `replay`. */
export interface ReturnedReasoning {
  reasoning?: string | undefined;
  thoughtSignature?: string | undefined;
}

/** What each wire format has to supply. */
export interface ReceivedRequest
  extends Omit<
    ScriptedRequest,
    "task" | "step" | "tools" | "toolResults" | "lastText" | "files" | "forbidTools" | "signal"
  > {
  tools: readonly { name: string }[] | undefined;
}

export function describeRequest(wire: ReceivedRequest, signal: AbortSignal): ScriptedRequest {
  const { messages } = wire;
  const latest = messages.slice(messages.findLastIndex((message) => message.role === "assistant") + 1);
  return {
    ...wire,
    task: messages.find((message) => message.role === "user")?.text ?? "",
    step: messages.filter((message) => message.role === "assistant").length,
    tools: wire.tools?.map((tool) => tool.name) ?? [],
    toolResults: latest.filter((message) => message.role === "tool").map(describeResult),
    lastText: messages.at(-1)?.text ?? "",
    files: messages.flatMap((message) => (message.role !== "assistant" && message.files) || []),
    forbidTools: wire.toolChoice === "none",
    signal,
  };
}

function describeResult({ toolName, text, isError }: ScriptedToolMessage): ScriptedToolResult {
  return { toolName, text, json: parseJson(text), ...(isError && { isError }) };
}

export const bytesPerToken = 4;
const tokensPerFile = 85;

export function inputTokens({ system, messages, tools }: ReceivedRequest): number {
  let bytes = Buffer.byteLength(system) + (tools ? Buffer.byteLength(JSON.stringify(tools)) : 0);
  for (const message of messages) bytes += messageBytes(message);
  return Math.ceil(bytes / bytesPerToken);
}

export function messageBytes(message: ScriptedMessage): number {
  let bytes = Buffer.byteLength(message.text);
  if (message.role !== "assistant") return bytes + (message.files?.length ?? 0) * tokensPerFile * bytesPerToken;
  for (const call of message.toolCalls) bytes += Buffer.byteLength(call.name) + Buffer.byteLength(call.arguments);
  return bytes + Buffer.byteLength((message.replay as ReturnedReasoning | undefined)?.reasoning ?? "");
}

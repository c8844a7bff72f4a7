import { isRecord, parseJson } from "../core/json.ts";
import type { AssistantMessage } from "../core/messages.ts";
import { clip } from "../core/text.ts";
import type { ReceivedRequest } from "./request.ts";

const toolName = /^[\w-]{1,64}$/;

/** Why a real provider would refuse this request, if one would. */
export function requestFault({ tools, messages }: ReceivedRequest): string | undefined {
  if (tools?.length === 0) return "The tools array is empty. Leave it out instead.";
  const names = new Set<string>();
  for (const { name } of tools ?? []) {
    if (!toolName.test(name)) return invalidName(name);
    if (names.has(name)) return `The tool name "${name}" is declared twice.`;
    names.add(name);
  }
  if (messages.length === 0) return "The conversation has no messages.";

  const unanswered = new Set<string>();
  for (const message of messages) {
    if (message.role === "tool") {
      if (!unanswered.delete(message.callId)) return `The tool result "${message.callId}" answers no open tool call.`;
    } else if (unanswered.size > 0) {
      return `The tool call "${[...unanswered][0]}" has no result before the next ${message.role} message.`;
    } else if (message.role === "assistant") {
      const fault = assistantFault(message, unanswered);
      if (fault) return fault;
    }
  }
  return unanswered.size > 0 ? `The tool call "${[...unanswered][0]}" has no result.` : undefined;
}

function assistantFault({ text, toolCalls }: AssistantMessage, unanswered: Set<string>): string | undefined {
  if (toolCalls.length === 0 && !text.trim()) return "An assistant message is empty.";
  for (const call of toolCalls) {
    if (!toolName.test(call.name)) return invalidName(call.name);
    if (!call.id) return `A call to "${call.name}" has no id.`;
    if (unanswered.has(call.id)) return `The tool call id "${call.id}" appears twice in one message.`;
    if (!isRecord(parseJson(call.arguments))) {
      return `The arguments of the tool call "${call.id}" are not a JSON object.`;
    }
    unanswered.add(call.id);
  }
  return undefined;
}

function invalidName(name: string): string {
  return `The tool name "${clip(name, 100)}" does not match ^[a-zA-Z0-9_-]{1,64}$.`;
}

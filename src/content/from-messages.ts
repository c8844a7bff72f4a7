import { invalid } from "../core/checks.ts";
import { textOf } from "../core/json.ts";
import { type AssistantMessage, type Message, type ToolCall, type ToolMessage, textParts } from "../core/messages.ts";
import type { ModelOutputPart } from "../core/tool.ts";
import type { NewFile } from "./new-file.ts";
import { type Content, distinct, partsFrom, partsFromOutput } from "./parts.ts";
import type { AnyPart, InputMessage } from "./types.ts";

export interface History {
  system: string[];
  messages: Message[];
  files: NewFile[];
}

/**
 * A history from the AI SDK's messages, in which each call is followed by its result. Reasoning and the work of a
 * provider's own tools are left out, since nothing says which model they would mean something to.
 */
export function messagesFrom(given: readonly InputMessage[], owner: string): History {
  const system: string[] = [];
  const messages: Message[] = [];
  const files: NewFile[] = [];
  const keep = (content: Content): Content["parts"] => {
    files.push(...content.files);
    return content.parts;
  };
  /** The latest reply's calls that have no result yet, by id. */
  const open = new Map<string, ToolCall>();
  const hostedIds = new Set<string | undefined>();

  for (const [index, message] of given.entries()) {
    const where = `messages[${index}]`;
    if (message?.role !== "tool") checkAnswered(open, `before ${where}`);
    if (message?.role === "system" && typeof message.content === "string") system.push(message.content);
    else if (message?.role === "user")
      messages.push({ role: "user", content: keep(partsFrom(message.content, owner)) });
    else if (message?.role === "assistant") {
      const parts = partsOf(message.content, where);
      for (const part of parts) if (part.providerExecuted) hostedIds.add(part.toolCallId);
      messages.push(readReply(parts, open, where));
    } else if (message?.role === "tool") {
      for (const part of partsOf(message.content, where)) {
        if (part.type !== "tool-result" || hostedIds.has(part.toolCallId)) continue;
        const call = open.get(part.toolCallId ?? "");
        if (!call) throw invalid(`${where} has a result for "${part.toolCallId}", which no call before it awaits.`);
        open.delete(call.id);
        messages.push(resultOf(call, part, (value) => keep(partsFromOutput(value, owner))));
      }
    } else throw invalid(`${where} must have the role "system" (with a string), "user", "assistant" or "tool".`);
  }
  checkAnswered(open, "in `messages`");
  return { system, messages, files: distinct(files) };
}

function partsOf(content: string | readonly AnyPart[], where: string): readonly AnyPart[] {
  if (typeof content === "string") return textParts(content);
  if (Array.isArray(content) && content.every((part) => typeof part?.type === "string")) return content;
  throw invalid(`${where}.content must be a string or a list of parts.`);
}

function readReply(parts: readonly AnyPart[], open: Map<string, ToolCall>, where: string): AssistantMessage {
  let text = "";
  for (const { type, toolCallId: id, toolName: name, input, providerExecuted, text: said } of parts) {
    if (type === "text") text += said ?? "";
    else if (type === "file") text += "[A file, which is not kept]";
    else if (type === "tool-call" && !providerExecuted) {
      if (!id || !name || open.has(id))
        throw invalid(`${where} has a tool call with no toolName, or no id of its own.`);
      open.set(id, { id, name, arguments: textOf(input ?? {}) });
    }
  }
  return { role: "assistant", text, toolCalls: [...open.values()] };
}

function resultOf(
  call: ToolCall,
  { output }: AnyPart,
  read: (value: readonly ModelOutputPart[]) => ToolMessage["content"],
): ToolMessage {
  if (!output) throw invalid(`The result for "${call.id}" has no \`output\`.`);
  const { type, value, reason = "The call was denied." } = output;
  const isDenied = type === "execution-denied";
  const content =
    type === "content" && Array.isArray(value) ? read(value) : textParts(isDenied ? reason : textOf(value));
  return { role: "tool", callId: call.id, toolName: call.name, content, isError: isDenied || /^error/.test(type) };
}

function checkAnswered(open: Map<string, ToolCall>, where: string): void {
  for (const { id, name } of open.values()) throw invalid(`The call "${id}" of ${name} has no result ${where}.`);
}

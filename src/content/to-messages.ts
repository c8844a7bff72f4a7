import { isRecord } from "../core/json.ts";
import {
  type AssistantMessage,
  fileLabel,
  filesIn,
  type Message,
  type Part,
  type ToolMessage,
  textIn,
} from "../core/messages.ts";
import { readJson } from "../schemas/json-text.ts";
import type { AssistantContent, ModelMessage, ResultContent, ToolResultContent, UserContent } from "./types.ts";

/** Base64 by a file's id. */
type Loaded = ReadonlyMap<string, string>;

/** A history as the AI SDK's messages, with its files. */
export async function toModelMessages(
  messages: readonly Message[],
  readFile: (id: string) => Promise<string>,
): Promise<ModelMessage[]> {
  const loaded = new Map<string, string>();
  for (const { id } of filesIn(messages)) {
    if (!loaded.has(id)) loaded.set(id, await readFile(id));
  }
  return convert(messages, loaded);
}

/** Like `toModelMessages`, with a line that gives each file's id in place of the file. */
export function toModelMessagesWithoutFiles(messages: readonly Message[]): ModelMessage[] {
  return convert(messages, new Map());
}

function convert(messages: readonly Message[], loaded: Loaded): ModelMessage[] {
  const converted: ModelMessage[] = [];
  for (const message of messages) {
    const last = converted.at(-1);
    if (message.role === "assistant") converted.push({ role: "assistant", content: replyContent(message) });
    else if (message.role === "user") converted.push({ role: "user", content: userContent(message.content, loaded) });
    else if (last?.role === "tool") last.content.push(resultContent(message, loaded));
    else converted.push({ role: "tool", content: [resultContent(message, loaded)] });
  }
  return converted;
}

function userContent(parts: readonly Part[], loaded: Loaded): string | UserContent[] {
  const [first] = parts;
  if (parts.length === 1 && first?.type === "text") return first.text;
  return parts.map((part) => {
    const data = part.type === "file" && loaded.get(part.id);
    if (!data) return asText(part);
    return { type: "file", data, mediaType: part.mediaType, ...(part.name && { filename: part.name }) };
  });
}

function replyContent({ text, toolCalls }: AssistantMessage): string | AssistantContent[] {
  if (toolCalls.length === 0) return text;
  const calls = toolCalls.map(({ id, name, arguments: written }): AssistantContent => {
    const input = readJson(written);
    return { type: "tool-call", toolCallId: id, toolName: name, input: isRecord(input) ? input : {} };
  });
  return text ? [{ type: "text", text }, ...calls] : calls;
}

function resultContent(message: ToolMessage, loaded: Loaded): ToolResultContent {
  const { callId: toolCallId, toolName, content, isError } = message;
  const head = { type: "tool-result", toolCallId, toolName } as const;
  if (isError || filesIn([message]).length === 0) {
    return { ...head, output: { type: isError ? "error-text" : "text", value: textIn(message) } };
  }
  const value = content.map((part): ResultContent => {
    const data = part.type === "file" && loaded.get(part.id);
    if (!data) return asText(part);
    return { type: part.mediaType.startsWith("image/") ? "image-data" : "file-data", data, mediaType: part.mediaType };
  });
  return { ...head, output: { type: "content", value } };
}

function asText(part: Part): { type: "text"; text: string } {
  return part.type === "text" ? { type: "text", text: part.text } : fileLabel(part);
}

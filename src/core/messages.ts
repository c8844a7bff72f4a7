import { oneLine } from "./text.ts";

/** A call that a model asks for. */
export interface ToolCall {
  /** Never empty, and unique within its reply. */
  id: string;
  name: string;
  /** The JSON text exactly as the model wrote it, which may be empty, malformed or cut off. */
  arguments: string;
  /** Set if the call reached us damaged. It must not run, and the model is told this in place of a result. */
  problem?: string;
}

/** The words in a message. */
export interface TextPart {
  type: "text";
  text: string;
}

/** Stands for a file, whose bytes are stored once under its id. */
export interface FilePart {
  type: "file";
  id: string;
  mediaType: string;
  name?: string;
  bytes: number;
  /** An image's size in pixels, and a document's in pages, where they could be read. Providers bill by these. */
  width?: number;
  height?: number;
  pages?: number;
}

/** One piece of a message: words, or a file. */
export type Part = TextPart | FilePart;

export interface UserMessage {
  role: "user";
  content: readonly Part[];
}

/** A page or a document that a reply draws on, in the AI SDK's shape. */
export type Source = { type: "source"; id: string } & (
  | { sourceType: "url"; url: string; title?: string }
  | { sourceType: "document"; mediaType: string; title: string; filename?: string }
);

export interface AssistantMessage {
  role: "assistant";
  text: string;
  toolCalls: ToolCall[];
  /** What a provider's own tools, such as web search, found or cited. */
  sources?: Source[];
  /** What the provider must get back unchanged, such as reasoning and signatures. JSON that only its model reads. */
  replay?: unknown;
}

export interface ToolMessage {
  role: "tool";
  callId: string;
  toolName: string;
  content: readonly Part[];
  isError: boolean;
}

/** Messages are never changed once made, so a model may cache their encoding by identity. */
export type Message = UserMessage | AssistantMessage | ToolMessage;

export function textParts(text: string): Part[] {
  return [{ type: "text", text }];
}

export function userMessage(text: string): UserMessage {
  return { role: "user", content: textParts(text) };
}

/** A message's words, without its files. */
export function textIn(message: Message): string {
  if (message.role === "assistant") return message.text;
  let text = "";
  for (const part of message.content) if (part.type === "text") text += text ? `\n${part.text}` : part.text;
  return text;
}

export function filesIn(messages: readonly Message[]): FilePart[] {
  const files: FilePart[] = [];
  for (const message of messages) {
    if (message.role !== "assistant") for (const part of message.content) if (part.type === "file") files.push(part);
  }
  return files;
}

/** The line by which a model knows a file, and can pass it on. */
export function fileLabel({ id, name }: FilePart, note = ""): TextPart {
  return { type: "text", text: `[File ${id}${name ? `: ${oneLine(name, 80)}` : ""}${note}]` };
}

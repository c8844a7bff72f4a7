import type { AssistantMessage, ToolMessage } from "../core/messages.ts";

/** An image or a document in a request. */
export interface ScriptedFile {
  /** The id by which the model can pass it on, if the request gives one. */
  id: string | undefined;
  mediaType: string;
  name: string | undefined;
  data: Buffer;
}

export interface ScriptedContent {
  text: string;
  /** Present only if there are any. */
  files?: ScriptedFile[];
}

export type ScriptedToolMessage = Omit<ToolMessage, "content"> & ScriptedContent;

/** A message as a script reads it, with its words in one piece. */
export type ScriptedMessage = ({ role: "user" } & ScriptedContent) | AssistantMessage | ScriptedToolMessage;

export type ReadPart = string | Omit<ScriptedFile, "id">;

/** Joins a message's text, and gives each file the id from the line before it. */
export function contentOf(parts: readonly ReadPart[]): ScriptedContent {
  const text = parts.filter((part) => typeof part === "string").join("\n");
  const files = parts.flatMap((part, index) =>
    typeof part === "string" ? [] : { id: /^\[File ([^\s:,\]]+)/.exec(String(parts[index - 1]))?.[1], ...part },
  );
  return files.length > 0 ? { text, files } : { text };
}

import type { AssistantMessage, ToolMessage } from "../core/messages.ts";

export type ScriptedToolMessage = Omit<ToolMessage, "content"> & { text: string };

/** A message as a script reads it, with its words in one piece. */
export type ScriptedMessage = { role: "user"; text: string } | AssistantMessage | ScriptedToolMessage;

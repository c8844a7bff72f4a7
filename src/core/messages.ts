export interface ToolCall {
  /** Never empty, and unique within its reply. */
  id: string;
  name: string;
  /** The JSON text exactly as the model wrote it, which may be empty, malformed or cut off. */
  arguments: string;
}

export interface UserMessage {
  role: "user";
  text: string;
}

export interface AssistantMessage {
  role: "assistant";
  text: string;
  toolCalls: ToolCall[];
  /** What the provider must get back unchanged, such as reasoning and signatures. JSON that only its model reads. */
  replay?: unknown;
}

export interface ToolMessage {
  role: "tool";
  callId: string;
  toolName: string;
  text: string;
  isError: boolean;
}

/** Messages are never changed once made, so a model may cache their encoding by identity. */
export type Message = UserMessage | AssistantMessage | ToolMessage;

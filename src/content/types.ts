// The AI SDK's messages, by their shape, so that the values of its releases 6 and 7 both fit with no cast.

/** A file's bytes, their base64, or a `data:` URL. Legate fetches no other URL. */
export type FileData = string | Uint8Array | ArrayBuffer | URL | object;

/** A part of a user's message. A media type that is left out is told from the bytes. */
export type InputPart =
  | { type: "text"; text: string }
  | { type: "image"; image: FileData; mediaType?: string }
  | { type: "file"; data: FileData; mediaType?: string; filename?: string };

/** A message of a history that is given to Legate, such as the AI SDK's `ModelMessage`. */
export type InputMessage =
  | { role: "system"; content: string }
  | { role: "user"; content: string | readonly InputPart[] }
  | { role: "assistant"; content: string | readonly AnyPart[] }
  | { role: "tool"; content: readonly AnyPart[] };

/** Only the fields that Legate reads. Which of them a part has depends on its type. */
export interface AnyPart {
  type: string;
  text?: string;
  toolCallId?: string;
  toolName?: string;
  input?: unknown;
  output?: { type: string; value?: unknown; reason?: string };
  providerExecuted?: boolean;
}

type Text = { type: "text"; text: string };

export type UserContent = Text | { type: "file"; data: string; mediaType: string; filename?: string };
export type ResultContent = Text | { type: "image-data" | "file-data"; data: string; mediaType: string };
export type AssistantContent = Text | { type: "tool-call"; toolCallId: string; toolName: string; input: unknown };

export interface ToolResultContent {
  type: "tool-result";
  toolCallId: string;
  toolName: string;
  output: { type: "text" | "error-text"; value: string } | { type: "content"; value: ResultContent[] };
}

/** A message of a history that Legate gives out. It is a `ModelMessage` of the AI SDK, with files in base64. */
export type ModelMessage =
  | { role: "user"; content: string | UserContent[] }
  | { role: "assistant"; content: string | AssistantContent[] }
  | { role: "tool"; content: ToolResultContent[] };

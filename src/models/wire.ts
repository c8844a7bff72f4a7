import type { AssistantMessage, FilePart, TextPart, ToolMessage } from "../core/messages.ts";
import type { ModelReply, ModelRequest } from "../core/model.ts";

export type LoadedFile = FilePart & { base64: string };
export type SentPart = TextPart | LoadedFile;
export type SentUserMessage = { role: "user"; content: readonly SentPart[] };
export type SentToolMessage = Omit<ToolMessage, "content"> & { content: readonly SentPart[] };
export type SentMessage = SentUserMessage | AssistantMessage | SentToolMessage;

/** A request whose messages hold their files' bytes, and only the replays that may go back. */
export interface WireRequest extends Omit<ModelRequest, "messages"> {
  messages: readonly SentMessage[];
  /** Called only for a reply that comes in pieces. */
  onDelta?: ModelRequest["onDelta"];
}

export interface FileSupport {
  /** The media types that have a form on this wire. */
  types: RegExp;
  /** Whether a tool's result may hold a file. If not, the file follows in a user message. */
  inResults: boolean;
}

/** Turns a request into one API's form, and its response back. */
export interface Wire {
  readonly kind: "chat" | "bridge";
  readonly files: FileSupport;
  call(request: WireRequest): Promise<ModelReply>;
}

import { type Message, textIn } from "../core/messages.ts";
import type { Prompt } from "./prompt.ts";

/** Fewer than prose or code has, so that estimates err on the large side. */
export const bytesPerToken = 3;
/** For what a provider's template adds around a message. */
const messageFraming = 24;

/** The tokens that the provider has counted, and the bytes that it has not seen yet. No token is under a byte. */
export interface PromptSize {
  tokens: number;
  bytes: number;
}

export function sizeOf({ system = "", messages, tools, measured }: Prompt): PromptSize {
  let bytes = measured ? 0 : Buffer.byteLength(system) + Buffer.byteLength(JSON.stringify(tools));
  for (const message of messages.slice(measured?.messages)) bytes += messageFraming + bytesOf(message);
  return { tokens: measured?.tokens ?? 0, bytes };
}

export function estimateTokens({ tokens, bytes }: PromptSize): number {
  return Math.ceil(tokens + bytes / bytesPerToken);
}

function bytesOf(message: Message): number {
  if (message.role === "assistant") return Buffer.byteLength(JSON.stringify(message));
  return Buffer.byteLength(
    message.role === "tool" ? message.callId + message.toolName + textIn(message) : textIn(message),
  );
}

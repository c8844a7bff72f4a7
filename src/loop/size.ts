import { byIdentity } from "../core/by-identity.ts";
import { type FilePart, filesIn, type Message, textIn } from "../core/messages.ts";
import type { Model } from "../core/model.ts";
import type { Prompt } from "./prompt.ts";

/** Fewer than prose or code has, so that estimates err on the large side. */
export const bytesPerToken = 3;
export const usualBytesPerToken = 4;
/** For what a provider's template adds around a message. */
const templateBytes = 24;
/** A model's rule gives the most that a file can count, and a page of a document usually counts far less. */
export const usualShareOfFile = 0.5;

/** The part of a prompt that the model has counted, and what is left. */
export interface Uncounted {
  counted: number;
  /** Whether the system prompt and the tools are among what is left. */
  head: boolean;
  messages: readonly Message[];
  /** The most tokens that the files in those messages count. */
  files: number;
}

/** One model's count says nothing of another's. */
export function uncountedIn({ messages, measured }: Prompt, model: Model): Uncounted {
  const own = (measured?.model ?? model.name) === model.name ? measured : undefined;
  const rest = messages.slice(own?.messages);
  return { counted: own?.tokens ?? 0, head: !own, messages: rest, files: fileTokens(filesIn(rest), model) };
}

export function estimateTokens(prompt: Prompt, model: Model): number {
  const { counted, head, messages, files } = uncountedIn(prompt, model);
  let bytes = head ? Buffer.byteLength(prompt.system ?? "") + bytesOfTools(prompt.tools) : 0;
  for (const message of messages) bytes += framingOf(message) + Buffer.byteLength(wordsOf(message));
  return Math.ceil(counted + files * usualShareOfFile + bytes / bytesPerToken);
}

const bytesOfTools = byIdentity((tools: Prompt["tools"]) => Buffer.byteLength(JSON.stringify(tools)));

/** The text that is sent for a message. */
export function wordsOf(message: Message): string {
  return message.role === "assistant" ? JSON.stringify(message) : textIn(message);
}

/** The bytes that are sent around that text. */
export function framingOf(message: Message): number {
  return templateBytes + (message.role === "tool" ? Buffer.byteLength(` ${message.callId} ${message.toolName}`) : 0);
}

export function fileTokens(files: readonly FilePart[], { traits }: Model): number {
  return files.reduce((sum, file) => sum + traits.fileTokens(file), 0);
}

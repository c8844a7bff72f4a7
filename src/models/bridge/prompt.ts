/// <reference lib="es2024.string" />
import type {
  LanguageModelV3Message,
  LanguageModelV3Prompt,
  LanguageModelV3ToolCallPart,
  LanguageModelV3ToolResultOutput,
  LanguageModelV3ToolResultPart,
} from "@ai-sdk/provider";
import { byIdentity } from "../../core/by-identity.ts";
import { type AssistantMessage, type ToolCall, textIn } from "../../core/messages.ts";
import { quoteLongNumbers } from "../../schemas/json-text.ts";
import { spokenParts } from "../cache-marks.ts";
import { acceptedArguments, acceptedName, blank, portableId } from "../history.ts";
import type { LoadedFile, SentPart, SentToolMessage, SentUserMessage, WireRequest } from "../wire.ts";
import type { Marking } from "./cache.ts";
import type { BridgeReplay } from "./collector.ts";
import type { Package } from "./package.ts";

type ContentOf<Role> = Extract<LanguageModelV3Message, { role: Role }>["content"];

/** A package takes arguments as a value, in which a long number keeps its digits only as a string. */
const argumentsOf = byIdentity((call: ToolCall) => quoteLongNumbers(acceptedArguments(call.arguments)).toWellFormed());

/** Built anew for every call, because a model's middleware is free to change what it is given. */
export function promptFor(
  { system, messages }: WireRequest,
  { api, isV4 }: Package,
  marking?: Marking,
): LanguageModelV3Prompt {
  const prompt: LanguageModelV3Prompt = [];
  if (system?.trim()) prompt.push({ role: "system", content: system.toWellFormed(), ...markOf(marking) });
  const ids = new CallIds();
  for (const message of messages) {
    const last = prompt.at(-1);
    if (message.role === "assistant") prompt.push({ role: "assistant", content: assistantContent(message, ids, api) });
    else if (message.role === "user") prompt.push({ role: "user", content: userContent(message, isV4, marking) });
    else {
      const result = { ...resultPart(message, ids, isV4), ...(marking?.marks.has(message) && markOf(marking)) };
      if (last?.role === "tool") last.content.push(result);
      else prompt.push({ role: "tool", content: [result] });
    }
  }
  return prompt;
}

function markOf(marking: Marking | undefined): { providerOptions: Marking["marker"] } | undefined {
  return marking && { providerOptions: marking.marker };
}

/** Anthropic wants ids that are plain, and unique in the whole conversation. Another model's may be neither. */
class CallIds {
  readonly #latest = new Map<string, string>();
  #count = 0;

  ofCall(id: string): string {
    this.#count++;
    const sent = this.#latest.has(id) || !/^[\w-]{1,64}$/.test(id) ? portableId(`${this.#count} ${id}`) : id;
    this.#latest.set(id, sent);
    return sent;
  }

  ofResult(id: string): string {
    return this.#latest.get(id) ?? id;
  }
}

function userContent(message: SentUserMessage, isV4: boolean, marking: Marking | undefined): ContentOf<"user"> {
  const parts = spokenParts(message.content);
  if (parts.length === 0) parts.push({ type: "text", text: blank });
  return parts.map((part) => {
    const isMarked = marking?.marks.has(part) || (marking?.marks.has(message) && part === parts.at(-1));
    return { ...promptPart(part, isV4), ...(isMarked && markOf(marking)) };
  });
}

function promptPart(part: SentPart, isV4: boolean): ContentOf<"user">[number] {
  if (part.type === "text") return { type: "text", text: part.text.toWellFormed() };
  // Specification v4 says what kind of data a file is given as.
  const data = isV4 ? ({ type: "data", data: part.base64 } as unknown as string) : part.base64;
  return { type: "file", data, mediaType: part.mediaType, filename: filenameOf(part) };
}

/** OpenAI tells a document's type by its name. */
function filenameOf({ id, name, mediaType }: LoadedFile): string | undefined {
  return name?.toWellFormed() ?? (mediaType === "application/pdf" ? `${id}.pdf` : undefined);
}

function resultPart(message: SentToolMessage, ids: CallIds, isV4: boolean): LanguageModelV3ToolResultPart {
  const toolCallId = ids.ofResult(message.callId);
  return { type: "tool-result", toolCallId, toolName: acceptedName(message.toolName), output: outputOf(message, isV4) };
}

function outputOf(message: SentToolMessage, isV4: boolean): LanguageModelV3ToolResultOutput {
  if (message.content.every(({ type }) => type === "text")) {
    return { type: message.isError ? "error-text" : "text", value: textIn(message).toWellFormed() || blank };
  }
  const value = spokenParts(message.content).map((part) => {
    if (part.type === "text" || isV4) return promptPart(part, isV4);
    return { ...promptPart(part, false), type: part.mediaType.startsWith("image/") ? "image-data" : "file-data" };
  });
  return { type: "content", value } as LanguageModelV3ToolResultOutput;
}

/** The parts in the order that the model gave them, then whatever that record does not cover. */
function assistantContent(message: AssistantMessage, ids: CallIds, api: Package["api"]): ContentOf<"assistant"> {
  const replay = message.replay as BridgeReplay | undefined;
  const said = (replay?.preamble ?? "") + message.text;
  const content: ContentOf<"assistant"> = [];
  let textUsed = 0;
  let callsUsed = 0;
  for (const part of replay?.parts ?? []) {
    const options = part.metadata && { providerOptions: part.metadata };
    if (part.type === "reasoning") content.push({ type: "reasoning", text: part.text, ...options });
    else if (part.type === "commentary") content.push({ type: "text", text: part.text, ...options });
    else if (part.type === "hosted") {
      // Google's package would send code that Gemini ran back as a call of ours, with no result.
      if (api !== "gemini" || part.metadata) content.push({ ...structuredClone(part.part), ...options });
    } else if (part.type === "text") {
      const text = said.slice(textUsed, textUsed + part.length).toWellFormed();
      textUsed += part.length;
      if (text.trim() || options) content.push({ type: "text", text, ...options });
    } else {
      const call = message.toolCalls[callsUsed++];
      if (call) content.push({ ...callPart(call, ids), ...options });
    }
  }
  const text = said.slice(textUsed);
  if (text.trim()) content.push({ type: "text", text: text.toWellFormed() });
  for (const call of message.toolCalls.slice(callsUsed)) content.push(callPart(call, ids));
  if (!content.some((part) => (part.type === "text" ? part.text.trim() : part.type !== "reasoning"))) {
    content.push({ type: "text", text: blank });
  }
  return content;
}

function callPart(call: ToolCall, ids: CallIds): LanguageModelV3ToolCallPart {
  const input: unknown = JSON.parse(argumentsOf(call));
  return { type: "tool-call", toolCallId: ids.ofCall(call.id), toolName: acceptedName(call.name), input };
}

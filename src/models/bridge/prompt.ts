/// <reference lib="es2024.string" />
import type { LanguageModelV3Message, LanguageModelV3Prompt, LanguageModelV3ToolCallPart } from "@ai-sdk/provider";
import { type AssistantMessage, type Message, type ToolCall, type ToolMessage, textIn } from "../../core/messages.ts";
import type { ModelRequest } from "../../core/model.ts";
import { acceptedArguments, acceptedName, blank, byIdentity, orBlank, portableId } from "../history.ts";
import type { Replays } from "../replays.ts";
import type { BridgeReplay } from "./collector.ts";

type AssistantContent = Extract<LanguageModelV3Message, { role: "assistant" }>["content"];
type ToolContent = Extract<LanguageModelV3Message, { role: "tool" }>["content"];

const argumentsOf = byIdentity((call: ToolCall) => acceptedArguments(call.arguments).toWellFormed());
const cacheMarker = { anthropic: { cacheControl: { type: "ephemeral" } } };

/** Built anew for every call, because a model's middleware is free to change what it is given. */
export function promptFor(
  replays: Replays<BridgeReplay>,
  { system, messages }: ModelRequest,
  markCache: boolean,
): LanguageModelV3Prompt {
  const prompt: LanguageModelV3Prompt = system?.trim() ? [{ role: "system", content: system.toWellFormed() }] : [];
  const ids = new CallIds();
  for (const message of messages) {
    const last = prompt.at(-1);
    if (message.role === "tool" && last?.role === "tool") last.content.push(resultPart(message, ids));
    else prompt.push(convert(replays, message, ids));
  }
  if (markCache) {
    // The system prompt is shared between workers. The end of the previous request is marked as well as the end of this
    // one, because Anthropic looks back only a short way from each marker for a hit.
    const previousEnd = prompt.findLastIndex(({ role }) => role === "assistant") - 1;
    for (const marked of [prompt[0], prompt[previousEnd], prompt.at(-1)])
      if (marked) marked.providerOptions = cacheMarker;
  }
  return prompt;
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

function convert(replays: Replays<BridgeReplay>, message: Message, ids: CallIds): LanguageModelV3Message {
  switch (message.role) {
    case "user":
      return { role: "user", content: [{ type: "text", text: orBlank(textIn(message)).toWellFormed() }] };
    case "tool":
      return { role: "tool", content: [resultPart(message, ids)] };
    case "assistant":
      return { role: "assistant", content: assistantContent(replays, message, ids) };
  }
}

function resultPart(message: ToolMessage, ids: CallIds): ToolContent[number] {
  const { callId, toolName, isError } = message;
  return {
    type: "tool-result",
    toolCallId: ids.ofResult(callId),
    toolName: acceptedName(toolName),
    output: { type: isError ? "error-text" : "text", value: textIn(message).toWellFormed() || blank },
  };
}

/** The parts in the order that the model gave them, then whatever that record does not cover. */
function assistantContent(replays: Replays<BridgeReplay>, message: AssistantMessage, ids: CallIds): AssistantContent {
  const content: AssistantContent = [];
  let textUsed = 0;
  let callsUsed = 0;
  for (const part of replays.of(message)?.parts ?? []) {
    const options = part.metadata && { providerOptions: part.metadata };
    if (part.type === "reasoning") content.push({ type: "reasoning", text: part.text, ...options });
    else if (part.type === "text") {
      const text = message.text.slice(textUsed, textUsed + part.length).toWellFormed();
      textUsed += part.length;
      if (text.trim() || options) content.push({ type: "text", text, ...options });
    } else {
      const call = message.toolCalls[callsUsed++];
      if (call) content.push({ ...callPart(call, ids), ...options });
    }
  }
  const text = message.text.slice(textUsed);
  if (text.trim()) content.push({ type: "text", text: text.toWellFormed() });
  for (const call of message.toolCalls.slice(callsUsed)) content.push(callPart(call, ids));
  if (message.toolCalls.length === 0 && !message.text.trim()) content.push({ type: "text", text: blank });
  return content;
}

function callPart(call: ToolCall, ids: CallIds): LanguageModelV3ToolCallPart {
  const input: unknown = JSON.parse(argumentsOf(call));
  return { type: "tool-call", toolCallId: ids.ofCall(call.id), toolName: acceptedName(call.name), input };
}

import type { LanguageModelV3CallOptions, LanguageModelV3Message } from "@ai-sdk/provider";
import { contentOf, type ReadPart, type ScriptedMessage } from "./message.ts";
import type { ReceivedRequest, ReturnedReasoning } from "./request.ts";

export function readCallOptions(options: LanguageModelV3CallOptions, model: string, stream: boolean): ReceivedRequest {
  const { prompt, tools, toolChoice = { type: "auto" } } = options;
  const { reasoningEffort, ...providerOptions } = options.providerOptions?.scripted ?? {};
  return {
    model,
    system: prompt.flatMap((message) => (message.role === "system" ? message.content : [])).join("\n\n"),
    messages: prompt.flatMap(readMessage),
    // The AI SDK's providers drop an empty list before it reaches their API.
    tools: tools?.length ? tools : undefined,
    stream,
    maxOutputTokens: options.maxOutputTokens,
    toolChoice: toolChoice.type === "tool" ? toolChoice : toolChoice.type,
    reasoning: reasoningEffort as string | undefined,
    providerOptions,
    body: options,
  };
}

function readMessage(message: LanguageModelV3Message): ScriptedMessage[] {
  switch (message.role) {
    case "system":
      return [];
    case "user":
      return [{ role: "user", ...contentOf(message.content.map(readPart)) }];
    case "tool":
      return message.content
        .filter((part) => part.type === "tool-result")
        .map(({ toolCallId, toolName, output }) => {
          const value = "value" in output ? output.value : (output.reason ?? "");
          const text = typeof value === "string" ? value : JSON.stringify(value);
          const isError = output.type.startsWith("error") || output.type === "execution-denied";
          return { role: "tool", callId: toolCallId, toolName, text, isError };
        });
    case "assistant": {
      const calls = message.content.filter((part) => part.type === "tool-call");
      const toolCalls = calls.map((call) => ({
        id: call.toolCallId,
        name: call.toolName,
        arguments: JSON.stringify(call.input) ?? "",
      }));
      const replay: ReturnedReasoning = {
        reasoning: joined(message.content, "reasoning"),
        thoughtSignature: calls[0]?.providerOptions?.scripted?.thoughtSignature as string | undefined,
      };
      const text = joined(message.content, "text");
      return [{ role: "assistant", text, toolCalls, ...((replay.reasoning || replay.thoughtSignature) && { replay }) }];
    }
  }
}

function readPart(part: Extract<LanguageModelV3Message, { role: "user" }>["content"][number]): ReadPart {
  if (part.type === "text") return part.text;
  const data = part.data instanceof Uint8Array ? Buffer.from(part.data) : Buffer.from(String(part.data), "base64");
  return { mediaType: part.mediaType, name: part.filename, data };
}

function joined(parts: readonly { type: string; text?: string }[], type: "text" | "reasoning"): string {
  return parts.flatMap((part) => (part.type === type ? part.text : [])).join("");
}

import type { LanguageModelV3Prompt } from "@ai-sdk/provider";
import { type ExportedMessage, fileDigest } from "../../core/recording.ts";

/** The messages of a request, spelt as an export spells them. */
export function messagesOf(prompt: LanguageModelV3Prompt): ExportedMessage[] {
  return prompt.flatMap(({ role, content }): ExportedMessage[] => {
    if (role === "system") return [];
    if (role !== "tool")
      return [{ role, text: spell(content.filter(({ type }) => type === "text" || type === "file")) }];
    return content
      .filter((part) => part.type === "tool-result")
      .map(({ toolName, output }) => {
        const text = output.type === "content" ? spell(output.value) : String("value" in output && output.value);
        return { role, toolName, text };
      });
  });
}

function spell(parts: readonly { type: string; text?: string; data?: unknown }[]): string {
  const bytesOf = (data: unknown): Uint8Array => (data instanceof Uint8Array ? data : Buffer.from(`${data}`, "base64"));
  return parts.map(({ text, data }) => text ?? fileDigest(bytesOf(data))).join("\n");
}

import type { LanguageModelV3Prompt } from "@ai-sdk/provider";
import { type ExportedMessage, fileDigest } from "../../core/recording.ts";

/** The messages of a request, spelt as an export spells them. */
export function messagesOf(prompt: LanguageModelV3Prompt): ExportedMessage[] {
  const messages = prompt.flatMap(({ role, content }): ExportedMessage[] => {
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
  return messages.filter(
    (message, index) =>
      messages[index - 1]?.role !== "tool" ||
      message.role !== "user" ||
      !putBack(message.text, messages.slice(0, index)),
  );
}

/** The files of results reach a model object in a message of their own. If this is one, each goes back to its result. */
function putBack(text: string, earlier: ExportedMessage[]): boolean {
  if (!text.startsWith("[File ")) return false;
  const results = earlier.slice(earlier.findLastIndex((message) => message.role !== "tool") + 1);
  for (const file of new Set(text.split(/\n(?=\[File )/))) {
    const [label = ""] = file.split("\n");
    for (const result of results) result.text = result.text.split(label).join(file);
  }
  return true;
}

function spell(parts: readonly { type: string; text?: string; data?: unknown }[]): string {
  const bytesOf = (data: unknown): Uint8Array => (data instanceof Uint8Array ? data : Buffer.from(`${data}`, "base64"));
  return parts.map(({ text, data }) => text ?? fileDigest(bytesOf(data))).join("\n");
}

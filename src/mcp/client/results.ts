import { isDeepStrictEqual } from "node:util";
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { isRecord, textOf } from "../../core/json.ts";
import { readJson } from "../../schemas/json-text.ts";

/** A result as a tool's value: its text, with its structured content where that says more. An error result throws. */
export function toolValueOf({ content = [], structuredContent, isError }: CallToolResult): unknown {
  const texts = content.map(wordsFor).filter(Boolean);
  const text = texts.join("\n");
  let value: unknown = text;
  if (structuredContent != null && text === "") value = structuredContent;
  else if (structuredContent != null && !repeats(structuredContent, content, texts))
    value = `${text}\n${textOf(structuredContent)}`;
  if (isError) throw new Error(textOf(value) || "The server gave no reason.");
  return value;
}

function wordsFor(block: ContentBlock): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link")
    return `[${[block.name, block.uri, block.description].filter(Boolean).join(": ")}]`;
  if (block.type !== "resource") return unshown(block.mimeType, block.data);
  const { resource } = block;
  if ("text" in resource) return `[${resource.uri}]\n${resource.text}`;
  if (resource.mimeType?.startsWith("text/")) return `[${resource.uri}]\n${Buffer.from(resource.blob, "base64")}`;
  return unshown(`${resource.uri}: ${resource.mimeType ?? "binary"}`, resource.blob);
}

/** Tool results are text, and base64 would cost many tokens and tell a model nothing. */
function unshown(what: string, base64: string): string {
  return `[${what}, ${Buffer.byteLength(base64, "base64")} bytes, not shown]`;
}

/** Servers send most data twice, as it is or wrapped in a single field. */
function repeats(structured: unknown, content: ContentBlock[], texts: string[]): boolean {
  const fields = isRecord(structured) ? Object.values(structured) : [];
  const forms = fields.length === 1 ? [fields[0], structured] : [structured];
  const isAmong = (others: unknown[]): boolean =>
    forms.some((form) => others.some((other) => isDeepStrictEqual(form, other)));
  if (isAmong([texts.join("\n"), texts, content])) return true;
  const values = texts.map((text) => readJson(text) ?? text);
  return isAmong([values, ...values]);
}

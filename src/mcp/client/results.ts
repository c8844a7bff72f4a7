import { isDeepStrictEqual } from "node:util";
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { isRecord, textOf } from "../../core/json.ts";
import type { ModelOutput, ModelOutputPart } from "../../core/tool.ts";
import { readJson } from "../../schemas/json-text.ts";

/** The value of a result that holds files, in the form that a model is shown. */
class Content {
  readonly type = "content";
  readonly value: ModelOutputPart[];

  constructor(parts: ModelOutputPart[]) {
    this.value = parts;
  }
}

/** A result as a tool's value: its text and files, with its structured content where that says more. An error throws. */
export function toolValueOf({ content = [], structuredContent, isError }: CallToolResult): unknown {
  const parts = content.map(
    (block): ModelOutputPart => (!isError && fileOf(block)) || { type: "text", text: wordsFor(block) },
  );
  const texts = parts.flatMap(({ text }) => text || []);
  const data =
    structuredContent != null && !repeats(structuredContent, content, texts) ? textOf(structuredContent) : "";
  if (parts.some(({ type }) => type !== "text")) {
    return new Content([...parts, { type: "text", text: data }].filter(({ text }) => text !== ""));
  }
  const value = texts.length === 0 ? (structuredContent ?? "") : [...texts, data].filter(Boolean).join("\n");
  if (isError) throw new Error(textOf(value) || "The server gave no reason.");
  return value;
}

export function modelOutputOf(value: unknown): ModelOutput {
  return value instanceof Content ? value : { type: "text", value: textOf(value) };
}

function fileOf(block: ContentBlock): ModelOutputPart | undefined {
  if (block.type === "image" || block.type === "audio") return filePart(block.data, block.mimeType);
  if (block.type !== "resource" || !("blob" in block.resource)) return undefined;
  const { blob, mimeType = "", uri } = block.resource;
  const isReadable = /^(?:image\/|audio\/|application\/pdf$)/.test(mimeType);
  return isReadable ? { ...filePart(blob, mimeType), filename: uri.split("/").at(-1) } : undefined;
}

function filePart(data: string, mediaType: string): ModelOutputPart {
  return { type: mediaType.startsWith("image/") ? "image-data" : "file-data", data, mediaType };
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

/** No model can read this, and base64 would cost many tokens. */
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

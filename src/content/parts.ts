import { invalid } from "../core/checks.ts";
import { type Part, textParts } from "../core/messages.ts";
import type { ModelOutputPart } from "../core/tool.ts";
import { addressOf, type GivenFile, type NewFile, newFile } from "./new-file.ts";
import { textTypes } from "./text-types.ts";
import type { InputPart } from "./types.ts";

const mostMessageBytes = 256 * 2 ** 20;

export interface Content {
  parts: Part[];
  /** The files that `parts` stand for, each once. */
  files: NewFile[];
}

/** A user's message, from the AI SDK's parts. Throws `invalid-input` for one that cannot be read. */
export function partsFrom(content: string | readonly InputPart[], owner: string): Content {
  if (typeof content === "string") return { parts: textParts(content), files: [] };
  if (!Array.isArray(content)) throw invalid("A message's content must be a string or a list of parts.");
  return gather(content.map(readInput), owner);
}

/**
 * A tool's result, from what its `toModelOutput` gave. What only a provider could open is named in its place. A text
 * file becomes words of the result, so that hooks see it and a long one is banked.
 */
export function partsFromOutput(value: readonly ModelOutputPart[], owner: string): Content {
  return gather(value.map(readOutput), owner, (file) => textTypes.test(file.part.mediaType));
}

export function distinct(files: readonly NewFile[]): NewFile[] {
  return [...new Map(files.map((file) => [file.part.id, file])).values()];
}

function readInput(part: InputPart): string | GivenFile {
  if (part?.type === "text" && typeof part.text === "string") return part.text;
  if (part?.type === "image") return { data: part.image, mediaType: part.mediaType };
  if (part?.type === "file") return { data: part.data, mediaType: part.mediaType, name: part.filename };
  throw invalid('A part must be { type: "text", text }, { type: "image", image } or { type: "file", data }.');
}

function readOutput(part: ModelOutputPart & { url?: unknown }): string | GivenFile {
  if (part.type === "text") return part.text ?? "";
  const data = part.data ?? part.url;
  const address = addressOf(data);
  if (address) return `[A file that was not fetched: ${address}]`;
  if (data === undefined || Object(data).type === "reference")
    return `[A part of type ${part.type}, which cannot be shown]`;
  return { data, mediaType: part.mediaType, name: part.filename };
}

function gather(items: (string | GivenFile)[], owner: string, becomesWords?: (file: NewFile) => boolean): Content {
  const files: NewFile[] = [];
  let bytes = 0;
  const parts = items.map((item): Part => {
    if (typeof item === "string") return { type: "text", text: item };
    const file = newFile(item, owner);
    bytes += file.part.bytes;
    if (bytes > mostMessageBytes)
      throw invalid(
        `The files of one message come to more than ${mostMessageBytes / 2 ** 20} MiB, which is the limit.`,
      );
    if (becomesWords?.(file)) return { type: "text", text: wordsOf(file) };
    files.push(file);
    return file.part;
  });
  return { parts, files: distinct(files) };
}

function wordsOf({ part, base64 }: NewFile): string {
  const text = Buffer.from(base64, "base64").toString();
  return part.name ? `[${part.name}]\n${text}` : text;
}

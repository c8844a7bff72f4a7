import { createHash } from "node:crypto";
import { unescape as percentDecode } from "node:querystring";
import { imageDimensionsFromData } from "image-dimensions";
import { invalid } from "../core/checks.ts";
import { decodeExactly, encodingOf } from "../core/encoding.ts";
import { isRecord } from "../core/json.ts";
import { limits } from "../core/limits.ts";
import type { FilePart } from "../core/messages.ts";
import { oneLine } from "../core/text.ts";
import { pagesOf } from "./pdf-pages.ts";
import { textTypes } from "./text-types.ts";

/** A file that is yet to be stored. */
export interface NewFile {
  part: FilePart;
  base64: string;
}

export interface GivenFile {
  data: unknown;
  mediaType?: string | undefined;
  name?: string | undefined;
}

const longestName = 255;
const fullType = /^[\w.+-]+\/[\w.+-]+/;

/** Reads and measures a file. Its id depends on `owner` too, so that nobody can ask for another's file by its bytes. */
export function newFile({ data, mediaType, name }: GivenFile, owner: string): NewFile {
  const { bytes: given, statedType } = decode(data);
  checkSize(given.length);
  if (given.length === 0) throw invalid("A file is empty.");
  const stated = (fullType.exec(mediaType ?? "") ?? fullType.exec(statedType ?? ""))?.[0].toLowerCase();
  const named = name ? { name: oneLine(name, longestName) } : undefined;
  const measured = measure(given, stated);
  const bytes = textTypes.test(measured.mediaType) ? asUtf8(given, named?.name) : given;
  const id = `file_${createHash("sha256").update(`${owner}\0`).update(bytes).digest("hex").slice(0, 16)}`;
  return { part: { type: "file", id, ...measured, bytes: bytes.length, ...named }, base64: bytes.toString("base64") };
}

/**
 * The bytes are believed before the stated type: providers refuse a JPEG that is called a PNG, and browsers call a CSV
 * file an Excel workbook. As in git, a file with no NUL byte is text.
 */
function measure(bytes: Buffer, stated = ""): Pick<FilePart, "mediaType" | "width" | "height" | "pages"> {
  const image = imageDimensionsFromData(bytes);
  if (image) return { mediaType: `image/${image.type}`, width: image.width, height: image.height };
  const mayStartLate = stated === "application/pdf";
  if (bytes.subarray(0, mayStartLate ? 1024 : 5).includes("%PDF-")) {
    return { mediaType: "application/pdf", pages: pagesOf(bytes) };
  }
  if (textTypes.test(stated) || /^(image|audio)\/|\/pdf$/.test(stated)) return { mediaType: stated };
  const isText = encodingOf(bytes) !== "utf-8" || !bytes.includes(0);
  return { mediaType: isText ? "text/plain" : stated || "application/octet-stream" };
}

/** Text is stored in UTF-8 with no byte-order mark, so nothing that reads it later needs to know of encodings. */
function asUtf8(bytes: Buffer, name: string | undefined): Buffer {
  try {
    const text = decodeExactly(bytes);
    if (!text.includes("\0")) return Buffer.from(text);
  } catch {
    // Refused below, like UTF-16 with no byte-order mark.
  }
  throw invalid(`${name ? `The file "${name}"` : "A text file"} is not in UTF-8. Save it as UTF-8.`);
}

/** Whether data is an address, which only fetching would turn into a file. */
export function addressOf(data: unknown): string | undefined {
  const inner = isRecord(data) && data.type === "url" ? data.url : data;
  const text = inner instanceof URL ? inner.href : inner;
  return typeof text === "string" && /^(?!data:)[a-z][a-z\d+.-]{0,30}:/i.test(text) ? text : undefined;
}

function decode(data: unknown): { bytes: Buffer; statedType?: string } {
  if (addressOf(data)) throw invalid("A file was given by its URL, and Legate fetches none. Give its bytes instead.");
  if (data instanceof Uint8Array) return { bytes: Buffer.from(data.buffer, data.byteOffset, data.byteLength) };
  if (data instanceof ArrayBuffer) return { bytes: Buffer.from(data) };
  if (data instanceof URL) return decode(data.href);
  if (typeof data === "string") return /^data:/i.test(data) ? decodeDataUrl(data) : { bytes: decodeBase64(data) };
  // Release 7 of the AI SDK says what kind of data it is.
  if (isRecord(data) && (data.type === "data" || data.type === "url")) return decode(data.data ?? data.url);
  if (isRecord(data) && typeof data.text === "string") return { bytes: Buffer.from(data.text) };
  throw invalid("A file's data must be its bytes, their base64, or a data: URL.");
}

function decodeDataUrl(url: string): { bytes: Buffer; statedType: string } {
  const comma = url.indexOf(",");
  if (comma < 0) throw invalid("A file's data: URL has no comma before its data.");
  const [head, body] = [url.slice("data:".length, comma), url.slice(comma + 1)];
  return { bytes: /;base64$/i.test(head) ? decodeBase64(body) : decodePercents(body), statedType: head };
}

function decodePercents(escaped: string): Buffer {
  checkSize(escaped.length / 3);
  const text = percentDecode(escaped);
  if (text.includes("\uFFFD")) throw invalid("A file's data: URL is not in UTF-8. Write it in base64.");
  return Buffer.from(text);
}

function decodeBase64(text: string): Buffer {
  // Line breaks may make up a few in a hundred of the characters.
  checkSize(text.length * 0.7);
  // Node skips what is not base64, and would make a few bytes of nonsense out of a path or a sentence.
  if (/[^\w+/=\r\n-]/.test(text))
    throw invalid("A file's data is a string that is not base64. Give its bytes instead.");
  return Buffer.from(text, "base64");
}

function checkSize(bytes: number): void {
  if (bytes > limits.fileBytes)
    throw invalid(`A file is larger than ${limits.fileBytes / 2 ** 20} MiB, which is the limit.`);
}

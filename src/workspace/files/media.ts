import { open } from "node:fs/promises";
import { basename } from "node:path";
import type { CheckedPath } from "../access/boundary.ts";
import { loadRaw, readFlags, statOrdinary } from "./text-file.ts";

/** What `read_file` gives for an image or a PDF. */
export interface MediaFile {
  path: string;
  mediaType: string;
  /** In base64. */
  data: string;
}

/** The kinds that providers take, by their first bytes in hexadecimal. Names often lie. */
const signatures = Object.entries({
  "image/png": /^89504e470d0a1a0a/,
  "image/jpeg": /^ffd8ff/,
  "image/gif": /^474946383[79]61/,
  "image/webp": /^52494646.{8}57454250/,
  "application/pdf": /^255044462d3[12]2e/,
});

/** The media type of a PNG, JPEG, GIF, WebP or PDF file, by its first twelve bytes. */
export function mediaTypeOf(bytes: Uint8Array): string | undefined {
  const start = Buffer.from(bytes.subarray(0, 12)).toString("hex");
  return signatures.find(([, signature]) => signature.test(start))?.[0];
}

/** The file, if it is an image or a PDF. */
export async function loadMedia(place: CheckedPath): Promise<MediaFile | undefined> {
  if (!(await statOrdinary(place)).isFile()) return undefined;
  const handle = await open(place.real, readFlags);
  const { buffer } = await handle.read(Buffer.alloc(12), 0, 12, 0).finally(() => handle.close());
  const mediaType = mediaTypeOf(buffer);
  if (!mediaType) return undefined;
  return { path: place.name, mediaType, data: (await loadRaw(place)).bytes.toString("base64") };
}

/** The result of `read_file` in the form of the AI SDK's `toModelOutput`. */
export function forModel(output: string | MediaFile) {
  if (typeof output === "string") return { type: "text" as const, value: output };
  const { path, mediaType, data } = output;
  const file = mediaType.startsWith("image/")
    ? { type: "image-data" as const, data, mediaType }
    : { type: "file-data" as const, data, mediaType, filename: basename(path) };
  return { type: "content" as const, value: [{ type: "text" as const, text: path }, file] };
}

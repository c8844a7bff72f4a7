import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { constants, type Stats } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { invalid } from "../../core/checks.ts";
import type { LegateError } from "../../core/errors.ts";
import type { Place } from "../access/boundary.ts";
import { workspaceLimits } from "../limits.ts";

export interface TextFile {
  /** Without its byte-order mark, and with its own line endings. */
  text: string;
  bom: "\uFEFF" | "";
  /** If not, `text` has lost bytes and must never be written back. */
  isUtf8: boolean;
  version: string;
  stats: Stats;
}

export function versionOf(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("base64");
}

/** Refuses pipes, sockets and devices, which can block for ever once opened. */
export async function statOrdinary({ real, name }: Place): Promise<Stats> {
  const stats = await stat(real);
  if (stats.isFile() || stats.isDirectory()) return stats;
  throw invalid(`${name} is a pipe, socket or device. Name an ordinary file.`);
}

/** These hold if a link or a pipe has taken the file's place since it was checked. */
export const readFlags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

/** The bytes of a text file, and its stats from before they were read. */
export async function loadBytes(place: Place): Promise<{ bytes: Buffer; stats: Stats }> {
  const stats = await statOrdinary(place);
  const refuse = (why: string): LegateError => invalid(`${place.name || "."} ${why}.`);
  if (stats.isDirectory()) throw refuse("is a folder. Name a file in it");
  if (stats.size > workspaceLimits.fileBytes) {
    throw refuse(`has ${stats.size} bytes, over the limit of ${workspaceLimits.fileBytes}. It can only be searched`);
  }
  const bytes = await readFile(place.real, { flag: readFlags });
  if (bytes.includes(0)) throw refuse(`is binary or UTF-16 (${bytes.length} bytes), not UTF-8 text. Go on without it`);
  return { bytes, stats };
}

export function bomOf(bytes: Buffer): TextFile["bom"] {
  return bytes.toString("utf8", 0, 3) === "\uFEFF" ? "\uFEFF" : "";
}

export async function loadTextFile(place: Place): Promise<TextFile> {
  const { bytes, stats } = await loadBytes(place);
  const bom = bomOf(bytes);
  return { text: bytes.toString().slice(bom.length), bom, isUtf8: isUtf8(bytes), version: versionOf(bytes), stats };
}

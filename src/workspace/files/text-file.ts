import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { constants, type Stats } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { invalid } from "../../core/checks.ts";
import { decodeText, type Encoding, encodeText, encodingOf } from "../../core/encoding.ts";
import type { CheckedPath } from "../access/boundary.ts";
import { workspaceLimits } from "../limits.ts";
import { withLf } from "./line-endings.ts";

export interface TextFile {
  /** Without its byte-order mark, and with its own line endings. */
  text: string;
  bom: "\uFEFF" | "";
  encoding: Encoding;
  /** If not, `text` has lost bytes and must never be written back. */
  isWhole: boolean;
  version: string;
  stats: Stats;
}

export function versionOf(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("base64");
}

/** Line endings are hidden from a model, and git may give a worktree others, so they make no new version to read. */
export function seenVersionOf(bytes: Buffer, version?: string): string {
  if (!bytes.includes("\r\n")) return version ?? versionOf(bytes);
  return versionOf(Buffer.from(withLf(bytes.toString("latin1")), "latin1"));
}

/** Refuses pipes, sockets and devices, which can block for ever once opened. */
export async function statOrdinary({ real, name }: CheckedPath): Promise<Stats> {
  const stats = await stat(real);
  if (stats.isFile() || stats.isDirectory()) return stats;
  throw invalid(`${name} is a pipe, socket or device. Name an ordinary file.`);
}

/** These hold if a link or a pipe has taken the file's place since it was checked. */
export const readFlags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

/** The bytes of a file, and its stats from before they were read. */
export async function loadRaw(place: CheckedPath): Promise<{ bytes: Buffer; stats: Stats }> {
  const stats = await statOrdinary(place);
  if (stats.isDirectory()) throw invalid(`${place.name || "."} is a folder. Name a file in it.`);
  if (stats.size > workspaceLimits.fileBytes) {
    const size = `${stats.size} bytes, over the limit of ${workspaceLimits.fileBytes}`;
    throw invalid(`${place.name} has ${size}. It can only be searched.`);
  }
  return { bytes: await readFile(place.real, { flag: readFlags }), stats };
}

/** The text of a file in UTF-8, whatever its `encoding` on the disk. */
export async function loadBytes(place: CheckedPath): Promise<{ bytes: Buffer; encoding: Encoding; stats: Stats }> {
  const { bytes: raw, stats } = await loadRaw(place);
  const encoding = encodingOf(raw);
  const text = encoding === "utf-8" ? undefined : `\uFEFF${decodeText(raw)}`;
  const bytes = text ? Buffer.from(text) : raw;
  if (bytes.includes(0) || (text && !encodeText(text, encoding).equals(raw))) {
    throw invalid(`${place.name} is binary (${raw.length} bytes), not text. Go on without it.`);
  }
  return { bytes, encoding, stats };
}

export function bomOf(bytes: Buffer): TextFile["bom"] {
  return bytes.toString("utf8", 0, 3) === "\uFEFF" ? "\uFEFF" : "";
}

export async function loadTextFile(place: CheckedPath): Promise<TextFile> {
  const { bytes, encoding, stats } = await loadBytes(place);
  const bom = bomOf(bytes);
  const text = bytes.toString().slice(bom.length);
  return { text, bom, encoding, isWhole: isUtf8(bytes), version: seenVersionOf(bytes), stats };
}

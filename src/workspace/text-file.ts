import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { constants, type Stats } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { invalid } from "../core/checks.ts";
import type { LegateError } from "../core/errors.ts";
import type { Place } from "./boundary.ts";
import { workspaceLimits } from "./limits.ts";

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

export async function loadTextFile(place: Place): Promise<TextFile> {
  const stats = await statOrdinary(place);
  const refuse = (why: string): LegateError => invalid(`${place.name || "."} ${why}.`);
  if (stats.isDirectory()) throw refuse("is a folder. Name a file in it");
  if (stats.size > workspaceLimits.fileBytes) {
    throw refuse(`has ${stats.size} bytes, over the limit of ${workspaceLimits.fileBytes}. It can only be searched`);
  }
  // The flags hold if a link or a pipe has taken the file's place since it was checked.
  const bytes = await readFile(place.real, { flag: constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK });
  if (bytes.includes(0)) throw refuse(`is binary or UTF-16 (${bytes.length} bytes), not UTF-8 text. Go on without it`);
  const whole = bytes.toString();
  const bom = whole.startsWith("\uFEFF") ? "\uFEFF" : "";
  return { text: whole.slice(bom.length), bom, isUtf8: isUtf8(bytes), version: versionOf(bytes), stats };
}

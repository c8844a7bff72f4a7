// What the user hands over on stdin or in a file.
import { isUtf8 } from "node:buffer";
import { once } from "node:events";
import { createReadStream } from "node:fs";
import { basename } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { decodeText, encodingOf } from "../core/encoding.ts";
import { type InputPart, limits } from "../index.ts";
import { mediaTypeOf } from "../workspace/index.ts";
import { UsageError } from "./exit.ts";
import { number } from "./terminal/figures.ts";
import { warn } from "./terminal/warnings.ts";

const firstByteMs = 3000;

/** Reads stdin, or the file at `path`. */
export async function readBytes(path?: string): Promise<Buffer> {
  const source = path ?? "The piped input";
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === undefined ? process.stdin : createReadStream(path)) {
      size += chunk.length;
      if (size > limits.fileBytes) throw new Error(`it is larger than ${limits.fileBytes / 2 ** 20} MB`);
      chunks.push(chunk);
    }
  } catch (cause) {
    throw new UsageError(`${source} cannot be read: ${Object(cause).message}.`, { cause });
  }
  return Buffer.concat(chunks);
}

/**
 * Decodes UTF-8, or UTF-16 behind its byte-order mark, as PowerShell writes it. A diff may quote files in other
 * encodings, so a stray byte is refused only where the text must be `exact`.
 */
export function decode(bytes: Buffer, source: string, exact = false): string {
  const text = decodeText(bytes);
  if (exact && encodingOf(bytes) === "utf-8" && !isUtf8(bytes))
    throw new UsageError(`${source} is not text in UTF-8. Save it as UTF-8.`);
  if (text.includes("\0"))
    throw new UsageError(
      `${source} is not text, since it holds a NUL byte. Only images and PDFs can be given, with \`run --file\`.`,
    );
  return text;
}

export async function readAttachment(path: string): Promise<InputPart> {
  const data = await readBytes(path);
  const mediaType = mediaTypeOf(data);
  if (mediaType) return { type: "file", data, mediaType, filename: basename(path) };
  return { type: "text", text: `The file ${path}:\n${decode(data, path)}` };
}

export interface Task {
  text: string;
  /** What a pipe that was silent at first sends in the end. */
  late?: Promise<string>;
}

/** The words of the command line, followed by whatever is piped in. A `-` among them waits for the pipe. */
export async function readTask(words: string[]): Promise<Task> {
  const typed = words.filter((word) => word !== "-").join(" ");
  const mustWait = words.includes("-");
  const task = await withPipedInput(typed, mustWait);
  if (task.text.length > limits.taskChars) {
    throw new UsageError(
      `The task is longer than ${number(limits.taskChars)} characters. Save it to a file, and name that in the task.`,
    );
  }
  if (task.text.trim()) return task;
  throw new UsageError('There is no task. Give one, as in: legate run "Summarize this project"');
}

async function withPipedInput(typed: string, mustWait: boolean): Promise<Task> {
  const { stdin } = process;
  if (stdin.isTTY && !mustWait) return { text: typed };
  // A program that starts this one often leaves stdin open, and never writes to it.
  const begins = once(stdin, "readable").then(() => true);
  const reading = readBytes().then((bytes) => decode(bytes, "The piped input"));
  // Whoever awaits it later hears of a failure.
  reading.catch(() => {});
  const isSilent =
    typed.trim() && !mustWait && !(await Promise.race([begins, delay(firstByteMs, false, { ref: false })]));
  if (isSilent) {
    warn(
      `stdin has sent nothing for ${firstByteMs / 1000}s, so the run begins without it. Add - to wait for it, or < /dev/null to skip it.`,
    );
    return { text: typed, late: reading };
  }
  const piped = await reading;
  return { text: [typed, piped].filter((part) => part.trim()).join("\n\n") };
}

// Text that the user hands over on stdin or in a file.
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { UsageError } from "./exit.ts";
import { stderr } from "./terminal/output.ts";

/** Far more than any model's context holds. */
const maxPipedBytes = 32 * 2 ** 20;
const firstByteMs = 3000;

/** Decodes UTF-8, or UTF-16 behind its byte-order mark, as PowerShell writes it. */
export function decode(bytes: Buffer, source: string): string {
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)] ?? "utf-8";
  const text = new TextDecoder(encoding).decode(bytes);
  if (text.includes("\0")) throw new UsageError(`${source} is not text. Give an image or a PDF with --file.`);
  return text;
}

export async function readStdin(): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin) {
    size += chunk.length;
    if (size > maxPipedBytes) throw new UsageError(`The piped input is larger than ${maxPipedBytes / 2 ** 20} MB.`);
    chunks.push(chunk);
  }
  return decode(Buffer.concat(chunks), "The piped input");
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
  if (task.text.trim()) return task;
  throw new UsageError('There is no task. Give one, as in: legate run "Summarize this project"');
}

async function withPipedInput(typed: string, mustWait: boolean): Promise<Task> {
  const { stdin } = process;
  if (stdin.isTTY && !mustWait) return { text: typed };
  // A program that starts this one often leaves stdin open, and never writes to it.
  const begins = once(stdin, "readable").then(() => true);
  const reading = readStdin();
  // Whoever awaits it later hears of a failure.
  reading.catch(() => {});
  const isSilent =
    typed.trim() && !mustWait && !(await Promise.race([begins, delay(firstByteMs, false, { ref: false })]));
  if (isSilent) {
    stderr.print(
      `warning: stdin has sent nothing for ${firstByteMs / 1000}s, so the run begins without it. Add - to wait for it, or < /dev/null to skip it.`,
    );
    return { text: typed, late: reading };
  }
  const piped = await reading;
  return { text: [typed, piped].filter((part) => part.trim()).join("\n\n") };
}

import { isRecord, parseJson } from "../core/json.ts";
import { limits } from "../core/limits.ts";
import { excessIn, quoteLongNumbers } from "../schemas/json-text.ts";
import { own } from "../schemas/keywords.ts";

const newline = 0x0a;

/** Gathers a peer's bytes into text, and throws once a message is too long. */
export class Lines {
  #pieces: Buffer[] = [];
  #bytes = 0;

  /** The lines that this chunk completes, each with its line break. */
  *endedBy(chunk: Buffer): Generator<string> {
    let start = 0;
    for (let end = chunk.indexOf(newline); end !== -1; end = chunk.indexOf(newline, start)) {
      this.add(chunk.subarray(start, end + 1));
      start = end + 1;
      yield this.take();
    }
    this.add(chunk.subarray(start));
  }

  add(piece: Buffer): void {
    this.#bytes += piece.length;
    if (this.#bytes > limits.responseBytes)
      throw new Error(`it sent a message of more than ${limits.responseBytes} bytes`);
    this.#pieces.push(piece);
  }

  take(): string {
    this.#bytes = 0;
    return Buffer.concat(this.#pieces.splice(0)).toString();
  }
}

/** Makes a message safe for the SDK to parse, or throws. */
export function vetted(text: string): string {
  const excess = excessIn(text);
  if (excess) throw new Error(`it sent ${excess}`);
  return keepDigits(text);
}

/**
 * A message whose arguments or structured content have their long numbers as strings, since the SDK would round them.
 * Elsewhere, as in the bounds of a schema, a number has to stay one.
 */
export function keepDigits(text: string): string {
  const quoted = /"(?:structuredContent|arguments)"/.test(text) ? quoteLongNumbers(text) : text;
  const message = quoted === text ? undefined : parseJson(text);
  if (message === undefined) return text;
  const exact = parseJson(quoted);
  for (const [part, key] of [
    ["result", "structuredContent"],
    ["params", "arguments"],
  ] as const) {
    const holder = own(message, part);
    if (isRecord(holder)) holder[key] = own(own(exact, part), key);
  }
  return JSON.stringify(message);
}

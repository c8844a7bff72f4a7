import { stripVTControlCharacters } from "node:util";
import { boundary, head } from "../../core/text.ts";
import { workspaceLimits } from "../limits.ts";

/** Keeps both ends of a stream of any length: the first error is near one, and the summary at the other. */
export class HeadAndTail {
  #head = "";
  #tail = "";
  #length = 0;

  readonly add = (chunk: string): void => {
    const half = workspaceLimits.commandOutputChars / 2;
    const first = this.#tail ? "" : head(chunk, half - this.#head.length);
    const rest = this.#tail + chunk.slice(first.length);
    this.#head += first;
    this.#tail = rest.slice(boundary(rest, Math.max(0, rest.length - half)));
    this.#length += chunk.length;
  };

  /** Gives what has come since it was last asked. */
  take(): string {
    const missing = this.#length - this.#head.length - this.#tail.length;
    const gap = missing ? `\n[${missing} characters left out. Filter the output, or send it to a file.]\n` : "";
    const text = this.#head + gap + this.#tail;
    [this.#head, this.#tail, this.#length] = ["", "", 0];
    return stripVTControlCharacters(text).trimEnd();
  }
}

/** The output, and then each remark on a line of its own. */
export function withRemarks(output: string, ...remarks: (string | false | undefined)[]): string {
  return [output, ...remarks.map((remark) => remark && `[${remark}]`)].filter(Boolean).join("\n");
}

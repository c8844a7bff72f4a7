import { styleText } from "node:util";
import { safeJson } from "./text.ts";

export type Color = "bold" | "dim" | "green" | "yellow" | "red" | "cyan" | "magenta";

/** One of the two output streams. It writes what it is given: make foreign text safe first. */
export class Output {
  readonly stream: NodeJS.WriteStream;

  constructor(stream: NodeJS.WriteStream) {
    this.stream = stream;
  }

  /** Whether it can be redrawn. */
  get isLive(): boolean {
    return this.stream.isTTY && process.env.TERM !== "dumb";
  }

  /** A pipe has no edge to cut lines at. */
  get width(): number {
    return this.stream.isTTY ? this.stream.columns || 80 : Infinity;
  }

  paint(color: Color, text: string): string {
    return text && this.isLive && this.stream.hasColors() ? styleText(color, text, { validateStream: false }) : text;
  }

  print(lines: string | readonly string[] = ""): void {
    this.stream.write(`${[lines].flat().join("\n")}\n`);
  }

  json(value: unknown): void {
    this.print(safeJson(JSON.stringify(value, null, 2)));
  }
}

/** What was asked for. */
export const stdout = new Output(process.stdout);
/** Progress, advice and errors. */
export const stderr = new Output(process.stderr);

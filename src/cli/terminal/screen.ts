import { createLogUpdate } from "log-update";
import stringWidth from "string-width";
import { type Output, stderr } from "./output.ts";

/** Gives at most `height` lines. */
type Frame = (height: number) => string[];

interface Question {
  /** The rows that the lines which it asks about take. */
  rows: number;
  /** The prompt, with what has been typed so far. */
  line(): string;
  /** Lines that wait for the answer, since they would push the question off the screen. */
  held: (() => void)[];
}

/** Shares stderr between lines that stay, a question, and a frame below them that is redrawn. */
export class Screen {
  readonly #update = createLogUpdate(stderr.stream);
  #frame: Frame | undefined;
  #question: Question | undefined;

  /** The rows that can be drawn on. One more holds the cursor. */
  get height(): number {
    return (stderr.stream.rows || 24) - 1;
  }

  rowsOf(lines: readonly string[]): number {
    return lines.reduce((rows, line) => rows + Math.max(1, Math.ceil(stringWidth(line) / stderr.width)), 0);
  }

  say(line: string, out: Output = stderr): void {
    if (this.#question) this.#question.held.push(() => out.print(line));
    else this.#aboveFrame(() => out.print(line));
  }

  /** Without a frame, takes the last one away. */
  show(frame?: Frame): void {
    this.#aboveFrame(() => {
      this.#frame = frame;
    });
  }

  redraw(): void {
    if (!stderr.isLive) return;
    const prompt = this.#question ? [this.#question.line()] : [];
    const room = this.height - (this.#question?.rows ?? 0) - this.rowsOf(prompt);
    const lines = [...prompt, ...(room > 0 && this.#frame ? this.#frame(room).slice(-room) : [])];
    if (lines.length > 0) this.#update(lines.join("\n"));
  }

  /** Prints `lines`, and keeps the prompt right below them until `answer` settles. The frame takes the rows left. */
  async ask<Answer>(lines: string[], line: () => string, answer: () => Promise<Answer>): Promise<Answer> {
    const question: Question = { rows: this.rowsOf(lines), line, held: [] };
    this.#aboveFrame(() => {
      stderr.print(lines);
      this.#question = question;
    });
    try {
      return await answer();
    } finally {
      this.#aboveFrame(() => {
        this.#question = undefined;
        if (stderr.isLive) stderr.print(line());
        for (const print of question.held) print();
      });
    }
  }

  #aboveFrame(change: () => void): void {
    if (stderr.isLive) {
      this.#update.clear();
      this.#update.done();
    }
    change();
    this.redraw();
  }
}

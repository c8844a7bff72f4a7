import { createLogUpdate } from "log-update";
import { stderr } from "./output.ts";

/** Shares stderr between lines that stay, a frame below them that is redrawn, and questions. */
export class Screen {
  readonly #update = createLogUpdate(stderr.stream);
  #frame: (() => string[]) | undefined;
  /** Lines that wait for a question to be answered. */
  #held: string[] | undefined;

  /** The lines that a frame may have. One more holds the cursor. */
  get height(): number {
    return (stderr.stream.rows || 24) - 1;
  }

  say(line: string): void {
    if (this.#held) {
      this.#held.push(line);
      return;
    }
    this.#erase();
    stderr.print(line);
    this.redraw();
  }

  /** Without a frame, takes the last one away. */
  show(frame?: () => string[]): void {
    this.#erase();
    this.#frame = stderr.isLive ? frame : undefined;
    this.redraw();
  }

  redraw(): void {
    if (this.#frame && !this.#held) this.#update(this.#frame().join("\n"));
  }

  /** Draws nothing until `ask` is done. */
  async pauseFor<Answer>(ask: () => Promise<Answer>): Promise<Answer> {
    this.#erase();
    const held: string[] = [];
    this.#held = held;
    try {
      return await ask();
    } finally {
      this.#held = undefined;
      if (held.length > 0) stderr.print(held);
      this.redraw();
    }
  }

  #erase(): void {
    if (!this.#frame) return;
    this.#update.clear();
    this.#update.done();
  }
}

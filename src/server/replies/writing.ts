import type { Words } from "./parts.ts";

/** The text and the reasoning of one turn, as its model calls write them. */
export class Writing {
  readonly #show: (part: Words) => void;
  readonly #setAside: Words[] = [];
  #open: Partial<Record<Words["kind"], Words>> = {};
  /** The latest answer. It stays open until the next entry says whether it stands. */
  #answer: Words | undefined;

  constructor(show: (part: Words) => void) {
    this.#show = show;
  }

  write(kind: Words["kind"], step: number, edit: (text: string) => string): void {
    const part = this.#open[kind] ?? { kind, step, text: "", isDone: false };
    this.#open[kind] = part;
    part.text = edit(part.text);
    this.#show(part);
  }

  /** The model call will be made again. */
  restart(): void {
    for (const part of Object.values(this.#open)) part.text = "";
  }

  finishCall(isAnswer: boolean): void {
    this.closeAnswer(false);
    this.#answer = isAnswer ? this.#open.text : undefined;
    for (const part of Object.values(this.#open)) this.#show(Object.assign(part, { isDone: part !== this.#answer }));
    this.#open = {};
  }

  closeAnswer(isSetAside: boolean): void {
    if (!this.#answer) return;
    if (isSetAside) this.#setAside.push(this.#answer);
    this.#show(Object.assign(this.#answer, { isDone: true, isSetAside }));
    this.#answer = undefined;
  }

  /** A turn's `content` takes an earlier answer back where the last one only refers to it, or never came. */
  finishTurn(content: string): void {
    const earlier = content.slice(0, content.length - (this.#answer?.text.length ?? 0));
    for (const part of this.#setAside)
      if (earlier.includes(part.text)) this.#show(Object.assign(part, { isSetAside: false }));
    this.finishCall(false);
  }
}

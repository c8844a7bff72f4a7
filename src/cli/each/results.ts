import { type ItemOutcome, whyStopped } from "../../index.ts";
import { errorText } from "../terminal/errors.ts";
import { safeJson } from "../terminal/text.ts";
import type { Item } from "./list.ts";

export function whyUnfinished({ error, extractionError, conflicts, stopReason }: ItemOutcome): string {
  if (conflicts?.length) return `Its changes conflict in ${conflicts.join(", ")}.`;
  return errorText(error ?? extractionError ?? `${whyStopped(stopReason)}.`);
}

/** An item's line of JSON. That of a completed item holds nothing that differs between runs, so results compare. */
export function lineOf(item: Item, outcome: ItemOutcome, denied: number): string {
  const { index, ok, status, content, data, changed, runId } = outcome;
  const result = {
    status: status === "in_progress" ? "paused" : status,
    ...(data === undefined ? { content } : { data }),
    ...(changed?.length && { changed }),
    ...(denied > 0 && { denied }),
    ...(!ok && { error: whyUnfinished(outcome), runId }),
  };
  return safeJson(`{"index":${index},"item":${item.json},${JSON.stringify(result).slice(1)}`);
}

/** Takes lines in any order, and prints each as soon as all before it have been printed. */
export class InOrder {
  readonly #waiting = new Map<number, string>();
  readonly #print: (line: string) => void;
  #next = 0;

  constructor(print: (line: string) => void) {
    this.#print = print;
  }

  add(index: number, line: string): void {
    this.#waiting.set(index, line);
    while (this.#waiting.has(this.#next)) this.#advance();
  }

  /** Stops waiting for the lines that are missing. */
  flush(): void {
    while (this.#waiting.size > 0) this.#advance();
  }

  #advance(): void {
    const line = this.#waiting.get(this.#next);
    this.#waiting.delete(this.#next++);
    if (line !== undefined) this.#print(line);
  }
}

import { addUsage, noUsage, type Usage } from "../../index.ts";
import { cacheLines, cost, counted, elapsed, number, spend } from "../terminal/figures.ts";
import { stderr } from "../terminal/output.ts";
import type { Screen } from "../terminal/screen.ts";
import { cutTo } from "../terminal/table.ts";

const barCells = 20;
/** Where nothing can be redrawn, progress is a line now and then. */
const lineMs = 5000;

/** Counts a list's items as they end, and shows how far it is. */
export class ListProgress {
  readonly began = Date.now();
  completed = 0;
  unfinished = 0;
  /** Those of the ended items that an earlier command had done. */
  #reused = 0;
  readonly #usage = noUsage();
  readonly #total: number;

  constructor(total: number) {
    this.#total = total;
  }

  /** Shows the progress until the function that it returns is called. */
  showOn(screen: Screen): () => void {
    screen.show(() => [cutTo(`${this.#bar()} ${this.#figures()}`, stderr.width)]);
    const timer = stderr.isLive
      ? setInterval(() => screen.redraw(), 200)
      : setInterval(() => screen.say(this.#figures()), lineMs);
    return () => {
      clearInterval(timer);
      screen.show();
    };
  }

  /** An item that was done earlier has no `usage` now. */
  count(isCompleted: boolean, usage: Usage | undefined): void {
    this[isCompleted ? "completed" : "unfinished"]++;
    if (usage) addUsage(this.#usage, usage);
    else this.#reused++;
  }

  summary(): string[] {
    const reused = this.#reused > 0 ? ` (${number(this.#reused)} from an earlier run; --fresh does them again)` : "";
    const done = `${number(this.completed)} of ${counted(this.#total, "item")} completed${reused}`;
    return [done, `Total: ${elapsed(Date.now() - this.began)} · ${spend(this.#usage)}`, ...cacheLines(this.#usage)];
  }

  get #ended(): number {
    return this.completed + this.unfinished;
  }

  #bar(): string {
    const full = Math.floor((barCells * this.#ended) / this.#total);
    return stderr.paint("cyan", "█".repeat(full)) + stderr.paint("dim", "░".repeat(barCells - full));
  }

  #figures(): string {
    const worked = this.#ended - this.#reused;
    const msLeft = ((Date.now() - this.began) / worked) * (this.#total - this.#ended);
    return [
      `${number(this.#ended)}/${number(this.#total)}`,
      this.unfinished > 0 && `${number(this.unfinished)} unfinished`,
      cost(this.#usage) || counted(this.#usage.total, "token"),
      worked > 0 && `about ${elapsed(msLeft)} left`,
    ]
      .filter(Boolean)
      .join(" · ");
  }
}

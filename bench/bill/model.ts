// The scripted model. It keeps no memory of a conversation, and so can act only on what a request shows it.
import type { Reply } from "../src/server/wire.ts";
import type { Block } from "./cache.ts";
import { itemsOf, type Job, range, words } from "./job.ts";

export class ScriptedModel {
  /** The items whose worker had all that it needed when it answered, once for each answer. */
  readonly answered: number[] = [];
  lookups = 0;
  /** How many findings the supervisor had whole when it summed up. */
  findingsSeen = 0;
  readonly #job: Job;
  #calls = 0;

  constructor(job: Job) {
    this.#job = job;
  }

  reply(blocks: Block[]): Reply {
    const job = this.#job;
    const textOf = (...kinds: Block["kind"][]): string =>
      blocks.flatMap(({ kind, text }) => (kinds.includes(kind) ? text : [])).join("\n");
    const [told, given] = [textOf("user"), textOf("system", "user", "result")];
    const [item, shelf] = [/record-(\d+)/.exec(told)?.[1], /shelf-(\d+)/.exec(told)?.[1]];

    const unread = range(job.pages).filter((page) => !given.includes(words.page(page)));
    if (unread.length > 0) {
      if (textOf("call").includes("read_page")) throw new Error("A page that was read is not there whole.");
      return this.#call("read_page", ...unread.map((page) => ({ page: `${page}` })));
    }
    if (item !== undefined) return this.#work(Number(item), given);

    const items = itemsOf(job, shelf === undefined ? undefined : Number(shelf));
    const findings = items.map((item) => words.answer(job, item)).filter((answer) => given.includes(answer));
    if (findings.length === items.length) {
      if (shelf !== undefined) return { text: findings.join(" ") };
      this.findingsSeen = findings.length;
      return { text: words.summary };
    }
    const calls = textOf("call");
    if (job.leads > 0 && shelf === undefined && !calls.includes("shelf-"))
      return this.#call("lead", ...range(job.leads).map((lead) => ({ task: words.shelf(lead) })));
    if (!/shelf-|record-/.test(calls)) return this.#handOut(items, textOf("tools"));
    if (calls.includes("delegate_task") && calls.split("collect_results").length <= items.length)
      return this.#call("collect_results", { mode: "all" });
    throw new Error(`Only ${findings.length} of ${items.length} findings came back whole.`);
  }

  #work(item: number, given: string): Reply {
    const job = this.#job;
    // A worker that needs the document may be a fork, which has its supervisor's instructions.
    const needed = job.pages > 0 ? [words.task(job)] : [words.task(job), words.instructions(job)];
    if (!needed.every((text) => given.includes(text))) throw new Error("A worker was not given its whole task.");
    const step = range(job.steps - 1).find((step) => !given.includes(words.entry(`${item}.${step}`)));
    if (step !== undefined) {
      this.lookups++;
      return this.#call("lookup", { key: `${item}.${step}` });
    }
    this.answered.push(item);
    return { text: words.answer(job, item) };
  }

  #handOut(items: number[], offered: string): Reply {
    const job = this.#job;
    const [task, names] = [words.task(job), items.map(words.item)];
    const tasks = names.map((name) => ({ task: `${task}\n\n${name}` }));
    const start = job.pages > 0 ? { fork: true } : { agent: "worker" };
    if (!offered.includes(`"${job.through}"`)) return this.#call("worker", ...tasks);
    if (job.through === "delegate_each") return this.#call(job.through, { task, items: names, ...start });
    return this.#call(job.through, ...tasks.map((input) => ({ ...input, ...start })));
  }

  #call(name: string, ...inputs: Record<string, unknown>[]): Reply {
    return { calls: inputs.map((input) => ({ id: `call_${this.#calls++}`, name, input })) };
  }
}

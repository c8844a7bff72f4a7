import { apis } from "./apis/index.ts";
import { type Block, dollarsFor, prefixesOf, type Tokens, tokensIn } from "./cache.ts";
import { agents, itemsOf, type Job, range, words } from "./job.ts";

type Call = { prompt: string[]; output: string };

/** The job's model calls with nothing but the job's own words: no tool definitions, ids or envelopes. */
function bareCalls(job: Job): Call[] {
  const calls: Call[] = [];
  /** Makes a call, and gives the conversation with the reply and what it brought. */
  function step(prompt: string[], output: string, ...results: string[]): string[] {
    calls.push({ prompt, output });
    return [...prompt, output, ...results];
  }
  const findingsOf = (lead?: number): string =>
    itemsOf(job, lead)
      .map((item) => words.answer(job, item))
      .join("");
  function handOut(prompt: string[], lead?: number): string[] {
    const items = itemsOf(job, lead);
    for (const item of items) {
      let conversation = [...(job.pages > 0 ? prompt : [words.instructions(job)]), words.task(job), words.item(item)];
      for (const key of range(job.steps - 1).map((index) => `${item}.${index}`))
        conversation = step(conversation, key, words.entry(key));
      step(conversation, words.answer(job, item));
    }
    return step(prompt, `${words.task(job)}${items.map(words.item)}`, findingsOf(lead));
  }

  let top = [agents.supervisor.instructions, words.prompt];
  if (job.pages > 0) top = step(top, `${range(job.pages)}`, ...range(job.pages).map(words.page));
  for (const lead of range(job.leads))
    step(handOut([agents.lead.instructions, words.shelf(lead)], lead), findingsOf(lead));
  top = job.leads > 0 ? step(top, `${range(job.leads).map(words.shelf)}`, findingsOf()) : handOut(top);
  step(top, words.summary);
  return calls;
}

/**
 * The bill if each distinct token were written once and then read, however short its prefix. A token that is sent only
 * once is not written at all.
 */
export function floorOf(job: Job): number {
  const tokens: Tokens = { uncached: 0, written: 0, read: 0, output: 0 };
  const uses = new Map<string, { size: number; count: number }>();
  for (const { prompt, output } of bareCalls(job)) {
    tokens.output += tokensIn(output);
    for (const [index, { hash }] of prefixesOf(prompt.map((text): Block => ({ kind: "user", text }))).entries())
      uses.set(hash, { size: tokensIn(prompt[index] as string), count: (uses.get(hash)?.count ?? 0) + 1 });
  }
  for (const { size, count } of uses.values()) {
    tokens[count > 1 ? "written" : "uncached"] += size;
    tokens.read += size * (count - 1);
  }
  return dollarsFor(tokens, apis[job.api].rules);
}

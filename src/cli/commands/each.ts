import type { DelegateEachOptions, Legate, Operator, Usage } from "../../index.ts";
import { type EachFlags, jobOf, sessionFor, workerFor } from "../each/job.ts";
import { type Item, readItems } from "../each/list.ts";
import { ListProgress } from "../each/progress.ts";
import { InOrder, lineOf, whyUnfinished } from "../each/results.ts";
import { exitCodes, UsageError } from "../exit.ts";
import { budgetOf } from "../flags.ts";
import { settingsHere, withHost } from "../hosts/build.ts";
import { modelOf } from "../hosts/models.ts";
import { isPostgres, work } from "../hosts/store.ts";
import { stopsFirst } from "../signals.ts";
import { counted, totalOf } from "../terminal/figures.ts";
import { stderr, stdout } from "../terminal/output.ts";
import { safeLine } from "../terminal/text.ts";
import { prepareWatch } from "../watch/prepare.ts";
import { countDenials, shortfallLine } from "../watch/result.ts";
import { stopGracefully, type WatchOptions } from "../watch/turn.ts";

/** When this many have failed and none has completed, the fault is in the job, such as a wrong key. */
const hopelessAfter = 20;

export async function each(task: string, words: string[], flags: EachFlags): Promise<number> {
  const model = modelOf(flags);
  if (!task.trim()) throw new UsageError('There is no task. Give one, as in: legate each "Summarize this file" *.md');
  const items = await readItems(words, flags.format);
  const { asking, begin } = prepareWatch(flags);
  const settings = await settingsHere({ ...flags, model }, { approvals: asking.approvals });
  const worker = await workerFor(flags, settings.agents);
  const job = jobOf(task, worker, settings);
  const others = flags.agent ? settings.agents.filter(({ id }) => id !== flags.agent) : [];

  return withHost({ ...settings, name: `cli-${job}`, agents: worker ? [worker, ...others] : [] }, async (host) => {
    if (isPostgres(flags.store)) await work(host);
    const request = {
      task,
      agent: worker?.id ?? flags.agent,
      model: flags.config && model,
      key: job,
      sessionId: await sessionFor(host, job, flags.fresh),
      budget: budgetOf(flags),
    };
    return workThrough(host, request, items, begin(undefined));
  });
}

async function workThrough(
  host: Legate,
  request: Omit<DelegateEachOptions, "items">,
  items: Item[],
  watch: WatchOptions,
): Promise<number> {
  const { operator } = host;
  const { screen } = watch.progress;
  const progress = new ListProgress(items.length);
  const lines = new InOrder((line) => screen.say(line, stdout));
  let denials = 0;
  let firstFailure: string | undefined;

  function* texts(): Iterable<string> {
    for (const { text } of items) {
      if (progress.completed === 0 && progress.unfinished >= hopelessAfter) return;
      yield text;
    }
  }

  async function collect(): Promise<void> {
    for await (const outcome of host.delegateEach({ ...request, items: texts() })) {
      const { index, ok, runId, usage, toolCallsUsed } = outcome;
      const { createdAt = Infinity, endedAt = Infinity } = (await operator.getRun(runId)) ?? {};
      const denied = toolCallsUsed > 0 ? await countDenials(operator, runId) : 0;
      denials += denied;
      if (!ok) firstFailure ??= `Item ${index}: ${safeLine(whyUnfinished(outcome), 600)}`;
      if (endedAt < progress.began) progress.count(ok, undefined);
      else progress.count(ok, createdAt < progress.began ? await usageSince(operator, runId, progress.began) : usage);
      lines.add(index, lineOf(items[index] as Item, outcome, denied));
    }
  }

  host.onEvent(watch.progress.remark);
  const hide = progress.showOn(screen);
  const again = "Run the same command again to do what is unfinished.";
  const collecting = collect();
  let interrupted: number | undefined;
  try {
    if (await stopsFirst(watch.stop, collecting)) interrupted = await stopGracefully(host, watch, async () => again);
  } finally {
    hide();
    lines.flush();
  }
  stderr.print(progress.summary());
  if (interrupted) return interrupted;

  const shortfalls = [
    progress.completed < items.length &&
      `${counted(items.length - progress.completed, "item")} did not complete. ${firstFailure}`,
    denials > 0 && !watch.isAttended && `${counted(denials, "call was", "calls were")} denied.`,
  ].filter((shortfall) => shortfall !== false);
  if (shortfalls.length === 0) return exitCodes.completed;
  const status = progress.completed > 0 ? "partial" : "failed";
  stderr.print(["", shortfallLine(status, shortfalls), ...(firstFailure ? [again] : [])]);
  return exitCodes[status];
}

/** An item that an earlier command began has that command's requests in its own usage. */
async function usageSince(operator: Operator, treeId: string, time: number): Promise<Usage> {
  const runs = await operator.listRuns({ treeId });
  const entries = (await Promise.all(runs.map(({ runId }) => operator.readJournal(runId)))).flat();
  return totalOf(entries.flatMap((entry) => ("usage" in entry && entry.startedAt >= time ? entry.usage : [])));
}

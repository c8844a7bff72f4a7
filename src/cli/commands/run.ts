import { randomUUID } from "node:crypto";
import type { GenerateOptions, Legate, Operator } from "../../index.ts";
import { type EarlierTurn, findEarlierTurn, namesARun, withEarlierModel } from "../conversation.ts";
import { UsageError } from "../exit.ts";
import { type BudgetFlags, budgetOf, type HostFlags, type ListingFlags, type ReasoningFlags } from "../flags.ts";
import { settingsHere, systemPromptFor, withHost } from "../hosts/build.ts";
import { loadConfig } from "../hosts/config.ts";
import { modelOf, modelOptions } from "../hosts/models.ts";
import { describeSetup, hostName, setupKey } from "../hosts/setup.ts";
import { isPostgres, withOperator, work } from "../hosts/store.ts";
import { readAttachment, readTask } from "../input.ts";
import { stderr } from "../terminal/output.ts";
import { safeLine } from "../terminal/text.ts";
import { warn } from "../terminal/warnings.ts";
import { prepareWatch } from "../watch/prepare.ts";
import type { Progress } from "../watch/progress.ts";
import { watchTurn } from "../watch/turn.ts";

interface RunFlags extends HostFlags, BudgetFlags, ListingFlags, ReasoningFlags {
  continue?: string | true;
  file?: string[];
  timeout?: number;
  stallTimeout?: number;
  maxSteps?: number;
  stream: boolean;
}

export async function run(words: string[], given: RunFlags): Promise<number> {
  if (given.name && !isPostgres(given.store)) throw new UsageError("--name is for a fleet. Add --store postgres://….");
  const word = typeof given.continue === "string" ? given.continue : undefined;
  const named = word && namesARun(word) ? word : undefined;
  // A config file runs once, so its host is the one that reads the store.
  const configured = given.config ? await loadConfig(given.config) : undefined;
  const find = (operator: Operator): Promise<EarlierTurn> => findEarlierTurn(operator, named, given);
  const earlier = given.continue
    ? await (configured ? find(configured.operator) : withOperator(given, find))
    : undefined;
  const flags = withEarlierModel(given, earlier?.setup);
  const model = modelOf(flags);
  const attachments = await Promise.all((flags.file ?? []).map(readAttachment));
  const task = await readTask(word && !named ? [word, ...words] : words);
  const sessionId = earlier?.sessionId ?? randomUUID();
  const { asking, begin } = prepareWatch(flags);
  const settings = await settingsHere({ ...flags, model }, asking);
  // A node that lacks `ask_user` would leave the workers waiting, and no node can ask on this terminal.
  if (flags.name) settings.answers = undefined;
  settings.name = earlier?.host ?? flags.name ?? hostName(settings, sessionId);
  if (earlier) stderr.print(`Continuing from ${safeLine(earlier.runId)}: ${safeLine(earlier.label, 60)}`);

  return withHost({ ...settings, configured }, async (host) => {
    const setup = describeSetup(settings, flags);
    if (isPostgres(flags.store) && !setup.onFleet) await work(host);
    const turn: GenerateOptions = {
      input: [{ type: "text", text: task.text }, ...attachments],
      continueFrom: earlier?.runId,
      systemPrompt: systemPromptFor(settings),
      sessionId,
      model: flags.config ? model : modelOptions(settings).model,
      context: { [setupKey]: setup },
      budget: budgetOf(flags),
      reasoning: flags.reasoning,
      maxSteps: flags.maxSteps,
      turnTimeoutMs: flags.timeout,
      stallTimeoutMs: flags.stallTimeout,
      awaitDelegates: true,
    };
    const watch = begin(setup);
    if (task.late) void forwardLateInput(host, watch.progress, task.late);
    return watchTurn(host, () => (flags.stream ? streamed(host, turn) : host.generate(turn)), watch);
  });
}

/** The progress display hears the host, so the stream's own copies of the events are dropped. */
function streamed(host: Legate, turn: GenerateOptions): Promise<unknown> {
  const stream = host.stream(turn);
  void stream[Symbol.asyncIterator]().return?.();
  return stream.result;
}

/** What a slow pipe sends still reaches the supervisor, as a message. */
async function forwardLateInput({ operator }: Legate, progress: Progress, late: Promise<string>): Promise<void> {
  try {
    const text = await late;
    if (!text.trim()) return;
    const { delivered } = await operator.steer(await progress.started, text);
    if (delivered) progress.screen.say("The piped input has come, and goes to the supervisor.");
    else warn("The piped input came too late.");
  } catch (error) {
    warn(`The piped input was not passed on: ${Object(error).message}`);
  }
}

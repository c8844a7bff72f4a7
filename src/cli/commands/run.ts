import { randomUUID } from "node:crypto";
import type { GenerateOptions, Legate, Reasoning } from "../../index.ts";
import { UsageError } from "../exit.ts";
import type { BudgetFlags, HostFlags, ListingFlags } from "../flags.ts";
import { type HostSettings, settingsHere, withHost } from "../hosts/build.ts";
import { modelOf } from "../hosts/models.ts";
import { describeSetup, hostName, setupKey } from "../hosts/setup.ts";
import { isPostgres, work } from "../hosts/store.ts";
import { readTask } from "../input.ts";
import { warningOf } from "../watch/log.ts";
import { budgetOf, prepareWatch } from "../watch/prepare.ts";
import type { Progress } from "../watch/progress.ts";
import { watchTurn } from "../watch/turn.ts";

interface RunFlags extends HostFlags, BudgetFlags, ListingFlags {
  reasoning?: Reasoning;
  timeout?: number;
  stallTimeout?: number;
  maxSteps?: number;
  stream: boolean;
}

function systemPromptFor({ write, isolated }: HostSettings): string {
  return [
    "You supervise work for the user. Do small things yourself. Split large ones into independent parts, give each to a",
    "worker with all that it needs to know, and collect the results.",
    ...(write && !isolated ? ["Never give two workers the same file to change."] : []),
    "Your last message is the answer: make it complete, and say what is left undone.",
  ].join(" ");
}

export async function run(words: string[], flags: RunFlags): Promise<number> {
  const model = modelOf(flags);
  if (flags.name && !isPostgres(flags.store)) throw new UsageError("--name is for a fleet. Add --store postgres://….");
  const task = await readTask(words);
  const sessionId = randomUUID();
  const { approvals, begin } = prepareWatch(flags);
  const settings = await settingsHere({ ...flags, model }, approvals);
  settings.name ??= hostName(settings, sessionId);

  return withHost(settings, async (host) => {
    const setup = describeSetup(settings, flags);
    if (isPostgres(flags.store) && !setup.onFleet) await work(host);
    const turn: GenerateOptions = {
      input: task.text,
      systemPrompt: systemPromptFor(settings),
      sessionId,
      model: flags.config && model,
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
    progress.screen.say(
      delivered ? "The piped input has come, and goes to the supervisor." : warningOf("The piped input came too late."),
    );
  } catch (error) {
    progress.screen.say(warningOf(`The piped input was not passed on: ${Object(error).message}`));
  }
}

import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import type { GenerateOptions, Legate } from "../../index.ts";
import { UsageError } from "../exit.ts";
import type { BudgetFlags, HostFlags, ListingFlags } from "../flags.ts";
import { agentsFor, type HostSettings, modelOf, withHost } from "../hosts/build.ts";
import { describeSetup, digest, setupKey } from "../hosts/setup.ts";
import { isPostgres } from "../hosts/store.ts";
import { budgetOf, prepareWatch } from "../watch/prepare.ts";
import { watchTurn } from "../watch/turn.ts";

interface RunFlags extends HostFlags, BudgetFlags, ListingFlags {
  timeout?: number;
  maxSteps?: number;
  stream: boolean;
}

const systemPrompt =
  "You supervise work for the user. Do small things yourself. Split large ones into independent parts, give each to a " +
  "worker with all that it needs to know, and collect the results. Never give two workers the same file to change. " +
  "Your last message is the answer: make it complete, and say what is left undone.";

export async function run(words: string[], flags: RunFlags): Promise<number> {
  const model = modelOf(flags);
  if (flags.maxCost !== undefined && !flags.price && !flags.config) {
    throw new UsageError("--max-cost needs the model's prices, in USD a million tokens. Add them, as in --price 3/15.");
  }
  if (flags.name && !isPostgres(flags.store)) throw new UsageError("--name is for a fleet. Add --store postgres://….");
  const task = await taskOf(words);
  const root = process.cwd();
  const sessionId = randomUUID();
  const { approvals, begin } = prepareWatch(flags);
  const agents = await agentsFor(root, flags);
  const name = flags.name ?? hostName(root, sessionId, flags);
  const settings: HostSettings = { ...flags, name, model, root, agents, approvals };

  return withHost(settings, async (host) => {
    const setup = describeSetup(settings, flags);
    if (isPostgres(flags.store) && !setup.onFleet) await host.work();
    const turn: GenerateOptions = {
      input: task,
      systemPrompt,
      sessionId,
      model: flags.config && model,
      context: { [setupKey]: setup },
      budget: budgetOf(flags),
      maxSteps: flags.maxSteps,
      turnTimeoutMs: flags.timeout,
      awaitDelegates: true,
    };
    return watchTurn(host, () => (flags.stream ? streamed(host, turn) : host.generate(turn)), begin(setup));
  });
}

/** The progress display hears the host, so the stream's own copies of the events are dropped. */
function streamed(host: Legate, turn: GenerateOptions): Promise<unknown> {
  const stream = host.stream(turn);
  void stream[Symbol.asyncIterator]().return?.();
  return stream.result;
}

async function taskOf(words: string[]): Promise<string> {
  const typed = words.join(" ");
  const isPiped = typed === "-" || (words.length === 0 && !process.stdin.isTTY);
  const task = isPiped ? await text(process.stdin) : typed;
  if (task.trim()) return task;
  throw new UsageError('There is no task. Give one, as in: legate run "Summarize this project"');
}

/**
 * Hosts of one name take up each other's work, so only runs in one folder with one reach share a name. A node on
 * PostgreSQL would serve all of its name's runs, and so there each run has its own.
 */
function hostName(root: string, sessionId: string, { store, write, shell, baseUrl, mcpConfig }: RunFlags): string {
  return `cli-${digest(isPostgres(store) ? sessionId : [root, write, shell, baseUrl, mcpConfig]).slice(0, 12)}`;
}

import { accessSync, constants, statSync } from "node:fs";
import { resolve } from "node:path";
import { DelegationPool, Legate, type ToolSet } from "../../index.ts";
import { startChatServer } from "../../testing/index.ts";
import { workspaceTools } from "../../workspace/index.ts";
import { narrator } from "../demo/narrator.ts";
import { demoScript, demoTask } from "../demo/supervisor.ts";
import { exitCodes, UsageError } from "../exit.ts";
import type { ListingFlags } from "../flags.ts";
import { commandLine, isPostgres, storeOption } from "../hosts/store.ts";
import { listenForStop } from "../signals.ts";
import { stderr } from "../terminal/output.ts";
import { table } from "../terminal/table.ts";
import { safeLine } from "../terminal/text.ts";
import { Progress } from "../watch/progress.ts";
import { watchTurn } from "../watch/turn.ts";

/** One fewer than there are workers, so that one is seen to queue. */
const slots = 3;
/** What keeps the demo short on a whole disk. */
const toolDeadlineMs = 5000;

export async function demo(folder: string | undefined, flags: ListingFlags): Promise<number> {
  const root = resolve(folder ?? ".");
  if (flags.config)
    throw new UsageError("The demo brings its own scripted host. To use yours, give --config to `run`.");
  if (!statSync(root, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UsageError(`There is no folder ${root}. Name one to survey, or leave it out for this one.`);
  }
  const store = flags.store ?? (canWriteHere() ? undefined : ":memory:");
  const option = await storeOption(store, slots);
  const server = await startChatServer(demoScript());
  const host = new Legate({ ...server.hostOptions, store: option, pool: new DelegationPool({ capacity: slots }) });
  try {
    host.registerDelegationTools();
    host.registerTaskTools();
    host.registerTools(withDeadline(workspaceTools({ root })));
    if (isPostgres(store)) await host.work();

    stderr.print([
      `${stderr.paint("bold", "Legate demo")}: a supervisor and four workers survey ${safeLine(root, 4096)}`,
      stderr.paint("dim", "The model is scripted and runs on 127.0.0.1, so no key is needed."),
      stderr.paint("dim", "The runtime, the tools and the findings are real."),
      "",
    ]);
    const progress = new Progress();
    progress.narrator = narrator(progress);
    const code = await watchTurn(host, () => host.generate({ input: demoTask, awaitDelegates: true }), {
      progress,
      stop: listenForStop(),
      graceMs: 0,
      json: flags.json,
      showCommand: (runId) => commandLine(`show ${runId}`, flags),
    });
    if (code === exitCodes.completed) suggestNextSteps(flags, store !== ":memory:");
    return code;
  } finally {
    await host.dispose();
    await server.close();
  }
}

function canWriteHere(): boolean {
  try {
    accessSync(".", constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function withDeadline(tools: ToolSet): ToolSet {
  const hurried = Object.entries(tools).map(([name, tool]) => {
    const execute: typeof tool.execute = (input, context) => {
      // Inside `any`, Node 20 may collect an `AbortSignal.timeout` before it fires.
      const deadline = new AbortController();
      setTimeout(() => deadline.abort(), toolDeadlineMs).unref();
      return tool.execute(input, { ...context, abortSignal: AbortSignal.any([context.abortSignal, deadline.signal]) });
    };
    return [name, { ...tool, execute }];
  });
  return Object.fromEntries(hurried);
}

function suggestNextSteps(flags: ListingFlags, isStored: boolean): void {
  const stored = [
    [commandLine("show", flags), "this run, from the store"],
    [commandLine("inspect", flags), "its timeline, in your browser"],
  ];
  const steps = [...(isStored ? stored : []), ['legate run "<task>" -m <model>', "the same, with a real model"]];
  // In a clone of the repository, nothing has put `legate` on the path.
  const isCloned = process.env.npm_lifecycle_event === "demo";
  const rows = steps.map(([command = "", purpose = ""]) => [
    `  ${stderr.paint("cyan", isCloned ? command.replace("legate", "npm run -s legate --") : command)}`,
    stderr.paint("dim", purpose),
  ]);
  stderr.print(["", "Next:", ...table(rows, [{}, {}], Infinity)]);
}

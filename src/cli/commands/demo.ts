import { accessSync, constants, statSync } from "node:fs";
import { resolve } from "node:path";
import { DelegationPool, Legate } from "../../index.ts";
import { startChatServer } from "../../testing/index.ts";
import { codingScene } from "../demo/coding.ts";
import type { Scene } from "../demo/scene.ts";
import { surveyScene } from "../demo/survey/scene.ts";
import { exitCodes, UsageError } from "../exit.ts";
import type { ListingFlags } from "../flags.ts";
import { commandLine, isPostgres, storeOption, work } from "../hosts/store.ts";
import { listenForStop, type StopRequest } from "../signals.ts";
import { stderr } from "../terminal/output.ts";
import { table } from "../terminal/table.ts";
import { Progress } from "../watch/progress.ts";
import { watchTurn } from "../watch/turn.ts";

/** One fewer than the survey has workers, so that one is seen to queue. */
const slots = 3;

interface DemoFlags extends ListingFlags {
  scene?: "survey" | "coding";
}

export async function demo(folder: string | undefined, flags: DemoFlags): Promise<number> {
  const root = resolve(folder ?? ".");
  if (flags.config)
    throw new UsageError("The demo brings its own scripted host. To use yours, give --config to `run`.");
  if (!statSync(root, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UsageError(`There is no folder ${root}. Name one to survey, or leave it out for this one.`);
  }
  const { scene: only = folder !== undefined || flags.json ? "survey" : undefined } = flags;
  const store = only !== "coding" && (flags.store || canWriteHere()) ? flags.store : ":memory:";
  const stop = listenForStop();
  stderr.print([
    stderr.paint("dim", "The model is scripted and runs on 127.0.0.1, so no key is needed."),
    stderr.paint("dim", "The runtime, the tools and the findings are real."),
  ]);

  let code: number = exitCodes.completed;
  if (only !== "coding") code = await play(surveyScene(root), { ...flags, store }, stop);
  if (only !== "survey" && code === exitCodes.completed) {
    const coding = await codingScene();
    // Its repository is deleted afterwards, so there is no point in keeping its run.
    if (typeof coding !== "string") code = await play(coding, { ...flags, store: ":memory:" }, stop);
    else if (only) throw new UsageError(`The coding scene cannot be played, because ${coding}.`);
    else stderr.print(["", `The coding scene is left out, because ${coding}.`]);
  }
  if (code === exitCodes.completed) suggestNextSteps(flags, store !== ":memory:");
  return code;
}

async function play(scene: Scene, flags: ListingFlags, stop: StopRequest): Promise<number> {
  const store = await storeOption(flags.store, slots);
  const server = await startChatServer(scene.script);
  const host = new Legate({ ...server.hostOptions, store, pool: new DelegationPool({ capacity: slots }) });
  try {
    host.registerDelegationTools();
    host.registerTaskTools();
    host.registerTools(scene.tools);
    if (isPostgres(flags.store)) await work(host);

    stderr.print(["", `${stderr.paint("bold", "Legate demo")}: ${scene.title}`, ""]);
    const progress = new Progress();
    progress.narrator = scene.narrator(progress);
    const code = await watchTurn(host, () => host.generate({ input: scene.task, awaitDelegates: true }), {
      progress,
      stop,
      graceMs: 0,
      json: flags.json,
      command: (words) => commandLine(words, flags),
    });
    if (code === exitCodes.completed) await scene.epilogue?.(await progress.started);
    return code;
  } finally {
    await host.dispose();
    await server.close();
    scene.close?.();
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

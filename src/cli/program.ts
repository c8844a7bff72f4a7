import { createRequire } from "node:module";
import { Command, type Option } from "commander";
import { exitCodes } from "./exit.ts";
import { count, duration, port } from "./flag-values.ts";
import { flag, flags, hostFlags, repeated, serverFlags } from "./flags.ts";
import { safeText } from "./terminal/text.ts";

/** Takes the command's arguments and then its flags, and gives its exit code if that is not 0. */
// biome-ignore lint/suspicious/noExplicitAny: each command states the types that its definition below gives it
type Action = (...args: any[]) => Promise<number> | Promise<void>;

/** Adds a command whose code is loaded only if it is the one that runs. */
function add(parent: Command, usage: string, summary: string, options: Option[], load: () => Promise<Action>): Command {
  const command = parent.command(usage).description(summary);
  for (const option of [...options, ...flags.store()]) command.addOption(option);
  return command.action(async () => {
    const code = await (await load())(...command.processedArgs, command.optsWithGlobals());
    process.exitCode = code ?? exitCodes.completed;
  });
}

export function buildProgram(): Command {
  const { version } = createRequire(import.meta.url)("legate/package.json");
  const program = new Command("legate")
    .description("Lets one LLM agent hand work to others without collisions, runaway cost or lost results.")
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(safeText(text)) })
    .addHelpText("after", "\nStart with `legate demo`, which needs no key. Every command has its own --help.");

  program.commandsGroup("Work:");
  add(
    program,
    "run [task...]",
    "give a supervisor a task in this folder",
    [
      flag("-c, --continue [run]", "carry on this folder's latest conversation, or that run's"),
      repeated("--file <path>", "attach an image, a PDF or a text file"),
      ...hostFlags(flags.model(), ["ask", "deny", "queue"]),
      flags.reasoning(),
      ...flags.budget(),
      flag("--timeout <time>", "end with what there is after this long, such as 90s or 10m", duration("s")),
      flag("--stall-timeout <time>", "how long a model may stay silent before it is asked again", duration("s")),
      flag("--max-steps <n>", "the supervisor's model calls (default: 50)", count),
      flag("--no-stream", "ask for each reply in one piece"),
      flags.name("leave the workers to this fleet's `legate worker` nodes"),
      flags.json(),
    ],
    async () => (await import("./commands/run.ts")).run,
  ).addHelpText("after", "\nExit codes: 0 completed, 3 partial, 1 failed, 2 bad input, 130 interrupted.");
  add(
    program,
    "each <task> [items...]",
    "do one task for each item, or for each line of stdin",
    [
      flag("--format <kind>", "stdin is a CSV or TSV table with a header, or plain lines").choices(["csv", "lines"]),
      flag("--schema <file>", "a JSON Schema that each answer must fit, as a file or as JSON"),
      flag("--agent <name>", "the agent that does each item (default: a plain worker)"),
      flag("--fresh", "also do the items that an earlier run completed"),
      ...hostFlags(flags.model(), ["ask", "deny", "queue"]),
      flags.reasoning(),
      ...flags.budget(),
    ],
    async () => (await import("./commands/each.ts")).each,
  ).addHelpText("after", "\nPrints a line of JSON for each item. Run it again to do only what is unfinished.");
  add(
    program,
    "demo [folder]",
    "watch a scripted model survey a folder, and mend a merge conflict",
    [flag("--scene <name>", "play only this scene").choices(["survey", "coding"]), flags.json()],
    async () => (await import("./commands/demo.ts")).demo,
  );
  add(
    program,
    "resume [run]",
    "carry on a run that was cut short",
    [
      ...flags.budget(),
      flags.approvals("ask", "deny", "queue"),
      flags.baseUrl(),
      flags.mcpConfig(),
      ...flags.grants(),
      flags.json(),
    ],
    async () => (await import("./commands/resume.ts")).resume,
  );
  add(
    program,
    "check",
    "try a model, and say what works and what to set",
    [
      flags.model(),
      flags.baseUrl(),
      ...flags.modelInfo(),
      flags.reasoning(),
      flag("--timeout <time>", "how long all of it may take (default: 55s)", duration("s")),
      flags.json(),
    ],
    async () => (await import("./commands/check.ts")).check,
  );

  program.commandsGroup("Look:");
  const runs = (): Promise<typeof import("./commands/runs.ts")> => import("./commands/runs.ts");
  add(
    program,
    "runs",
    "list runs, newest first",
    [
      flag("--open", "only those that have not ended"),
      flag("--all", "workers too"),
      flag("--search <text>", "only those with this in their task or id"),
      flag("--limit <n>", "how many (default: 20)", count),
      flags.json(),
    ],
    async () => (await runs()).runs,
  );
  add(program, "show [run]", "a run's tree, with status, time and spend", [flags.json()], async () => {
    return (await runs()).show;
  });
  add(program, "report [run]", "a worker's whole report, or a run's answer", [flags.json()], async () => {
    return (await import("./commands/report.ts")).report;
  });
  add(program, "export [run]", "a run and its workers as JSON, to replay in a test", [], async () => {
    return (await import("./commands/report.ts")).exportRun;
  });
  const changes = (): Promise<typeof import("./commands/changes.ts")> => import("./commands/changes.ts");
  add(program, "diff [run]", "what a run or a worker changed", [flags.json()], async () => (await changes()).diff);
  add(
    program,
    "inspect",
    "serve the live inspector on 127.0.0.1",
    [flag("--port <n>", "the port (default: any free one)", port)],
    async () => (await import("./commands/inspect.ts")).inspect,
  );
  add(program, "agents", "list the agent files that apply here", [flags.json()], async () => {
    return (await import("./commands/agents.ts")).agents;
  });

  program.commandsGroup("Control:");
  add(program, "cancel <run>", "end a run and all that it started", [flags.json()], async () => (await runs()).cancel);
  add(
    program,
    "undo <run>",
    "take back what a run or a worker changed",
    [flag("--all", "also files that changed while a command ran"), flags.json()],
    async () => (await changes()).undo,
  );
  add(
    program,
    "apply <run>",
    "merge changes that were kept aside or undone",
    [flag("--markers", "merge what is clean, and leave conflict markers in the rest"), flags.json()],
    async () => (await changes()).apply,
  );
  const deciding = (): Promise<typeof import("./commands/approvals.ts")> => import("./commands/approvals.ts");
  const approvals = add(program, "approvals", "list, approve and deny waiting calls", [flags.json()], async () => {
    return (await deciding()).approvals;
  });
  add(approvals, "approve <id>", "let a call run", [], async () => (await deciding()).approve);
  add(approvals, "deny <id>", "refuse a call", [flag("--reason <text>", "what the model is told")], async () => {
    return (await deciding()).deny;
  });
  const asked = (): Promise<typeof import("./commands/questions.ts")> => import("./commands/questions.ts");
  const questions = add(
    program,
    "questions",
    "list and answer waiting questions",
    [flags.json()],
    async () => (await asked()).questions,
  );
  add(
    questions,
    "answer <id> <words...>",
    "answer in words, or with a choice's number",
    [],
    async () => (await asked()).answer,
  );
  add(
    program,
    "prune",
    "delete old finished runs",
    [flag("--older-than <time>", "such as 7d (default: 30d)", duration()), flags.json()],
    async () => (await runs()).prune,
  );

  program.commandsGroup("Serve:");
  add(
    program,
    "serve",
    "serve chats, A2A and MCP over HTTP, on 127.0.0.1",
    [flag("--port <n>", "the port (default: 4280)", port), ...serverFlags(), flags.reasoning(), ...flags.budget()],
    async () => (await import("./commands/serve.ts")).serve,
  );
  add(program, "mcp", "offer delegation to an MCP client, on stdio", serverFlags(), async () => {
    return (await import("./commands/mcp.ts")).mcp;
  });
  add(
    program,
    "worker",
    "execute a PostgreSQL fleet's workers",
    [
      flags.name("the fleet to serve, with this folder's tools"),
      ...serverFlags(),
      flag("--grace <time>", "how long steps may take to finish on SIGTERM (default: 25s)", duration("s")),
    ],
    async () => (await import("./commands/worker.ts")).worker,
  );
  return program.commandsGroup("Help:").helpCommand(true);
}

#!/usr/bin/env node
import { CommanderError } from "commander";
import { exitCodes, UsageError } from "./exit.ts";
import { buildProgram } from "./program.ts";
import { errorText } from "./terminal/errors.ts";
import { hearWarnings } from "./terminal/warnings.ts";

/** Says what went wrong, once, and gives the exit code for it. */
function explain(error: unknown): number {
  // Commander has had its say already.
  if (error instanceof CommanderError) return error.exitCode === 0 ? exitCodes.completed : exitCodes.badInput;
  const { message = String(error), stack, code }: Partial<NodeJS.ErrnoException> = Object(error);
  process.stderr.write(`error: ${errorText((process.env.LEGATE_DEBUG && stack) || message)}\n`);
  const isBadInput = error instanceof UsageError || code === "invalid-input" || code === "not-found";
  return isBadInput ? exitCodes.badInput : exitCodes.failed;
}

// A reader that has seen enough, such as `head`, is no reason to drop a run that is being paid for.
let lostOutput: Error | undefined;
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") lostOutput ??= new Error(`The output could not be written (${error.message}).`);
});
process.stderr.on("error", () => {});

function flushed(stream: NodeJS.WriteStream): Promise<unknown> {
  return new Promise((resolve) => stream.write("", () => setImmediate(resolve)));
}

async function main(): Promise<void> {
  // Until a command says otherwise, so that an event loop that runs dry is not taken for success.
  process.exitCode = exitCodes.failed;
  hearWarnings();
  try {
    await buildProgram().parseAsync();
  } catch (error) {
    process.exitCode = explain(error);
  }
  await flushed(process.stdout);
  if (lostOutput) process.exitCode = explain(lostOutput);
  await flushed(process.stderr);
  // A config file may have opened things that would keep the process alive.
  setTimeout(() => process.exit(), 250).unref();
}

void main();

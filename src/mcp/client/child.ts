import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import {
  deserializeMessage,
  type JSONRPCMessage,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import spawn from "cross-spawn";
import { atMost } from "../../core/abort.ts";
import { systemClock } from "../../core/clock.ts";
import { messageOf } from "../../core/errors.ts";
import type { McpCommandConfig } from "../config.ts";
import { Lines, vetted } from "../messages.ts";

/** How long a server has to leave once its input has ended, and again once it has been signalled. */
const graceMs = 1_000;
/** How long output may go on after the server has exited, when something that it left behind holds the pipes. */
const drainMs = 250;
const keptErrorChars = 1_500;

/** What a program needs in order to start. The SDK has such a list, in a module that cannot be bundled. */
const inherited = (
  process.platform === "win32"
    ? `APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES
      PROGRAMFILES(X86) PROGRAMW6432 SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE WINDIR`
    : "HOME LOGNAME PATH SHELL TERM USER"
).split(/\s+/);

const living = new Set<ChildProcessWithoutNullStreams>();

function endAll(): void {
  for (const child of living) child.kill();
}

/** A server as a child process. Unlike the SDK's transport, it keeps no program alive, and can say why it ended. */
export class ChildTransport implements Transport {
  onclose: Transport["onclose"];
  onerror: Transport["onerror"];
  onmessage: Transport["onmessage"];
  /** How the process ended, with its last words. */
  ending: string | undefined;
  readonly #config: McpCommandConfig;
  readonly #lines = new Lines();
  #child: ChildProcessWithoutNullStreams | undefined;
  #ended: Promise<void> = Promise.resolve();
  #errorOutput = "";

  constructor(config: McpCommandConfig) {
    this.#config = config;
  }

  async start(): Promise<void> {
    const { command, args = [], env, cwd } = this.#config;
    if (cwd && !existsSync(cwd)) throw new Error(`its cwd, ${cwd}, does not exist.`);
    const ours = Object.fromEntries(inherited.map((name) => [name, process.env[name]]));
    const options = { cwd, env: { ...ours, ...env }, windowsHide: true };
    const child = spawn(command, args, options) as ChildProcessWithoutNullStreams;
    if (child.pid === undefined) throw notStarted(command, (await once(child, "error"))[0]);
    this.#child = child;
    if (living.add(child).size === 1) process.once("exit", endAll);
    // A request in flight keeps the program alive by its own timer. Bun's pipes may have no `unref`.
    for (const handle of [child, child.stdin, child.stdout, child.stderr] as Socket[])
      handle.on("error", (error) => this.onerror?.(error)).unref?.();
    child.stdout.on("data", (chunk) => this.#read(chunk));
    child.stderr.setEncoding("utf8").on("data", (text) => {
      this.#errorOutput = (this.#errorOutput + text).slice(-keptErrorChars);
    });
    this.#ended = this.#awaitExit(child);
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#child?.stdin.end();
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      await atMost(systemClock, graceMs, this.#ended);
      this.#child?.kill(signal);
    }
    await this.#ended;
  }

  #read(chunk: Buffer): void {
    try {
      // Servers do write their logs among the messages.
      for (const line of this.#lines.endedBy(chunk)) if (/^\s*\{/.test(line)) this.#deliver(vetted(line));
    } catch (error) {
      this.ending ??= messageOf(error);
      this.#child?.kill("SIGKILL");
    }
  }

  #deliver(line: string): void {
    try {
      this.onmessage?.(deserializeMessage(line));
    } catch (error) {
      if (!(error instanceof SyntaxError)) this.onerror?.(error as Error);
    }
  }

  async #awaitExit(child: ChildProcessWithoutNullStreams): Promise<void> {
    const drained = new Promise((resolve) => child.once("close", resolve));
    await new Promise((resolve) => child.once("exit", resolve));
    if (living.delete(child) && living.size === 0) process.off("exit", endAll);
    await atMost(systemClock, drainMs, drained);
    for (const pipe of [child.stdin, child.stdout, child.stderr]) pipe.destroy();
    const how = child.signalCode ? `it was ended by ${child.signalCode}` : `it exited with code ${child.exitCode}`;
    const lastWords = this.#errorOutput.trim();
    this.ending ??= lastWords ? `${how}, after writing: ${lastWords}` : how;
    this.onclose?.();
  }
}

function notStarted(command: string, error: NodeJS.ErrnoException): Error {
  if (error.code !== "ENOENT") return error;
  const mend = /\s/.test(command) ? 'Give only the program as "command", and the rest as "args"' : "Give its full path";
  return new Error(`the command "${command.split(/\s/)[0]}${/\s/.test(command) ? " …" : ""}" was not found. ${mend}.`);
}

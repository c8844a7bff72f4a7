import { spawnSync } from "node:child_process";
import xterm from "@xterm/headless";
import { expect } from "vitest";
import type { Project } from "./project.ts";

export const hasPseudoTerminals = /util-linux/.test(spawnSync("script", ["--version"]).stdout?.toString() ?? "");

/** Runs the command on a pseudo-terminal, and shows its output on an emulated screen. */
export function onTerminal(project: Project, args: string[], { cols = 100, rows = 30 } = {}) {
  const screen = new xterm.Terminal({ cols, rows, allowProposedApi: true });
  const words = project.commandOf(args).map((word) => `'${word}'`);
  const line = `stty cols ${cols} rows ${rows}; exec ${words.join(" ")}`;
  const running = project.launch(["script", "-qec", line, "/dev/null"], { env: { TERM: "xterm", SHELL: "/bin/sh" } });
  running.child.stdout.on("data", (text) => screen.write(text));
  const lines = () => Array.from({ length: screen.buffer.active.length }, (_, y) => screen.buffer.active.getLine(y));
  const text = () =>
    lines()
      .map((row) => row?.translateToString(true))
      .join("\n");
  return {
    screen,
    lines,
    text,
    type: (keys: string) => running.child.stdin.write(keys),
    shows: (pattern: RegExp) => expect.poll(text).toMatch(pattern),
    ended: running.ended.then(async (result) => {
      await new Promise<void>((resolve) => screen.write("", resolve));
      return result;
    }),
  };
}

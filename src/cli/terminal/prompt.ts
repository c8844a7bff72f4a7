import { createInterface } from "node:readline/promises";
import { setTimeout as delay } from "node:timers/promises";
import { stderr } from "./output.ts";
import type { Screen } from "./screen.ts";
import { safeText } from "./text.ts";

/** Keys that arrive this soon were pressed before the question could be read. */
const typeAheadMs = 150;

function interrupt(): void {
  process.kill(process.pid, "SIGINT");
}

/** Prints `lines`, and gives the line that the user then types. It is empty once the terminal has closed. */
export async function prompt(screen: Screen, lines: string[], question: string, signal: AbortSignal): Promise<string> {
  const { stdin } = process;
  if (stdin.readableEnded) return "";
  const discard = (keys: Buffer): void => void (keys.includes("\x03") && interrupt());
  stdin.setRawMode(true).on("data", discard).resume();
  await delay(typeAheadMs);
  stdin.off("data", discard).setRawMode(false).pause();
  if (signal.aborted) return "";

  const isLong = screen.rowsOf(lines) >= screen.height;
  const text = stderr.paint(
    "bold",
    `  ${isLong ? "It is longer than the screen, so scroll up first. " : ""}${question} `,
  );
  // Where the screen is redrawn it shows the line, and the reader only edits it.
  const reader = createInterface({ input: stdin, output: stderr.isLive ? undefined : stderr.stream, terminal: true });
  const closed = new Promise<string>((resolve) => reader.on("SIGINT", interrupt).on("close", () => resolve("")));
  let answer: string | undefined;
  const redraw = (): void => screen.redraw();
  stdin.on("keypress", redraw);
  return screen.ask(
    lines,
    () => text + safeText(answer ?? `${reader.line}▏`),
    async () => {
      answer = await Promise.race([closed, reader.question(text, { signal }).catch(() => "")]);
      stdin.off("keypress", redraw);
      reader.close();
      return answer.trim();
    },
  );
}

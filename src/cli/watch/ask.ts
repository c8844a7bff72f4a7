// Approvals, as the commands that execute runs decide them.
import { createInterface } from "node:readline/promises";
import { setTimeout as delay } from "node:timers/promises";
import type { ApprovalDecision, ApprovalRequest, Approver } from "../../index.ts";
import { UsageError } from "../exit.ts";
import type { ApprovalFlags } from "../flags.ts";
import { errorText } from "../terminal/errors.ts";
import { stderr } from "../terminal/output.ts";
import type { Screen } from "../terminal/screen.ts";
import { fullyVisible, safeLine } from "../terminal/text.ts";

/** Keys that arrive this soon were pressed before the question could be read. */
const typeAheadMs = 150;

/** Every field of a call's input in full, and then the tool's note. A bar sets the input apart from our own lines. */
export function describeCall({ input, note }: ApprovalRequest): string[] {
  const fields = typeof input === "object" && input !== null ? Object.entries(input) : [["input", input]];
  const lines = fields
    .flatMap(([key, value]) =>
      fullyVisible(`${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`).split("\n"),
    )
    .map((line) => `  │ ${line}`);
  return note ? [...lines, `  ${safeLine(errorText(note), 2000)}`] : lines;
}

/** Whether approvals in this mode are put to a person at this terminal. */
export function asksHere(mode: ApprovalFlags["approvals"] = "ask"): boolean {
  return mode === "ask" && Boolean(process.stdin.isTTY && stderr.stream.isTTY);
}

export function unattended(mode: ApprovalFlags["approvals"]): Approver | "queue" {
  if (mode === "queue") return mode;
  return () => ({ approved: false, reason: "nobody is there to ask; the user can run with --approvals queue" });
}

/** Asks on the terminal if there is one, and otherwise denies. */
export function approverFor(
  mode: ApprovalFlags["approvals"],
  screen: Screen,
  describeRun: (request: ApprovalRequest) => string,
  stop: AbortSignal,
): Approver | "queue" {
  if (mode === "ask" && !asksHere(mode)) {
    throw new UsageError(
      "--approvals ask needs a terminal. Use --approvals queue, and decide with `legate approvals`.",
    );
  }
  if (!asksHere(mode)) return unattended(mode);

  let previous: Promise<unknown> = Promise.resolve();
  return async (request, unwanted) => {
    const signal = AbortSignal.any([unwanted, stop]);
    const asking = previous.then(() =>
      signal.aborted ? undefined : screen.pauseFor(() => ask(request, describeRun(request), signal)),
    );
    previous = asking;
    // A question that was never answered stays open in the store, for `resume` to ask again.
    return (await asking) ?? new Promise<never>(() => {});
  };
}

async function ask(request: ApprovalRequest, who: string, signal: AbortSignal): Promise<ApprovalDecision | undefined> {
  const { stdin } = process;
  if (stdin.readableEnded) return { approved: false, reason: "the terminal has closed" };
  const interrupt = (): void => void process.kill(process.pid, "SIGINT");
  const discard = (keys: Buffer): void => void (keys.includes("\x03") && interrupt());
  stdin.setRawMode(true).on("data", discard).resume();
  await delay(typeAheadMs);
  stdin.off("data", discard).setRawMode(false).pause();
  if (signal.aborted) return undefined;

  const input = describeCall(request);
  stderr.print([`${stderr.paint("yellow", "?")} ${who} wants to call ${safeLine(request.toolName)}:`, ...input]);
  const isLong = input.join("").length / stderr.width + input.length > (stderr.stream.rows || 24) - 3;
  const prompt = `  ${isLong ? "It is longer than the screen, so scroll up first. " : ""}Allow it? [y/N] `;
  const reader = createInterface({ input: stdin, output: stderr.stream }).on("SIGINT", interrupt);
  const closed = new Promise<undefined>((resolve) => reader.on("close", () => resolve(undefined)));
  const answer = await Promise.race([
    closed,
    reader.question(stderr.paint("bold", prompt), { signal }).catch(() => undefined),
  ]);
  reader.close();
  if (signal.aborted) return undefined;
  // Ctrl-D leaves the line open.
  if (answer === undefined) stderr.print();
  return /^y(?:es)?$/i.test(answer?.trim() ?? "")
    ? { approved: true }
    : { approved: false, reason: "the user said no" };
}

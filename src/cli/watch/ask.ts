// Approvals, as the commands that execute runs decide them.
import type { ApprovalDecision, ApprovalRequest, Approver } from "../../index.ts";
import { UsageError } from "../exit.ts";
import type { ApprovalFlags } from "../flags.ts";
import { errorText } from "../terminal/errors.ts";
import { stderr } from "../terminal/output.ts";
import { prompt } from "../terminal/prompt.ts";
import type { Screen } from "../terminal/screen.ts";
import { fullyVisible, safeLine } from "../terminal/text.ts";
import { AlwaysAllowed } from "./always.ts";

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

  const always = new AlwaysAllowed();
  async function decide(request: ApprovalRequest, signal: AbortSignal): Promise<ApprovalDecision | undefined> {
    if (await always.covers(request)) return { approved: true };
    if (signal.aborted) return undefined;
    const offer = await always.offerFor(request);
    const heading = `${stderr.paint("yellow", "?")} ${describeRun(request)} wants to call ${safeLine(request.toolName)}:`;
    const choices = stderr.paint("dim", `  y: yes · a: always allow ${offer.scope} · n: no, with a reason if you like`);
    const answer = await prompt(screen, [heading, ...describeCall(request), choices], "Allow it? [y/a/N]", signal);
    if (signal.aborted) return undefined;
    if (/^a(?:lways)?$/i.test(answer)) offer.accept();
    else if (!/^y(?:es)?$/i.test(answer)) {
      const reason = answer.replace(/^no?(?:[\s,:.]+|$)/i, "");
      return { approved: false, reason: reason ? `the user said: ${reason}` : "the user said no" };
    }
    return { approved: true };
  }

  let previous: Promise<unknown> = Promise.resolve();
  return async (request, unwanted) => {
    const deciding = previous.then(() => decide(request, AbortSignal.any([unwanted, stop])));
    previous = deciding.catch(() => {});
    // A question that was never answered stays open in the store, for `resume` to ask again.
    return (await deciding) ?? new Promise<never>(() => {});
  };
}

// Approvals and questions, as the commands that execute runs put them to the user.
import type { Answerer, ApprovalDecision, ApprovalRequest, Approver, Question } from "../../index.ts";
import { UsageError } from "../exit.ts";
import type { ApprovalFlags } from "../flags.ts";
import { errorText } from "../terminal/errors.ts";
import { stderr } from "../terminal/output.ts";
import { prompt } from "../terminal/prompt.ts";
import type { Screen } from "../terminal/screen.ts";
import { fullyVisible, safeLine, safeText } from "../terminal/text.ts";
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

export function describeQuestion({ question, choices = [] }: Question): string[] {
  const lines = [
    ...safeText(question).split(/\r?\n/),
    ...choices.map((choice, index) => `${index + 1}. ${safeLine(choice, 2000)}`),
  ];
  return lines.map((line) => `  │ ${line}`);
}

/** A number picks that choice, unless a choice is that very number. */
export function answerTo({ choices = [] }: Question, typed: string): string {
  return (/^\d+$/.test(typed) && !choices.includes(typed) && choices[Number(typed) - 1]) || typed;
}

/** Whether approvals in this mode are put to a person at this terminal. */
export function asksHere(mode: ApprovalFlags["approvals"] = "ask"): boolean {
  return mode === "ask" && Boolean(process.stdin.isTTY && stderr.stream.isTTY);
}

/** Who decides approvals, and who answers questions. */
export interface Asking {
  approvals: Approver | "queue";
  answers?: Answerer | "queue";
}

/** Unless they are queued, a call is denied at once, and a question is told that nobody is there. */
export function unattended(mode: ApprovalFlags["approvals"]): Asking {
  if (mode === "queue") return { approvals: mode, answers: mode };
  const reason = "nobody is there to ask; the user can run with --allow or --approvals queue";
  return { approvals: () => ({ approved: false, reason }), answers: () => undefined };
}

/** Asks on the terminal if there is one. */
export function askingFor(
  mode: ApprovalFlags["approvals"],
  screen: Screen,
  describeRun: (asker: { runId: string }) => string,
  stop: AbortSignal,
): Asking {
  if (mode === "ask" && !asksHere(mode)) {
    throw new UsageError(
      "--approvals ask needs a terminal. Use --approvals queue, and decide with `legate approvals`.",
    );
  }
  if (!asksHere(mode)) return unattended(mode);

  const always = new AlwaysAllowed();
  const heading = (asker: { runId: string }, words: string): string =>
    `${stderr.paint("yellow", "?")} ${describeRun(asker)} ${words}:`;

  async function decide(request: ApprovalRequest, signal: AbortSignal): Promise<ApprovalDecision> {
    if (await always.covers(request)) return { approved: true };
    const offer = await always.offerFor(request);
    const lines = [
      heading(request, `wants to call ${safeLine(request.toolName)}`),
      ...describeCall(request),
      stderr.paint("dim", `  y: yes · a: always allow ${offer.scope} · n: no, with a reason if you like`),
    ];
    const answer = await prompt(screen, lines, "Allow it? [y/a/N]", signal);
    if (/^a(?:lways)?$/i.test(answer)) offer.accept();
    else if (!/^y(?:es)?$/i.test(answer)) {
      const reason = answer.replace(/^no?(?:[\s,:.]+|$)/i, "");
      return { approved: false, reason: reason ? `the user said: ${reason}` : "the user said no" };
    }
    return { approved: true };
  }

  async function answer(question: Question, signal: AbortSignal): Promise<string | undefined> {
    const typed = await prompt(
      screen,
      [heading(question, "asks"), ...describeQuestion(question)],
      "Your answer:",
      signal,
    );
    return answerTo(question, typed) || undefined;
  }

  let previous: Promise<unknown> = Promise.resolve();
  function oneAtATime<Asked, Answer>(ask: (asked: Asked, signal: AbortSignal) => Promise<Answer>): typeof ask {
    return async (asked, unwanted) => {
      const signal = AbortSignal.any([unwanted, stop]);
      const asking = previous.then(() => (signal.aborted ? undefined : ask(asked, signal)));
      previous = asking.catch(() => {});
      const result = await asking;
      // What was never answered stays open in the store, for `resume` to ask again.
      return signal.aborted ? new Promise<never>(() => {}) : (result as Answer);
    };
  }
  return { approvals: oneAtATime(decide), answers: oneAtATime(answer) };
}

// Events as plain lines on stderr.
import { type LegateEvent, type Outcome, statusWord } from "../../index.ts";
import { errorText } from "../terminal/errors.ts";
import { elapsed } from "../terminal/figures.ts";
import { stderr } from "../terminal/output.ts";
import { safeLine } from "../terminal/text.ts";

export function endingOf({ status, stopReason, durationMs }: Outcome): string {
  const word = statusWord({ phase: status === "in_progress" ? "paused" : "done", orphaned: false, status, stopReason });
  return `${word}${stopReason === "completed" ? "" : ` (${stopReason})`} after ${elapsed(durationMs)}`;
}

/** For a server, whose runs belong to no one tree. */
export function logRuns(event: LegateEvent): void {
  const say = (text: string): void => stderr.print(safeLine(`[${event.runId} ${event.agentId}] ${text}`, 800));
  if (event.type === "run-queued") say(`took: ${event.label}`);
  else if (event.type === "run-end") say(`${endingOf(event.outcome)} ${errorText(event.outcome.error ?? "")}`);
  else if (event.type === "approval-request") say(`${event.request.toolName} needs approval ${event.request.id}`);
}
